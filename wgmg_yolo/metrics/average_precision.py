"""COCO's average precision, from only the pairs that overlap, so that thousands of objects a photo need no cap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.overlap import one_to_one, overlaps, touching_boxes

IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}  # px of area
_HIT, _FALSE, _IGNORED = 1, 0, -1


class Pairs(NamedTuple):
    true: np.ndarray
    found: np.ndarray
    overlap: np.ndarray


def mask_pairs(true: Instances, found: Instances, crowd: bool = False) -> Pairs:
    """The overlap is the IoU, or with a `crowd` the share of the found mask that lies in it."""
    pairs = overlaps(true, found, least=0.49)
    return Pairs(pairs.first, pairs.second, pairs.shared / found.areas[pairs.second] if crowd else pairs.iou)


def box_pairs(true: np.ndarray, found: np.ndarray, crowd: bool = False) -> Pairs:
    first, second = touching_boxes(true, found)
    a, b = true[first], found[second]
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).prod(1)
    return Pairs(first, second, shared / (box_areas(b) + (0 if crowd else box_areas(a) - shared)))


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(1)


class Judged(NamedTuple):
    """One photo's detections, each a hit, false or ignored."""

    scores: np.ndarray  # (D,)
    classes: np.ndarray  # (D,)
    outcomes: np.ndarray  # (sizes, IoUs, D)
    true: np.ndarray  # (sizes, classes): how many objects there are to find


def judge(
    pairs: Pairs,
    in_crowds: Pairs,
    true_classes: np.ndarray,
    true_areas: np.ndarray,
    found: Instances,
    found_areas: np.ndarray,
    class_count: int,
) -> Judged:
    """COCO's rule: surest first, each detection takes the free object of its class that it overlaps most.

    Objects of the size in question are preferred. A match with another size, or with a crowd, is ignored.
    """
    close = (pairs.overlap >= IOUS[0]) & (true_classes[pairs.true] == found.classes[pairs.found])
    true, guess, overlap = (column[close] for column in pairs)
    in_crowd = np.zeros(len(found))
    np.maximum.at(in_crowd, in_crowds.found, in_crowds.overlap)
    outcomes = np.zeros((len(SIZES), len(IOUS), len(found)), np.int8)
    totals = []
    for outcome, (low, high) in zip(outcomes, SIZES.values(), strict=True):
        wanted = (true_areas >= low) & (true_areas <= high)
        totals.append(np.bincount(true_classes[wanted], minlength=class_count))
        outcome[:] = np.where(
            (found_areas < low) | (found_areas > high) | (in_crowd >= IOUS[:, None]), _IGNORED, _FALSE
        )
        order = np.lexsort((-true, -overlap, ~wanted[true], guess, -found.scores[guess]))
        for row, least in zip(outcome, IOUS, strict=True):
            open_ = order[overlap[order] >= least]
            # Most pairs have no rival, which spares them the loop.
            alone = (np.bincount(true[open_])[true[open_]] == 1) & (np.bincount(guess[open_])[guess[open_]] == 1)
            rivals = open_[~alone]
            chosen = np.concatenate(
                [open_[alone], rivals[one_to_one(true[rivals], guess[rivals], -np.arange(len(rivals)))]]
            )
            row[guess[chosen]] = np.where(wanted[true[chosen]], _HIT, _IGNORED)
    return Judged(found.scores, found.classes, outcomes, np.array(totals))


class Ranking:
    """The detections of all photos, surest first within each class."""

    def __init__(self, photos: Sequence[Judged]) -> None:
        scores, classes = (np.concatenate(column) for column in zip(*(photo[:2] for photo in photos), strict=True))
        outcomes = np.concatenate([photo.outcomes for photo in photos], 2)
        home = np.repeat(np.arange(len(photos)), [len(photo.scores) for photo in photos])
        order = np.argsort(-scores, kind="stable")
        self._true = np.array([photo.true for photo in photos])
        members = [order[classes[order] == index] for index in range(self._true.shape[2])]
        self._classes = [(home[some], outcomes[..., some]) for some in members]

    def precisions(self, weights: np.ndarray, size: str = "all") -> np.ndarray:
        """(classes, IoUs, recalls), with each photo counted `weights` times. NaN for a class with nothing to find."""
        at = list(SIZES).index(size)
        table = np.full((len(self._classes), len(IOUS), len(RECALLS)), np.nan)
        for rows, (home, outcomes), true in zip(table, self._classes, weights @ self._true[:, at], strict=True):
            if true:
                hits = ((outcomes[at] == _HIT) * weights[home]).cumsum(1)
                precision = hits / ((outcomes[at] != _IGNORED) * weights[home]).cumsum(1).clip(1)
                # The best precision at this recall or beyond, then 0 for recalls that are never reached.
                best = np.maximum.accumulate(np.hstack([precision, np.zeros((len(IOUS), 1))])[:, ::-1], 1)[:, ::-1]
                rows[:] = [row[np.searchsorted(recall, RECALLS)] for row, recall in zip(best, hits / true, strict=True)]
        return table
