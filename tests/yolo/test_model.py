import shutil

import numpy as np
import pytest
import torch
from ultralytics import YOLO
from ultralytics.cfg import get_cfg

from tests.drawing import disc_grid, paint
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import config_folder
from wgmg_yolo.formats.yolo import write_sample
from wgmg_yolo.yolo.checkpoint import load_model, save_model
from wgmg_yolo.yolo.dataset import WGMGDataset
from wgmg_yolo.yolo.model import WGMGModel

DATA = {"names": {0: "disc", 1: "other"}, "channels": 3}
PLAIN = get_cfg(overrides={"mosaic": 0, "scale": 0, "translate": 0, "fliplr": 0})


def size(model):
    return sum(value.numel() for value in model.parameters())


def dataset(folder):
    return WGMGDataset.build(PLAIN, str(folder / "images/train"), DATA, "train", 1, 32)


@pytest.mark.parametrize("scale", "nsml")
def test_each_scale_is_the_stock_graph_plus_our_layers(scale):
    model = YOLO(f"wgmg-{scale}.yaml")
    assert isinstance(model, YOLO)
    assert {"MSFM", "BFEAM", "CountSegment"} <= {type(layer).__name__ for layer in model.model.model}
    assert size(model.model) == pytest.approx(size(YOLO(f"yolo11{scale}-seg.yaml").model), rel=0.04)


def test_a_users_own_graph_takes_its_scale_from_its_name_or_key(tmp_path):
    graph = (config_folder() / "models/wgmg.yaml").read_text().replace("wavelet: haar", "wavelet: db2")
    for name, text in (("mine-s.yaml", graph), ("keyed.yaml", graph + "scale: s\n"), ("none.yaml", graph)):
        (tmp_path / name).write_text(text)
    for name in ("mine-s.yaml", "keyed.yaml"):
        model = YOLO(tmp_path / name).model
        assert (model.yaml["scale"], model.model[3].transform.filters.shape[-1]) == ("s", 4)
    with pytest.raises(UsageError, match="needs a scale"):
        YOLO(tmp_path / "none.yaml")


def test_all_600_objects_of_a_tile_keep_their_masks_and_train(tmp_path):
    discs, _ = disc_grid((640, 640), 25, 24, 5)
    write_sample(tmp_path, "train", "a", paint(discs), discs)
    batch = WGMGDataset.collate_fn([dataset(tmp_path)[0]])
    assert len(batch["labels"].unique()) == 601
    assert ((batch["labels"][0] > 0).numpy() == discs.union()).all()
    x, y = (batch["bboxes"][:, :2] * 640).long().T
    assert (batch["labels"][0, y, x] == torch.arange(1, 601)).all()
    model = WGMGModel(nc=2)
    model.args = PLAIN
    loss, terms = model(batch | {"img": batch["img"] / 255})
    loss.sum().backward()
    assert all(0 < term < 1e3 for term in terms.values())
    assert model.model[-1].proto.cv1.conv.weight.grad.any()


def test_a_jpeg_with_bytes_after_its_end_is_not_rewritten(tmp_path):
    discs, _ = disc_grid((64, 64), 2, 2, 18)
    write_sample(tmp_path, "train", "a", paint(discs), discs)
    photo = tmp_path / "images/train/a.jpg"
    original = photo.read_bytes() + b"a phone's motion clip"
    photo.write_bytes(original)
    assert len(dataset(tmp_path)[0]["cls"]) == 4
    assert photo.read_bytes() == original


def test_a_label_edit_of_the_same_length_is_seen(tmp_path):
    discs, _ = disc_grid((64, 64), 1, 1, 18)
    write_sample(tmp_path, "train", "a", paint(discs), discs)
    assert dataset(tmp_path)[0]["cls"].item() == 0
    labels = tmp_path / "labels/train/a.txt"
    labels.write_text("1" + labels.read_text()[1:])
    assert dataset(tmp_path)[0]["cls"].item() == 1


def test_a_saved_model_opens_even_when_its_pickled_classes_have_moved(disc_model, tmp_path, monkeypatch):
    save_model(disc_model, tmp_path / "model.pt", {"photo_object_size": 55.0})
    x = torch.rand(1, 3, 96, 96)
    expected = YOLO(tmp_path / "model.pt").model(x)[0]
    monkeypatch.delattr("wgmg_yolo.nn.bfeam.BFEAM")
    model, facts = load_model(tmp_path / "model.pt")
    torch.testing.assert_close(model(x)[0], expected)
    assert (facts["names"], facts["object_size"], facts["photo_object_size"]) == (
        ["disc"],
        pytest.approx(18, abs=1),
        55,
    )


def test_loading_runs_nothing_from_the_file(tmp_path):
    class Copier:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / "ran"))

    torch.save({"model": Copier()}, tmp_path / "model.pt")
    with pytest.raises(UsageError, match="not a checkpoint"):
        load_model(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes(np.random.default_rng(0).bytes(500)), "damaged"),
        (lambda path: torch.save({"wgmg": {"format_version": 99}}, path), "newer"),
        (lambda path: YOLO("yolo11n.yaml").save(path), "gives no masks"),
    ],
)
def test_other_files_are_refused_with_the_reason(tmp_path, write, message):
    write(tmp_path / "model.pt")
    with pytest.raises(UsageError, match=message):
        load_model(tmp_path / "model.pt")
