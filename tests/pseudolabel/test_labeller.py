"""The labeller, with the real weights of SAM 2.1 and DINOv2."""

import numpy as np
import pytest
import torch

import wgmg_yolo
from pseudolabel import Cropping, Labeller, sweep
from pseudolabel.pretrained import ImageNetInput, load_quietly
from pseudolabel.windowed import DEFAULT_SAM
from tests.drawing import disc_grid, ellipse, paint
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.hub import fetch
from wgmg_yolo.core.images import read_image
from wgmg_yolo.core.overlap import overlaps
from wgmg_yolo.formats.reader import read_dataset
from wgmg_yolo.measure.shape import measure_shapes
from wgmg_yolo.metrics.matching import match_masks, tally_masks
from wgmg_yolo.synth.bunch import render_bunch
from wgmg_yolo.synth.tray import render_tray

TRAY = render_tray(120, (700, 700), 40, background=(205, 208, 212), seed=11)


def test_a_full_window_decodes_as_stock_sam_does(sam):
    from transformers import Sam2Model

    scene = render_tray(60, (1024, 1024), 70, seed=3)
    points = scene.truth.box_centres[:4]
    ours = sam.decode(sam.encode(scene.image), points, np.zeros((4, 2), int), 64)
    stock = load_quietly(Sam2Model, fetch(DEFAULT_SAM))(
        pixel_values=ImageNetInput()(torch.tensor(scene.image)[None]),
        input_points=torch.tensor(points - 0.5, dtype=torch.float32)[None, :, None],
    )
    best = np.arange(4), stock.iou_scores[0].argmax(1).numpy()
    a, b = ours.logits[best] > 0, stock.pred_masks[0].numpy()[best] > 0
    assert (a & b).sum() / (a | b).sum() > 0.98
    assert ours.quality[best] == pytest.approx(stock.iou_scores[0].numpy()[best], abs=0.02)


def test_a_tray_that_needs_tiles(labeller):
    scene = render_tray(300, (700, 1500), 28, seed=12)
    result = labeller.segment(scene.image)
    assert len(result.details["crops"]) > 1
    assert result.details["object_size"] == pytest.approx(28, rel=0.1)
    assert tally_masks(scene.truth, result.objects).f1 > 0.985
    assert not len(overlaps(result.objects).first)


def test_a_bunch_with_half_hidden_berries_and_stems(labeller):
    scene = render_bunch(seed=13)
    assert tally_masks(scene.truth, labeller.segment(scene.image).objects).f1 > 0.94


def test_known_discs_on_an_odd_sized_photo(labeller):
    discs, centres = disc_grid((667, 1001), 9, 6, 50)
    found = labeller.segment(paint(discs)).objects
    true, ours, _ = match_masks(discs, found)
    assert len(true) == len(found) == 54
    shapes = measure_shapes(found[ours])
    assert np.column_stack([shapes.x, shapes.y]) == pytest.approx(centres[true], abs=0.5)
    assert found.areas.mean() == pytest.approx(np.pi * 25**2, rel=0.02)


def test_an_odd_colour_alone_removes_nothing(labeller):
    image = TRAY.image.copy()
    central = np.argsort(np.abs(TRAY.truth.box_centres - 350).max(1))[:60:10]
    colours = [(60, 160, 50), (25, 25, 25), (245, 245, 240), (230, 200, 40), (60, 60, 190), (120, 80, 40)]
    for patch, colour in zip(TRAY.truth[central], colours, strict=True):
        shading = image[patch.window][patch.mask].sum(1, keepdims=True)
        image[patch.window][patch.mask] = (shading / shading.mean() * colour).clip(0, 255)
    assert tally_masks(TRAY.truth[central], labeller.segment(image).objects).recall == 1


def test_size_discs_and_card_chips_are_set_aside(labeller):
    image = np.pad(
        render_tray(20, (600, 600), 50, background=(205, 208, 212), seed=4).image, [(0, 0), (0, 400), (0, 0)]
    )
    image[:, 600:] = 225
    for row, column in np.ndindex(6, 4):
        y, x = 60 + 80 * row, 750 + 60 * column
        image[y : y + 48, x : x + 48] = np.random.default_rng([row, column]).integers(0, 200, 3)
    for row in range(5):
        disc = ellipse(680, 70 + 110 * row, 80)
        image[disc.window][disc.mask] = 20
    photo = wgmg_yolo.inspect(image, model=labeller).photos[0]
    assert (photo.count, photo.columns["foreign_count"]) == (20, 0)
    assert photo.objects.boxes[:, 0].max() < 600
    assert photo.set_aside >= 24


