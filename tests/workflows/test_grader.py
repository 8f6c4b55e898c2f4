"""Graders on real pretrained weights."""

import json
import shutil

import numpy as np
import pytest
import torch

import wgmg_yolo
from tests.drawing import RedThings, ellipse
from tests.running import rows, run
from wgmg_yolo.appearance.fitting import Examples, fit
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.formats.model_file import read_model_file, write_model_file
from wgmg_yolo.nn.nodes import Nodes
from wgmg_yolo.synth.scene import smooth_noise

GRADES = ("smooth", "spotted", "striped")
SMALL = "resnet18.a1_in1k"


def berry(grade, seed, background=(235, 235, 230)):
    """A red berry whose grade is its skin's pattern."""
    random = np.random.default_rng(seed)
    shape = Instances.from_patches(
        (96, 96), [ellipse(48, 48, *random.uniform((66, 56), (78, 66)), random.uniform(0, 180))]
    )
    noise, stripes = smooth_noise(random, (96, 96), 5), np.sin(np.arange(96) * random.uniform(0.6, 0.8) + seed)
    dark = {"smooth": noise > 9, "spotted": noise > 0.7, "striped": np.tile(stripes > 0.3, (96, 1))}[grade]
    skin = np.where(dark[..., None], (130, 20, 20), (210, 50, 40)) * random.uniform(0.9, 1.1)
    return (
        (np.where(shape.union()[..., None], skin, background) + random.normal(0, 3, (96, 96, 3)))
        .clip(0, 255)
        .astype(np.uint8)
    )


def sorted_folder(folder, samples=8, grades=GRADES, tinted=False):
    for number, grade in enumerate(grades):
        for sample in range(samples):
            for view in range(2):
                picture = berry(grade, 1000 * number + 2 * sample + view, (235 - 25 * number * tinted, 235, 230))
                write_jpeg(folder / grade / f"{grade}{sample}_{view}.jpg", picture)
    return folder


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grader")
    said = run(
        "wgmg", "grader", "train", sorted_folder(folder / "sorted"), "--out", "g", "--group", "{sample}_*", cwd=folder
    )
    assert "Accuracy 100.0% on 48 held-out photos" in said
    assert "Warning" not in said
    return folder / "g"


def test_the_report_has_17_nodes_and_the_file_only_the_weights_in_use(grader):
    report = grader.with_name("g-report")
    assert len(json.loads((report / "summary.json").read_bytes())["accuracy_by_node"]) == 17
    assert {"nodes.png", "confusion.png", "looks.jpg"} <= {path.name for path in report.iterdir()}
    facts, weights = read_model_file(grader, "grader", "weights.chain.")
    assert max(int(name.partition(".")[0]) for name in weights) + 1 == max(facts["nodes"]) < 17


def test_predict_grades_photos_and_samples_and_flags_the_strange(grader, tmp_path):
    for grade in GRADES:
        for view in range(2):
            write_jpeg(tmp_path / f"new/{grade}_{view}.jpg", berry(grade, 9000 + view))
    write_jpeg(tmp_path / "new/noise_0.jpg", np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8))
    (tmp_path / "new/broken_0.jpg").write_text("broken")
    run("wgmg", "grader", "predict", grader, "new", "--out", "out", "--group", "{sample}_*", cwd=tmp_path, expect=1)
    photos = {row["image"]: row for row in rows(tmp_path / "out/grades.csv")}
    samples = {row["sample"]: row for row in rows(tmp_path / "out/samples.csv")}
    for grade in GRADES:
        assert (photos[f"{grade}_1.jpg"]["grade"], samples[grade]["grade"], samples[grade]["views"]) == (
            grade,
            grade,
            "2",
        )
        assert float(samples[grade]["probability"]) > 0.7
    assert [photos[name]["status"] for name in ("smooth_0.jpg", "noise_0.jpg", "broken_0.jpg")] == [
        "ok",
        "check",
        "error",
    ]
    (tmp_path / "truth.csv").write_text("image,grade\nsmooth_0.jpg,smooth\nstriped_0.jpg,spotted\n")
    assert wgmg_yolo.evaluate(tmp_path / "truth.csv", pred=tmp_path / "out")[0].metrics["grade_accuracy"] == 0.5


def test_a_profile_runs_its_grader_on_each_object(grader, tmp_path):
    order = [GRADES[index] for index in (0, 1, 2, 2, 1, 0, 0, 0, 0, 0)]
    write_jpeg(tmp_path / "tray.jpg", np.vstack([berry(grade, 7000 + n) for n, grade in enumerate(order)]))
    (tmp_path / "profiles").mkdir()
    shutil.copy(grader, tmp_path / "profiles/skin.grader")
    (tmp_path / "profiles/p.yaml").write_text("grader: skin.grader\nlimits: {grade_striped_share: 0.9}\n")
    wgmg_yolo.inspect(tmp_path / "tray.jpg", tmp_path / "run", model=RedThings(), profile=tmp_path / "profiles/p.yaml")
    objects = rows(tmp_path / "run/objects.csv")
    assert [row["grade"] for row in objects] == order
    assert objects[1]["grade_reason"].startswith("looks spotted")
    assert rows(tmp_path / "run/images.csv")[0]["grade_smooth_share"] == "0.6"
    assert "looks striped" in (tmp_path / "run/report.html").read_text()


