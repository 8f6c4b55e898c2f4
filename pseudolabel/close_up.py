"""A photo that one fruit fills. The survey would take its spots for the objects, since they outvote it."""

from __future__ import annotations

import numpy as np

from pseudolabel.backend import CELLS
from pseudolabel.view import View
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.overlap import overlaps

_SPOTS = np.array([(0.5 + 0.27 * np.cos(turn), 0.5 + 0.27 * np.sin(turn)) for turn in np.arange(8) * np.pi / 4])
_LEAST_SHARE = 0.15  # of the photo


def lone_fruit(whole: View) -> Instances:
    """The largest round, solid thing around the photo's middle, or nothing."""
    # SAM is sure of a half-rotten fruit's halves, and doubts the whole. So the shape decides, and its score only ties.
    least_area = _LEAST_SHARE * whole.width * whole.height
    found = whole.prompt(_SPOTS * (whole.width, whole.height), CELLS, least_area, lenient=True)
    traits = found.traits
    found = found[(traits["solidity"] > 0.88) & (traits["rectangularity"] < 0.9) & (traits["aspect"] < 1.6)]
    found = found[found.masks.areas >= 0.9 * found.masks.areas.max(initial=0)]
    return whole.to_photo(found[np.argsort(-found.masks.scores)[:1]])


def is_alone(fruit: Instances, sample: Instances) -> bool:
    """False where the survey's `sample` has fruit beside it, or fills much of it, as fruit fills a bowl."""
    inside = overlaps(sample, fruit, least=0.5).first
    is_bowl = len(inside) >= 3 and sample.areas[inside].sum() > 0.3 * fruit.areas.sum()
    return not is_bowl and not (sample.without(inside).areas > 0.2 * fruit.areas.sum()).any()
