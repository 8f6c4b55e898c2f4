import numpy as np
import pytest

from wgmg_yolo.measure.colour import mean_colours
from wgmg_yolo.measure.shape import measure_forms
from wgmg_yolo.synth.bunch import render_bunch
from wgmg_yolo.synth.tray import render_tray


def test_a_tray_is_repeatable_and_its_truth_fits_its_pixels():
    scene = render_tray(150, (600, 700), 36, stale_share=0.2, background=(200, 200, 200), seed=1)
    assert (scene.image == render_tray(150, (600, 700), 36, 0.2, (200, 200, 200), seed=1).image).all()
    assert len(scene.truth) == 150
    assert np.median(scene.truth.diameters) == pytest.approx(36, rel=0.06)
    red = scene.image[..., 0] > 1.5 * scene.image[..., 1].astype(float)
    assert (red & scene.truth.union()).sum() / (red | scene.truth.union()).sum() > 0.93
    redness = mean_colours(scene.image, scene.truth)[:, 0]
    assert redness[scene.truth.classes == 1].mean() < 0.7 * redness[scene.truth.classes == 0].mean()


def test_berries_touch():
    labels = render_tray(150, (600, 700), 36, seed=1).truth.label_image()
    meeting = (labels[1:] != labels[:-1]) & (labels[1:] > 0) & (labels[:-1] > 0)
    assert len(np.union1d(labels[1:][meeting], labels[:-1][meeting])) > 75


def test_a_bunch_has_half_hidden_berries():
    truth = render_bunch(60, seed=2).truth
    assert 50 <= len(truth) <= 60
    assert ((truth.areas < 0.6 * np.median(truth.areas)) & (measure_forms(truth).solidity < 0.95)).sum() >= 5


def test_an_overfull_tray_is_refused():
    with pytest.raises(ValueError, match="do not fit"):
        render_tray(1000, (300, 300))
