"""Files that are either whole or absent, and the places where we keep things."""

from __future__ import annotations

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

PARTIAL = ".partial-"
"""Starts the name of a file that is still being written."""


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # A full disk names no file.
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object, indent: int | None = None) -> None:
    write_text(path, json.dumps(value, indent=indent))


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def plain_file_name(text: str) -> str:
    """A user's text as one file or folder name that every system accepts."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$', "_", text[:120]) or "_"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def keep_earlier(path: Path) -> Path | None:
    """Moves a file that is about to be replaced, and cannot be made again, to `NAME-<hash>`."""
    return path.replace(path.with_stem(f"{path.stem}-{file_digest(path)[:8]}")) if path.exists() else None


def value_digest(value: object) -> str:
    """A short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def cache_folder() -> Path:
    """Holds only what can be made again: compiled networks and the rendered starter set."""
    return Path(os.environ.get("WGMG_CACHE") or user_cache_path("wgmg-yolo", appauthor=False))


def config_folder() -> Path:
    """`cfg/`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "cfg" if (package / "cfg").is_dir() else package.parent / "cfg"
