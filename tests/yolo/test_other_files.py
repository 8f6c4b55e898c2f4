"""Exports and stock checkpoints in `wgmg inspect`, the count check, and training in two processes."""

import json
import shutil

import pytest
import torch
from ultralytics import YOLO

import wgmg_yolo
from tests.drawing import disc_grid, paint
from tests.labelling import coco_folder, discs
from tests.running import rows, run
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.metrics.matching import tally_masks
from wgmg_yolo.runtime.count_check import count_doubts
from wgmg_yolo.runtime.model import TrainedModel
from wgmg_yolo.yolo.model import WGMGModel

TRAY, _ = disc_grid((700, 900), 24, 18, 24, seed=2)


@pytest.mark.parametrize("settings", [{"format": "onnx"}, {"format": "onnx", "dynamic": False}, {"format": "openvino"}])
def test_an_export_inspects_as_its_checkpoint_does(disc_model, tmp_path, settings):
    exported = YOLO(shutil.copy(disc_model, tmp_path)).export(imgsz=320, **settings)
    expected, result = (
        wgmg_yolo.inspect(paint(TRAY), model=model).photos[0].load() for model in (disc_model, exported)
    )
    tally = tally_masks(expected.objects, result.objects)
    assert (tally.true, tally.found, tally.matched) == (len(TRAY),) * 3
    assert tally.mean_iou > 0.93
    assert result.details["object_size"] == pytest.approx(expected.details["object_size"], rel=0.03)
    assert result.details["head_count"] == pytest.approx(len(TRAY), rel=0.1)


def test_what_is_no_export_is_refused(tmp_path):
    (tmp_path / "model.onnx").write_text("broken")
    for path, message in ((tmp_path / "model.onnx", "damaged"), (tmp_path, "not an OpenVINO export")):
        with pytest.raises(UsageError, match=message):
            wgmg_yolo.load_segmenter(path)


def test_the_count_head_flags_lost_masks_only(disc_model):
    image = paint(disc_grid((160, 160), 6, 6, 18)[0])
    whole = TrainedModel(disc_model).segment(image)
    assert (len(whole.objects), whole.doubts) == (36, [])
    strict = float(sorted(whole.objects.scores)[12])
    photo = wgmg_yolo.inspect(image, model=TrainedModel(disc_model, object_size=18, confidence=strict)).photos[0]
    assert photo.count < 29
    assert (photo.status, "count head sees about" in photo.note) == ("check", True)


def test_a_head_that_learned_little_is_not_believed():
    assert [bool(count_doubts(48, 60, scatter)) for scatter in (0.02, 0.15, 2.0, None)] == [True, False, False, False]


def test_a_stock_checkpoint_inspects_a_photo_larger_than_its_imgsz(disc_training, disc_model, tmp_path):
    ours, stock = YOLO(disc_model).model, YOLO("yolo11n-seg.yaml")
    stock.model = type(stock.model)("yolo11n-seg.yaml", nc=1, verbose=False)
    shared = [layer for layer in ours.model if layer.type not in {"MSFM", "Attention"}]
    for layer, trained in zip(stock.model.model, shared, strict=True):  # A head start, which spares a long training.
        layer.load_state_dict(trained.state_dict(), strict=False)
    stock.save(tmp_path / "start.pt")
    settings = {"imgsz": 160, "batch": 8, "nbs": 8, "warmup_epochs": 0, "mosaic": 0, "scale": 0.15}
    settings["epochs"] = 6  # After fewer, the scores lie about the threshold, and the count varies between machines.
    settings["pretrained"] = str(tmp_path / "start.pt")
    YOLO("yolo11n-seg.yaml").train(
        data=disc_training.parent / "data.yaml", project=tmp_path, plots=False, val=False, **settings
    )
    tray, _ = disc_grid((500, 640), 20, 16, 18)
    checkpoint = tmp_path / "train/weights/last.pt"
    assert not isinstance(YOLO(checkpoint).model, WGMGModel)
    for model in (checkpoint, YOLO(checkpoint).export(format="onnx")):
        assert tally_masks(tray, wgmg_yolo.inspect(paint(tray), model=model).photos[0].objects).f1 > 0.9