@pytest.mark.parametrize("image", [np.full((300, 400, 3), 255, np.uint8), render_tray(0, (800, 900)).image])
def test_nothing_to_count_gives_a_plain_zero(labeller, image):
    result = labeller.segment(image)
    assert (len(result.objects), result.doubts) == (0, [])


@pytest.mark.parametrize("diameter", [4, 7, 10, 16])
def test_tiny_discs_are_each_measured_or_the_photo_is_doubted(labeller, diameter):
    discs, _ = disc_grid((200, 280), 6, 4, diameter)
    photo = wgmg_yolo.inspect(paint(discs), model=labeller).photos[0]
    assert photo.count == len(photo.traits["length_px"])
    if photo.status == "ok" or diameter >= 10:
        assert photo.traits["length_px"] == pytest.approx([diameter] * 24, abs=1.5)
    else:
        assert "move closer" in photo.note


def test_an_example_or_a_size_picks_the_minority(sam, describer, labeller):
    bunch = render_bunch(8, (700, 500), radius=50, background=(205, 208, 212), seed=1)
    image = np.hstack([TRAY.image, bunch.image])
    x, y = bunch.truth.box_centres[bunch.truth.areas.argmax()]
    assert len(labeller.segment(image).objects) >= 115
    labeller.show_examples(image, [(700 + x, y)])
    for chosen in (labeller, Labeller(sam, describer, object_size=100)):
        found = chosen.segment(image).objects
        assert tally_masks(bunch.truth, found.cropped((700, 0, 1200, 700))).recall == 1
        assert len(found) <= len(bunch.truth) + 1
    assert len(labeller.segment(np.ascontiguousarray(image[::-1])).objects) == len(bunch.truth)  # another photo
    with pytest.raises(UsageError, match="outside the first photo"):
        labeller.show_examples(image, [(5000, 5)])


def test_a_closer_crop_recovers_what_the_first_sweep_missed(sam, describer, monkeypatch):
    whole_sweep = sweep.sweep

    def forgetful(view, diameter, length, allowed):
        found = whole_sweep(view, diameter, length, allowed)
        return found[np.arange(len(found)) % 15 > 0] if allowed is None else found

    monkeypatch.setattr(sweep, "sweep", forgetful)
    first, closer = (Labeller(sam, describer, cropping=Cropping(depth)).segment(TRAY.image) for depth in (0, 1))
    assert len(first.unexplained) >= 5
    assert "no outline" in first.doubts[0]
    assert first.details["crops"][0]["T"] > closer.details["crops"][0]["T"]
    assert tally_masks(TRAY.truth, closer.objects).matched >= tally_masks(TRAY.truth, first.objects).matched + 5


def test_real_seeds_against_published_outlines(labeller, real_data):
    truth = (
        next(one for one in read_dataset(real_data / "sorghum/truth.json").entries if one.name == "1101.jpg")
        .load()
        .objects
    )
    assert tally_masks(truth, labeller.segment(read_image(real_data / "sorghum/images/1101.jpg")).objects).f1 > 0.99


@pytest.mark.parametrize(
    ("photo", "count"),
    [("cranberry-rig/1-6_rep1_h1.jpg", 25), ("cranberry-rig/4-1_rep1_h1.jpg", 15), ("beans/IMG-1969.jpg", 21)],
)
def test_real_cards_discs_and_coins_are_not_counted(labeller, real_data, photo, count):
    result = labeller.segment(read_image(real_data / photo))
    assert len(result.objects) == count
    assert len(result.set_aside)


@pytest.mark.parametrize("size", [None, 120])
def test_a_real_textured_surface_holds_no_objects(sam, describer, real_data, size):
    labeller = Labeller(sam, describer, size)
    surface = read_image(real_data / "beans/IMG-1963.jpg")[:, 2100:]
    assert not len(labeller.segment(np.ascontiguousarray(surface)).objects)
