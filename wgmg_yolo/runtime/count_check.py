"""The count head as a second opinion on the number of masks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wgmg_yolo.core.instances import Box, Instances
from wgmg_yolo.core.overlap import touching_boxes

_LEAST_SHARE, _LEAST_OBJECTS = 0.1, 2.5  # of disagreement that raises a doubt
_SCATTERS = 2.5


def head_estimate(counts: Sequence[float], tiles: Sequence[Box], objects: Instances, smallest: float) -> float:
    """A photo's count from those of its tiles, which see some objects twice: the masks tell how many, on average."""
    boxes = np.array(tiles)
    tile, index = touching_boxes(boxes, objects.boxes)
    sides = np.minimum(boxes[tile, 2:], objects.boxes[index, 2:]) - np.maximum(
        boxes[tile, :2], objects.boxes[index, :2]
    )
    sightings = np.count_nonzero(sides.prod(1) >= smallest)
    return round(sum(counts) * min(1.0, (len(objects) + 1) / (int(sightings) + 1)), 1)


def count_doubts(masks: int, estimate: float | None, scatter: float | None) -> list[str]:
    """`scatter` is the head's relative error in validation, so a head that learned little is not believed."""
    if estimate is None or scatter is None:
        return []
    allowed = max(_LEAST_OBJECTS, max(_LEAST_SHARE, _SCATTERS * scatter) * max(estimate, masks))
    disagree = abs(masks - estimate) > allowed and _SCATTERS * scatter < 1
    return [f"{masks} objects were outlined, but the count head sees about {estimate:.0f}"] * disagree
