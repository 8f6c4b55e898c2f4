"""Which model files are ours. Every `YOLO(...)` passes through here, so our networks load only when one is."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wgmg_yolo.core.files import config_folder

HEAD = "CountSegment"
MARKER = "wgmg"
"""The top-level key that marks a model YAML as ours."""
PACKAGED = re.compile(r"wgmg-(?:(?P<backbone>[\w.]+)-)?[nsml]\.yaml")


def packaged_yaml(name: object) -> str | None:
    """The file behind `wgmg-n.yaml` and its siblings, unless the user has a file of that name."""
    if isinstance(name, str | Path) and (parts := PACKAGED.fullmatch(Path(name).name)) and not Path(name).exists():
        return str(config_folder() / "models" / ("wgmg-timm.yaml" if parts["backbone"] else "wgmg.yaml"))
    return None


def open_model(instance: Any, stock_init: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    """Runs the stock constructor, and turns the instance into a `WGMG` when the model is ours."""
    from ultralytics import YOLO
    from ultralytics.nn import tasks
    from ultralytics.nn.backends.base import BaseBackend

    model = args[0] if args else kwargs.get("model")
    plain = type(instance) is YOLO  # A caller's own subclass keeps its class.
    if tasks.SAFE_LOAD:
        from wgmg_yolo.yolo.model import allow_safe_load

        allow_safe_load()
    if plain and _is_our_yaml(model):
        _adopt(instance)
    stock_init(instance, *args, **kwargs)
    if plain and type(instance) is YOLO:
        loaded = instance.model
        exported = isinstance(loaded, str | Path) and BaseBackend.read_metadata(loaded).get("head") == HEAD
        if exported or MARKER in getattr(loaded, "yaml", ()):
            _adopt(instance)


def _is_our_yaml(model: object) -> bool:
    if packaged_yaml(model):
        return True
    if not isinstance(model, str | Path) or Path(model).suffix.lower() not in {".yaml", ".yml"}:
        return False
    return Path(model).is_file() and bool(re.search(rf"^{MARKER}:".encode(), Path(model).read_bytes(), re.MULTILINE))


def _adopt(instance: Any) -> None:
    from wgmg_yolo.yolo.front import WGMG

    instance.__class__ = WGMG
