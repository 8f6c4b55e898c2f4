"""Found objects matched one to one with true masks or true points."""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.overlap import one_to_one, overlaps, touching_boxes


@dataclass(frozen=True)
class Tally:
    """Add the tallies of several photos to pool them."""

    true: int = 0
    found: int = 0
    matched: int = 0
    iou_sum: float = 0.0

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        return self.matched / self.found if self.found else float(not self.true)

    @property
    def recall(self) -> float:
        return self.matched / self.true if self.true else 1.0

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.true + self.found) if self.true + self.found else 1.0

    @property
    def mean_iou(self) -> float:
        return self.iou_sum / max(self.matched, 1)

    @property
    def count_error(self) -> float:
        """Signed, as a share of the true count."""
        return (self.found - self.true) / max(self.true, 1)


def match_masks(truth: Instances, found: Instances, iou: float = 0.5) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Indices into `truth` and `found`, and the IoU, of each match. Classes are not compared."""
    pairs = overlaps(truth, found, least=0.99 * iou)
    close = np.flatnonzero(pairs.iou >= iou)
    chosen = close[one_to_one(pairs.first[close], pairs.second[close], pairs.iou[close])]
    return pairs.first[chosen], pairs.second[chosen], pairs.iou[chosen]


def tally_masks(truth: Instances, found: Instances, iou: float = 0.5) -> Tally:
    ious = match_masks(truth, found, iou)[2]
    return Tally(len(truth), len(found), len(ious), float(ious.sum()))


def match_points(points: np.ndarray, found: Instances) -> tuple[list[int], list[int]]:
    """Indices of the matched points (x, y) and their masks. A point matches a mask that holds it and no other point."""
    pixels = np.floor(points).astype(int).reshape(-1, 2)
    held: dict[int, list[int]] = {}
    for point, index in touching_boxes(np.hstack([pixels, pixels]), found.boxes).T.tolist():
        x, y = pixels[point].tolist()
        if found.patches[index].within((x, y, x + 1, y + 1)).any():
            held.setdefault(index, []).append(point)
    matches = {inside[0]: index for index, inside in held.items() if len(inside) == 1}
    return list(matches), list(matches.values())


def tally_points(points: np.ndarray, found: Instances) -> Tally:
    return Tally(len(points), len(found), len(match_points(points, found)[0]))
