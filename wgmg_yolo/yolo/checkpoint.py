"""`model.pt`: an Ultralytics checkpoint that also holds all that a later version needs to rebuild it.

Ultralytics pickles classes by import path, and those paths move. We never import what a file names: each class
is replaced by an inert stand-in, and the network is built anew from its graph and plain tensors.
"""

from __future__ import annotations

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import nn

from wgmg_yolo import __version__
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import atomic
from wgmg_yolo.yolo import private  # noqa: F401  Must precede Ultralytics.
from wgmg_yolo.yolo.model import WGMGModel
from wgmg_yolo.yolo.recognise import MARKER

FORMAT_VERSION = 1


def save_model(trained: Path, path: Path, facts: dict[str, Any]) -> None:
    """Copies the checkpoint that our trainer has just written, adding the portable part."""
    checkpoint = torch.load(trained, map_location="cpu", weights_only=False)
    checkpoint[MARKER] = _portable(checkpoint) | {"product_version": __version__, "facts": facts}
    checkpoint.pop("git", None)  # Ultralytics notes the working folder's repository, remote address included.
    with atomic(path) as partial:
        torch.save(checkpoint, partial)  # The two sets of tensors share their storage, so the file does not grow.


def load_model(path: Path) -> tuple[WGMGModel, dict[str, Any]]:
    """The network in evaluation mode, and its facts. Also opens the checkpoints that `yolo train` writes."""
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins: list[Any] = [(type("StandIn", (_StandIn,), {}), name) for name in named]
        with torch.serialization.safe_globals(stand_ins):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        saved = checkpoint.get(MARKER) or _portable(checkpoint)
    except (ValueError, RuntimeError, KeyError, AttributeError, pickle.UnpicklingError, zipfile.BadZipFile) as error:
        raise UsageError(f"{path} is damaged or is not a checkpoint ({str(error).splitlines()[0]})") from error
    if saved["format_version"] > FORMAT_VERSION:
        raise UsageError(f"{path} has format {saved['format_version']}, from a newer WGMG-YOLO; upgrade to open it")
    graph = saved["graph"]
    if MARKER not in graph:
        raise UsageError(f"{path} is not a WGMG-Net model; train one with `wgmg learn` or `model=wgmg-n.yaml`")
    if "activation" in graph:
        raise UsageError(f"{path} sets its own `activation`, which Ultralytics would run as code")
    model = WGMGModel(graph, graph["channels"], verbose=False)
    model.load_state_dict(saved["state_dict"])
    facts = {"names": saved["names"], "object_size": graph[MARKER].get("object_size")}
    return model.eval(), facts | saved.get("facts", {})


class _StandIn(nn.Module):
    """Takes any pickled object's state. Being a module, a tree of these can still list its tensors."""

    def __init__(self, *_: Any) -> None:
        super().__init__()


def _portable(checkpoint: dict[str, Any]) -> dict[str, Any]:
    model = checkpoint.get("ema") or checkpoint["model"]
    return {
        "format_version": FORMAT_VERSION,
        "graph": model.yaml,
        "names": list(model.names.values()),
        "state_dict": dict(model.state_dict()),
    }
