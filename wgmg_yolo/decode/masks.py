"""From a small map of logits to a mask in the photo's own pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.instances import NO_PATCH, Box, Patch


class Grid(NamedTuple):
    """Where a map lies in the photo: the corner of its first cell, and the size of a cell, in photo pixels."""

    x: float
    y: float
    step_x: float
    step_y: float


def paste_logits(logits: np.ndarray, grid: Grid, box: Box) -> Patch:
    """The pixels of `box` at which the bilinearly enlarged (h, w) float32 `logits` are positive."""
    x0, y0, x1, y1 = box
    if x0 >= x1 or y0 >= y1:
        return NO_PATCH
    photo_to_cell = np.array(
        [
            [1 / grid.step_x, 0, (x0 + 0.5 - grid.x) / grid.step_x - 0.5],
            [0, 1 / grid.step_y, (y0 + 0.5 - grid.y) / grid.step_y - 0.5],
        ]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    enlarged = cv2.warpAffine(logits, photo_to_cell, (x1 - x0, y1 - y0), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Patch(x0, y0, enlarged > 0)


def tidy(patch: Patch, least: float = 0.15) -> Patch:
    """A tight patch without specks or pinholes: parts and holes under `least` of the largest part.

    Larger ones stay, because a berry behind a stem has two parts, and a ring has a hole.
    """
    if not patch.mask.size:
        return patch
    pixels = patch.mask.view(np.uint8)
    rings, family = cv2.findContours(pixels, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if len(rings) > 1:
        pixels = pixels.copy()
        areas = np.array([cv2.contourArea(ring) for ring in rings])
        is_hole = (family[0, :, 3] >= 0).tolist()
        for index in sorted(np.flatnonzero(areas < least * areas.max()).tolist(), key=lambda index: not is_hole[index]):
            cv2.drawContours(pixels, [rings[index]], 0, int(is_hole[index]), cv2.FILLED)
    return Patch(patch.x, patch.y, pixels.view(bool)).tight()


def pixel_box(box: Sequence[float], limits: Box) -> Box:
    """The whole pixels that a fractional box touches, inside `limits`."""
    x0, y0, x1, y1 = box
    return (
        max(math.floor(x0), limits[0]),
        max(math.floor(y0), limits[1]),
        min(math.ceil(x1), limits[2]),
        min(math.ceil(y1), limits[3]),
    )
