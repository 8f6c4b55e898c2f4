"""Training as our own commands do it: until a deadline or for so many epochs, with the last weights as the result."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from unittest.mock import patch

import yaml

from wgmg_yolo.yolo import private  # Must precede Ultralytics.

# isort: split
from ultralytics.data import utils as data_utils
from ultralytics.models.yolo.segment import SegmentationTrainer
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils import callbacks
from ultralytics.utils.torch_utils import strip_optimizer

from wgmg_yolo.core.documents import read_yaml
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import write_text
from wgmg_yolo.nn.backbone import Backbone
from wgmg_yolo.nn.muon import Muon
from wgmg_yolo.nn.training import follow_schedule, make_optimiser
from wgmg_yolo.yolo.hook import install
from wgmg_yolo.yolo.model import WGMGModel
from wgmg_yolo.yolo.recognise import MARKER
from wgmg_yolo.yolo.threads import use_all_cores
from wgmg_yolo.yolo.trainer import WGMGTrainer
from wgmg_yolo.yolo.variant import apply_name

_SETTINGS: dict[str, Any] = {
    "warmup_epochs": 0,
    "patience": 0,
    "close_mosaic": 0,
    "hsv_h": 0.04,
    "hsv_s": 0.5,
    "hsv_v": 0.4,
    "deterministic": False,
    "val": False,  # The last epoch is validated all the same,
    "conf": 0.05,  # but without the faint guesses, of which a hardly trained network has thousands.
    "save": False,
    "plots": False,
    "exist_ok": True,
}
# Tiles are already turned and composed, and small objects gain nothing from mosaics.
_FOR_TILES = {"mosaic": 0.0, "scale": 0.2, "translate": 0.01, "flipud": 0.5}
_FOR_FRAMES = {"mosaic": 0.8, "scale": 0.4, "translate": 0.1, "hsv_h": 0.02}
_FOR_COLOUR_CLASSES = {"hsv_h": 0.005, "hsv_s": 0.1, "hsv_v": 0.12}
NO_AUGMENTATION = dict.fromkeys(("mosaic", "scale", "translate", "flipud", "fliplr", "hsv_h", "hsv_s", "hsv_v"), 0.0)


class Pictures(Protocol):
    @property
    def data(self) -> Path: ...
    @property
    def side(self) -> int: ...
    @property
    def whole_frames(self) -> bool: ...


@dataclass(frozen=True)
class Lesson:
    """What to train on what. Stock graphs are trained by the stock trainer, with the same settings."""

    graph: str  # a model YAML
    pictures: Pictures
    keep_colours: bool  # for classes that differ in colour
    device: str
    changes: dict[str, Any] = field(default_factory=dict)  # to the graph's `wgmg:` section, and to its `gains`
    settings: dict[str, Any] = field(default_factory=dict)  # Ultralytics' own

    def train(
        self, folder: Path, report: Callable[[float], None], deadline: float = math.inf, epochs: int = 10**6
    ) -> tuple[Path, int]:
        """Returns the checkpoint and the steps taken. `deadline` is on `time.monotonic()`.

        The learning rate follows the share that is done, which `report` is told.
        """
        install()
        batch = (4 if self.pictures.whole_frames else 8) * (1 if self.device in {"cpu", "mps"} else 4)
        settings = _SETTINGS | (_FOR_FRAMES if self.pictures.whole_frames else _FOR_TILES)
        settings |= _FOR_COLOUR_CLASSES if self.keep_colours else {}
        settings |= {
            "data": str(self.pictures.data),
            "imgsz": self.pictures.side,
            "batch": batch,
            "nbs": batch,
            "epochs": epochs,
        }
        settings |= {"project": str(folder.parent), "name": folder.name, "device": self.device.removeprefix("cuda:")}
        settings["amp"] = self.device == "cpu"  # On a GPU, Ultralytics would download a model to test mixed precision.
        # No font is fetched for plots that are not drawn, and no logger that happens to be installed is told anything.
        with (
            private.quiet(),
            patch.object(data_utils, "check_font"),
            patch.object(callbacks, "add_integration_callbacks"),
        ):
            graph = read_graph(self.graph, self.changes)
            settings["model"] = str(folder / "graph.yaml") if MARKER in graph else self.graph
            if MARKER in graph:
                write_text(folder / "graph.yaml", yaml.safe_dump(graph, sort_keys=False, default_flow_style=None))
            trainer = (_OurTrainer if MARKER in graph else _StockTrainer)(overrides=settings | self.settings)
            started, steps = math.inf, 0

            def follow_progress(trainer: Any) -> None:
                nonlocal started, steps
                started, steps = min(started, time.monotonic()), steps + 1
                by_clock = (time.monotonic() - started) / max(deadline - started, 1e-3)
                done = min(1.0, max(by_clock, steps / (epochs * len(trainer.train_loader))))
                follow_schedule(trainer.optimizer, done)
                trainer.stop = trainer.args.save = done >= 1
                report(done)

            trainer.add_callback("on_train_start", lambda _: use_all_cores())
            trainer.add_callback("on_train_batch_start", follow_progress)
            trainer.train()
        return trainer.last, steps


def read_graph(name: str, changes: dict[str, Any] | None = None) -> dict[str, Any]:
    """A model YAML with its changes made. Ours is also built once, so that a fault in it shows before any work."""
    install()
    if Path(name).is_file() and not isinstance(read_yaml(Path(name)), dict):
        raise UsageError(f"{name} holds no graph")
    try:
        with private.quiet():
            graph = yaml_model_load(name)
    except (FileNotFoundError, AssertionError, ValueError) as error:
        raise UsageError(f"{name} is not a model YAML such as wgmg-n.yaml or wgmg-timm-n.yaml") from error
    if MARKER in graph:
        apply_name(graph)
        graph[MARKER]["recipe"] = "none"  # The lesson is the recipe.
        for key, value in (changes or {}).items():
            (graph[MARKER]["gains"] if key in graph[MARKER]["gains"] else graph[MARKER])[key] = value
        WGMGModel(graph, verbose=False)
    elif changes:
        raise UsageError(f"{name} is a stock graph, which has no {next(iter(changes))} to change")
    return graph


class _StockTrainer(SegmentationTrainer):
    def final_eval(self) -> None:
        """The last weights are the result: picking the best epoch would tune on the held-out photos."""
        strip_optimizer(self.last)
        self.best.unlink(missing_ok=True)

    def build_optimizer(self, model: Any, *_: Any, **__: Any) -> Muon:
        first = model.model[0]
        return make_optimiser(model, first if isinstance(first, Backbone) and first.name else None)


class _OurTrainer(_StockTrainer, WGMGTrainer):
    pass
