import json
from dataclasses import replace

import numpy as np
import pytest

import wgmg_yolo
from tests.drawing import RedThings, ellipse, paint
from tests.labelling import certh_folder, coco_folder, discs, edit_json
from tests.running import rows, run
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import PADDING, read_image, write_jpeg
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.formats.reader import read_dataset
from wgmg_yolo.workflows.training_set import TrainingSet, divide


def field(seed):
    """Fruit near and far."""
    random = np.random.default_rng(seed)
    shapes = [ellipse(80 + 160 * (n % 4), 80 + 160 * (n // 4), random.uniform(25, 130)) for n in range(12)]
    return Instances.from_patches((480, 640), shapes, classes=random.integers(3, size=12))


def test_the_object_size_chooses_tiles_or_whole_frames(tmp_path):
    def side(name, make):
        return divide(
            read_dataset(coco_folder(tmp_path / name, {f"{n}.jpg": make(n) for n in range(4)})), None, None
        ).frame_side

    assert side("tray", lambda seed: discs(seed, frame=(480, 640), columns=12, rows=9, diameter=30)) is None
    assert side("large", lambda seed: discs(seed, frame=(480, 640), diameter=100)) == 320
    assert side("field", lambda seed: replace(field(seed), classes=np.zeros(12, np.int32))) == 320


def test_a_training_copy_of_a_held_out_photo_is_left_out_and_crowds_are_greyed(tmp_path):
    certh_folder(tmp_path, {"train": {"a.jpg": field(1), "b.jpg": field(2)}, "valid": {"c.jpg": field(2)}})
    edit_json(tmp_path / "annotations/mimc_train_images.json", lambda coco: coco["annotations"][0].update(iscrowd=1))
    divided = divide(read_dataset(tmp_path), None, None)
    assert [[region.name for region in side] for side in (divided.training, divided.held_out)] == [["a.jpg"], ["c.jpg"]]
    TrainingSet.write(tmp_path / "set", divided.training, divided.held_out, divided.dataset.names, 0, 320)
    frame = read_dataset(tmp_path / "set").split("train")[0]
    assert frame.classes.tolist() == field(1).classes[1:][np.argsort(-field(1).areas[1:], kind="stable")].tolist()
    assert read_image(frame.photo)[40, 40] == pytest.approx(PADDING, abs=3)


def test_learn_again_uses_edited_labels_and_names_and_eval_leaves_out_what_was_trained_on(tmp_path):
    labels = coco_folder(tmp_path / "set", {f"{seed}.jpg": field(seed) for seed in range(10)}, ["a", "b", "c"])
    first = divide(read_dataset(labels), None, None)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/.wgmg").write_text("learn")
    TrainingSet.write(tmp_path / "out/dataset", first.training, first.held_out, ["a", "b", "c"], 0, 320)

    def change(coco):
        del coco["annotations"][::2]
        for category, name in zip(coco["categories"], ("Immature", "Semi Mature", "Mature"), strict=True):
            category["name"] = name

    edit_json(labels, change)
    said = run("wgmg", "learn", "set", "--out", "out", "--minutes", 1, cwd=tmp_path)
    assert "wgmg-timm-n.yaml on whole frames of" in said
    assert {len(entry.classes) for entry in read_dataset(tmp_path / "out/dataset").entries} == {6}
    assert wgmg_yolo.load_segmenter(tmp_path / "out/model.pt").names == ["Immature", "Semi Mature", "Mature"]
    trained_on = [row["split"] for row in rows(tmp_path / "out/splits.csv")].count("train")
    assert json.loads((tmp_path / "out/learn.json").read_bytes())["photos_trained_on"] == trained_on == 7
    (scored,) = wgmg_yolo.evaluate(labels, model=tmp_path / "out/model.pt", protocol="certh")
    assert (scored.metrics["photos"], scored.metrics["protocol"]["training_photos_left_out"]) == (3, 7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"object_size": 30}, "need --relabel"),
        ({"out": "."}, "would be replaced"),
        ({"graph": "absent.yaml"}, "not a model"),
    ],
)
def test_a_wrong_call_on_a_labelled_set_is_refused(tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    coco_folder(tmp_path / "set", {"a.jpg": discs(1)})
    with pytest.raises(UsageError, match=message):
        wgmg_yolo.learn("set", **{"out": "out"} | settings)


class Ripeness(RedThings):
    """The number of berries in a photo says how many are in each class."""

    names = ("Immature", "semi-mature", "Mature")

    def segment(self, image):
        found = super().segment(image).objects
        classes = {12: [2] * 11 + [1], 8: [0] * 2 + [1] * 3 + [2] * 3, 4: [0] * 3 + [1]}[len(found)]
        return Segmentation.of(replace(found, classes=np.int32(classes)))


def test_the_maturity_profile_gives_shares_and_readiness(tmp_path):
    for name, count in {"east/1": 3, "east/2": 3, "west/1": 2, "west/2": 1}.items():
        write_jpeg(tmp_path / f"photos/{name}.jpg", paint(discs(int(name[-1]), rows=count)))
    wgmg_yolo.inspect(tmp_path / "photos", tmp_path / "run", model=Ripeness(), profile="grape-maturity", lots="folder")
    photos, lots = rows(tmp_path / "run/images.csv"), rows(tmp_path / "run/lots.csv")
    assert [row["grade"] for row in photos] == ["ready", "ready", "ripening", "not ready"]
    assert [photos[2][f"{name}_share"] for name in ("immature", "semi_mature", "mature")] == ["0.25", "0.375", "0.375"]
    assert [(lot["grade"], round(float(lot["mature_share"]), 2)) for lot in lots] == [
        ("ready", 0.92),
        ("ripening", 0.25),
    ]
    with pytest.raises(UsageError, match="needs a model with the class Immature"):
        wgmg_yolo.inspect(tmp_path / "photos", model=RedThings(), profile="grape-maturity")
