"""`wgmg calibrate` and `wgmg calibrate-count`: fit a profile to the user's own samples."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from wgmg_yolo.core.errors import PhotoError, UsageError, WgmgError
from wgmg_yolo.core.images import to_srgb
from wgmg_yolo.core.segmenter import Segmenter
from wgmg_yolo.core.sources import PathLike, Photo, Sources, find_photos
from wgmg_yolo.formats.pairing import pair_photos
from wgmg_yolo.formats.sheet import photo_named, read_sheet
from wgmg_yolo.grading.colour_rule import classify, colour_features, fit_rule
from wgmg_yolo.grading.lighting import Colours
from wgmg_yolo.grading.profile import Profile, ProfileSource, load_profile
from wgmg_yolo.measure.card import find_card
from wgmg_yolo.report.records import read_record
from wgmg_yolo.workflows.inspect import read_run
from wgmg_yolo.workflows.photos import Progress, no_progress
from wgmg_yolo.workflows.segmenters import Model, segmenter_for

_LEAST_OBJECTS = 10  # of each class


@dataclass(frozen=True)
class Calibration:
    profile: Profile
    objects: dict[str, int]  # by class
    accuracy: dict[str, float]  # by class, from fitting on one half and scoring the other, both ways
    held_out: str  # what those halves were made of: photos, or objects where a class has one photo


@dataclass(frozen=True)
class CountCalibration:
    profile: Profile
    ratio: float
    bunches: int
    error: float  # mean absolute, in berries, each bunch being estimated from the others
    visible_error: float  # the same for the plain count of visible berries


def calibrate(
    classes: Mapping[str, Sources],
    out: PathLike,
    *,
    profile: ProfileSource = None,
    model: Model = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Calibration:
    """Write a profile with colour references from photos that each hold one class.

    The sound class is `normal`, or else the first. The other settings come from `profile`, which is `goji` by
    default for the classes `normal` and `stale`.
    """
    path = _new_file(out)
    if len(classes) < 2:
        raise UsageError("calibration needs photos of at least two classes")
    base = load_profile(profile or ("goji" if set(classes) == {"normal", "stale"} else None))
    photos = {name: find_photos(classes[name])[0] for name in sorted(classes, key=lambda name: name != "normal")}
    every = [photo for members in photos.values() for photo in members]
    segmenter = segmenter_for(every[0], model, None, (), device)
    measured = {}
    for photo in every:
        measured[photo] = _colours(photo, segmenter, base.colour_card)
        progress(
            "Measuring colours", len(measured) / len(every), f"{photo.name}: {len(measured[photo].objects)} objects"
        )

    carded = [colours.carded for colours in measured.values()]
    if any(carded) and not all(carded):
        raise WgmgError(f"{every[carded.index(False)].name} shows no usable colour card, but other photos do")
    backgrounds = [colours.background for colours in measured.values() if colours.background is not None]
    if len(backgrounds) < len(every) and not all(carded):
        blown = next(photo for photo in every if measured[photo].background is None)
        raise WgmgError(f"in {blown.name} the tray is blown out or hidden, so exposures cannot be matched; expose less")
    tray = np.median(backgrounds, axis=0) if backgrounds else None

    def features_of(colours: Colours) -> np.ndarray:
        if colours.carded or tray is None or colours.background is None:
            return colour_features(colours.objects)
        return colour_features(colours.objects * tray / colours.background.clip(1e-3))

    features = {name: [features_of(measured[photo]) for photo in members] for name, members in photos.items()}
    pooled = {name: np.concatenate(parts) for name, parts in features.items()}
    for name, objects in pooled.items():
        if len(objects) < _LEAST_OBJECTS:
            raise WgmgError(f"the photos of {name} show {len(objects)} objects; a class needs {_LEAST_OBJECTS} or more")
    try:
        rule = fit_rule(pooled, base.colour.weights if base.colour else None)
    except ValidationError as error:
        raise UsageError(error.errors()[0]["msg"]) from None
    lighting = {
        "background": None if tray is None else tuple(to_srgb(tray).round(1).tolist()),
        "card_corrected": all(carded),
    }
    fitted = base.model_copy(update={"name": path.stem, "colour": rule.model_copy(update=lighting)})
    if unknown := fitted.unknown_column():
        raise UsageError(f"the profile's rules name {unknown[0][-1]}, which these classes do not give")
    fitted.save(path)
    return Calibration(fitted, {name: len(objects) for name, objects in pooled.items()}, *_separation(features))


def _colours(photo: Photo, segmenter: Segmenter, with_card: bool) -> Colours:
    try:
        image = photo.read()
    except PhotoError as error:
        raise WgmgError(f"{photo.name}: {error}") from error
    return Colours.measure(image, segmenter.segment(image).objects, find_card(image) if with_card else None, True)


def _separation(features: Mapping[str, list[np.ndarray]]) -> tuple[dict[str, float], str]:
    features = {name: [part for part in parts if len(part)] for name, parts in features.items()}
    by_photo = min(map(len, features.values())) > 1
    halves = [
        {
            name: np.concatenate(parts[k::2]) if by_photo else np.concatenate(parts)[k::2]
            for name, parts in features.items()
        }
        for k in (0, 1)
    ]
    rules = [fit_rule(half) for half in halves[::-1]]
    accuracy = {
        name: float(
            np.mean(np.concatenate([classify(h[name], r) for h, r in zip(halves, rules, strict=True)]) == index)
        )
        for index, name in enumerate(features)
    }
    return accuracy, "photos" if by_photo else "objects"


def calibrate_count(run: PathLike, counts: PathLike, out: PathLike) -> CountCalibration:
    """Write the run's profile with the ratio of all berries to visible ones.

    `counts` is a sheet with `image`, `true_count` and, for photos of several bunches, `bunch`.
    """
    path, before = _new_file(out), read_run(run)
    profile = Profile(**before["profile"])
    if profile.bunch is None:
        raise UsageError(f"{run} has no bunches; inspect it with --profile grape")
    pairs = []
    rows, records = read_sheet(Path(counts).expanduser(), ("image",), ("bunch", "true_count")), before["records"]
    named = list(dict.fromkeys(photo_named(row.cells["image"]) for row in rows))
    record_of = {named[own]: list(records.values())[index] for own, index in pair_photos(named, list(records)).items()}
    for row in rows:
        record = record_of.get(photo_named(row.cells["image"]))
        true, number = row.whole_number("true_count"), row.whole_number("bunch")
        if record is None or not true:
            raise UsageError(f"{row.place}: {'true_count is missing' if record else 'the run has no such image'}")
        bunches = read_record(Path(run) / "records" / record)["assessment"]["bunches"]
        meant = [bunch for bunch in bunches if number in (None, bunch["bunch"])]
        if len(meant) != 1:
            raise UsageError(f"{row.place}: the photo has {len(bunches)} bunches; give the number from bunches.csv")
        pairs.append((meant[0]["berry_count"], true))
    if len(pairs) < 3:
        raise UsageError(f"{counts} has true counts for {len(pairs)} bunches; at least 3 are needed")
    visible, total = np.array(pairs).T
    ratio = round(float(total.sum() / visible.sum()), 4)
    estimates = visible * (total.sum() - total) / (visible.sum() - visible)
    rules = profile.bunch.model_copy(update={"berries_per_visible": ratio})
    fitted = profile.model_copy(update={"name": path.stem, "bunch": rules})
    fitted.save(path)
    errors = float(np.abs(estimates - total).mean()), float(np.abs(visible - total).mean())
    return CountCalibration(fitted, ratio, len(pairs), *errors)


def _new_file(out: PathLike) -> Path:
    path = Path(out).expanduser()
    if path.exists():
        raise UsageError(f"{out} already exists; choose a new name, so that no profile is lost")
    return path
