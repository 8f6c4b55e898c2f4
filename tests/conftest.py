import os
import shutil
import tempfile
from pathlib import Path

import matplotlib
import numpy as np
import pytest

# Before any import of ours or of Ultralytics: the tests leave the user's caches and settings alone, and stay offline.
SCRATCH = Path(tempfile.mkdtemp(prefix="wgmg-tests-"))
(SCRATCH / "settings" / "Ultralytics").mkdir(parents=True)
shutil.copy(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", SCRATCH / "settings/Ultralytics/Arial.ttf")
os.environ |= {
    "WGMG_CACHE": str(SCRATCH / "cache"),
    "YOLO_CONFIG_DIR": str(SCRATCH / "settings"),
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
}


def pytest_unconfigure():
    shutil.rmtree(SCRATCH, ignore_errors=True)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("WGMG_DATA"):
        pytest.skip("WGMG_DATA does not name the folder of real photos")
    return Path(os.environ["WGMG_DATA"])


@pytest.fixture(scope="session")
def sam():
    from pseudolabel import WindowedSam

    return WindowedSam()


@pytest.fixture(scope="session")
def describer():
    from pseudolabel import Describer

    return Describer()


@pytest.fixture
def labeller(sam, describer):
    from pseudolabel import Labeller

    return Labeller(sam, describer)


@pytest.fixture(scope="session")
def disc_training(tmp_path_factory):
    """The run folder of a real training on discs of about 18 px, by the stock command in an unrelated folder."""
    from tests.drawing import disc_grid, paint
    from tests.running import run
    from wgmg_yolo.formats.yolo import write_data_yaml, write_sample

    folder = tmp_path_factory.mktemp("discs")
    random = np.random.default_rng(0)
    for seed in range(168):
        discs, _ = disc_grid((160, 160), *random.integers(3, 7, 2), random.uniform(16, 20), seed)
        write_sample(folder, "val" if seed < 8 else "train", str(seed), paint(discs), discs)
    data = write_data_yaml(folder, ["disc"])
    settings = "imgsz=160 batch=8 nbs=8 epochs=18 mosaic=0 scale=0.15 warmup_epochs=1 save_period=17"
    run("yolo", "train", "model=wgmg-n.yaml", f"data={data}", f"project={folder}", *settings.split(), cwd=folder)
    return folder / "train"


@pytest.fixture(scope="session")
def disc_model(disc_training):
    return disc_training / "weights" / "last.pt"
