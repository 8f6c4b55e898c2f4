"""Lets the stock `yolo` command and `YOLO(...)` find WGMG-Net, with no import of ours in the user's code.

Ultralytics has no plug-in interface. `wgmg_yolo.pth` runs this file in every interpreter, so it imports nothing
until Ultralytics itself loads. Set WGMG_HOOK=0 to turn it off.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_TARGET = "ultralytics.models.yolo.model"


def install_at_startup() -> None:
    if os.environ.get("WGMG_HOOK") != "0":
        install()


def install() -> None:
    """Call this where no start-up file runs: a checkout on PYTHONPATH, or a notebook started before the install."""
    if _TARGET in sys.modules:
        _patch(sys.modules[_TARGET])
    elif not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


class _Finder:
    """Finds nothing itself; it only arranges for the patch to follow the target's import."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != _TARGET:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path, target)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            _patch(module)

        spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def _patch(module: ModuleType) -> None:
    if hasattr(module.YOLO.__init__, "wgmg"):
        return
    from functools import wraps

    from ultralytics.nn import tasks

    from wgmg_yolo.yolo import recognise

    stock_init, stock_check_yaml = module.YOLO.__init__, tasks.check_yaml

    @wraps(stock_check_yaml)
    def check_yaml(file: Any, *args: Any, **kwargs: Any) -> Any:
        return recognise.packaged_yaml(file) or stock_check_yaml(file, *args, **kwargs)

    @wraps(stock_init)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        recognise.open_model(self, stock_init, *args, **kwargs)

    init.wgmg = True  # type: ignore[attr-defined]
    tasks.check_yaml, module.YOLO.__init__ = check_yaml, init
