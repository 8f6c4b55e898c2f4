"""Which masks overlap, and by how much, without comparing every pair."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import shapely

from wgmg_yolo.core.instances import Instances


class Overlaps(NamedTuple):
    """One entry for each pair of objects that share pixels."""

    first: np.ndarray
    second: np.ndarray
    shared: np.ndarray  # pixels
    iou: np.ndarray
    of_smaller: np.ndarray  # the share of the smaller mask that lies in the other


def touching_boxes(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(2, P) indices into `a` and `b` of the boxes that overlap or touch."""
    return shapely.STRtree(shapely.box(*b.T)).query(shapely.box(*a.T))


def overlaps(a: Instances, b: Instances | None = None, least: float = 0.0) -> Overlaps:
    """The pairs that share more than `least` of the smaller mask. With no `b`, each pair within `a`, once."""
    other = a if b is None else b
    first, second = touching_boxes(a.boxes, other.boxes)
    low = np.maximum(a.boxes[first, :2], other.boxes[second, :2])
    high = np.minimum(a.boxes[first, 2:], other.boxes[second, 2:])
    smaller = np.minimum(a.areas[first], other.areas[second])
    # The boxes' common area bounds the masks', which rules out most neighbours before any pixel is read.
    possible = (high - low).prod(1) > least * smaller
    if b is None:
        possible &= first < second
    first, second, low, high, smaller = (column[possible] for column in (first, second, low, high, smaller))
    rows = np.column_stack([first, second, low - a.boxes[first, :2], low - other.boxes[second, :2], high - low])
    shared = np.array(
        [
            np.count_nonzero(a.masks[i][ay : ay + h, ax : ax + w] & other.masks[j][by : by + h, bx : bx + w])
            for i, j, ax, ay, bx, by, w, h in rows.tolist()
        ],
        np.int64,
    )
    enough = shared > least * smaller
    first, second, shared, smaller = (column[enough] for column in (first, second, shared, smaller))
    return Overlaps(first, second, shared, shared / (a.areas[first] + other.areas[second] - shared), shared / smaller)


def survivors(priority: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Greedy suppression over conflicting pairs: for each item, the kept item that stands for it (itself if kept)."""
    rank = np.empty(len(priority), int)
    rank[np.argsort(-priority, kind="stable")] = np.arange(len(priority))
    swap = rank[first] > rank[second]
    better, worse = np.where(swap, second, first), np.where(swap, first, second)
    owner = list(range(len(priority)))
    order = np.argsort(rank[better], kind="stable")
    for winner, loser in zip(better[order].tolist(), worse[order].tolist(), strict=True):
        if owner[winner] == winner and owner[loser] == loser:
            owner[loser] = winner
    return np.array(owner, int)


def one_to_one(first: np.ndarray, second: np.ndarray, quality: np.ndarray) -> np.ndarray:
    """Indices of the pairs chosen best first, so that no value of `first` or of `second` is used twice."""
    used_first, used_second, chosen = set(), set(), []
    for pair in np.argsort(-quality, kind="stable").tolist():
        if first[pair] not in used_first and second[pair] not in used_second:
            used_first.add(first[pair])
            used_second.add(second[pair])
            chosen.append(pair)
    return np.array(chosen, int)
