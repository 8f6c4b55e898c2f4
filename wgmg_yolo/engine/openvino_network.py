"""The OpenVINO back end, for CPUs. A network that was converted before runs without importing torch."""

from __future__ import annotations

import json
import logging
import os
import threading
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from wgmg_yolo import __version__
from wgmg_yolo.core.files import cache_folder, value_digest, write_json
from wgmg_yolo.engine.network import Blueprint

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # Otherwise the import itself reports to Google Analytics.
import openvino as ov

logger = logging.getLogger(__name__)


class OpenVinoNetwork:
    """Computes in bf16 where the CPU has it, otherwise in OpenVINO's default precision for that CPU."""

    def __init__(self, name: str, version: object, build: Callable[[], Blueprint]) -> None:
        folder = cache_folder() / "networks" / f"{name}-{value_digest([version, __version__, ov.get_version()])}"
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / "facts.json").exists():
                logger.info("Preparing %s for this CPU (only the first time)", name)
                _convert(build(), folder)
            settings = {"PERFORMANCE_HINT": "LATENCY", "CACHE_DIR": str(folder / "compiled")}
            self._compiled = ov.Core().compile_model(folder / "network.xml", "CPU", settings)
        self._turn = threading.Lock()
        self.facts = json.loads((folder / "facts.json").read_bytes())

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        with self._turn:  # Calls share one request, which takes one at a time.
            return list(self._compiled(inputs, share_inputs=True).to_tuple())


def open_export(path: Path) -> tuple[Callable[[np.ndarray], Sequence[np.ndarray]], list[int], dict[str, Any]]:
    """An ONNX or OpenVINO file as a function of uint8 pictures, its input's shape (-1 may vary), and its metadata."""
    core = ov.Core()
    model = core.read_model(path)
    shape = [side.get_length() if side.is_static else -1 for side in model.input(0).partial_shape]
    keys = model.get_rt_info("framework").astype(dict) if model.has_rt_info("framework") else {}
    notes = {key: model.get_rt_info(["framework", key]).astype(str) for key in keys} if path.suffix != ".xml" else {}
    # In the graph, as for a checkpoint, so that both round alike.
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_layout(ov.Layout("NCHW")).convert_element_type(ov.Type.f32).scale(255.0)
    settings = {"PERFORMANCE_HINT": "LATENCY", "CACHE_DIR": str(cache_folder() / "networks" / "exports")}
    compiled = core.compile_model(steps.build(), "CPU", settings)
    return lambda array: compiled(array, share_inputs=True).to_tuple(), shape, notes


def _convert(blueprint: Blueprint, folder: Path) -> None:
    import torch

    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracer warns about every shape check in the libraries' code.
        traced = torch.jit.trace(blueprint.module, tuple(blueprint.examples), check_trace=False)
        shapes = [ov.PartialShape(list(shape)) for shape in blueprint.shapes]
        model = ov.convert_model(traced, example_input=tuple(blueprint.examples), input=shapes)
    ov.save_model(model, folder / "network.xml", compress_to_fp16=False)
    write_json(folder / "facts.json", blueprint.facts or {})  # Last, since it marks the folder as complete.
