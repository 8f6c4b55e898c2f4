import numpy as np
import pytest

from tests.drawing import ellipse
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.metrics.matching import tally_masks, tally_points


def discs(*xs):
    return Instances.from_patches((40, 200), [ellipse(x, 20, 20) for x in xs])


@pytest.mark.parametrize(
    ("found", "matched", "f1"),
    [
        (discs(20, 60), 2, 1.0),
        (discs(20, 21, 60), 2, 0.8),  # a duplicate is a false find
        (discs(20, 68), 1, 0.5),  # IoU 0.34
        (discs(), 0, 0.0),
    ],
)
def test_masks_match_one_to_one(found, matched, f1):
    tally = tally_masks(discs(20, 60), found)
    assert (tally.matched, tally.f1) == (matched, pytest.approx(f1))


def test_a_point_needs_a_mask_of_its_own():
    points = np.array([[20, 20], [57, 20], [63, 20], [100, 20], [131, 11]])  # alone, two in one, none, in a box only
    assert tally_points(points, discs(20, 60, 140)).matched == 1
