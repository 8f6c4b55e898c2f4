import json
from dataclasses import replace

import numpy as np
import pytest

import wgmg_yolo
from tests.drawing import RedThings, disc_grid, ellipse
from tests.labelling import certh_folder, coco_folder, discs, edit_json
from tests.metrics.peers import pycocotools_figures, spoiled_results
from tests.running import rows, run
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import read_image
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.formats.reader import read_dataset


def metrics_of(truth, **settings):
    (evaluation,) = wgmg_yolo.evaluate(truth, **settings)
    return evaluation.metrics


def assert_as_pycocotools(truth, folder, cap):
    results = spoiled_results(read_dataset(truth))
    (folder / "results.json").write_text(json.dumps(results))
    ours = metrics_of(truth, pred=folder / "results.json", max_detections=cap)
    theirs = pycocotools_figures(truth, results, cap)
    assert 0.05 < theirs["mask_ap"] < 0.8
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize("cap", [5, 1000])
def test_ap_equals_pycocotools_with_crowds_ties_rivals_and_all_sizes(tmp_path, cap):
    random = np.random.default_rng(0)
    photos = {}
    for number in range(6):
        shapes = [ellipse(*random.uniform(80, 220, 2), random.uniform(20, 140)) for _ in range(30 * bool(number))]
        photos[f"{number}.jpg"] = Instances.from_patches(
            (300, 300), shapes, classes=random.integers(2, size=len(shapes))
        )
    truth = coco_folder(tmp_path, photos, "abc", images=None)
    edit_json(truth, lambda coco: [one.update(iscrowd=1) for one in coco["annotations"][::17]])
    assert_as_pycocotools(truth, tmp_path, cap)


@pytest.mark.parametrize("cap", [100, 1000])
@pytest.mark.parametrize("truth", ["sorghum/truth.json", "tomato-maturity/annotations/mimc_valid_images.json"])
def test_ap_equals_pycocotools_on_real_labels(real_data, tmp_path, truth, cap):
    assert_as_pycocotools(real_data / truth, tmp_path, cap)


def test_2500_masks_against_themselves(tmp_path):
    truth = coco_folder(tmp_path, {"a.jpg": disc_grid((1500, 2000), 50, 50, 24)[0]}, images=None)
    edit_json(truth, lambda coco: [one.pop("score") for one in coco["annotations"]])
    run("wgmg", "eval", "--truth", truth, "--pred", truth, "--out", "out", cwd=tmp_path)
    metrics = json.loads((tmp_path / "out/metrics.json").read_bytes())
    assert [metrics[name] for name in ("mask_ap", "box_ap", "f1", "count_mae", "area_bias")] == [1, 1, 1, 0, 0]
    assert metrics_of(truth, pred=truth, protocol="coco")["mask_ap"] < 0.06


def test_confusion_rates_area_bias_and_the_worst_photo(tmp_path):
    true = replace(discs(1), classes=np.int32([0] * 8 + [1] * 4))
    shrunk = [ellipse(*centre, 20) for centre in true.box_centres[1:]]
    classes = [1, 1] + [0] * 5 + [1] * 4 + [0]  # One is missed, two are in the wrong class, and one is false.
    found = Instances.from_patches(true.frame, [*shrunk, ellipse(80, 40, 8)], [0.9] * 11 + [0.2], classes)
    coco_folder(tmp_path / "truth", {"a.jpg": true}, ["Green", "Semi Mature"])
    pred = coco_folder(
        tmp_path, {"A.png": replace(found, classes=1 - found.classes)}, ["semi-mature", "green"], images=None
    )
    metrics = metrics_of(tmp_path / "truth", out=tmp_path / "out", pred=pred)
    assert metrics["confusion"] == [[5, 2, 1], [0, 4, 0], [1, 0, 0]]
    assert (metrics["precision"], metrics["recall"], metrics["count_mae"]) == (0.75, 0.75, 0)
    assert metrics["class_kappa"] == pytest.approx((9 / 11 - 59 / 121) / (1 - 59 / 121), abs=1e-4)
    assert metrics["area_bias"] == pytest.approx((20 / 22) ** 2 - 1, abs=0.02)
    assert metrics["classes"]["Semi Mature"]["recall"] == 1
    drawn = read_image(tmp_path / "out/worst/1-a.jpg")[true.patches[0].window].astype(int)
    assert (drawn[..., 2] - drawn[..., 1] > 150).any()  # the magenta of a miss
    assert {"confusion.png", "precision.png", "counts.png"} <= {path.name for path in (tmp_path / "out").iterdir()}
    certh = metrics_of(tmp_path / "truth", pred=pred, protocol="certh")
    assert (certh["confusion"][2], certh["protocol"]["ap_confidence"]) == ([0, 0, 0], 0.3)


