"""Graders and defect models on disk: arrays and JSON in a safetensors file, which holds no pickle and no code."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from wgmg_yolo import __version__
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import atomic, keep_earlier

FORMAT_VERSION = 1


def write_model_file(path: Path, kind: str, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    header = {"kind": kind, "format_version": FORMAT_VERSION, "product_version": __version__, **facts}
    with atomic(path) as draft:
        draft.write_bytes(
            save(
                {name: np.require(one, requirements="C") for name, one in arrays.items()}, {"wgmg": json.dumps(header)}
            )
        )
        keep_earlier(path)


def read_model_file(path: Path, kind: str, prefix: str = "") -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The facts, and the arrays whose names start with `prefix`, less that."""
    if not path.is_file():
        raise UsageError(f"the {kind} {path} does not exist")
    try:
        with safe_open(path, "numpy") as file:
            facts = json.loads(file.metadata()["wgmg"])
            names = [name for name in list(file.keys()) if name.startswith(prefix)]
            arrays = {name.removeprefix(prefix): file.get_tensor(name) for name in names}
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{path} is damaged or is not a {kind}") from error
    if facts["format_version"] > FORMAT_VERSION:
        raise UsageError(f"{path} has format {facts['format_version']}, from a newer WGMG-YOLO; upgrade to open it")
    if facts["kind"] != kind:
        raise UsageError(f"{path} is a {facts['kind']}, not a {kind}")
    return facts, arrays


def check_replaceable(path: Path, kind: str) -> None:
    """Before any training: an earlier model of this kind is kept under another name, but no other file is moved."""
    if path.exists():
        try:
            read_model_file(path, kind, "no array")
        except UsageError:
            raise UsageError(f"{path} exists and is not a {kind}; choose another name") from None
