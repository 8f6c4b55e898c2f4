"""The tables and the COCO file of a run, derived from its records one photo at a time."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from wgmg_yolo.core.assessment import Value
from wgmg_yolo.core.files import atomic
from wgmg_yolo.formats.coco import Annotation, write_coco
from wgmg_yolo.report.records import PhotoResult, Record

_IMAGE_COLUMNS = ("image", "status", "note", "count", "set_aside")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """UTF-8, with the byte-order mark that Excel needs. None is blank."""
    with atomic(path) as draft, draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(
            [_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in chain([columns], rows)
        )


def _as_text(cell: str) -> str:
    """With a leading apostrophe where a spreadsheet would run it as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_rows(path: Path, rows: Sequence[Mapping[str, Value]], first: Sequence[str] = ()) -> None:
    """With every column that any row has."""
    columns = list(dict.fromkeys([*first, *(column for row in rows for column in row)]))
    write_csv(path, columns, ([row.get(column) for column in columns] for row in rows))


def image_row(photo: PhotoResult) -> dict[str, Value]:
    return {column: getattr(photo, column) for column in _IMAGE_COLUMNS} | photo.columns


def write_images_csv(folder: Path, photos: Sequence[PhotoResult]) -> None:
    write_rows(folder / "images.csv", [image_row(photo) for photo in photos])


def write_objects_csv(folder: Path, photos: Sequence[PhotoResult]) -> None:
    traits = next((list(photo.traits) for photo in photos if photo.source), [])

    def rows() -> Iterator[tuple[object, ...]]:
        for photo, record, counted in _counted(photos):
            measured = [record["assessment"]["objects"].get(trait, [None] * len(counted)) for trait in traits]
            labels = [photo.names[index] for index in record["assessment"]["classes"]]
            scores = [found["score"] for found in counted]
            yield from zip(
                [photo.image] * len(counted), range(1, len(counted) + 1), labels, scores, *measured, strict=True
            )

    write_csv(folder / "objects.csv", ["image", "id", "label", "score", *traits], rows())


def write_instances_json(folder: Path, photos: Sequence[PhotoResult]) -> None:
    names = max((photo.names for photo in photos), key=len)  # A photo adds `unclassified` at the end if it needs it.

    def entries() -> Iterator[tuple[str, list[int], list[Annotation]]]:
        for photo, record, counted in _counted(photos):
            numbered = enumerate(zip(counted, record["assessment"]["classes"], strict=True), 1)
            final = [found | {"object_id": n, "category_id": index + 1} for n, (found, index) in numbered]
            yield photo.image, record["frame"], final

    write_coco(folder / "instances.json", names, entries())


def _counted(photos: Sequence[PhotoResult]) -> Iterator[tuple[PhotoResult, Record, list[Annotation]]]:
    """Each readable photo's record, and the annotations of its counted objects."""
    for photo in photos:
        if photo.source:
            record = photo.record()
            uncounted = set(record["assessment"]["uncounted"])
            yield photo, record, [found for index, found in enumerate(record["objects"]) if index not in uncounted]
