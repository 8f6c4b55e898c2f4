"""Training that ends at a given time, with the learning rate following the clock rather than the epochs."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from wgmg_yolo.yolo import private  # Must precede Ultralytics.

# isort: split
from ultralytics.data import utils as data_utils
from ultralytics.utils import callbacks
from ultralytics.utils.torch_utils import strip_optimizer

from wgmg_yolo.yolo.hook import install
from wgmg_yolo.yolo.trainer import WGMGTrainer

_PEAK_RATE = 3e-3
_WARM_UP = 0.04  # of the time
_RECIPE = {
    "optimizer": "AdamW",
    "lr0": _PEAK_RATE,
    "momentum": 0.9,
    "weight_decay": 0.02,
    "warmup_epochs": 0,
    "epochs": 10**6,
    "patience": 0,
    # The tiles are already turned and composed, and small objects gain nothing from mosaics.
    "mosaic": 0.0,
    "close_mosaic": 0,
    "scale": 0.2,
    "translate": 0.01,
    "flipud": 0.5,
    "hsv_h": 0.04,
    "hsv_s": 0.5,
    "hsv_v": 0.4,
    "deterministic": False,  # The clock decides the steps anyway.
    "plots": False,
    "exist_ok": True,
}


class _TimedTrainer(WGMGTrainer):
    def final_eval(self) -> None:
        """The last weights are the result: picking the best epoch would tune on the held-out photos."""
        strip_optimizer(self.last)
        self.best.unlink(missing_ok=True)


def train_until(
    deadline: float,
    graph: str,
    data: Path,
    side: int,
    folder: Path,
    device: str,
    keep_colours: bool,
    report: Callable[[float], None],
) -> tuple[Path, int]:
    """Trains from scratch until `time.monotonic()` reaches `deadline`; returns the checkpoint and the steps taken.

    `keep_colours` is for classes that differ in colour. `report` is told the share of the time that has passed.
    """
    install()
    batch = 8 if device in {"cpu", "mps"} else 32
    settings = {"model": graph, "data": str(data), "imgsz": side, "batch": batch, "nbs": batch}
    settings |= {"project": str(folder.parent), "name": folder.name, "device": device.removeprefix("cuda:")}
    settings |= {"hsv_h": 0.005, "hsv_s": 0.1, "hsv_v": 0.12} if keep_colours else {}
    settings["amp"] = device == "cpu"  # On a GPU, Ultralytics would download a model to test mixed precision.
    # No font is fetched for plots that are not drawn, and no logger that happens to be installed is told anything.
    with private.quiet(), patch.object(data_utils, "check_font"), patch.object(callbacks, "add_integration_callbacks"):
        trainer = _TimedTrainer(overrides=_RECIPE | settings)
        started: list[float] = []
        steps = 0

        def follow_clock(trainer: Any) -> None:
            nonlocal steps
            started[:] = started or [time.monotonic()]
            steps += 1
            passed = min(1.0, (time.monotonic() - started[0]) / max(deadline - started[0], 1e-3))
            rate = _PEAK_RATE * min(1.0, 0.02 + passed / _WARM_UP) * (0.51 + 0.49 * math.cos(math.pi * passed))
            for group in trainer.optimizer.param_groups:
                group["lr"] = rate
            trainer.stop = passed >= 1
            report(passed)

        trainer.add_callback("on_train_batch_start", follow_clock)
        trainer.train()
    return trainer.last, steps
