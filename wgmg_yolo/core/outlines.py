"""The one tracer and the one rasteriser.

Outlines run along pixel edges, and a pixel belongs to a polygon when its centre lies inside. So a traced mask
rasterises back exactly. (OpenCV's contours run through pixel centres and lose 4% of a berry's area.)
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
import scipy

from wgmg_yolo.core.instances import Patch


def trace(patch: Patch) -> list[np.ndarray]:
    """The rings, each (K, 2) x, y, of every part and every hole."""
    doubled = patch.mask.view(np.uint8).repeat(2, 0).repeat(2, 1)
    rings = []
    for contour in cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        # Each half-size pixel on the contour touches exactly one corner of the pixel grid.
        corners = (contour[:, 0] + 1) // 2 + (patch.x, patch.y)
        rings.append(corners[(corners != np.roll(corners, 1, 0)).any(1)].astype(float))
    return rings


def as_one_ring(rings: Sequence[np.ndarray]) -> np.ndarray:
    """Parts and holes tied together by bridges of no width, for formats that hold one polygon an object."""
    whole = rings[0]
    for ring in rings[1:]:
        gaps, nearest = scipy.spatial.KDTree(whole).query(ring)
        start = int(gaps.argmin())
        joint = nearest[start]
        whole = np.concatenate([whole[: joint + 1], ring[start:], ring[: start + 1], whole[joint:]])
    return whole


def _counting_up(lengths: np.ndarray) -> np.ndarray:
    """[2, 3] -> [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def _pixels(rings: Sequence[np.ndarray] | np.ndarray, frame: Sequence[int]) -> tuple[np.ndarray, ...]:
    """Ring index, row and column of each pixel inside each ring by the even-odd rule, in ring order."""
    sizes = np.array([len(ring) for ring in rings])
    start = np.concatenate(list(rings)).astype(float)
    following = np.arange(1, len(start) + 1)
    following[sizes.cumsum() - 1] -= sizes
    end = start[following]
    # Each edge is walked downwards, so that the two sides of a bridge give the very same crossings and cancel.
    upward = (start[:, 1] > end[:, 1])[:, None]
    top, bottom = np.where(upward, end, start), np.where(upward, start, end)
    first_row, last_row = (np.ceil(point[:, 1] - 0.5).clip(0, frame[0]).astype(int) for point in (top, bottom))
    edge = np.repeat(np.arange(len(start)), last_row - first_row)
    row = first_row[edge] + _counting_up(last_row - first_row)
    top, step = top[edge], (bottom - top)[edge]
    column = np.ceil(top[:, 0] + (row + 0.5 - top[:, 1]) * step[:, 0] / step[:, 1] - 0.5).clip(0, frame[1]).astype(int)
    ring = np.repeat(np.arange(len(sizes)), sizes)[edge]
    order = np.argsort((ring * frame[0] + row) * (frame[1] + 1) + column)
    enter, leave = order[0::2], order[1::2]
    lengths = column[leave] - column[enter]
    pixel = np.repeat(enter, lengths)
    return ring[pixel], row[pixel], column[pixel] + _counting_up(lengths)


def rasterise(rings: Sequence[np.ndarray], frame: Sequence[int]) -> Patch:
    """The union of the polygons, as a tight patch inside a frame of (height, width)."""
    return Patch.from_pixels(*_pixels(rings, frame)[1:])


def rasterise_labels(polygons: Sequence[np.ndarray] | np.ndarray, frame: Sequence[int]) -> np.ndarray:
    """A label image in which polygon i has the value i + 1. Later polygons cover earlier ones."""
    labels = np.zeros((frame[0], frame[1]), np.int32)
    if len(polygons):
        index, rows, columns = _pixels(polygons, frame)
        np.maximum.at(labels.reshape(-1), rows * frame[1] + columns, (index + 1).astype(np.int32))
    return labels
