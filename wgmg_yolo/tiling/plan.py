"""Where the tiles lie."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from wgmg_yolo.core.instances import Box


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
