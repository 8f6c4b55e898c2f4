"""`model.pt`: an Ultralytics checkpoint that also holds all that a later version needs to rebuild it.

Ultralytics pickles classes by import path, and those paths move. We never import what a file names: each class
is replaced by an inert stand-in, and the network is built anew from its graph and plain tensors.
"""

from __future__ import annotations

import io
import os
from copy import deepcopy
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile

import torch
from torch import nn

from wgmg_yolo import __version__
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import atomic, keep_earlier
from wgmg_yolo.yolo import private  # noqa: F401  Must precede Ultralytics.

# isort: split
from ultralytics.nn import modules
from ultralytics.nn.tasks import SegmentationModel

from wgmg_yolo.yolo.model import OUR_LAYERS, WGMGModel, is_own_block
from wgmg_yolo.yolo.recognise import HEAD, MARKER

FORMAT_VERSION = 1
_STOCK_FACTS = "wgmg_facts"  # in a stock graph, which the marker would turn into one of ours


def save_model(trained: Path, path: Path, facts: dict[str, Any], keep: bool = False) -> None:
    """Copies the checkpoint that our trainer has just written, adding the portable part and these facts.

    With `keep`, a model that is at `path` already stays under another name.
    """
    checkpoint = torch.load(trained, map_location="cpu", weights_only=False)
    graph = (checkpoint.get("ema") or checkpoint["model"]).yaml
    graph.setdefault(_STOCK_FACTS if MARKER not in graph else MARKER, {}).setdefault("learned", {}).update(facts)
    checkpoint[MARKER] = _portable(checkpoint) | {"product_version": __version__}
    checkpoint.pop("git", None)  # Ultralytics notes the working folder's repository, remote address included.
    with atomic(path) as partial:
        content = io.BytesIO()  # PyTorch's own writer does not say when the disk is full.
        torch.save(checkpoint, content)  # The two sets of tensors share their storage, so the file does not grow.
        partial.write_bytes(content.getbuffer())
        if keep:
            keep_earlier(path)


def load_model(path: Path) -> tuple[SegmentationModel, dict[str, Any]]:
    """The network in evaluation mode, and its facts. Also opens what `yolo train` writes, for stock models too."""
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins: list[Any] = [(type("StandIn", (_StandIn,), {}), name) for name in named]
        with torch.serialization.safe_globals(stand_ins):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        saved = checkpoint.get(MARKER) or _portable(checkpoint)
        if saved["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path} has format {saved['format_version']}, from a newer WGMG-YOLO; upgrade to open it")
        graph = saved["graph"]
        _check_layers(path, graph)
        model = _rebuild(graph, saved["state_dict"])
    except (ValueError, RuntimeError, KeyError, AttributeError, TypeError, UnpicklingError, BadZipFile) as error:
        raise UsageError(f"{path} is damaged or is not a checkpoint ({str(error).splitlines()[0]})") from error
    learned = (graph.get(MARKER) or graph.get(_STOCK_FACTS, {})).get("learned", {})
    return model.eval(), {"names": saved["names"], "imgsz": saved["imgsz"], "stock": MARKER not in graph, **learned}


def _check_layers(path: Path, graph: dict[str, Any]) -> None:
    """Building a graph calls what its rows name, so they may name only layers."""
    if "activation" in graph:
        raise UsageError(f"{path} sets its own `activation`, which Ultralytics would run as code")
    names = [row[2] for row in graph["backbone"] + graph["head"]]
    if names[-1] not in {HEAD, "Segment", "Segment26"}:
        raise UsageError(f"{path} gives no masks: it ends in {names[-1]}. Use WGMG-Net or a YOLO-seg model")
    for name in names:
        module = name.partition(":")[0]
        if is_own_block(name):
            if module not in os.environ.get("WGMG_BLOCKS", "").split(","):
                raise UsageError(f"{path} would import {module}; if you trust that module, set WGMG_BLOCKS={module}")
        elif name not in OUR_LAYERS:
            layer = getattr(nn, name[3:], None) if name.startswith("nn.") else getattr(modules, name, None)
            if not (isinstance(layer, type) and issubclass(layer, nn.Module)) or name == "TorchVision":
                raise UsageError(f"{path} names {name}, which is not a layer that can be rebuilt safely")


def _rebuild(graph: dict[str, Any], tensors: dict[str, torch.Tensor]) -> SegmentationModel:
    kind = WGMGModel if MARKER in graph else SegmentationModel
    model = kind(deepcopy(graph), graph.get("channels", 3), verbose=False)
    # After a transfer the class branch has its source's width, which is that model's number of classes.
    width = tensors[f"model.{len(model.model) - 1}.cv3.0.2.weight"].shape[1]
    if width != model.model[-1].cv3[0][-1].in_channels:
        model.load(kind(deepcopy(graph), graph.get("channels", 3), width, verbose=False), verbose=False)
    model.load_state_dict(tensors)
    return model


class _StandIn(nn.Module):
    """Takes any pickled object's state. Being a module, a tree of these can still list its tensors."""

    def __init__(self, *_: Any) -> None:
        super().__init__()

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state if isinstance(state, dict) else {})
        if "_modules" in vars(self):
            super().__setstate__(state)


def _portable(checkpoint: dict[str, Any]) -> dict[str, Any]:
    model = checkpoint.get("ema") or checkpoint["model"]
    return {
        "format_version": FORMAT_VERSION,
        "graph": model.yaml,
        "names": list(model.names.values()),
        "imgsz": checkpoint.get("train_args", {}).get("imgsz", 640),
        "state_dict": dict(model.state_dict()),
    }
