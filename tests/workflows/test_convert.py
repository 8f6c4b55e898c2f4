import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import wgmg_yolo
from tests.drawing import ellipse
from tests.labelling import certh_folder, coco_folder, discs, edit_json
from tests.running import run
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.formats.reader import read_dataset
from wgmg_yolo.measure.shape import measure_shapes
from wgmg_yolo.metrics.matching import match_masks


def awkward():
    """A berry crossed by a stem, a ring, and a berry with a far speck."""
    crossed, ring = ellipse(30, 30, 40), ellipse(90, 30, 40)
    crossed.mask[:, 18:22] = False
    ring.mask[12:28, 12:28] = False
    specked = Patch.union([ellipse(40, 85, 30), Patch(140, 100, np.ones((2, 2), bool))])
    return Instances.from_patches((120, 160), [crossed, ring, specked], classes=[1, 0, 1])


def splits_of(folder):
    return {entry.name: entry.split for entry in read_dataset(folder).entries}


@pytest.mark.parametrize("form", ["labelme", "yolo", "coco"])
def test_parts_holes_classes_and_photos_survive_a_round_trip(tmp_path, form):
    coco_folder(tmp_path / "in", {"bær 1.jpg": awkward()}, ["sound", "Semi Mature", "unused"])
    wgmg_yolo.convert(tmp_path / "in", form, tmp_path / "middle")
    wgmg_yolo.convert(tmp_path / "middle", "coco", tmp_path / "out")
    dataset = read_dataset(tmp_path / "out")
    objects = dataset.entries[0].load().objects
    assert dataset.names == ["sound", "Semi Mature", "unused"]
    assert (objects.label_image() == awkward().label_image()).all()
    assert objects.classes.tolist() == [1, 0, 1]
    assert measure_shapes(objects).length[2] == pytest.approx(30, abs=1)
    assert (tmp_path / "out/images/bær 1.jpg").read_bytes() == (tmp_path / "in/images/bær 1.jpg").read_bytes()
    coco = COCO(tmp_path / "out/instances.json")
    assert [coco.annToMask(one).sum() for one in coco.anns.values()] == awkward().areas.tolist()


@pytest.mark.parametrize("form", ["labelme", "yolo"])
@pytest.mark.parametrize("name", ["sorghum", "soybean-tray", "beans", "tomato-maturity", "vineyard-bunches"])
def test_every_real_set_survives_a_round_trip(real_data, tmp_path, name, form):
    wgmg_yolo.convert(real_data / name, form, tmp_path / "middle")
    wgmg_yolo.convert(tmp_path / "middle", "coco", tmp_path / "out")
    before, after = read_dataset(real_data / name), read_dataset(tmp_path / "out")
    assert after.names == before.names
    returned = {entry.name: entry for entry in after.entries}
    for entry in before.entries:
        true, found = entry.load().objects, returned[entry.name].load().objects
        first, second, _ = match_masks(true, found, iou=0.999)
        assert len(first) == len(true) == len(found)
        assert (true.classes[first] == found.classes[second]).all()
        assert entry.split in {None, returned[entry.name].split}


def test_the_command_reports_what_it_altered(tmp_path):
    objects = replace(awkward(), scores=np.float32([0.5, 1, 1]))
    edit_json(coco_folder(tmp_path / "in", {"a.jpg": objects}, "ab"), lambda c: c["annotations"][2].update(iscrowd=1))
    said = run("wgmg", "convert", "in", "--to", "yolo", "--out", "out", cwd=tmp_path)
    for note in ("2 objects with parts or holes", "1 crowd regions, which YOLO", "1 scores"):
        assert note in said
    summary = json.loads((tmp_path / "out/summary.json").read_bytes())
    assert (summary["objects"], summary["classes"]) == (2, {"a": 1, "b": 1})
    assert "Diameter" in (tmp_path / "out/summary.svg").read_text()


