"""The printable sheet of scale markers."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import atomic
from wgmg_yolo.core.sources import PathLike
from wgmg_yolo.measure.scale import MARKERS, SHEET_LAYOUT, SHEET_MARKER_MM

_PAGE_MM = (279, 210)  # the height of US Letter and the width of A4


def draw_marker_sheet(px_per_mm: int = 10) -> np.ndarray:
    """A grey picture of the page."""
    page = np.full([side * px_per_mm for side in _PAGE_MM], 255, np.uint8)
    side = round(SHEET_MARKER_MM * px_per_mm)
    for number, corner in SHEET_LAYOUT.items():
        x, y = (round(value * px_per_mm) for value in corner)
        page[y : y + side, x : x + side] = cv2.aruco.getPredefinedDictionary(MARKERS).generateImageMarker(number, side)
    text = f"Print at 100%. Each black square is {SHEET_MARKER_MM:g} mm."
    cv2.putText(page, text, (62 * px_per_mm, 18 * px_per_mm), cv2.FONT_HERSHEY_SIMPLEX, px_per_mm / 9, 150, 1)
    return page


def write_marker_sheet(out: PathLike) -> None:
    path = Path(out).expanduser()
    if path.suffix.lower() != ".pdf" or path.exists():
        raise UsageError(f"{out} must be a new file that ends in .pdf")
    with atomic(path) as partial:
        Image.fromarray(draw_marker_sheet()).save(partial, "PDF", resolution=254, quality=95)
