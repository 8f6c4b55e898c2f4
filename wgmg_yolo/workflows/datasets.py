"""`wgmg convert`, `describe` and `crops`: labelled datasets in and out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import plain_file_name
from wgmg_yolo.core.images import read_or_refuse, write_jpeg
from wgmg_yolo.core.sources import PathLike
from wgmg_yolo.formats.coco import to_annotations, write_coco
from wgmg_yolo.formats.labels import Dataset
from wgmg_yolo.formats.reader import read_dataset
from wgmg_yolo.formats.splits import leaks, same_samples, with_splits
from wgmg_yolo.formats.writer import WRITERS
from wgmg_yolo.grading.samples import Grouping
from wgmg_yolo.report.dataset_summary import write_summary
from wgmg_yolo.report.folder import replacing_folder
from wgmg_yolo.report.records import photo_paths


def open_dataset(source: PathLike, truth: Dataset | None = None) -> Dataset:
    """As `read_dataset`. A run folder is a dataset too, whose photos lie where they were inspected."""
    dataset = read_dataset(source, truth)
    if dataset.source.name == "instances.json" and (paths := photo_paths(dataset.source.parent)):
        dataset.entries = [replace(entry, photo=paths.get(entry.name)) for entry in dataset.entries]
    return dataset


def sample_names(names: Sequence[str], group: str | None, samples: PathLike | None) -> dict[str, str]:
    """Each photo's physical sample, by its folder, a pattern for its name, or a sheet."""
    if group and group != "folder" and "{sample}" not in group:
        raise UsageError(f"the group is `folder` or a pattern with {{sample}}, like {{sample}}_*, not {group!r}")
    names = list(dict.fromkeys(names))
    placings = dict(zip(names, Grouping(group, samples).place([(name, None) for name in names])[0], strict=True))
    if strays := [name for name, placing in placings.items() if placing.lot is None]:
        cause = f"is not in {samples}" if samples else f"does not fit {group}"
        raise UsageError(f"{strays[0]} has no sample: it {cause}")
    if group == "folder" and not samples:
        return {name: str(one.lot) for name, one in placings.items()}
    return {name: one.sample if one.lot == "all" else f"{one.lot}/{one.sample}" for name, one in placings.items()}


def sample_groups(photos: Sequence[tuple[str, Path | None]], group: str | None, samples: PathLike | None) -> np.ndarray:
    """A number for each (name, file), shared by the photos of one physical sample and by copies of one photo."""
    sample_of = sample_names([name for name, _ in photos], group, samples) if group or samples else None
    return same_samples(
        [file for _, file in photos], [sample_of[name].casefold() for name, _ in photos] if sample_of else ()
    )


def convert(
    source: PathLike,
    to: str,
    out: PathLike,
    *,
    split: bool = False,
    group: str | None = None,
    samples: PathLike | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Write a dataset and its photos as `yolo`, `coco` or `labelme`. Returns what `out/summary.json` holds.

    Args:
        split: divide photos that are in no split 7:2:1. YOLO's format, `group` and `samples` imply it.
        group: `folder`, or a file-name pattern such as `{sample}_*`, which tells the photos of one physical sample.
        samples: a CSV or xlsx sheet with `image` and `sample`, to the same end.
    """
    if to not in WRITERS:
        raise UsageError(f"the format is one of {', '.join(WRITERS)}, not {to!r}")
    dataset = open_dataset(source)
    if to == "yolo":  # Its labels mean nothing without the photos' sizes.
        dataset.require_photos()
    dataset.notes.update("photos that were not found: labels only" for entry in dataset.entries if not entry.photo)
    groups = sample_groups(dataset.photos, group, samples)
    if split or group or samples or to == "yolo":
        dataset = with_splits(dataset, groups, seed=seed)
    with replacing_folder(out, "convert", _inputs(dataset)) as draft:
        WRITERS[to](dataset, draft, dataset.notes)
        return write_summary(draft, dataset, leaks(dataset.entries, groups))


def describe(
    source: PathLike, out: PathLike, *, group: str | None = None, samples: PathLike | None = None
) -> dict[str, Any]:
    """Write a dataset's counts, classes and object sizes as `out/summary.json`, which is returned, and a plot."""
    dataset = open_dataset(source)
    shared = leaks(dataset.entries, sample_groups(dataset.photos, group, samples))
    with replacing_folder(out, "describe", _inputs(dataset)) as draft:
        return write_summary(draft, dataset, shared)


def crops(source: PathLike, out: PathLike, *, split: str | None = None, margin: float = 0.1) -> int:
    """Write each object of a dataset or a run as `out/CLASS/PHOTO_ID.jpg`, with its mask in `out/instances.json`.

    `margin` is a share of the object's longer side. Returns the number of crops.
    """
    if not 0 <= margin <= 2:
        raise UsageError(f"the margin is a share of the object's size from 0 to 2, not {margin:g}")
    dataset = open_dataset(source)
    dataset = dataset.having(dataset.chosen(split) if split else dataset.entries)
    dataset.require_photos()
    written, splits = [], {}
    with replacing_folder(out, "crops", _inputs(dataset)) as draft:
        for entry in dataset.entries:
            objects = entry.load().objects
            image = read_or_refuse(Path(str(entry.photo)))
            for index, patch in enumerate(objects):
                reach = round(margin * max(patch.mask.shape)) * np.array([-1, -1, 1, 1])
                x0, y0, x1, y1 = (patch.box + reach).clip(0, entry.frame[::-1] * 2).tolist()
                stem = plain_file_name(str(PurePosixPath(entry.name).with_suffix("")))
                name = f"{plain_file_name(dataset.names[objects.classes[index]])}/{stem}_{index + 1}.jpg"
                while name in splits:  # Names recur across splits.
                    name = name.removesuffix(".jpg") + "_.jpg"
                write_jpeg(draft / name, image[y0:y1, x0:x1])
                alone = objects[[index]].cropped((x0, y0, x1, y1))
                written.append((name, alone.frame, to_annotations(alone)))
                splits[name] = entry.split
        write_coco(draft / "instances.json", dataset.names, written, splits)
    return len(written)


def _inputs(dataset: Dataset) -> list[Path]:
    return [dataset.source, *(entry.photo for entry in dataset.entries if entry.photo)]
