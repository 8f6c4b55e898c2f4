"""Taking charge of an output folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.sources import OUTPUT_MARKER


@contextmanager
def output_folder(path: str | os.PathLike[str], job: str) -> Iterator[Path]:
    """A folder that is new, empty, or an earlier output of the same job, and that no other run is writing to."""
    folder = Path(path).expanduser().absolute()
    marker = folder / OUTPUT_MARKER
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{path} is a file; the output needs a folder")
    if marker.exists():
        if (owner := marker.read_text(encoding="ascii").strip()) != job:
            raise UsageError(f"{path} holds the output of `wgmg {owner}`; choose another folder")
    elif folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise UsageError(f"{path} already holds other files; choose a new or empty folder")
    else:
        folder.mkdir(parents=True, exist_ok=True)
        marker.write_text(job, encoding="ascii")
    try:
        lock = FileLock(folder / f"{OUTPUT_MARKER}.lock").acquire(timeout=0)
    except Timeout:
        raise UsageError(f"another run is writing to {path}") from None
    with lock:
        yield folder