@pytest.mark.parametrize("graph", ["yolov8n-seg.yaml", "yolo26n-seg.yaml"])
def test_other_stock_families_open(graph, tmp_path):
    YOLO(graph).save(tmp_path / "stock.pt")
    assert len(wgmg_yolo.load_segmenter(tmp_path / "stock.pt").names) == 80
    assert wgmg_yolo.inspect(paint(discs(1)), model=tmp_path / "stock.pt").count == 0


TRAIN = """
import json, os, sys
from ultralytics import YOLO

def note(trainer):
    model = trainer.model.module
    weights = sum(weight.double().sum().item() for weight in model.parameters())
    facts = [type(model.criterion).__name__, len(trainer.train_loader.sampler), weights, trainer.loss.item()]
    with open(f"rank-{os.environ['RANK']}-epoch-{trainer.epoch}.json", "w") as file:
        json.dump(facts, file)

model = YOLO(sys.argv[1])
model.add_callback("on_train_epoch_end", note)
model.train(**json.loads(sys.argv[2]))
"""


def test_two_processes_each_run_our_loss_in_another_folder_and_resume(disc_training, tmp_path):
    (tmp_path / "train.py").write_text(TRAIN)
    settings = {"data": str(disc_training.parent / "data.yaml"), "epochs": 2, "imgsz": 96, "fraction": 0.1, "batch": 8}
    settings |= {"nbs": 8, "project": str(tmp_path), "save_period": 1, "plots": False, "close_mosaic": 0}
    launch = (
        "torchrun",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        "train.py",
    )
    for epoch, arguments in enumerate([("wgmg-n.yaml", settings), ("train/weights/epoch0.pt", {"resume": True})]):
        run(*launch, arguments[0], json.dumps(arguments[1]), cwd=tmp_path)
        first, second = (json.loads((tmp_path / f"rank-{rank}-epoch-{epoch}.json").read_bytes()) for rank in (0, 1))
        assert first[:2] == ["WGMGLoss", 8]
        assert first[:3] == second[:3]  # the same weights
        assert first[3] != second[3]  # from different pictures
        for note in tmp_path.glob("rank-*"):
            note.unlink()
    assert float(rows(tmp_path / "train/results.csv")[-1]["train/count_loss"]) > 0
    assert torch.load(tmp_path / "train/weights/last.pt", weights_only=False)["epoch"] == -1


def test_the_ablation_command_trains_each_row_once_and_resumes(tmp_path):
    photos = {f"{seed}.jpg": discs(seed, frame=(400, 400), columns=8, rows=8, diameter=30) for seed in range(4)}
    coco_folder(tmp_path / "set", photos)
    command = ["wgmg", "ablate", "set", "--out", "out", "--epochs=1", "--seeds=1", "--tiles=8", "--row=yolo26n-seg"]
    run(*command, "--row=attention=se,augment=none", cwd=tmp_path)
    table = rows(tmp_path / "out/ablation.csv")
    assert [(row["row"], bool(row["count_head_mae"])) for row in table] == [
        ("yolo26n-seg", False),
        ("attention=se,augment=none", True),
    ]
    assert all(float(row["latency_ms"]) > 0 and row["mask_ap"] for row in table)
    assert "fliplr: 0.0" in (tmp_path / "out/attention=se,augment=none/seed-0/training/args.yaml").read_text()
    model = tmp_path / "out/yolo26n-seg/seed-0/model.pt"
    written = model.stat().st_mtime_ns
    run(*command, cwd=tmp_path)
    assert model.stat().st_mtime_ns == written
    assert "not one of" in run(*command, "--row=edges=sharp", cwd=tmp_path, expect=2)