def test_samples_are_split_7_2_1_with_the_rare_class_shared_alike(tmp_path):
    photos = {}
    for sample in range(30):
        for view in "ab":
            objects = discs(2 * sample + (view == "b"))
            photos[f"s{sample}_{view}.jpg"] = replace(objects, classes=objects.classes + (sample < 10))
    coco_folder(tmp_path / "in", photos, ["common", "rare"])
    summary = wgmg_yolo.convert(tmp_path / "in", "labelme", tmp_path / "out", group="{sample}_*")
    splits = splits_of(tmp_path / "out")
    assert all(splits[f"s{sample}_a.jpg"] == splits[f"s{sample}_b.jpg"] for sample in range(30))
    assert [(one["photos"], one["classes"]["rare"] // 24) for one in summary["splits"].values()] == [
        (42, 7),
        (12, 2),
        (6, 1),
    ]

    (tmp_path / "samples.csv").write_text("Image;Sample\n" + "".join(f"{name};{name[:-6]}\n" for name in photos))
    wgmg_yolo.convert(tmp_path / "in", "coco", tmp_path / "by-sheet", samples=tmp_path / "samples.csv")
    assert splits_of(tmp_path / "by-sheet") == splits
    with pytest.raises(UsageError, match="does not fit"):
        wgmg_yolo.convert(tmp_path / "in", "coco", tmp_path / "none", group="{sample}-*")


def test_a_resaved_copy_stays_with_its_original(tmp_path):
    photos = {f"{kind}{seed}.jpg": discs(seed) for seed in range(10) for kind in ("a", "copy")}
    coco_folder(tmp_path / "in", photos)
    for path in (tmp_path / "in/images").glob("copy*"):
        Image.open(path).save(path, quality=70)
    wgmg_yolo.convert(tmp_path / "in", "yolo", tmp_path / "out")
    splits = splits_of(tmp_path / "out")
    assert all(splits[f"a{seed}.jpg"] == splits[f"copy{seed}.jpg"] for seed in range(10))
    assert set(splits.values()) == {"train", "val", "test"}


@pytest.mark.parametrize("form", ["labelme", "yolo", "coco"])
def test_existing_splits_are_kept_and_a_leak_is_reported(tmp_path, form):
    splits = {"train": {"a.jpg": discs(1), "b.jpg": discs(2)}, "valid": {"a.jpg": discs(3), "c.jpg": discs(2)}}
    summary = wgmg_yolo.convert(certh_folder(tmp_path / "in", splits), form, tmp_path / "out", split=True)
    assert summary["in_several_splits"] == [["train/b.jpg", "val/c.jpg"]]
    entries = read_dataset(tmp_path / "out").entries
    assert [(entry.split, entry.photo.name) for entry in entries] == [
        ("train", "a.jpg"),
        ("train", "b.jpg"),
        ("val", "a.jpg"),
        ("val", "c.jpg"),
    ]
    assert (entries[2].load().objects.boxes == discs(3).boxes).all()


def test_names_neither_collide_nor_leave_the_folder(tmp_path):
    coco_folder(tmp_path / "in/deep", {"a.jpg": discs(1), "a.jpeg": discs(2), "../../b.jpg": discs(3)})
    wgmg_yolo.convert(tmp_path / "in/deep", "labelme", tmp_path / "x/y/out")
    assert sorted(splits_of(tmp_path / "x/y/out")) == ["a.jpg", "a_.jpeg", "b.jpg"]
    assert [path.name for path in (tmp_path / "x").iterdir()] == ["y"]


def test_a_rerun_replaces_its_own_output_but_never_edits_or_inputs(tmp_path):
    coco_folder(tmp_path / "in", {"a.jpg": discs(1)})
    wgmg_yolo.convert(tmp_path / "in", "yolo", tmp_path / "out")
    wgmg_yolo.convert(tmp_path / "in", "labelme", tmp_path / "out")
    assert not (tmp_path / "out/data.yaml").exists()
    with pytest.raises(UsageError, match="is an input"):
        wgmg_yolo.convert(tmp_path / "out", "coco", tmp_path / "out")
    edit_json(tmp_path / "out/a.json", lambda page: page["shapes"].pop())
    with pytest.raises(UsageError, match=r"a\.json was changed"):
        wgmg_yolo.convert(tmp_path / "in", "labelme", tmp_path / "out")
    assert len(read_dataset(tmp_path / "out").entries[0].classes) == 11


def test_missing_photos_stop_yolo_but_not_coco(tmp_path):
    coco_folder(tmp_path / "in", {"a.jpg": discs(1)})
    shutil.rmtree(tmp_path / "in/images")
    assert wgmg_yolo.convert(tmp_path / "in", "coco", tmp_path / "out")["notes"] == {
        "photos that were not found: labels only": 1
    }
    with pytest.raises(UsageError, match=r"not found.*a\.jpg"):
        wgmg_yolo.convert(tmp_path / "in", "yolo", tmp_path / "out")


def test_crops_are_sorted_by_class_and_keep_their_masks(tmp_path):
    coco_folder(tmp_path / "in", {"a.jpg": awkward()}, ["ripe", "../green"])
    assert "3 crops" in run("wgmg", "crops", "in", "--out", "out", cwd=tmp_path)
    entries = read_dataset(tmp_path / "out").entries
    assert [entry.name for entry in entries] == ["_._green/a_1.jpg", "ripe/a_2.jpg", "_._green/a_3.jpg"]
    assert [entry.load().objects.areas.item() for entry in entries] == awkward().areas.tolist()
    assert Image.open(entries[1].photo).size == (48, 48)
