"""A dataset as COCO, LabelMe or YOLO-seg. The photos' files are copied as they are."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from wgmg_yolo.core.files import write_text
from wgmg_yolo.formats.coco import Annotation, to_annotations, write_coco
from wgmg_yolo.formats.labelme import CLASS_LIST, write_labelme
from wgmg_yolo.formats.labels import SPLITS, Dataset, Entry, Notes
from wgmg_yolo.formats.yolo import write_data_yaml, write_labels


def _write_coco(dataset: Dataset, root: Path, notes: Notes) -> str:
    uses = Counter(_safe(entry.name).casefold() for entry in dataset.entries)
    names = {
        one: _safe(one.name) if uses[_safe(one.name).casefold()] == 1 else _in_split(one) for one in dataset.entries
    }
    names = _distinct(names, notes, by_stem=False)

    def photos(entries: Sequence[Entry]) -> Iterator[tuple[str, Sequence[int], list[Annotation]]]:
        for entry in entries:
            marks = entry.load()
            crowds = [crowd | {"iscrowd": 1} for crowd in to_annotations(marks.crowds)]
            yield names[entry], entry.frame, to_annotations(marks.objects) + crowds

    for entry, name in names.items():
        _copy(entry, root / "images" / name)
    write_coco(root / "instances.json", dataset.names, photos(dataset.entries), {n: e.split for e, n in names.items()})
    for split in filter(dataset.split, SPLITS):  # for trainers that want a file for each split
        write_coco(root / "annotations" / f"instances_{split}.json", dataset.names, photos(dataset.split(split)))
    return "instances.json"


def _write_labelme(dataset: Dataset, root: Path, notes: Notes) -> str:
    for entry, name in _by_split(dataset, notes).items():
        _copy(entry, root / name)
        marks = entry.load()
        notes.update(["crowd regions, which LabelMe cannot hold: dropped"] * len(marks.crowds))
        write_labelme((root / name).with_suffix(".json"), PurePosixPath(name).name, marks.objects, dataset.names, notes)
    write_text(root / CLASS_LIST, "".join(f"{name}\n" for name in dataset.names))
    return "."


def _write_yolo(dataset: Dataset, root: Path, notes: Notes) -> str:
    for entry, name in _by_split(dataset, notes).items():
        _copy(entry, root / "images" / name)
        marks = entry.load()
        tied = write_labels((root / "labels" / name).with_suffix(".txt"), marks.objects)
        notes.update(["objects with parts or holes: tied into one outline"] * tied)
        notes.update(["crowd regions, which YOLO cannot hold: dropped"] * len(marks.crowds))
        notes.update(["scores, which YOLO cannot hold: dropped"] * int((marks.objects.scores < 1).sum()))
    val_split = next(filter(dataset.split, ("val", "test", "train")))
    return write_data_yaml(root, dataset.names, val_split, bool(dataset.split("test"))).name


WRITERS: dict[str, Callable[[Dataset, Path, Notes], str]] = {
    "yolo": _write_yolo,
    "coco": _write_coco,
    "labelme": _write_labelme,
}
"""Each adds what it altered to the notes, and returns the name in the folder by which the dataset is opened."""


def _safe(name: str) -> str:
    """A label file may name a photo by any path, and none may lead out of the output folder."""
    path = PurePosixPath(name)
    return path.name if path.is_absolute() or ":" in name else "/".join(part for part in path.parts if part != "..")


def _by_split(dataset: Dataset, notes: Notes) -> dict[Entry, str]:
    return _distinct({entry: _in_split(entry) for entry in dataset.entries}, notes, by_stem=True)


def _in_split(entry: Entry) -> str:
    """The name inside its split's folder."""
    return f"{entry.split}/{_safe(entry.name).removeprefix(f'{entry.split}/')}" if entry.split else _safe(entry.name)


def _distinct(names: dict[Entry, str], notes: Notes, by_stem: bool) -> dict[Entry, str]:
    """Renames only where files would collide: `by_stem` is for formats that name a label file after its photo."""
    taken, distinct = {"summary"}, {}  # A LabelMe file must not take the place of summary.json.
    for entry, name in names.items():
        path = PurePosixPath(name)
        while (key := str(path.with_suffix("") if by_stem else path).casefold()) in taken:
            path = path.with_stem(f"{path.stem}_")
        taken.add(key)
        distinct[entry] = str(path)
        notes.update(["photos whose names would collide: renamed with `_`"] * (str(path) != name))
    return distinct


def _copy(entry: Entry, path: Path) -> None:
    if entry.photo:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(entry.photo, path)
