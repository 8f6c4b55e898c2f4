"""What `YOLO("wgmg-l.yaml")` returns: the stock object, routed to our model, trainer, validator and predictor."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from ultralytics import YOLO
from ultralytics.cfg import TASK2DATA
from ultralytics.utils import LOGGER, YAML
from ultralytics.utils.checks import check_data_portable, check_yaml

from wgmg_yolo.yolo.model import WGMGModel
from wgmg_yolo.yolo.predictor import WGMGPredictor
from wgmg_yolo.yolo.recipe import load_recipe
from wgmg_yolo.yolo.recognise import MARKER
from wgmg_yolo.yolo.starter import STARTER_SIDE, starter_dataset
from wgmg_yolo.yolo.trainer import WGMGTrainer
from wgmg_yolo.yolo.validator import WGMGValidator
from wgmg_yolo.yolo.variant import read_variant

_UNCAPPED = 100_000  # more than the anchors of a 2048 px picture


class WGMG(YOLO):
    @property
    def task_map(self) -> dict[str, dict[str, Any]]:
        parts = {"model": WGMGModel, "trainer": WGMGTrainer, "validator": WGMGValidator, "predictor": WGMGPredictor}
        return {"segment": parts}

    def train(self, trainer: Any = None, **kwargs: Any) -> Any:
        configured = YAML.load(check_yaml(kwargs["cfg"])) if kwargs.get("cfg") else {}
        if not (kwargs.get("resume") or _names_data(kwargs.get("data")) or configured.get("data")):
            kwargs = {"imgsz": STARTER_SIDE, "batch": 8, "nbs": 8, **configured, **kwargs, "data": _starter("Training")}
        if not kwargs.get("resume") and hasattr(self.model, "yaml"):
            recipe = load_recipe(read_variant(self.model.yaml).recipe)
            defaults = recipe.train | ({"epochs": recipe.steps} if recipe.steps else {})
            kwargs = {name: value for name, value in defaults.items() if name not in configured} | kwargs
        return super().train(trainer, **kwargs)

    def val(self, validator: Any = None, **kwargs: Any) -> Any:
        if not kwargs.get("data") and not check_data_portable(self.overrides.get("data")):
            kwargs["data"] = _starter("Validating")
        return super().val(validator, **kwargs)

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        """As stock, but with no cap of 300 objects unless `max_det` asks for one."""
        return super().predict(*args, **{"max_det": _UNCAPPED, **kwargs})

    def export(self, **kwargs: Any) -> Any:
        if kwargs.get("nms"):
            raise ValueError("nms=True would drop WGMG-Net's count and cap its objects; export without it")
        # A fixed size would have every tile padded to it, which is slower and shifts the scores a little.
        if str(kwargs.get("format")).lower() in {"onnx", "openvino"}:
            kwargs.setdefault("dynamic", True)
        if _keep_facts not in self.callbacks["on_export_start"]:
            self.add_callback("on_export_start", _keep_facts)
        return super().export(**kwargs)


def _keep_facts(exporter: Any) -> None:
    """So that `wgmg inspect` resamples and checks an export as it does the checkpoint."""
    exporter.metadata[MARKER] = json.dumps(read_variant(exporter.model.yaml).learned)


def _names_data(data: object) -> bool:
    """Whether the user chose the data. The `yolo` command fills in COCO's sample before we are asked."""
    program = Path(sys.argv[0])
    from_command = program.stem in {"yolo", "ultralytics"} or program.parent.name == "ultralytics"
    filled_in = from_command and data == TASK2DATA["segment"] and not any(str(data) in word for word in sys.argv)
    return bool(data) and not filled_in


def _starter(doing: str) -> str:
    data = starter_dataset()
    LOGGER.warning(
        f"No data= was given. {doing} WGMG-Net on a small rendered set of berries instead of COCO's sample: {data}. "
        "It shows that everything runs; use data=... or `wgmg learn` for a model of your own produce."
    )
    return str(data)
