"""Taking charge of an output folder."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import file_digest, write_json
from wgmg_yolo.core.sources import OUTPUT_MARKER

_MANIFEST = ".written"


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


@contextmanager
def replacing_folder(path: str | os.PathLike[str], job: str, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A draft folder, whose content replaces the job's earlier output once it is complete.

    It refuses where that would remove one of the `inputs`, or a file that a person has since changed or added.
    """
    target = Path(path).expanduser().resolve()
    if inside := next((one for one in inputs if one.resolve().is_relative_to(target)), None):
        raise UsageError(f"{inside} is an input and lies in {path}; choose another folder")
    with output_folder(path, job) as folder:
        manifest, draft = folder / _MANIFEST, folder / ".draft"
        written = json.loads(manifest.read_bytes()) if manifest.exists() else []
        if changed := set(_stamps(folder)) - set(written):
            name = min(changed).partition(" ")[2]
            raise UsageError(f"{folder / name} was changed or added since; to keep it, choose another folder")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            yield draft
            # Both lists at first, so that a stop in the middle of the exchange leaves nothing unaccounted for.
            new = _stamps(draft)
            write_json(manifest, [*written, *new])
            (draft / ".old").mkdir()
            for entry in [entry for entry in folder.iterdir() if not entry.name.startswith(".")]:
                entry.rename(draft / ".old" / entry.name)
            for entry in sorted(draft.iterdir(), key=Path.is_file):  # The files that open a dataset come last.
                if entry.name != ".old":
                    entry.rename(folder / entry.name)
            write_json(manifest, new)
        finally:
            shutil.rmtree(draft)


def report_folder(model: Path) -> Path:
    """Where the plots of a model's training go."""
    return model.with_name(f"{model.name}-report")


def _stamps(folder: Path) -> list[str]:
    """Each file's digest and name. Ultralytics' caches are nobody's work."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".cache")
    names = {path: path.relative_to(folder) for path in files}
    visible = {path: name for path, name in names.items() if not any(part.startswith(".") for part in name.parts)}
    return [f"{file_digest(path)} {name.as_posix()}" for path, name in visible.items()]
