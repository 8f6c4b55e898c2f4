"""YOLO-seg datasets: a picture, and a text file with one normalised polygon an object."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from wgmg_yolo.core.documents import read_within, read_yaml
from wgmg_yolo.core.files import write_text
from wgmg_yolo.core.images import read_shape, write_jpeg
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.limits import MOST_TEXT_BYTES, check_labelled
from wgmg_yolo.core.outlines import as_one_ring, rasterise, trace
from wgmg_yolo.core.sources import is_photo, walk
from wgmg_yolo.formats.labels import (
    SPLITS,
    Dataset,
    Marks,
    Notes,
    blaming,
    check_rings,
    checked_ring,
    checked_score,
    note_empty,
    split_named,
)

_MOST_UNNAMED_CLASSES = 1000


def read_description(path: Path) -> dict[str, Any] | None:
    """A `data.yaml`, or None for YAML of another kind. Its `download` script is never run."""
    description = read_yaml(path)
    return description if isinstance(description, dict) and description.keys() & {*SPLITS, "names"} else None


def read_yolo(path: Path, description: Mapping[str, Any]) -> Dataset:
    with blaming(path):
        names = description.get("names") or range(description["nc"])
        if isinstance(names, range) and len(names) > _MOST_UNNAMED_CLASSES:
            raise ValueError(f"`nc` is over the limit of {_MOST_UNNAMED_CLASSES} classes with no names")
        if isinstance(names, str):
            raise ValueError("`names` must be a list")
        if isinstance(names, dict):
            by_index = {int(index): name for index, name in names.items()}
            names = [by_index[index] for index in range(len(by_index))]
        dataset = Dataset(path, "yolo")
        class_of = [dataset.class_index(str(name)) for name in names]
    seen = set()
    for split in SPLITS:
        with blaming(f"{path}, {split}"):
            listed = description.get(split) or []
            places = [_place(path, description, one) for one in ([listed] if isinstance(listed, str) else listed)]
            if None in places and split != "test":  # Exports often name a test split that they do not hold.
                raise ValueError(f"{listed} was not found")
            photos = [found for place in places if place for found in _photos(place)]
        for name, photo in photos:
            if photo not in seen:  # A set with nothing held out names its training photos as `val` too.
                _add(dataset, name, photo, split, class_of)
            seen.add(photo)
    return dataset


def read_bare_yolo(root: Path) -> Dataset:
    """`images/` and `labels/` with no YAML. The names are the lines of `classes.txt`, or else the numbers."""
    dataset = Dataset(root, "yolo")
    lists = [path for path in (root / "classes.txt", root / "labels" / "classes.txt") if path.is_file()]
    class_of = [dataset.class_index(name) for name in read_lines(lists[0])] if lists else None
    for name, photo in _photos(root / "images"):
        folder, _, rest = name.partition("/")
        split = split_named(folder) if rest else None
        _add(dataset, rest if split else name, photo, split, class_of)
    return dataset


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank."""
    with blaming(path):
        text = read_within(path, MOST_TEXT_BYTES).decode("utf-8-sig")
    return [line.strip() for line in text.splitlines() if line.strip()]


def _place(path: Path, description: Mapping[str, Any], listed: str) -> Path | None:
    """Beside the YAML first, so that a copied dataset is not read from where its `path` key once pointed."""
    stated = Path(str(description.get("path") or "")).expanduser()
    listed = listed.replace("\\", "/")
    roots = [path.parent / stated, path.parent, stated]
    if stated.is_absolute():
        roots = [path.parent, stated]
    places = [root / part for part in (listed, listed.removeprefix("../")) for root in roots]
    return next((Path(os.path.normpath(place)) for place in places if place.exists()), None)


def _photos(place: Path) -> Iterator[tuple[str, Path]]:
    """Names and paths, from a folder or from a text file that lists them."""
    if place.is_dir():
        return ((path.relative_to(place).as_posix(), path) for path in walk(place) if is_photo(path))
    paths = [Path(os.path.normpath(place.parent / line.replace("\\", "/"))) for line in read_lines(place)]
    common = os.path.commonpath([path.parent for path in paths] or [place])
    return ((path.relative_to(common).as_posix(), path) for path in paths)


def _add(dataset: Dataset, name: str, photo: Path, split: str | None, class_of: Sequence[int] | None) -> None:
    before, images, after = photo.as_posix().rpartition("/images/")
    labels = (Path(f"{before}/labels/{after}") if images else photo).with_suffix(".txt")
    frame = read_shape(photo)[0]
    dataset.add(name, photo, split, partial(_marks, dataset, labels, frame, class_of))


def _marks(dataset: Dataset, path: Path, frame: tuple[int, int], class_of: Sequence[int] | None, notes: Notes) -> Marks:
    if not path.is_file():
        notes["photos with no label file: taken as empty"] += 1
        return Marks.of(Instances.empty(frame))
    lines, rings, scores, classes = read_lines(path), [], [], []
    with blaming(path):
        check_labelled(len(lines))
    for number, line in enumerate(lines, 1):
        with blaming(f"{path}, object {number}"):
            index, *values = map(float, line.split())
            if index not in range(_MOST_UNNAMED_CLASSES if class_of is None else len(class_of)):
                raise ValueError(f"class {index:g} is not among the dataset's names")
            if len(values) in {4, 5}:
                notes["boxes with no outline: skipped"] += 1
                continue
            scores.append(checked_score(values.pop() if len(values) % 2 else None))  # `save_conf` adds it at the end.
            if len(values) < 6 or not all(-0.5 < value < 1.5 for value in values):
                raise ValueError("an outline is three or more x y pairs, as shares of the photo's sides")
            rings.append(checked_ring(np.reshape(values, (-1, 2)) * frame[::-1], frame))
            if class_of is None:
                dataset.names += map(str, range(len(dataset.names), int(index) + 1))
            classes.append(int(index) if class_of is None else class_of[int(index)])
    with blaming(path):
        check_rings(rings, frame)
    patches = [rasterise([ring], frame) for ring in rings]
    note_empty(patches, notes)
    return Marks.of(Instances.from_patches(frame, patches, scores, classes))


def write_labels(path: Path, objects: Instances) -> int:
    """Returns how many objects have parts or holes, which bridges of no width tie into one polygon."""
    lines, tied = [], 0
    for patch, category in zip(objects, objects.classes.tolist(), strict=True):
        rings = trace(patch)
        tied += len(rings) > 1
        points = (as_one_ring(rings) / objects.frame[::-1]).ravel().tolist()
        lines.append(f"{category}{' %.6f' * len(points) % tuple(points)}\n")
    write_text(path, "".join(lines))
    return tied


def write_sample(root: Path, split: str, stem: str, image: np.ndarray, objects: Instances) -> None:
    """The picture may be smaller than the objects' frame, since outlines are shares of its sides."""
    write_jpeg(root / "images" / split / f"{stem}.jpg", image)
    write_labels(root / "labels" / split / f"{stem}.txt", objects)


def write_data_yaml(root: Path, names: Sequence[str], val_split: str = "val", with_test: bool = False) -> Path:
    """With no `path` key Ultralytics looks beside the file, so the folder can be moved."""
    folders = {"train": "images/train", "val": f"images/{val_split}"} | ({"test": "images/test"} if with_test else {})
    description = folders | {"names": dict(enumerate(names))}
    write_text(root / "data.yaml", yaml.safe_dump(description, sort_keys=False, allow_unicode=True))
    return root / "data.yaml"
