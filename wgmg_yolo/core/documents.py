"""Reading users' JSON and YAML within the limits. Nothing in them is run."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import yaml

from wgmg_yolo.core import limits
from wgmg_yolo.core.errors import UsageError


def check_size(path: Path, size: int, most: int) -> None:
    if size > most:
        raise UsageError(f"{path} holds {size / 1e6:,.1f} MB, and the limit for such a file is {most / 1e6:,.0f} MB")


def read_within(path: Path, most: int) -> bytes:
    check_size(path, path.stat().st_size, most)
    return path.read_bytes()


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_within(path, limits.MOST_JSON_BYTES))
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from error


def read_yaml(path: Path) -> Any:
    content = read_within(path, limits.MOST_YAML_BYTES)
    try:
        _check_extent(path, content)
        return yaml.safe_load(content)
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{path} is not valid YAML: {error}") from error


def _check_extent(path: Path, content: bytes) -> None:
    """From the stream of events, since a few lines of aliases can stand for billions of values."""
    values, sizes, opened = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(content, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = limits.MOST_YAML_VALUES  # while it is open, as one that holds itself has no end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > limits.MOST_YAML_DEPTH:
            raise UsageError(f"{path} is nested too deeply; the limit is {limits.MOST_YAML_DEPTH} levels")
        if values > limits.MOST_YAML_VALUES:
            raise UsageError(f"{path} holds over {limits.MOST_YAML_VALUES:,} values, which is the limit")
