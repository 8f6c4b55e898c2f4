"""From labelled photos to what a network trains on: tiles at one object size, or whole frames."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pseudolabel.dataset import LabelledPhoto
from pseudolabel.frames import write_frames
from pseudolabel.tiles import TILE, Region, split_regions, write_tiles
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import read_or_refuse
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.core.sources import PathLike, Photo
from wgmg_yolo.formats.labels import Dataset, Entry
from wgmg_yolo.formats.splits import leaks, with_splits
from wgmg_yolo.tiling.plan import whole_frame_side
from wgmg_yolo.workflows.datasets import sample_groups

FINGERPRINT = 12  # digits of a photo's SHA-256, by which a model remembers what it was trained on


@dataclass(frozen=True)
class TrainingSet:
    data: Path
    side: int
    whole_frames: bool
    facts: dict[str, Any]  # for the checkpoint

    @classmethod
    def write(
        cls,
        root: Path,
        training: Sequence[Region],
        held_out: Sequence[Region],
        names: Sequence[str],
        tiles: int,
        frame_side: int | None = None,
        augment: bool = True,
    ) -> TrainingSet:
        """About so many `tiles`, or with a `frame_side` the whole frames."""
        facts: dict[str, Any] = {"frame_side": frame_side}
        facts["trained_on"] = sorted({region.source.photo.digest()[-FINGERPRINT:] for region in training})
        if frame_side:
            return cls(write_frames(root, training, held_out, names, frame_side), frame_side, True, facts)
        data, photo_object_size = write_tiles(root, training, held_out, names, tiles, augment)
        return cls(data, TILE, False, facts | {"photo_object_size": photo_object_size})


@dataclass(frozen=True)
class Divided:
    """A labelled dataset, ready to learn from."""

    dataset: Dataset  # with every photo in a split
    training: list[Region]
    held_out: list[Region]
    frame_side: int | None


def divide(dataset: Dataset, group: str | None, samples: PathLike | None, seconds: float = np.inf) -> Divided:
    """Existing splits are kept. As many photos are taken as can be read in about `seconds`."""
    dataset.require_photos()
    if sum(len(entry.classes) for entry in dataset.entries) < 4:
        raise UsageError(f"{dataset.source} has fewer than 4 outlined objects to learn from")
    dataset = _affordable(dataset, seconds)
    groups = sample_groups(dataset.photos, group, samples)
    dataset = with_splits(dataset, groups)
    leaked = {entry for members in leaks(dataset.entries, groups) for entry in members if entry.split == "train"}
    if leaked:  # Held-out photos must stay unseen, so it is the training copies that go.
        dataset = dataset.having([entry for entry in dataset.entries if entry not in leaked])
        dataset.notes["training photos that repeat a held-out photo or sample: left out"] += len(leaked)
    training, held_out = dataset.split("train"), dataset.split("val") or dataset.split("test")
    if not any(len(entry.classes) for entry in training):
        raise UsageError(f"{dataset.source} has no objects in its training split that are not also held out")
    side = whole_frame_side([entry.diameters / max(entry.frame) for entry in training])
    if not held_out:
        return Divided(dataset, *split_regions([_labelled(entry) for entry in training]), None)
    return Divided(
        dataset, [Region(_labelled(one)) for one in training], [Region(_labelled(one)) for one in held_out], side
    )


def _affordable(dataset: Dataset, seconds: float) -> Dataset:
    """A random sample of a dataset that is too large for the time. Each photo is read about twice."""
    started = time.monotonic()
    read_or_refuse(Path(str(dataset.entries[0].photo)))
    most = max(50, seconds / (2 * (time.monotonic() - started)))
    if len(dataset.entries) <= most:
        return dataset
    picked = np.sort(np.random.default_rng(0).choice(len(dataset.entries), int(most), replace=False))
    sample = dataset.having([dataset.entries[index] for index in picked])
    sample.notes["photos for which there was no time: passed over"] += len(dataset.entries) - len(picked)
    return sample


def _labelled(entry: Entry) -> LabelledPhoto:
    assert entry.photo
    return LabelledPhoto(Photo(entry.name, entry.photo), len(entry.classes), partial(_segmentation, entry))


def _segmentation(entry: Entry) -> Segmentation:
    """Crowds count as unexplained, so they are greyed out and not taught as background."""
    marks = entry.load()
    return Segmentation(marks.objects, marks.objects[:0], marks.crowds)
