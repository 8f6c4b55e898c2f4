"""`wgmg defects`: learning surface defects from outlined photos, and finding them."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.files import write_json
from wgmg_yolo.core.images import read_or_refuse, rescale, write_jpeg, write_png
from wgmg_yolo.core.sources import PathLike, Sources, files_of, find_photos, picture_names
from wgmg_yolo.defects.augment import Sample, spots
from wgmg_yolo.defects.model import DefectModel
from wgmg_yolo.defects.settings import SIDE, DefectSettings
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.formats.labels import Entry
from wgmg_yolo.formats.masks import Masked, read_masked
from wgmg_yolo.formats.model_file import check_replaceable, write_model_file
from wgmg_yolo.formats.sheet import plain
from wgmg_yolo.metrics.pixels import pixel_confusion, pixel_figures
from wgmg_yolo.report.folder import replacing_folder, report_folder
from wgmg_yolo.report.graders import draw_defects
from wgmg_yolo.report.tables import write_rows
from wgmg_yolo.workflows.datasets import open_dataset, sample_groups
from wgmg_yolo.workflows.photos import Progress, no_progress, staged

_LEAST_SAMPLES, _FOLDS = 5, 5
_DEFECT_SIZE, _LARGEST_SIDE = 14, 2048  # px: photos are enlarged until a typical defect has the first, up to the second
_MOST_SCORED, _SHOWN = 100, 12  # held-out photos


@dataclass(frozen=True)
class DefectSet:
    names: list[str]
    photos: list[Masked]
    groups: np.ndarray
    folds: np.ndarray  # -1 for a photo that is never held out
    photo_side: int
    samples: list[Sample]  # at that size


@dataclass(frozen=True)
class Trained:
    network: Any
    steps: int
    held_out: list[str]
    confusions: np.ndarray  # of each held-out photo's pixels, at its full resolution
    pictures: list[np.ndarray]  # of the first few


def read_defect_set(
    source: PathLike, classes: Mapping[str, str] | None, group: str | None, samples: PathLike | None
) -> DefectSet:
    root, splits = Path(source).expanduser(), []
    if (root / "images").is_dir() and (root / "masks").is_dir():
        names, photos = read_masked(root, classes)
    else:
        dataset = open_dataset(root)
        dataset.require_photos()
        names = list(classes or dataset.names)
        if unknown := set(names) - set(dataset.names):
            raise UsageError(f"{source} has no class {min(unknown)}; it has {', '.join(dataset.names)}")
        values = np.array([names.index(name) + 1 if name in names else 0 for name in dataset.names], np.uint8)
        photos = [(one.name, Path(str(one.photo)), partial(_painted, one, values)) for one in dataset.entries]
        splits = [entry.split for entry in dataset.entries]
    groups = sample_groups([photo[:2] for photo in photos], group, samples)
    sizes = np.bincount(groups)
    if len(sizes) < _LEAST_SAMPLES:
        raise UsageError(f"{source} has {len(sizes)} distinct samples, too few to validate; it needs {_LEAST_SAMPLES}")
    # A sample with half of the photos would leave too little to learn from, and would decide the score alone.
    folds = np.where(sizes > len(photos) / 2, -1, np.random.default_rng(0).permutation(len(sizes)) % _FOLDS)[groups]
    if "train" in splits and len(set(splits)) > 1:  # The dataset's own split stands, as the first fold.
        folds = np.where(np.isin(groups, groups[np.array(splits) != "train"]), 0, 1 + folds % (_FOLDS - 1))
    side = _photo_side(source, photos)
    return DefectSet(names, photos, groups, folds, side, [_sample(photo, side) for photo in photos])


def _painted(entry: Entry, values: np.ndarray) -> np.ndarray:
    objects = entry.load().objects
    objects = objects[values[objects.classes] > 0]
    return np.pad(values[objects.classes], (1, 0))[objects.label_image()]


def _photo_side(source: PathLike, photos: Sequence[Masked]) -> int:
    """Close-ups are seen whole. Photos in which the defects would then vanish are seen larger, in tiles."""
    masks = (read() for *_, read in photos[:: 1 + len(photos) // 60])
    measured = [
        (found.diameters.max() / max(mask.shape), max(mask.shape)) for mask in masks if len(found := spots(mask))
    ]
    if not measured:
        raise UsageError(f"{source} has too few outlined defects to learn from")
    share, longest = np.median(measured, axis=0)
    side = int(min(_DEFECT_SIZE / share, longest, _LARGEST_SIDE))
    return side if side > 1.5 * SIDE else SIDE


def _sample(photo: Masked, side: int) -> Sample:
    image = read_or_refuse(photo[1], side)
    image = rescale(image, side / max(image.shape[:2]))
    return Sample(image, cv2.resize(photo[2](), image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT))


def train_on_fold(
    data: DefectSet, fold: int, settings: DefectSettings, seconds: float, device: str, report: Callable[[float], None]
) -> Trained:
    """Trains for `seconds` on the other folds, and scores that one."""
    from wgmg_yolo.defects.training import blueprint_of, train  # These load torch, which prediction does without.
    from wgmg_yolo.engine.torch_network import TorchNetwork

    deadline, held, classes = time.monotonic() + seconds, data.folds == fold, 1 + len(data.names)
    if held.all() or not held.any():
        raise UsageError("the samples cannot be divided: a fold would hold all of them or none")
    taught = [data.samples[index] for index in np.flatnonzero(~held)]
    network, steps = train(taught, data.groups[~held], classes, settings, deadline, device, report)
    model = DefectModel(TorchNetwork(blueprint_of(network), device), data.names, data.photo_side)
    scored, confusions, pictures = [data.photos[index] for index in np.flatnonzero(held)[:_MOST_SCORED]], [], []
    for _, path, read in scored:
        image, true = read_or_refuse(path), read()
        found = model.predict(image)[0]
        confusions.append(pixel_confusion(true, found, classes))
        pictures += [draw_defects(image, found, true)] if len(confusions) <= _SHOWN else []
    return Trained(network, steps, [name for name, *_ in scored], np.array(confusions), pictures)


def train_defects(
    source: PathLike,
    out: PathLike,
    *,
    classes: Mapping[str, str] | None = None,
    group: str | None = None,
    samples: PathLike | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
    **settings: Any,
) -> dict[str, Any]:
    """Write a defect model, and beside it a folder with its score on a fifth of the samples, which is returned.

    Args:
        source: a folder with `images/` and `masks/`, or any dataset that `convert` reads.
        classes: each defect's value in the masks, such as `{"rot": "0,0,255"}`. For a dataset, only the names count.
        group, samples: which photos show one physical sample, as for `convert`.
        settings: `minutes`, which bounds the whole call, `encoder`, `width`, `loss`, `selection` and `blend`.
    """
    started, path, chosen = time.monotonic(), Path(out).expanduser(), DefectSettings(**settings)
    check_replaceable(path, "defect model")
    data, device = read_defect_set(source, classes, group, samples), choose_device(device)
    from wgmg_yolo.nn.training import weight_arrays

    with replacing_folder(report_folder(path), "defects train") as draft:
        closing = 3 + 0.2 * (data.photo_side / SIDE) ** 2 * min(int((data.folds == 0).sum()), _MOST_SCORED)
        seconds = 60 * chosen.minutes - (time.monotonic() - started) - closing
        if seconds < 2:
            raise UsageError(f"reading and scoring these photos leaves none of the {chosen.minutes:g} minutes to train")
        trained = train_on_fold(data, 0, chosen, seconds, device, staged(progress, "Training"))
        facts = {"names": data.names, "encoder": chosen.encoder, "width": chosen.width, "photo_side": data.photo_side}
        write_model_file(path, "defect model", facts, weight_arrays(trained.network))
        summary = pixel_figures(trained.confusions, data.names) | {"steps": trained.steps, "held_out": trained.held_out}
        summary |= {"settings": asdict(chosen), "photo_side": data.photo_side}
        write_json(draft / "summary.json", summary, indent=2)
        for number, picture in enumerate(trained.pictures, 1):
            write_jpeg(draft / f"held-out-{number:02}.jpg", picture, 85)
    return summary


def predict_defects(
    model: PathLike, sources: Sources, out: PathLike, *, device: str = "auto", progress: Progress = no_progress
) -> list[dict[str, Any]]:
    """Write `out/masks/<stem>.png`, whose values are the classes, and overlays. Returns the rows of `defects.csv`."""
    photos, finder = find_photos(sources)[0], DefectModel.load(Path(model).expanduser(), choose_device(device))
    files, rows = picture_names([photo.name for photo in photos]), list[dict[str, Any]]()
    with replacing_folder(out, "defects predict", files_of(photos)) as draft:
        for photo in photos:
            try:
                image = photo.read()
            except PhotoError as error:
                rows.append({"image": photo.name, "status": "error", "note": str(error)})
                continue
            labels, entropy = finder.predict(image)
            # One class is white, so that a viewer shows it.
            write_png(
                (draft / "masks" / files[photo.name]).with_suffix(".png"),
                labels * (255 if len(finder.names) == 1 else 1),
            )
            write_jpeg(draft / "overlays" / files[photo.name], draw_defects(image, labels), 85)
            areas = np.bincount(labels.ravel(), minlength=1 + len(finder.names))[1:].tolist()
            row = {"image": photo.name, "status": "ok", "note": "", "defect_px": sum(areas)}
            row |= {f"{plain(name)}_px": area for name, area in zip(finder.names, areas, strict=True)}
            rows.append(row | {"entropy": round(entropy, 5)})
            progress("Finding defects", len(rows) / len(photos), "")
        for rank, row in enumerate(
            sorted((row for row in rows if "entropy" in row), key=lambda row: -row["entropy"]), 1
        ):
            row["label_next"] = rank
        write_rows(draft / "defects.csv", rows)
    return rows
