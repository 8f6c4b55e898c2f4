import numpy as np
import pytest

import wgmg_yolo
from tests.drawing import RedThings, disc_grid, paint
from wgmg_yolo.core.errors import UsageError, WgmgError
from wgmg_yolo.core.images import to_linear, to_srgb
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.grading.colour_rule import classify, colour_features, fit_rule
from wgmg_yolo.grading.profile import load_profile

DISCS, _ = disc_grid((240, 300), 8, 5, 24)
SOUND, DULL, GREEN = (170, 60, 40), (125, 48, 38), (60, 150, 50)


class Discs(RedThings):
    def segment(self, image):
        return Segmentation.of(DISCS)


def tray(colours, light=1.0, background=(180, 180, 180), seed=0):
    image, random = paint(Instances.empty(DISCS.frame), background=background), np.random.default_rng(seed)
    for patch, colour in zip(DISCS, colours * (40 // len(colours)), strict=True):
        image[patch.window][patch.mask] = colour * random.normal(1, 0.03, 3)
    return to_srgb(to_linear(image) * light).round().astype(np.uint8)


@pytest.fixture
def rig(tmp_path):
    kinds = {"sound": SOUND, "dull": DULL, "unripe": GREEN}
    photos = {name: [tray([colour], light, seed=1) for light in (0.8, 1.2)] for name, colour in kinds.items()}
    return wgmg_yolo.calibrate(photos, tmp_path / "rig.yaml", model=Discs())


def inspected(image, profile):
    return wgmg_yolo.inspect(image, model=Discs(), profile=profile).photos[0]


def test_the_papers_own_means_fall_in_its_classes():
    means = to_linear(np.array([[112.8, 48.5, 40.4], [62.6, 30.1, 34]]))
    assert classify(colour_features(means), load_profile("goji").colour).tolist() == [0, 1]


def test_hue_is_circular():
    reds = colour_features(to_linear(np.array([[200, 40, 50], [200, 50, 40]] * 5)))
    rule = fit_rule({"red": reds, "green": colour_features(to_linear(np.array([GREEN] * 10)))})
    red = rule.classes["red"]
    assert min(red.mean.hue, 180 - red.mean.hue) < 0.5
    assert red.spread.hue < 3


@pytest.mark.parametrize("light", [0.55, 1, (1.5, 1.35, 1.2), np.geomspace(0.62, 1.5, 300)[:, None]])  # and a slope
def test_calibration_holds_when_the_exposure_and_the_cast_change(rig, tmp_path, light):
    assert (rig.held_out, rig.accuracy) == ("photos", {"sound": 1, "dull": 1, "unripe": 1})
    photo = inspected(tray([SOUND] * 7 + [DULL] * 2 + [GREEN], np.array(light)), tmp_path / "rig.yaml")
    assert [photo.columns[f"{name}_count"] for name in photo.names] == [28, 8, 4]
    assert (photo.columns["dull_share"], photo.columns["colour_correction"], photo.status) == (0.2, "background", "ok")


@pytest.mark.parametrize(("background", "note"), [((120, 150, 220), "drifted"), ((255, 255, 255), "blown out")])
def test_another_tray_is_flagged(rig, background, note):
    assert note in inspected(tray([SOUND], background=background), rig.profile).note


def test_colours_that_fit_no_class_get_no_verdict():
    run = wgmg_yolo.inspect(tray([GREEN]), model=Discs(), profile="goji")
    assert (run.photos[0].columns["stale_share"], run.photos[0].count, run.lots[0]["verdict"]) == (None, 40, "check")
    assert "calibrate" in run.photos[0].note


def test_calibration_reports_overlap_and_refuses_what_it_cannot_use(rig, tmp_path):
    alike = {"a": tray([SOUND], seed=1), "b": tray([SOUND], seed=2)}
    assert min(wgmg_yolo.calibrate(alike, tmp_path / "alike.yaml", model=Discs()).accuracy.values()) < 0.7
    with pytest.raises(UsageError, match="already exists"):
        wgmg_yolo.calibrate(alike, tmp_path / "rig.yaml", model=Discs())
    with pytest.raises(WgmgError, match="photos of b show 0 objects"):
        wgmg_yolo.calibrate(alike | {"b": tray([GREEN])}, tmp_path / "new.yaml", model=RedThings())


def test_labels_carry_the_profiles_classes(rig, tmp_path):
    wgmg_yolo.label(tray([SOUND] * 3 + [GREEN]), tmp_path / "set", model=Discs(), profile=rig.profile)
    classes = [line[0] for line in next(tmp_path.glob("set/labels/*/*.txt")).read_text().splitlines()]
    assert (classes.count("0"), classes.count("2")) == (30, 10)
    assert "2: unripe" in (tmp_path / "set/data.yaml").read_text()
