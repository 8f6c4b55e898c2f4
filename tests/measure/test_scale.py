import cv2
import numpy as np
import pytest

import wgmg_yolo
from tests.drawing import RedThings, ellipse, paint
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.report.marker_sheet import draw_marker_sheet

# On the sheet at 5 px a mm: berries of 20 x 10 mm.
BERRIES = Instances.from_patches(
    (1395, 1050), [ellipse(300 + 75 * k, 350 + 110 * k, 100, 50, 27 * k) for k in range(7)]
)


def on_sheet(markers):
    page = draw_marker_sheet(5)
    if markers < 4:
        page[700:] = 255
    if markers < 2:
        page[:, 700:] = 255
    return np.where(BERRIES.union()[..., None], (190, 40, 30), page[..., None] * 0.85 + 15).astype(np.uint8)


def inspected(image, **scale):
    return wgmg_yolo.inspect(image, model=RedThings(), **scale).photos[0]


@pytest.mark.parametrize(("markers", "tilt", "tolerance"), [(4, 0, 0.02), (4, 200, 0.02), (2, 200, 0.03), (1, 0, 0.02)])
def test_markers_give_millimetres_despite_perspective(markers, tilt, tolerance):
    corners = np.float32([[0, 0], [1050, 0], [1050, 1395], [0, 1395]])
    seen = np.float32([[60 + tilt, 40], [1560 - tilt, 90], [1493.6, 2082.9], [-6.4, 2032.9]])
    photo = cv2.warpPerspective(on_sheet(markers), cv2.getPerspectiveTransform(corners, seen), (1620, 2100))
    traits = inspected(photo, marker_mm=30).traits
    assert traits["length_mm"] == pytest.approx([20] * 7, rel=tolerance)
    assert traits["width_mm"] == pytest.approx([10] * 7, rel=tolerance)


def with_discs(*diameters):
    image = paint(BERRIES, background=(70, 70, 70))
    for index, diameter in enumerate(diameters):
        for size, shade in ((diameter, 200), (0.7 * diameter, 150)):  # a rim, and a stamped middle
            disc = ellipse(850.3, 200.6 + 300 * index, size)
            image[disc.window][disc.mask] = shade
    return cv2.GaussianBlur(image, (0, 0), 0.8)


def test_a_coin_gives_the_scale():
    photo = inspected(with_discs(115), coin_mm=23)
    assert (photo.status, photo.columns["scale_source"]) == ("ok", "coin")
    assert photo.columns["mm_per_px"] == pytest.approx(0.2, rel=0.005)


@pytest.mark.parametrize(
    ("image", "scale", "note"),
    [
        (with_discs(), {"coin_mm": 23}, "no coin"),
        (with_discs(115, 150), {"coin_mm": 23}, "several sizes"),
        (with_discs(), {"marker_mm": 30}, "no marker"),
        (with_discs(115), {}, ""),
    ],
)
def test_with_no_scale_there_are_no_millimetres(image, scale, note):
    photo = inspected(image, **scale)
    assert (photo.status, photo.columns["mm_per_px"]) == ("check" if note else "ok", None)
    assert note in photo.note
    assert set(photo.traits["length_mm"]) == {None}


def test_objects_above_the_scale_are_corrected():
    photo = inspected(with_discs(), mm_per_px=0.2, camera_distance_mm=500, object_height_mm=50)
    assert photo.columns["length_median_mm"] == pytest.approx(18, rel=0.01)


@pytest.mark.parametrize(
    "scale", [{"mm_per_px": 0}, {"mm_per_px": 1, "coin_mm": 23}, {"coin_mm": 23, "object_height_mm": 5}]
)
def test_a_scale_that_makes_no_sense_is_refused(scale):
    with pytest.raises(UsageError):
        inspected(with_discs(), **scale)
