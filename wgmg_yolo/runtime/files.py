"""A model's file as a network: a checkpoint of ours or of stock YOLO-seg, or its ONNX or OpenVINO export."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from wgmg_yolo.core.documents import read_yaml
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import file_digest
from wgmg_yolo.engine.network import Network, load_network

_GRAPH_VERSION = 4  # Raise it when `yolo.deploy` or a layer's arithmetic changes, to make cached networks again.


def open_network(path: Path, device: str) -> tuple[Network, str]:
    """The network, which takes (1, H, W, 3) uint8 RGB, and the SHA-256 of its weights. Exports run on the CPU."""
    if not path.exists():
        raise UsageError(f"the model {path} does not exist")
    if path.is_dir():
        graphs = sorted(path.glob("*.xml"))
        if len(graphs) != 1:
            raise UsageError(f"{path} is a folder, but not an OpenVINO export; name the model's file")
        path = graphs[0]
    if path.suffix.lower() in {".onnx", ".xml"}:
        return _Export(path), file_digest(path.with_suffix(".bin") if path.suffix == ".xml" else path)
    digest = file_digest(path)
    deploy = "wgmg_yolo.yolo.deploy"  # imports torch, which a cached network does not need
    return load_network(
        "wgmg-net", [_GRAPH_VERSION, digest], lambda: import_module(deploy).blueprint(path), device
    ), digest


class _Export:
    """Its facts have `fixed`, the height and width that it takes, unless it was exported with `dynamic=True`."""

    def __init__(self, path: Path) -> None:
        from wgmg_yolo.engine.openvino_network import open_export

        try:
            self._network, shape = open_export(path)
            notes = self._network.facts
            if path.suffix == ".xml":
                notes = read_yaml(path.with_name("metadata.yaml"))
            else:  # ONNX holds each value as text.
                notes |= {key: ast.literal_eval(notes[key]) for key in ("names", "imgsz", "args", "end2end")}
            self.facts: dict[str, Any] = {"names": list(notes["names"].values()), "imgsz": max(notes["imgsz"])}
            self.facts |= json.loads(notes.get("wgmg", "{}")) | {"stock": "wgmg" not in notes}
        except (RuntimeError, OSError, KeyError, ValueError, SyntaxError, TypeError) as error:
            raise UsageError(f"{path} is damaged or was not written by `yolo export` ({error!r:.120})") from error
        if notes["task"] != "segment":
            raise UsageError(f"{path} gives no masks: its task is {notes['task']}")
        if notes["end2end"] or notes["args"].get("nms") or shape[0] > 1:
            raise UsageError(f"{path} caps its objects or takes several pictures; export it with no `nms` or `batch`")
        self.facts["fixed"] = shape[2:] if min(shape[2:]) > 0 else None

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return next(self.each([inputs], 1))

    def each(self, calls: Iterable[Sequence[Any]], most: int) -> Iterator[list[Any]]:
        for outputs in self._network.each(calls, most):
            detections, prototypes, *count = sorted(outputs, key=lambda output: (3, 4, 1).index(output.ndim))
            yield [detections, prototypes.transpose(0, 2, 3, 1), *count]
