import numpy as np
import pytest

from tests.drawing import ellipse, seen_in_tiles
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.metrics.matching import tally_masks
from wgmg_yolo.synth.tray import render_tray
from wgmg_yolo.tiling.plan import plan_tiles
from wgmg_yolo.tiling.reconstruct import reconstruct

FRAME = (400, 400)


def four_tiles(overlap):
    return plan_tiles(FRAME, 200 + overlap // 2, overlap)


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize(
    ("frame", "side", "overlap"), [((667, 1001), 256, 40), ((100, 900), 300, 0), ((50, 50), 64, 9)]
)
def test_tiles_cover_the_frame_and_overlap_enough(frame, side, overlap, even):
    boxes = np.array(plan_tiles(frame, side, overlap, even))
    assert (boxes[:, 2:] - boxes[:, :2]).max() <= side
    for axis, length in enumerate(frame[::-1]):
        starts, ends = np.unique(boxes[:, axis]), np.unique(boxes[:, axis + 2])
        assert (starts[0], ends[-1]) == (0, length)
        assert (ends[:-1] - starts[1:] >= overlap).all()


@pytest.mark.parametrize("overlap", [0, 16, 60, 140])
@pytest.mark.parametrize("shift", range(-60, 61, 15))
def test_touching_slender_neighbours_on_a_seam_stay_two(overlap, shift):
    pair = [ellipse(200 + shift + side * 10.6, 120 - side * 10.6, 120, 30, 45) for side in (-1, 1)]
    truth = Instances.from_patches(FRAME, pair)
    tally = tally_masks(truth, reconstruct(seen_in_tiles(truth, four_tiles(overlap))).objects, iou=0.98)
    assert (tally.found, tally.matched) == (2, 2)


@pytest.mark.parametrize("overlap", [0, 2, 16, 60])
@pytest.mark.parametrize("diameter", [30, 90])
@pytest.mark.parametrize("slope", [0, 0.6, 1])  # along a seam's middle, near the corner, and through it
def test_a_disc_slid_across_seams_and_a_corner_stays_one(overlap, diameter, slope):
    for shift in np.arange(-80, 80, 1.7):
        truth = Instances.from_patches(FRAME, [ellipse(200 + shift, 200 + slope * shift if slope else 90, diameter)])
        merged = reconstruct(seen_in_tiles(truth, four_tiles(overlap))).objects
        assert merged.areas == pytest.approx(truth.areas, rel=0.02), shift


@pytest.mark.parametrize("overlap", [0, 20])
def test_an_object_larger_than_a_tile(overlap):
    truth = Instances.from_patches(FRAME, [ellipse(200, 200, 330)])
    merged = reconstruct(seen_in_tiles(truth, plan_tiles(FRAME, 100, overlap)))
    assert (merged.objects.areas.tolist(), merged.joined) == (truth.areas.tolist(), 1)


@pytest.mark.parametrize("overlap", [0, 12, 60])
def test_a_dense_tray_comes_back_whole(overlap):
    truth = render_tray(300, (750, 750), 34, seed=5).truth
    merged = reconstruct(seen_in_tiles(truth, plan_tiles(truth.frame, 150, overlap)), smallest=30)
    tally = tally_masks(truth, merged.objects, iou=0.9)
    assert (tally.found, tally.matched) == (300, 300)
    assert merged.suppression_rate > 0.2


def test_the_same_mask_under_two_classes_is_one_object():
    twice = Instances.from_patches(FRAME, [ellipse(50, 50, 30)] * 2, [0.6, 0.9], [0, 1])
    assert reconstruct([((0, 0, 400, 400), twice)]).objects.classes.tolist() == [1]


@pytest.mark.parametrize(("veto", "expected"), [(None, 0), (1, 1)])
def test_fragments_vote_unless_a_class_has_a_veto(veto, expected):
    berry = ellipse(192, 50, 40)
    tiles = [
        (box, Instances.from_patches(FRAME, [berry.clipped(box)], classes=category))
        for category, box in enumerate(four_tiles(0)[:2])
    ]
    assert reconstruct(tiles, veto=veto).objects.classes.tolist() == [expected]


def test_slivers_are_joined_before_small_things_are_dropped():
    truth = Instances.from_patches(FRAME, [ellipse(187, 50, 30), ellipse(50, 50, 6)])
    assert reconstruct(seen_in_tiles(truth, four_tiles(0)), smallest=100).objects.areas.tolist() == [truth.areas[0]]


def test_nothing_in_gives_nothing_out():
    assert not len(reconstruct(seen_in_tiles(Instances.empty(FRAME), four_tiles(20))).objects)


@pytest.mark.parametrize("order", [1, -1])
def test_a_neighbours_sliver_inside_a_mask_does_not_displace_it(order):
    truth = Instances.from_patches(FRAME, [ellipse(195, 205, 30), ellipse(224, 205, 30)][::order])
    tally = tally_masks(truth, reconstruct(seen_in_tiles(truth, four_tiles(20))).objects, iou=0.95)
    assert (tally.found, tally.matched) == (2, 2)
