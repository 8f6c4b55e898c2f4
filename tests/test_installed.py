"""The product as a stranger gets it: from the wheel, in another folder, and on a machine with no network."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

import wgmg_yolo
from tests.labelling import discs
from tests.running import rows, run
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.defects.settings import DefectSettings
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample
from wgmg_yolo.synth.tray import render_tray
from wgmg_yolo.workflows.grader import BACKBONE
from wgmg_yolo.workflows.machine import MODELS
from wgmg_yolo.yolo.lesson import read_graph

# Runs first in every interpreter. It notes each attempt to reach a host or to install something, and stops it.
SPY = """
import os, sys

def spy(event, arguments):
    reaching = event in {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}
    if reaching or event in {"subprocess.Popen", "os.system"} and "install" in str(arguments[:2]):
        with open(os.environ["SPY_LOG"], "a") as log:
            print(event, arguments[:2], file=log)
        raise OSError("there is no network")

sys.addaudithook(spy)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="its environments are laid out otherwise")
def test_the_wheel_runs_the_demo_and_the_stock_trainer_in_another_folder(sam, describer, tmp_path):
    run("python", "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=Path(__file__).parents[1])
    run("python", "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python, wheel = tmp_path / "env/bin/python", next(tmp_path.glob("*.whl"))
    run("python", "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel, cwd=tmp_path)
    # The dependencies are borrowed. A folder that is added so runs no `.pth` file, so the checkout stays out of sight.
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def said(*words):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    listing = "import wgmg_yolo, pseudolabel; print(wgmg_yolo.__file__, pseudolabel.__file__)"
    assert all(Path(path).is_relative_to(tmp_path) for path in said(python, "-c", listing).split())
    assert (Path(said(python, "-c", listing).split()[0]).parent / "station/page/index.html").is_file()
    said(python.with_name("wgmg"), "demo")
    assert int(rows(tmp_path / "demo/run/images.csv")[1]["count"]) == pytest.approx(420, rel=0.01)
    assert "finds wgmg-*.yaml" in said(python.with_name("wgmg"), "doctor")
    yolo = python, Path(sys.executable).with_name("yolo")
    said(*yolo, "train", "model=wgmg-l.yaml", "epochs=1", "imgsz=64", "plots=False", f"project={tmp_path}")
    assert float(rows(tmp_path / "train/results.csv")[0]["train/count_loss"]) > 0


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """A new user's home, with none of the settings by which the other tests keep the libraries quiet."""
    (tmp_path / "spy").mkdir()
    (tmp_path / "spy/sitecustomize.py").write_text(SPY)
    (tmp_path / "home").mkdir()
    for name in [name for name in os.environ if name.startswith(("YOLO_", "OPENVINO_", "XDG_", "PYTEST_", "CI"))]:
        monkeypatch.delenv(name)
    places = {"HOME": "home", "PYTHONPATH": "spy", "SPY_LOG": "attempts", "MPLCONFIGDIR": "fonts", "HF_HOME": "hub"}
    return {name: str(tmp_path / place) for name, place in places.items()} | {"HF_HUB_CACHE": str(tmp_path / "hub")}


def test_with_fetched_models_no_command_tries_the_network_or_touches_the_users_settings(offline, tmp_path):
    run("wgmg", "fetch", "--out", "models", cwd=tmp_path)
    offline["WGMG_MODELS"] = str(tmp_path / "models")
    write_jpeg(tmp_path / "a.jpg", (tray := render_tray(40, (420, 420), 40, seed=1)).image)
    for index, split in enumerate(["train", "train", "val"]):
        write_sample(
            tmp_path / "set",
            split,
            str(index),
            tray.image[:, :: (-1) ** index].copy(),
            discs(index, 1, (420, 420), 3, 3, 70),
        )
    description = write_data_yaml(tmp_path / "set", ["berry"])
    description.write_text(description.read_text() + "download: |\n  open('ran', 'w')\n")
    assert "Downloading" not in run("wgmg", "inspect", "a.jpg", "--out", "run", cwd=tmp_path, **offline)
    run("wgmg", "learn", "set", "--out", "learned", "--minutes", "1.3", cwd=tmp_path, **offline)
    run("wgmg", "eval", "--truth", "set", "--model", "learned/model.pt", "--out", "scores", cwd=tmp_path, **offline)
    table = run("wgmg", "doctor", cwd=tmp_path, **offline).splitlines()
    assert [line.split()[1] for line in table if line.split()[0] in MODELS] == ["ok"] * len(MODELS)
    assert not (tmp_path / "attempts").exists(), (tmp_path / "attempts").read_text()
    assert not (tmp_path / "ran").exists()
    assert [path for path in (tmp_path / "home").rglob("*") if path.is_file()] == []


def test_with_the_hubs_cache_there_is_no_attempt_either(offline, sam, describer, tmp_path):
    write_jpeg(tmp_path / "a.jpg", render_tray(40, (420, 420), 40, seed=1).image)
    run("wgmg", "inspect", "a.jpg", "--out", "run", cwd=tmp_path, **offline | {"HF_HUB_CACHE": HF_HUB_CACHE})
    assert not (tmp_path / "attempts").exists()


def test_with_no_models_the_download_is_announced_and_its_failure_says_what_to_do(offline, tmp_path):
    write_jpeg(tmp_path / "a.jpg", render_tray(5, (200, 200), 40).image)
    said = run("wgmg", "inspect", "a.jpg", "--out", "run", cwd=tmp_path, expect=1, **offline)
    assert ("Downloading facebook/sam2.1" in said, "wgmg fetch" in said, "Traceback" in said) == (True, True, False)
    assert (tmp_path / "attempts").exists()  # so the spy does see them


def test_doctor_says_what_to_do_about_each_fault(offline, tmp_path):
    (tmp_path / "spy/transformers.py").write_text("raise ImportError('a broken install')")
    (tmp_path / "file").touch()
    said = run("wgmg", "doctor", cwd=tmp_path, expect=1, **offline, WGMG_HOOK="0")
    for advice in ("a broken install; install WGMG-YOLO again", "unset WGMG_HOOK", "now by `wgmg fetch`"):
        assert advice in said
    assert "set WGMG_CACHE" in run("wgmg", "doctor", cwd=tmp_path, expect=1, WGMG_CACHE=str(tmp_path / "file/cache"))


def test_fetch_has_every_model_that_a_default_uses(sam):
    backbones = BACKBONE, DefectSettings.encoder, read_graph("wgmg-timm-n.yaml")["wgmg"]["backbone"]
    defaults = {sam.name, wgmg_yolo.load_segmenter().identity["describer"], *(f"timm/{name}" for name in backbones)}
    assert defaults == MODELS.keys()
