import itertools
import time

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import wgmg_yolo
from tests.drawing import ellipse
from tests.labelling import coco_folder, discs
from tests.running import rows, run
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import read_image, write_jpeg, write_png
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.defects import training
from wgmg_yolo.defects.augment import Sample, blend
from wgmg_yolo.formats.masks import read_masked
from wgmg_yolo.grading.assess import Assessor
from wgmg_yolo.grading.profile import load_profile
from wgmg_yolo.measure.scale import Ruler
from wgmg_yolo.metrics.matching import tally_masks
from wgmg_yolo.nn.unet import LOSSES, DefectNet
from wgmg_yolo.synth.apples import render_crate
from wgmg_yolo.workflows.defects import read_defect_set


def masked_folder(folder, masks, suffix=".png"):
    for index, mask in enumerate(masks):
        write_jpeg(folder / f"images/{index}.jpg", render_crate(1, 1, 98 / len(mask), index).image)
        (folder / "masks").mkdir(exist_ok=True)
        Image.fromarray(mask).save(folder / f"masks/{index}{suffix}")
    return folder


def two_spots(first, second):
    spots = Instances.from_patches((70, 70), [ellipse(20, 20, 24), ellipse(48, 48, 30)]).label_image()
    return np.array([np.multiply(first, 0), first, second], np.uint8)[spots], spots


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Real weights, trained for 70 steps of a clock that ticks once a step."""
    folder = tmp_path_factory.mktemp("apples")
    for seed in range(60):
        apple = render_crate(1, 1, 0.44, seed)
        write_jpeg(folder / f"set/images/{seed}.jpg", apple.image)
        write_png(folder / f"set/masks/{seed}.png", apple.defects)
    ticks = itertools.count(time.monotonic(), 60)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
        summary = wgmg_yolo.train_defects(folder / "set", folder / "apple.defects", minutes=70)
    assert (summary["photos"], summary["defect_iou"] > 0.6) == (12, True)
    return folder / "apple.defects"


def test_predict_writes_masks_of_the_photos_size_and_ranks_them(model, tmp_path):
    apples = [render_crate(1, 1, 0.3, seed) for seed in range(100, 110)]
    for number, apple in enumerate(apples):
        write_jpeg(tmp_path / f"new/{number}.jpg", apple.image[20:])
    run("wgmg", "defects", "predict", model, "new", "--out", "out", cwd=tmp_path)
    found = np.array([read_image(tmp_path / f"out/masks/{number}.png")[..., 0] > 0 for number in range(10)])
    true = np.array([apple.defects[20:] for apple in apples])
    assert (found & true).sum() / (found | true).sum() > 0.6
    table = sorted(rows(tmp_path / "out/defects.csv"), key=lambda row: int(row["label_next"]))
    assert [float(row["entropy"]) for row in table] == sorted((float(row["entropy"]) for row in table), reverse=True)


@pytest.mark.usefixtures("sam", "describer")
def test_the_apple_profile_finds_and_grades_a_crate_and_a_close_up(model, tmp_path):
    crate, single = render_crate(3, 2, 0.4, 1003), render_crate(1, 1, 0.4, 1000)
    write_jpeg(tmp_path / "photos/crate.jpg", crate.image)
    x0, y0, x1, y1 = single.truth.boxes[0]
    write_jpeg(
        tmp_path / "photos/single.jpg", np.pad(single.image[y0:y1, x0:x1], [(15,), (15,), (0,)], constant_values=240)
    )
    run(
        "wgmg",
        "inspect",
        "photos",
        "--out",
        "run",
        "--profile",
        "apple",
        "--defects",
        model,
        "--mm-per-px",
        0.4,
        cwd=tmp_path,
    )
    assert [(row["count"], row["status"]) for row in rows(tmp_path / "run/images.csv")] == [("6", "ok"), ("1", "ok")]
    objects = rows(tmp_path / "run/objects.csv")
    assert sorted(float(row["diameter_mm"]) for row in objects[:6]) == pytest.approx(
        sorted(crate.diameters_mm), abs=1.2
    )
    shares = sorted(crate.defects[patch.window][patch.mask].mean() for patch in crate.truth)
    assert sorted(float(row["defect_share"]) for row in objects[:6]) == pytest.approx(shares, abs=0.04)
    assert all(row["grade"] in "ABCD" and row["grade_reason"] for row in objects)
    assert objects[0]["grade_reason"].replace("_", " ") in (tmp_path / "run/report.html").read_text()
    assert tally_masks(crate.truth, wgmg_yolo.regrade(tmp_path / "run").photos[0].objects).f1 == 1


class TrueDefects:
    names, digest = ("defect",), ""

    def __init__(self, crate):
        self.crate = crate

    def defects_on(self, image, objects):
        return [(self.crate.defects[patch.window] & patch.mask).astype(np.uint8) for patch in objects]


def graded(crate, finder, **scale):
    assessor = Assessor(load_profile("apple"), Ruler(**scale), None, finder)
    return assessor.assess(crate.image, Segmentation.of(crate.truth), crate.names)[0]


def test_the_worst_of_size_defects_colour_and_shape_decides():
    crate = render_crate(8, 6, 0.6, 5)
    shares = np.array([crate.defects[patch.window][patch.mask].mean() for patch in crate.truth])
    looks = np.maximum((shares[:, None] > (0.005, 0.03, 0.12)).sum(1), crate.blotchy | crate.misshapen)
    sizes = (crate.diameters_mm[:, None] < (75, 65, 55)).sum(1)
    clear = np.abs(crate.diameters_mm[:, None] - (75, 65, 55)).min(1) > 0.5
    result = graded(crate, TrueDefects(crate), mm_per_px=0.6)
    assert (np.array(result.objects["grade"]) == np.array(list("ABCD"))[np.maximum(looks, sizes)])[clear].all()
    reasons = " ".join(result.objects["grade_reason"])
    assert all(name in reasons for name in ("diameter_mm", "defect_share", "hue_spread", "lopsidedness"))

    unscaled = graded(crate, TrueDefects(crate))
    assert unscaled.objects["grade"] == ["ABCD"[index] for index in looks]
    assert "size is left out" in unscaled.photo["grade_note"]
    blind = graded(crate, None, mm_per_px=0.6)
    assert set(blind.objects["grade"]) <= {None, "D"}
    assert "defect_share was not measured" in blind.doubts[0]


@pytest.mark.parametrize(("encoder", "loss"), [("paper", "jump"), ("unet", "cross-entropy"), ("resnet18", "focal")])
def test_each_network_and_loss_trains_every_level_that_it_uses(encoder, loss):
    network, labels = DefectNet(3, encoder, 8), torch.randint(3, (2, 64, 96))
    outputs = network(torch.randint(256, (2, 64, 96, 3), dtype=torch.uint8))
    LOSSES[loss](outputs, labels).backward()
    idle = [name for name, weight in network.named_parameters() if weight.grad is None]
    assert all(name.startswith("heads.") for name in idle)
    assert bool(idle) == (loss != "jump")
    assert any(isinstance(layer, torch.nn.MultiheadAttention) for layer in network.modules()) == (encoder != "unet")
    perfect = [50 * torch.nn.functional.one_hot(labels, 3).permute(0, 3, 1, 2).float()]
    assert LOSSES[loss](perfect, labels) == pytest.approx(0, abs=1e-6)


def test_uncertain_photos_are_picked_more_often_but_none_never():
    random, even = np.random.default_rng(0), np.full(4, 0.25)
    picks = np.bincount(np.concatenate([training.pick_batch(np.arange(4.0), even, random) for _ in range(400)]))
    assert (np.diff(picks) > 0).all()
    assert picks[3] > 2 * picks[0] > 400


def test_a_blended_defect_lands_on_the_skin_with_its_label():
    skin = Instances.from_patches((224, 224), [ellipse(112, 112, 150)]).union()
    image, labels = np.where(skin[..., None], (190, 40, 30), 240).astype(np.uint8), np.zeros((224, 224), np.uint8)
    spot = 2 * Instances.from_patches((40, 40), [ellipse(20, 20, 30)]).union().view(np.uint8)
    donor = Sample(np.where(spot[..., None], (60, 50, 20), (180, 60, 30)).astype(np.uint8), spot)
    blend(image, labels, [donor] * 3, np.random.default_rng(0))
    assert set(np.unique(labels)) == {0, 2}
    assert skin[labels > 0].mean() > 0.97
    assert image[labels > 0, 0].mean() < 90


@pytest.mark.parametrize(
    ("values", "classes", "names", "expected"),
    [
        ((255, 255), None, ["defect"], (1, 1)),
        ((1, 2), None, ["defect 1", "defect 2"], (1, 2)),
        (((255, 0, 0), (0, 0, 255)), {"rot": "0, 0, 255"}, ["rot"], (0, 1)),
    ],
)
def test_masks_as_people_save_them(tmp_path, values, classes, names, expected):
    mask, spots = two_spots(*values)
    found, (photo,) = read_masked(masked_folder(tmp_path, [mask]), classes)
    assert found == names
    assert (photo[2]() == np.array([0, *expected])[spots]).all()


def test_a_mask_saved_as_jpeg_keeps_its_area(tmp_path):
    mask, spots = two_spots(255, 255)
    photo = read_masked(masked_folder(tmp_path, [cv2.blur(mask, (2, 2))], ".jpg"), None)[1][0]
    assert photo[2]().sum() == pytest.approx((spots > 0).sum(), rel=0.06)


def test_masks_that_do_not_fit_are_refused_with_the_reason(tmp_path):
    folder = masked_folder(tmp_path, [two_spots((255, 0, 0), (0, 0, 255))[0]] * 2)
    for classes, message in (
        (None, "say which are defects"),
        ({"rot": "7"}, "no mask has"),
        ({"rot": "0,0,255"}, "too few"),
    ):
        with pytest.raises(UsageError, match=message):
            read_defect_set(folder, classes, None, None)
    write_png(folder / "masks/1.png", np.zeros((35, 70), np.uint8))
    with pytest.raises(UsageError, match=r"1\.png has 70 x 35 px, but its photo has 70 x 70"):
        read_masked(folder, None)
    (folder / "masks/1.png").unlink()
    with pytest.raises(UsageError, match=r"1\.jpg has no mask"):
        read_masked(folder, None)


def test_a_labelled_dataset_with_small_defects_of_two_classes_is_learned_in_tiles(tmp_path):
    coco_folder(tmp_path / "set", {f"{seed}.jpg": discs(seed, 3, (400, 600), diameter=16) for seed in range(5)}, "abc")
    data = read_defect_set(tmp_path / "set", {"c": "", "a": ""}, None, None)
    assert 336 < data.photo_side <= 600
    assert (
        np.bincount(data.photos[0][2]().ravel())[1]
        == discs(0, 3, (400, 600), diameter=16).areas[discs(0, 3).classes == 2].sum()
    )
    arguments = ("--row=paper", "--row=unet", "--minutes=0.03", "--width=8")
    run("wgmg", "defects", "compare", "set", "--out", "out", *arguments, cwd=tmp_path)
    assert [(row["row"], row["photos"]) for row in rows(tmp_path / "out/comparison.csv")] == [
        ("paper", "1"),
        ("unet", "1"),
    ]
