"""The small rendered set on which `yolo train model=wgmg-l.yaml` runs when it is given no data."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from wgmg_yolo import __version__
from wgmg_yolo.core.files import cache_folder
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample
from wgmg_yolo.synth.bunch import render_bunch
from wgmg_yolo.synth.tray import render_tray

STARTER_SIDE = 256


def starter_dataset() -> Path:
    """The path of its `data.yaml`. It is rendered on first use."""
    root = cache_folder() / f"rendered-berries-{__version__}"
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / "lock"):
        if not (root / "data.yaml").exists():
            frame = (STARTER_SIDE, STARTER_SIDE)
            for seed in range(20):
                count = 12 + seed
                scene = render_tray(count, frame, 30, seed=seed) if seed % 2 else render_bunch(count, frame, seed=seed)
                berries = replace(scene.truth, classes=0 * scene.truth.classes)
                write_sample(root, "val" if seed % 5 == 4 else "train", f"{seed:02}", scene.image, berries)
            write_data_yaml(root, ["berry"])
    return root / "data.yaml"
