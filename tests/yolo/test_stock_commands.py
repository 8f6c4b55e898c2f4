"""The stock `yolo` command and `YOLO` class, on real trained weights."""

import itertools
import shutil
import time

import numpy as np
import pytest
from ultralytics import YOLO

from tests.drawing import disc_grid, paint
from tests.running import rows, run
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.metrics.matching import tally_masks

CROWD, _ = disc_grid((640, 640), 25, 24, 18, seed=1)


@pytest.fixture
def crowd(tmp_path):
    write_jpeg(tmp_path / "crowd.jpg", paint(CROWD))
    return tmp_path / "crowd.jpg"


def masks_of(result):
    masks = result.masks.data.bool().numpy()
    return Instances.from_patches(masks.shape[1:], [Patch(0, 0, mask).tight() for mask in masks])


def test_training_with_no_data_uses_the_rendered_set_at_the_right_scale(tmp_path):
    said = run("yolo", "train", "model=wgmg-l.yaml", "epochs=1", "close_mosaic=0", f"project={tmp_path}", cwd=tmp_path)
    assert "small rendered set" in said
    model = YOLO(tmp_path / "train/weights/best.pt").model
    assert (model.yaml["scale"], model.names) == ("l", {0: "berry"})
    assert 27e6 < sum(value.numel() for value in model.parameters()) < 29e6


def test_results_hold_count_loss_and_errors_and_all_improve(disc_training):
    first, *_, last = rows(disc_training / "results.csv")
    for column in ("train/seg_loss", "train/count_loss", "metrics/count_mae"):
        assert float(last[column]) < 0.5 * float(first[column]), column
    assert float(last["metrics/count_head_mae"]) < 5
    assert float(last["metrics/mAP50(M)"]) > 0.98
    assert {"train_batch0.jpg", "val_batch0_pred.jpg", "results.png"} <= {path.name for path in disc_training.iterdir()}


def test_val_reports_the_count_and_saves_labels(disc_model, tmp_path):
    said = run("yolo", "val", f"model={disc_model}", f"project={tmp_path}", "save_txt", cwd=tmp_path)
    assert "Count MAE: 0.00 by masks" in said
    assert len(list((tmp_path / "val/labels").iterdir())) == 8


def test_predict_counts_600_in_a_fresh_process_with_safe_loading(disc_model, crowd, tmp_path):
    arguments = f"model={shutil.copy(disc_model, tmp_path)}", f"source={crowd}", "imgsz=640", f"project={tmp_path}"
    assert "600 discs" in run("yolo", "predict", *arguments, cwd=tmp_path, ULTRALYTICS_SAFE_LOAD="1")


@pytest.mark.parametrize("form", ["onnx", "openvino", "torchscript"])
def test_an_export_counts_600_with_the_same_masks(disc_model, crowd, tmp_path, form):
    checkpoint = YOLO(shutil.copy(disc_model, tmp_path))
    exported = YOLO(checkpoint.export(format=form, imgsz=640))
    expected, result = (model.predict(crowd, imgsz=640)[0] for model in (checkpoint, exported))
    tally = tally_masks(masks_of(expected), masks_of(result))
    assert (tally.found, tally.matched) == (600, 600)
    assert tally.mean_iou > 0.97
    assert result.head_count == pytest.approx(expected.head_count, rel=0.05)


def test_a_jumping_clock_changes_no_count(disc_model, monkeypatch):
    hours = itertools.count(time.time(), 3600)
    monkeypatch.setattr(time, "time", lambda: next(hours))
    assert [len(result) for result in YOLO(disc_model).predict([paint(CROWD)[..., ::-1]] * 3, imgsz=640)] == [600] * 3


def test_retina_masks_lie_on_the_photo(disc_model):
    discs, _ = disc_grid((370, 1001), 12, 4, 36)
    result = YOLO(disc_model).predict(paint(discs)[..., ::-1], imgsz=512, retina_masks=True)[0]
    assert tally_masks(discs, masks_of(result), iou=0.85).f1 == 1
    assert np.sort(result.boxes.xywh[:, 1]) == pytest.approx(np.sort(discs.box_centres[:, 1]), abs=3)


def test_a_checkpoint_resumes_in_a_fresh_process_elsewhere(disc_training, tmp_path):
    said = run("yolo", "train", "resume", f"model={resumable(disc_training, tmp_path)}", cwd=tmp_path)
    assert "Resuming" in said
    assert float(rows(tmp_path / "train/results.csv")[-1]["train/count_loss"]) > 0


def resumable(training, folder):
    """The checkpoint after the first epoch, set to end after the second and to write into `folder`."""
    import torch

    checkpoint = torch.load(training / "weights/epoch0.pt", weights_only=False)
    checkpoint["train_args"] |= {"epochs": 2, "project": str(folder), "save_dir": str(folder / "train")}
    torch.save(checkpoint, folder / "stopped.pt")
    return folder / "stopped.pt"


def test_the_hook_costs_nothing_changes_no_stock_model_and_can_be_turned_off(tmp_path):
    run("python", "-c", "import sys; assert not {'torch', 'numpy', 'ultralytics'} & set(sys.modules)", cwd=tmp_path)
    stock = "import sys, ultralytics as u; assert type(u.YOLO('yolo11n-seg.yaml')) is u.YOLO; "
    run("python", "-c", stock + "assert 'wgmg_yolo.nn' not in sys.modules; u.YOLO('wgmg-n.yaml')", cwd=tmp_path)
    off = "import ultralytics as u; u.YOLO('wgmg-n.yaml')"
    assert "wgmg-n.yaml" in run("python", "-c", off, cwd=tmp_path, expect=1, WGMG_HOOK="0")
