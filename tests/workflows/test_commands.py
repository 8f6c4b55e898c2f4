"""The commands, each in a fresh process, with real weights."""

import json

import pytest
from ultralytics import YOLO

from tests.drawing import disc_grid, paint
from tests.running import rows, run
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.synth.tray import render_tray

pytestmark = pytest.mark.usefixtures("sam", "describer")  # so that they are prepared once


@pytest.fixture
def photos(tmp_path):
    for seed in (1, 2):
        scene = render_tray(40, (420, 420), 40, background=(205, 208, 212), seed=seed)
        write_jpeg(tmp_path / "photos" / f"{seed}.jpg", scene.image)
    return tmp_path / "photos"


def test_demo_prints_found_beside_true(tmp_path):
    lines = [line.split() for line in run("wgmg", "demo", cwd=tmp_path).splitlines()]
    _, found, true, f1 = next(line for line in lines if line[:1] == ["tray.jpg"])
    assert int(found) == pytest.approx(int(true), rel=0.01)
    assert float(f1) > 0.99
    assert rows(tmp_path / "demo/run/images.csv")[1]["count"] == found


def test_the_stock_trainer_takes_what_pseudolabel_writes_and_the_photos_stay_unchanged(photos, tmp_path):
    original = (photos / "1.jpg").read_bytes() + b"bytes after the end marker"
    (photos / "1.jpg").write_bytes(original)
    run("python", "-m", "pseudolabel", "photos", "--out", "set", cwd=tmp_path)
    (tmp_path / "set").rename(tmp_path / "moved")
    stock = YOLO("yolo11n-seg.yaml")
    stock.train(data=tmp_path / "moved/data.yaml", epochs=1, imgsz=64, project=tmp_path, plots=False)
    assert len(stock.trainer.train_loader.dataset.labels[0]["segments"]) == pytest.approx(40, abs=1)
    assert (photos / "1.jpg").read_bytes() == original


def test_learn_then_inspect(photos, tmp_path):
    said = run("wgmg", "learn", "photos", "--out", "goji", "--minutes", "1.2", cwd=tmp_path)
    summary = json.loads((tmp_path / "goji/learn.json").read_bytes())
    assert "Agreement with SAM" in said
    assert summary["held_out"] in (["1.jpg"], ["2.jpg"])
    assert summary["agreement_with_labels"]["true"] == pytest.approx(40, abs=1)
    assert YOLO(tmp_path / "goji/model.pt").ckpt["wgmg"]["graph"]["wgmg"]["learned"][
        "photo_object_size"
    ] == pytest.approx(40, rel=0.1)
    # How well it has learned depends on the machine's speed, so that is left to the benchmarks.
    run("wgmg", "inspect", "photos", "--out", "run", "--model", "goji/model.pt", cwd=tmp_path)
    assert sum(int(row["count"]) for row in rows(tmp_path / "run/images.csv")) == len(
        rows(tmp_path / "run/objects.csv")
    )


def test_a_prepared_model_runs_without_torch(disc_model, tmp_path):
    write_jpeg(tmp_path / "a.jpg", paint(disc_grid((200, 300), 8, 5, 18)[0]))
    script = f"import sys, wgmg_yolo as w; run = w.inspect('a.jpg', model={str(disc_model)!r}, device='cpu'); "
    script += "print(run.count, 'torch' in sys.modules)"
    run("python", "-c", script, cwd=tmp_path)
    assert run("python", "-c", script, cwd=tmp_path).split() == ["40", "False"]


def test_a_failed_photo_gives_status_1(photos, tmp_path):
    (photos / "2.jpg").write_text("broken")
    assert "1 failed" in run("wgmg", "inspect", "photos", "--out", "run", cwd=tmp_path, expect=1)
    assert [row["status"] for row in rows(tmp_path / "run/images.csv")] == ["ok", "error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inspect absent --out run", "absent does not exist"),
        ("inspect photos --out run --model absent.pt", "absent.pt does not exist"),
        ("inspect photos --out run --example 12", "not a pixel"),
        ("inspect photos --out run --object-size -3", "diameter in pixels"),
        ("learn photos --out run --minutes 0", "at least 1 minute"),
    ],
)
def test_a_wrong_call_gives_status_2_and_the_cause(photos, tmp_path, arguments, message):
    said = run("wgmg", *arguments.split(), cwd=tmp_path, expect=2)
    assert message in said
    assert "Traceback" not in said
