"""Whether photos are cut into tiles, and where the tiles lie."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from wgmg_yolo.core.instances import Box

_UNIFORM = 2.0  # the 90th percentile of diameters over the 10th. Half-hidden berries reach 1.8.


def _spans(length: int, side: int, overlap: int, even: bool) -> list[tuple[int, int]]:
    if length <= side:
        return [(0, length)]
    count = math.ceil((length - overlap) / (side - overlap))
    if even:
        side = math.ceil((length + (count - 1) * overlap) / count)
    return [(start, start + side) for start in np.linspace(0, length - side, count).round().astype(int).tolist()]


def plan_tiles(frame: Sequence[int], side: int, overlap: int, even: bool = False) -> list[Box]:
    """The fewest equal tiles of at most `side` px that cover a frame and overlap by at least `overlap` px.

    Spare pixels widen the overlap, or with `even` they shrink the tiles.
    """
    if not 0 <= overlap < side:
        raise ValueError(f"an overlap of {overlap} px does not fit tiles of {side} px")
    rows, columns = (_spans(length, side, overlap, even) for length in frame[:2])
    return [(x0, y0, x1, y1) for y0, y1 in rows for x0, x1 in columns]


def plan_grid(frame: Sequence[int], side: int) -> list[Box]:
    """Cells of about `side` px that cover a frame with no overlap, row by row."""
    rows, columns = (np.linspace(0, size, max(1, round(size / side)) + 1).astype(int).tolist() for size in frame[:2])
    return [(x0, y0, x1, y1) for y0, y1 in pairwise(rows) for x0, x1 in pairwise(columns)]


def sizes_vary(diameters: Sequence[np.ndarray]) -> bool:
    """Whether objects lie near and far within the photos, as in a field. Then no one object size can set the scale."""
    relative = [sizes / np.median(sizes) for sizes in diameters if len(sizes)]
    low, high = np.quantile(np.concatenate(relative), (0.1, 0.9))
    return bool(high > _UNIFORM * low)


def whole_frame_side(diameters: Sequence[np.ndarray]) -> int | None:
    """The longest side in pixels at which to learn from whole frames, or None where the objects call for tiles.

    `diameters` are those of each photo's objects, as shares of its longest side.
    """
    typical = float(np.median(np.concatenate(diameters)))
    if typical < (1 / 32 if sizes_vary(diameters) else 1 / 10):
        return None
    return 32 * int(np.clip(round(1 / typical), 10, 20))  # Objects are then about 32 px across.
