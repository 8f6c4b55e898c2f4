"""Photos that cannot give a right count get `check` with the reason, and good ones do not."""

import numpy as np
import pytest

import wgmg_yolo
from tests.drawing import disc_grid, ellipse, paint
from tests.spoiling import FAULTS, exposed
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.synth.bunch import render_bunch
from wgmg_yolo.synth.tray import render_tray

TRAY = render_tray(60, (520, 520), 42, seed=31)


class Knowing:
    names, identity = ("normal", "stale"), {}

    def __init__(self, truth):
        self.segment = lambda image: Segmentation.of(truth)


def note(image, model, **settings):
    photo = wgmg_yolo.inspect(image, model=model, **settings).photos[0]
    assert photo.status == ("check" if photo.note else "ok")
    return photo.note


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("defocused", "blurred"), ("shaken", "blurred"), ("dark", "too dark"), ("blown out", "blown out")],
)
def test_sam_on_a_spoiled_photo(labeller, fault, reason):
    assert reason in note(FAULTS[fault](TRAY.image, 42), labeller)


@pytest.mark.parametrize("stops", [-2, 0, 0.5])
def test_ordinary_exposures_pass(stops):
    for scene in (TRAY, render_bunch(seed=31), render_tray(200, (300, 300), 12, seed=31)):
        assert note(exposed(scene.image, stops), Knowing(scene.truth)) == ""


def test_few_seeds_on_black_and_pure_colours_on_white_pass():
    discs = disc_grid((900, 900), 3, 2, 24)[0]
    assert note(paint(discs, (200, 170, 120), (5, 5, 5)), Knowing(discs)) == ""
    assert note(paint(discs, (255, 0, 0), (255, 255, 255)), Knowing(discs)) == ""


def test_a_heap_is_told_from_a_crowded_layer_and_from_a_bunch(labeller):
    assert "heap" in note(render_tray(420, (700, 700), 42, seed=32, layers=2).image, labeller)
    layer, bunch = render_tray(200, (700, 700), 42, seed=32), render_bunch(220, seed=32)
    assert note(layer.image, Knowing(layer.truth)) == ""
    assert "heap" not in note(bunch.image, Knowing(bunch.truth), profile="grape")


def test_a_model_notices_another_crop(disc_model):
    model, discs = wgmg_yolo.load_segmenter(disc_model), disc_grid((200, 300), 8, 5, 18)[0]
    assert note(paint(discs), model) == note(exposed(paint(discs), -0.5), model) == ""
    for colour in ((170, 110, 30), (60, 40, 140)):
        assert "another crop" in note(paint(discs, colour), model)
    long = [ellipse(20 + 36 * x, 20 + 36 * y, 25, 14, 30) for x, y in np.ndindex(8, 5)]
    assert "another crop" in note(paint(Instances.from_patches((200, 300), long)), model)


def test_a_blank_tile_is_passed_over_but_not_one_with_a_single_object(disc_model, monkeypatch):
    model, shown = wgmg_yolo.load_segmenter(disc_model, object_size=18), []
    each = model._network.each
    monkeypatch.setattr(model._network, "each", lambda calls, most: each(shown.extend(calls) or shown, most))
    discs = Instances.from_patches((1700, 1700), [ellipse(100, 100, 18), ellipse(1600, 1500, 18)])
    assert (len(model.segment(paint(discs)).objects), len(shown)) == (2, 2)
