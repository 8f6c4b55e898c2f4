"""Files of each format version open whole. Those of a newer one are refused, and left as they are."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from ultralytics import YOLO

import wgmg_yolo
from tests.drawing import disc_grid
from tests.running import rows, run
from tests.serving import Served
from wgmg_yolo.grading.profile import load_profile
from wgmg_yolo.metrics.matching import tally_masks

DISCS = disc_grid((120, 160), 4, 3, 18, seed=999)[0]


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda folder: folder.name, autouse=True)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))


def test_the_checkpoint():
    photo = wgmg_yolo.inspect("discs.jpg", model="model.pt").photos[0]
    tally = tally_masks(DISCS, photo.objects)
    assert (photo.names, photo.status, tally.f1, tally.mean_iou > 0.85) == (["disc"], "ok", 1, True)
    assert photo.load().details["head_count"] == pytest.approx(12, abs=2)
    assert len(YOLO("model.pt").predict("discs.jpg", imgsz=160)[0]) == 12


def test_the_grader_the_defect_model_and_the_profile():
    wgmg_yolo.predict_grades("skins.grader", "striped.jpg", "grades")
    assert rows(Path("grades/grades.csv"))[0]["grade"] == "striped"
    assert wgmg_yolo.predict_defects("spots.defects", "spot.jpg", "found")[0]["defect_px"] == pytest.approx(
        452, rel=0.15
    )
    profile = load_profile("profile.yaml")
    assert (profile.name, list(profile.colour.classes), list(profile.limits)) == (
        "goji",
        ["normal", "stale"],
        ["stale_share"],
    )


def test_the_run_folder():
    before = rows(Path("run/objects.csv"))
    assert wgmg_yolo.convert("run", "labelme", "pages")["objects"] == 12
    assert wgmg_yolo.regrade("run").count == 12
    after = rows(Path("run/objects.csv"))
    assert [row["area_mm2"] for row in after] == [row["area_mm2"] for row in before]
    assert not list(Path("run").glob("*-*.csv"))  # as it would if git had changed the line ends


def test_the_stations_database():
    with Served(Path("station").absolute()) as served:
        photo = served.client.get("/api/photos/1").json()
        assert (photo["lot"], photo["count"], photo["machine_count"]) == ("L1", 11, 12)
        assert served.client.delete("/api/photos/1/corrections/last").json()["count"] == 12


def test_files_from_a_newer_version():
    checkpoint = torch.load("model.pt", weights_only=False)
    checkpoint["wgmg"]["format_version"] = 99
    torch.save(checkpoint, "model.pt")
    for name in ("skins.grader", "spots.defects"):
        with safe_open(name, "numpy") as file:
            facts = json.loads(file.metadata()["wgmg"]) | {"format_version": 99}
        save_file(load_file(name), name, {"wgmg": json.dumps(facts)})
    Path("profile.yaml").write_text("format_version: 99\nnew_key: 1")
    Path("run/run.json").write_text('{"format_version": 99}')
    with closing(sqlite3.connect("station/station.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in Path().rglob("[!.]*.*")}
    for call in (
        lambda: wgmg_yolo.load_segmenter("model.pt"),
        lambda: wgmg_yolo.predict_grades("skins.grader", "striped.jpg"),
        lambda: wgmg_yolo.predict_defects("spots.defects", "spot.jpg", "found"),
        lambda: load_profile("profile.yaml"),
        lambda: wgmg_yolo.regrade("run"),
        lambda: wgmg_yolo.inspect("discs.jpg", "run", model=Path(__file__).parent / "1/model.pt"),
    ):
        with pytest.raises(wgmg_yolo.WgmgError, match="newer WGMG-YOLO; upgrade"):
            call()
    assert "newer WGMG-YOLO" in run("wgmg", "station", "--data", "station", "--port", "0", cwd=Path(), expect=2)
    assert before == {path: path.read_bytes() for path in Path().rglob("[!.]*.*")}
