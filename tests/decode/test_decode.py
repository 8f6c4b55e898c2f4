import numpy as np
import pytest
import torch

from tests.drawing import ellipse
from wgmg_yolo.core.instances import Patch
from wgmg_yolo.decode.detections import Detections, draw_masks, pick
from wgmg_yolo.decode.masks import Grid, tidy


def test_a_mask_drawn_in_its_box_equals_the_full_frame_one():
    y, x = np.indices((40, 40)) + 0.5
    prototypes = np.stack([6 - np.hypot(x - 21.3, y - 14.6), np.sin(x)]).astype(np.float32)
    weights = np.array([[1, 0.4]], np.float32)
    found = Detections(np.array([[57.0, 30, 114, 87]]), np.array([0.9]), np.array([0]), weights)
    objects, _ = draw_masks(
        found, prototypes.transpose(1, 2, 0), 160, Grid(100, 50, 2.5, 2.5), (100, 50, 500, 450), (450, 500)
    )
    logits = torch.tensor(np.tensordot(weights[0], prototypes, 1))[None, None]
    expected = torch.nn.functional.interpolate(logits, scale_factor=10, mode="bilinear")[0, 0].numpy() > 0
    assert (objects.union()[50:, 100:] ^ expected).sum() < 0.002 * expected.sum()


def test_suppression_has_no_cap_and_ignores_classes():
    centres = np.array(list(np.ndindex(50, 50))).repeat(2, 0).T * 20.0
    chances = np.tile([[0.9, 0.0], [0.0, 0.8]], 2500)
    found = pick(np.vstack([centres, np.full((2, 5000), 15), chances, np.zeros((3, 5000))]).astype("f4"), 2, 0.25)
    assert np.bincount(found.classes).tolist() == [2500]


def test_tidying_drops_specks_and_pinholes_but_keeps_rings_and_parts():
    box = (0, 0, 120, 60)
    ring = ellipse(30, 30, 50).within(box) & ~ellipse(30, 30, 26).within(box) | ellipse(80, 30, 30).within(box)
    flawed = ring.copy()
    flawed[30, 80], flawed[3, 115] = False, True
    assert (tidy(Patch(0, 0, flawed)).within(box) == ring).all()
    assert tidy(Patch(0, 0, flawed)).box == pytest.approx((5, 5, 95, 55), abs=1)


def test_a_stock_networks_mask_stops_at_its_box_and_ours_may_pass_it():
    found = Detections(
        np.array([[10.1, 10.1, 29.9, 19.9]]), np.array([0.9]), np.array([0]), np.ones((1, 1), np.float32)
    )
    where = np.ones((10, 10, 1), np.float32), 40, Grid(0, 0, 2, 2), (0, 0, 80, 80), (80, 80)
    boxes = [draw_masks(found, *where, stock)[0].boxes[0].tolist() for stock in (True, False)]
    assert boxes == [[20, 20, 60, 40], [18, 18, 62, 42]]
