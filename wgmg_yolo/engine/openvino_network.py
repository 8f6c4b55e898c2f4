"""The OpenVINO back end, for CPUs. A network that was converted before runs without importing torch."""

from __future__ import annotations

import json
import logging
import os
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from wgmg_yolo import __version__
from wgmg_yolo.core.cores import core_count
from wgmg_yolo.core.files import cache_folder, value_digest, write_json
from wgmg_yolo.engine.network import Blueprint

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # Otherwise the import itself reports to Google Analytics.
import openvino as ov

logger = logging.getLogger(__name__)


class OpenVinoNetwork:
    """Computes in bf16 where the CPU has it, otherwise in OpenVINO's default precision for that CPU."""

    def __init__(self, model: Path | ov.Model, folder: Path, facts: dict[str, Any]) -> None:
        """`folder` keeps the compiled forms."""
        self.facts, self._model, self._folder = facts, model, folder
        self._compiled: dict[str, ov.CompiledModel] = {}
        self._idle: dict[str, list[list[ov.InferRequest]]] = defaultdict(list)

    @classmethod
    def cached(cls, name: str, version: object, build: Callable[[], Blueprint]) -> OpenVinoNetwork:
        folder = cache_folder() / "networks" / f"{name}-{value_digest([version, __version__, ov.get_version()])}"
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / "facts.json").exists():
                logger.info("Preparing %s for this CPU (only the first time)", name)
                _convert(build(), folder)
        return cls(folder / "network.xml", folder, json.loads((folder / "facts.json").read_bytes()))

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return next(self.each([inputs], 1))

    def each(self, calls: Iterable[Sequence[Any]], most: int) -> Iterator[list[Any]]:
        """Many calls get a core each, and a few get all cores in turn. Either way they run ahead of the caller."""
        with self._requests("THROUGHPUT" if most >= 2 * core_count() else "LATENCY") as requests:
            running: deque[ov.InferRequest] = deque()
            try:
                for inputs, request in zip(calls, cycle(requests), strict=False):
                    request.start_async(list(inputs), share_inputs=True)
                    running.append(request)
                    if len(running) == len(requests):
                        yield _outputs(running.popleft())
                while running:
                    yield _outputs(running.popleft())
            finally:
                for request in running:  # They read arrays that are about to be freed.
                    request.wait()

    @contextmanager
    def _requests(self, aim: str) -> Iterator[list[ov.InferRequest]]:
        """A set for one caller. They are kept, because making one waits for the calls that are under way."""
        try:
            requests = self._idle[aim].pop()
        except IndexError:
            compiled = self._compile(aim)
            at_once = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
            requests = [compiled.create_infer_request() for _ in range(2 * at_once + 1)]
        try:
            yield requests
        finally:
            self._idle[aim].append(requests)

    def _compile(self, aim: str) -> ov.CompiledModel:
        if aim not in self._compiled:
            self._folder.mkdir(parents=True, exist_ok=True)
            settings = {"PERFORMANCE_HINT": aim, "CACHE_DIR": str(self._folder / "compiled")}
            with FileLock(self._folder / "lock"):
                self._compiled[aim] = ov.Core().compile_model(self._model, "CPU", settings)
        return self._compiled[aim]


def _outputs(request: ov.InferRequest) -> list[np.ndarray]:
    request.wait()
    return [tensor.data.copy() for tensor in request.output_tensors]


def open_export(path: Path) -> tuple[OpenVinoNetwork, list[int]]:
    """An ONNX or OpenVINO file as a network for uint8 pictures, and its input's shape, in which -1 may vary."""
    model = ov.Core().read_model(path)
    shape = [side.get_length() if side.is_static else -1 for side in model.input(0).partial_shape]
    keys = model.get_rt_info("framework").astype(dict) if model.has_rt_info("framework") else {}
    notes = {key: model.get_rt_info(["framework", key]).astype(str) for key in keys} if path.suffix != ".xml" else {}
    # In the graph, as for a checkpoint, so that both round alike.
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_layout(ov.Layout("NCHW")).convert_element_type(ov.Type.f32).scale(255.0)
    return OpenVinoNetwork(steps.build(), cache_folder() / "networks" / "exports", notes), shape


def _convert(blueprint: Blueprint, folder: Path) -> None:
    import torch

    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracer warns about every shape check in the libraries' code.
        traced = torch.jit.trace(blueprint.module, tuple(blueprint.examples), check_trace=False)
        shapes = [ov.PartialShape(list(shape)) for shape in blueprint.shapes]
        model = ov.convert_model(traced, example_input=tuple(blueprint.examples), input=shapes)
    ov.save_model(model, folder / "network.xml", compress_to_fp16=False)
    ov.Core().read_model(folder / "network.xml")  # which fails if a full disk cut it short
    write_json(folder / "facts.json", blueprint.facts or {})  # Last, since it marks the folder as complete.


def describe_cpu() -> str:
    name, precision = (ov.Core().get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "INFERENCE_PRECISION_HINT"))
    return f"{name.strip()}, computing in {precision.get_type_name()}"
