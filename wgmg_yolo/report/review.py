"""A random sample of the labels, close up, for a person to check by eye."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.core.sources import Photo
from wgmg_yolo.report.overlay import close_up, contact_sheet
from wgmg_yolo.report.records import PhotoResult
from wgmg_yolo.report.tables import write_csv

_SHARE, _LEAST, _MOST = 0.05, 24, 480
_PER_SHEET = 48


def write_review(folder: Path, labelled: Sequence[tuple[Photo, PhotoResult]]) -> None:
    """Numbered sheets of 5% of the objects (24 to 480), and `sample.csv`, which says where each one lies."""
    counts = np.array([result.count for _, result in labelled], int)
    size = min(counts.sum(), int(np.clip(round(_SHARE * counts.sum()), _LEAST, _MOST)))
    picked = np.sort(np.random.default_rng(0).choice(counts.sum(), size, replace=False))
    crops: list[tuple[str, np.ndarray]] = []
    rows = []
    for (photo, result), start, count in zip(labelled, counts.cumsum() - counts, counts, strict=True):
        indices = picked[(picked >= start) & (picked < start + count)] - start
        if len(indices):
            image, objects = photo.read(), result.objects
            for index in indices.tolist():
                crops.append((str(len(crops) + 1), close_up(image, objects[[index]])))
                rows.append((len(crops), photo.name, index + 1, *objects.box_centres[index].tolist()))
    shutil.rmtree(folder / "sheets", ignore_errors=True)
    for sheet, start in enumerate(range(0, len(crops), _PER_SHEET), 1):
        write_jpeg(folder / "sheets" / f"{sheet:02}.jpg", contact_sheet(crops[start : start + _PER_SHEET]), 90)
    write_csv(folder / "sample.csv", ("number", "image", "id", "x", "y"), rows)