def test_a_telling_background_is_warned_of_until_it_is_masked(tmp_path):
    folder = sorted_folder(tmp_path / "sorted", 6, GRADES[:2], tinted=True)
    settings = {"backbone": "mobilenetv4_conv_small.e2400_r224_in1k"}
    assert wgmg_yolo.train_grader(folder, tmp_path / "g", **settings)["background_predicts_grade"]
    masked = wgmg_yolo.train_grader(folder, tmp_path / "g", mask_background=True, **settings)
    assert (masked["background_predicts_grade"], masked["accuracy"]) == (False, 1)
    assert len(list(tmp_path.glob("g-????????"))) == 1  # the earlier grader


def test_fine_tuning_and_copies_score_only_held_out_originals(tmp_path):
    folder = sorted_folder(tmp_path / "sorted", 5, GRADES[:2])
    summary = wgmg_yolo.train_grader(folder, tmp_path / "g", group="{sample}_*", backbone=SMALL, augment=1, fine_tune=2)
    assert (summary["photos_scored"], summary["accuracy"]) == (4, 1)
    tuned = read_model_file(tmp_path / "g", "grader", "weights.")[1]["chain.0.0.weight"]
    assert 0 < np.abs(tuned - Nodes(SMALL, True).chain[0][0].weight.detach().numpy()).max() < 0.01
    table = wgmg_yolo.compare_graders(folder, tmp_path / "out", group="{sample}_*", backbone=SMALL, epochs=1)
    assert [row["row"] for row in table[:4]] == ["grader", "fine-tuned softmax", "fine-tuned SVM", "node 1"]
    assert table[0] == {"row": "grader", "accuracy": 1, "photos": 4}


@pytest.mark.parametrize("backbone", ["convnext_atto", "vit_tiny_patch16_224", "swin_tiny_patch4_window7_224"])
def test_other_kinds_of_backbone_stop_at_the_last_node_used(backbone):
    whole, short = Nodes(backbone, False).eval(), Nodes(backbone, False, 2).eval()
    short.load_state_dict({name: whole.state_dict()[name] for name in short.state_dict()})
    pixels = torch.randint(256, (1, whole.side, whole.side, 3), dtype=torch.uint8)
    torch.testing.assert_close(short(pixels), whole(pixels)[:2])
    assert len(short.state_dict()) < len(whole.state_dict())


def test_features_that_only_tell_the_sample_score_no_better_than_chance():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(80), 4)
    features = [(random.normal(size=(80, 2, 30))[groups] + random.normal(0, 0.05, (320, 2, 30))) for _ in range(4)]
    fitted = fit(features, Examples(groups % 2, groups, np.ones(320, bool)))
    assert (fitted.verdicts == groups[fitted.scored] % 2).mean() < 0.65


def test_the_telling_node_is_chosen_and_probabilities_are_calibrated():
    random, labels = np.random.default_rng(0), np.arange(2400) % 2
    features = [random.normal(0.7 * labels[:, None, None] * (node == 6), 1, (2400, 2, 4)) for node in range(9)]
    fitted = fit([node[:400] for node in features], Examples(labels[:400], np.arange(400), np.ones(400, bool)))
    assert 7 in fitted.choice.nodes
    chances, familiar = fitted.svm.judge(fitted.choice.vectors([node[400:] for node in features]))
    assert chances.max(1).mean() == pytest.approx(
        (chances.argmax(1) == labels[400:]).mean(), abs=0.05
    )  # calibrated on 400
    assert familiar.mean() > 0.98


def test_too_few_samples_and_other_files_are_refused(tmp_path):
    folder = sorted_folder(tmp_path / "sorted", 3, GRADES[:2])
    with pytest.raises(UsageError, match=r"smooth has 3 distinct samples.*too few to validate"):
        wgmg_yolo.train_grader(folder, tmp_path / "g", group="{sample}_*")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match="exists and is not a grader"):
        wgmg_yolo.train_grader(folder, tmp_path / "notes.txt")
    for facts, message in (({}, "is a defect model, not a grader"), ({"format_version": 9}, "newer")):
        write_model_file(tmp_path / "other", "defect model", facts, {"a": np.zeros(1)})
        with pytest.raises(UsageError, match=message):
            wgmg_yolo.predict_grades(tmp_path / "other", folder)
