"""Truth that is not outlines: a sheet with a point on each object, or with each photo's count or grade."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.formats.sheet import Row, photo_named, read_sheet

SHEET_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods"}


@dataclass(frozen=True)
class Answer:
    name: str
    count: int | None = None
    grade: str | None = None
    points: np.ndarray | None = None  # (N, 2) x, y


def read_answers(path: Path) -> list[Answer]:
    """`image` with `x` and `y`; or with `count` and `grade`, either of which may start with `true_` or be blank."""
    rows = read_sheet(path, ["image"], ["x", "y", "count", "true_count", "grade", "true_grade"])
    by_photo: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if not row.cells["image"]:
            raise UsageError(f"{row.place}: the row names no photo")
        by_photo[photo_named(row.cells["image"])].append(row)
    headings = rows[0].cells.keys()
    if {"x", "y"} <= headings:
        return [_points(name, some) for name, some in by_photo.items()]
    count, grade = (f"true_{name}" if f"true_{name}" in headings else name for name in ("count", "grade"))
    if not {count, grade} & headings:
        raise UsageError(f"{path} needs the columns x and y, or count, or grade")
    if twice := [some[1] for some in by_photo.values() if len(some) > 1]:
        raise UsageError(f"{twice[0].place}: {twice[0].cells['image']} is listed twice")
    return [Answer(name, row.whole_number(count), row.cells.get(grade) or None) for name, (row,) in by_photo.items()]


def _points(name: str, rows: list[Row]) -> Answer:
    """A row with no point stands for a photo with no objects."""
    points = [(row.number("x", zero=True), row.number("y", zero=True)) for row in rows]
    if half := [row for row, point in zip(rows, points, strict=True) if point.count(None) == 1]:
        raise UsageError(f"{half[0].place}: a point needs both x and y")
    known = np.array([point for point in points if None not in point], float).reshape(-1, 2)
    return Answer(name, len(known), points=known)