def test_counts_and_grades_from_sheets(tmp_path):
    (tmp_path / "truth.csv").write_text("Image;True count;Grade\na.jpg;10;A\nb.jpg;20;A\nc.jpg;40;B\nd.jpg;0;b\n")
    (tmp_path / "found.csv").write_text("image,count,grade\na.jpg,11,A\nb.jpg,18,B\nc.jpg,45,B\nd.jpg,0,B\n")
    metrics = metrics_of(tmp_path / "truth.csv", out=tmp_path / "out", pred=tmp_path / "found.csv")
    expected = {"count_mae": 2, "count_rmse": 7.5**0.5, "count_mape": 0.325 / 3, "count_acc1": 0.5, "count_acc2": 0.75}
    expected |= {"count_pearson_r": np.corrcoef([10, 20, 40, 0], [11, 18, 45, 0])[0, 1]}
    expected |= {"grade_accuracy": 0.75, "grade_kappa": 0.5}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert metrics["intervals"]["count_mae"][0] < 2 < metrics["intervals"]["count_mae"][1]
    assert "mask_ap" not in metrics


def test_a_run_against_points_and_against_outlines_with_a_coin(tmp_path):
    objects = replace(discs(1), classes=np.int32([1] + [0] * 11))
    coco_folder(tmp_path / "set", {"a.jpg": objects}, ["bean", "coin"])
    wgmg_yolo.inspect(tmp_path / "set/images", tmp_path / "run", model=RedThings())
    points = [*objects.box_centres[2:].tolist(), (0, 0)]
    (tmp_path / "points.csv").write_text("image,x,y\n" + "".join(f"a.jpg,{x},{y}\n" for x, y in points))
    metrics = metrics_of(tmp_path / "points.csv", out=tmp_path / "out", pred=tmp_path / "run")
    assert (metrics["recall"], metrics["precision"]) == pytest.approx((10 / 11, 10 / 12), abs=1e-4)
    assert (tmp_path / "out/worst/1-a.jpg").exists()
    metrics = metrics_of(tmp_path / "set", pred=tmp_path / "run", ignore_classes=["Coin"])
    assert (metrics["confusion"], metrics["mask_ap50"]) == ([[11, 0], [0, 0]], 1)


def test_photos_pair_up_by_split_and_those_with_no_prediction_are_missed(tmp_path):
    splits = {"train": {"a.jpg": discs(1)}, "valid": {"a.jpg": discs(2), "b.jpg": discs(3)}}
    truth = certh_folder(tmp_path / "truth", splits, ["berry"])
    pred = coco_folder(tmp_path, {"val/a.jpg": discs(2), "z.jpg": discs(4)}, images=None)
    metrics = metrics_of(truth, pred=pred)
    assert (metrics["photos"], metrics["recall"], metrics["protocol"]["predictions_without_truth"]) == (2, 0.5, 1)
    assert metrics_of(truth, pred=pred, only_predicted=True)["mask_ap"] == 1
    pred = coco_folder(tmp_path, {"a.jpg": discs(2)}, images=None)
    with pytest.raises(UsageError, match="several photos are named"):
        metrics_of(truth, pred=pred)
    assert metrics_of(truth, pred=pred, split="valid")["precision"] == 1


def test_intervals_cover_the_true_recall_95_times_in_100():
    from wgmg_yolo.metrics.figures import Scores
    from wgmg_yolo.metrics.matching import Tally
    from wgmg_yolo.metrics.photo_score import PhotoScore

    random, covered = np.random.default_rng(0), 0
    for _ in range(100):
        photos = [PhotoScore("", points=Tally(50, 50, hits)) for hits in random.binomial(50, random.beta(8, 2, 40))]
        low, high = Scores(photos, []).report()["intervals"]["recall"]
        covered += low <= 0.8 <= high
    assert 88 <= covered <= 99


def test_a_model_is_scored_on_the_held_out_split_beside_a_file(disc_model, tmp_path):
    splits = {split: {"a.jpg": discs(seed, diameter=18)} for seed, split in enumerate(("train", "valid", "test"))}
    truth = certh_folder(tmp_path / "truth", splits, ["disc"])
    file = truth / "annotations/mimc_test_images.json"
    run("wgmg", "eval", "--truth", truth, "--model", disc_model, "--pred", file, "--out", "out", cwd=tmp_path)
    metrics = json.loads((tmp_path / "out/last.pt/metrics.json").read_bytes())
    assert (metrics["photos"], metrics["mask_ap50"], metrics["count_mae"]) == (1, 1, 0)
    assert [metrics["protocol"][key] for key in ("split", "ap_confidence", "confidence")] == ["test", 0.01, 0.35]
    table = rows(tmp_path / "out/comparison.csv")
    assert [float(row["mask_ap"]) for row in table] == [1, metrics["mask_ap"]]


@pytest.mark.parametrize(
    ("photos", "names", "message"),
    [
        ({"other.jpg": discs(1)}, "ab", "no photo of the results"),
        ({"a.jpg": discs(1, frame=(240, 320))}, "ab", "160 x 120 px in the truth, but 320 x 240"),
        ({"a.jpg": discs(1)}, "xy", "classes"),
    ],
)
def test_results_that_do_not_fit_the_truth_are_refused(tmp_path, photos, names, message):
    truth = coco_folder(tmp_path, {"a.jpg": discs(1, 2)}, "ab", images=None)
    with pytest.raises(UsageError, match=message):
        wgmg_yolo.evaluate(truth, pred=coco_folder(tmp_path, photos, names, "pred.json", None))
