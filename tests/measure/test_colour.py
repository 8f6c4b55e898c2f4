import cv2
import numpy as np
import pytest
from skimage.color import rgb2lab

import wgmg_yolo
from tests.drawing import RedThings, disc_grid, ellipse, paint
from wgmg_yolo.core.images import read_image, to_linear, to_srgb
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.measure.card import find_card, reference_chips
from wgmg_yolo.measure.colour import skin_colours, to_lab

RED = (190, 40, 30)
TRUE_LAB = rgb2lab(np.array([[RED]], np.uint8))[0, 0]


def test_lab_is_true_cielab_of_the_skin_without_rim_or_glare():
    berry = Instances.from_patches((80, 80), [ellipse(40, 40, 50)])
    image = paint(Instances.from_patches((80, 80), [ellipse(40, 40, 47)]), RED)  # The mask takes in some tray.
    glint = ellipse(34, 34, 18)
    image[glint.window][glint.mask] = 250
    assert to_lab(skin_colours(image, berry))[0] == pytest.approx(TRUE_LAB, abs=0.5)


def under_a_lamp(degrees=0, tilt=0, covered=False, absent=False):
    """Red discs beside a colour card, with a warm cast and too little light."""
    card = np.full((330, 480, 3), 25, np.uint8)
    for index, chip in enumerate(reference_chips()):
        y, x = 20 + 75 * (index // 6), 20 + 75 * (index % 6)
        card[y : y + 64, x : x + 64] = chip
    card[:, 240:] = (200, 200, 195) if covered else card[:, 240:]
    image = paint(disc_grid((900, 400), 3, 6, 60)[0], RED, (200, 200, 195))
    image = np.pad(image, [(0, 0), (0, 800), (0, 0)], "edge")
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    corners = np.float32([[-240 + tilt, -165], [240 - tilt, -165], [240, 165], [-240, 165]]) @ turn + (800, 450)
    warp = cv2.getPerspectiveTransform(np.float32([[0, 0], [480, 0], [480, 330], [0, 330]]), np.float32(corners))
    if not absent:
        cv2.warpPerspective(card, warp, (1200, 900), image, borderMode=cv2.BORDER_TRANSPARENT)
    light = to_srgb(to_linear(image) * (0.8, 0.66, 0.45)) + np.random.default_rng(0).normal(0, 1.5, image.shape)
    return light.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("pose", [{}, {"degrees": 90}, {"degrees": 200}, {"degrees": 10, "tilt": 35}])
def test_a_turned_or_tilted_card_corrects_the_colours_and_is_not_counted(pose):
    photo = wgmg_yolo.inspect(under_a_lamp(**pose), model=RedThings()).photos[0]
    assert (photo.count, photo.columns["colour_correction"]) == (18, "card")
    assert photo.set_aside >= 2  # its red chips
    assert photo.columns["colour_residual"] < 2
    assert [np.mean(photo.traits[f"lab_{axis}"]) for axis in "lab"] == pytest.approx(TRUE_LAB, abs=1.5)


@pytest.mark.parametrize("pose", [{"covered": True}, {"absent": True}])
def test_a_half_covered_or_absent_card_leaves_the_photo_uncalibrated(pose):
    columns = wgmg_yolo.inspect(under_a_lamp(**pose), model=RedThings()).photos[0].columns
    assert (columns["colour_correction"], columns["colour_residual"]) == ("uncalibrated", None)


@pytest.mark.parametrize("name", ["1-6_rep1_h1.jpg", "4-1_rep1_h1.jpg"])
def test_a_real_card_is_found(real_data, name):
    card = find_card(read_image(real_data / "cranberry-rig" / name))
    assert card.residual < 10
    assert card.corners[:, 0].min() > 2100
