"""The tables and the COCO file of a run, derived from its records one photo at a time."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from wgmg_yolo.core.files import atomic
from wgmg_yolo.formats.coco import write_coco
from wgmg_yolo.report.records import PhotoResult, Record, read_record

_IMAGE_COLUMNS = ("image", "status", "note", "count", "set_aside")
_OBJECT_COLUMNS = ("image", "id", "label", "score", "x", "y", "area_px", "length_px", "width_px")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """UTF-8. None is blank, and text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(
            [f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell for cell in row]
            for row in rows
        )


def write_images_csv(folder: Path, photos: Sequence[PhotoResult]) -> None:
    rows = ([getattr(photo, column) for column in _IMAGE_COLUMNS] for photo in photos)
    write_csv(folder / "images.csv", _IMAGE_COLUMNS, rows)


def write_objects_csv(folder: Path, photos: Sequence[PhotoResult], names: Sequence[str]) -> None:
    def rows() -> Iterator[tuple[object, ...]]:
        for image, record in _records(photos):
            shapes = zip(*(record["shapes"][name] for name in ("x", "y", "length", "width")), strict=True)
            for number, (found, (x, y, length, width)) in enumerate(zip(record["objects"], shapes, strict=True), 1):
                yield image, number, names[found["category_id"] - 1], found["score"], x, y, found["area"], length, width

    write_csv(folder / "objects.csv", _OBJECT_COLUMNS, rows())


def write_instances_json(folder: Path, photos: Sequence[PhotoResult], names: Sequence[str]) -> None:
    entries = (
        (image, record["frame"], [{"object_id": number, **found} for number, found in enumerate(record["objects"], 1)])
        for image, record in _records(photos)
    )
    write_coco(folder / "instances.json", names, entries)


def _records(photos: Sequence[PhotoResult]) -> Iterator[tuple[str, Record]]:
    return ((photo.image, read_record(photo.source)) for photo in photos if isinstance(photo.source, Path))
