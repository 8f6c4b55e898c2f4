"""One photo's result beside its truth, reduced to what the figures need, so that no masks are kept."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.overlap import one_to_one
from wgmg_yolo.metrics.average_precision import Judged, Pairs, box_areas, box_pairs, judge, mask_pairs
from wgmg_yolo.metrics.matching import Tally

MATCH_IOU = 0.5


class Outlined(Protocol):
    """Masks, with the boxes and areas that their file states."""

    @property
    def objects(self) -> Instances: ...
    @property
    def crowds(self) -> Instances: ...
    @property
    def boxes(self) -> np.ndarray: ...
    @property
    def areas(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Compared:
    """What outlines on both sides give. The indices are into the true and the found objects."""

    masks: Judged
    boxes: Judged
    confusion: np.ndarray  # true by found class; the last row and column are the background
    areas: tuple[int, int]  # true and found pixels of the matched objects
    iou_sum: float
    missed: np.ndarray
    false: np.ndarray  # This and the next two are of the found.
    right: np.ndarray
    misclassed: np.ndarray


@dataclass(frozen=True)
class PhotoScore:
    """Each part is None where the truth or the result does not have it."""

    name: str
    counts: tuple[int, int] | None = None  # true, found
    grades: tuple[str, str] | None = None
    points: Tally | None = None
    outlines: Compared | None = None

    @property
    def mistakes(self) -> int:
        if self.outlines:
            return len(self.outlines.missed) + len(self.outlines.false) + len(self.outlines.misclassed)
        if self.points:
            return self.points.true + self.points.found - 2 * self.points.matched
        return abs(self.counts[1] - self.counts[0]) if self.counts else 0


def score_outlines(
    name: str, truth: Outlined, result: Outlined, class_count: int, confidence: float = 0.0, cap: int | None = None
) -> PhotoScore:
    """AP ranks every detection, or the `cap` surest of each class. All else uses those that score `confidence`."""
    true, found = truth.objects, result.objects
    pairs, in_crowds = mask_pairs(true, found), mask_pairs(truth.crowds, found, crowd=True)
    sides = (
        (pairs, in_crowds, found.areas),
        (
            box_pairs(truth.boxes, result.boxes),
            box_pairs(truth.crowds.boxes, result.boxes, True),
            box_areas(result.boxes),
        ),
    )
    judged = []
    for near, crowded, areas in sides:
        own = truth.crowds.classes[crowded.true] == found.classes[crowded.found]
        one = judge(near, Pairs(*(part[own] for part in crowded)), true.classes, truth.areas, found, areas, class_count)
        judged.append(one if cap is None else _capped(one, cap))

    counted = found.scores >= np.float32(confidence)
    first, second, iou = (part[(pairs.overlap >= MATCH_IOU) & counted[pairs.found]] for part in pairs)
    chosen = one_to_one(first, second, iou + (true.classes[first] == found.classes[second]))
    first, second = first[chosen], second[chosen]
    counted[np.setdiff1d(in_crowds.found[in_crowds.overlap >= MATCH_IOU], second)] = False
    missed, false = np.setdiff1d(np.arange(len(true)), first), np.setdiff1d(np.flatnonzero(counted), second)
    confusion = np.zeros((class_count + 1,) * 2, int)
    np.add.at(confusion, (true.classes[first], found.classes[second]), 1)
    np.add.at(confusion[:, -1], true.classes[missed], 1)
    np.add.at(confusion[-1], found.classes[false], 1)
    matched_areas = int(true.areas[first].sum()), int(found.areas[second].sum())
    agree = true.classes[first] == found.classes[second]
    compared = Compared(
        judged[0],
        judged[1],
        confusion,
        matched_areas,
        float(iou[chosen].sum()),
        missed,
        false,
        second[agree],
        second[~agree],
    )
    return PhotoScore(name, (len(true), int(counted.sum())), outlines=compared)


def _capped(judged: Judged, cap: int) -> Judged:
    """Less sure detections never change a surer one's outcome, so they can be dropped afterwards."""
    order = np.argsort(-judged.scores, kind="stable")
    kept = np.zeros(len(order), bool)
    for index in np.unique(judged.classes):
        kept[order[judged.classes[order] == index][:cap]] = True
    return Judged(judged.scores[kept], judged.classes[kept], judged.outcomes[..., kept], judged.true)
