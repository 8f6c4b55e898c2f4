"""Taking charge of an output folder."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import PARTIAL, file_digest, write_json, write_text
from wgmg_yolo.core.sources import OUTPUT_MARKER, PathLike, walk

_MANIFEST = ".written"


@contextmanager
def output_folder(path: PathLike, job: str, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A folder that is new, empty, or an earlier output of the same job, and that no other run is writing to.

    None of the `inputs` may lie in it.
    """
    folder = Path(path).expanduser().absolute()
    marker, target = folder / OUTPUT_MARKER, folder.resolve()
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{path} is a file; the output needs a folder")
    if not marker.exists() and folder.exists() and any(map(_is_visible, folder.iterdir())):
        raise UsageError(f"{path} already holds other files; choose a new or empty folder")
    if inside := next((one for one in inputs if one.resolve().is_relative_to(target)), None):
        raise UsageError(f"{inside} is an input and lies in {path}; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / f"{OUTPUT_MARKER}.lock").acquire(timeout=0)
    except Timeout:
        raise UsageError(f"another run is writing to {path}") from None
    with lock:
        if not marker.exists():
            write_text(marker, job)
        elif (owner := marker.read_text(encoding="ascii").strip()) != job:
            raise UsageError(f"{path} holds the output of `wgmg {owner}`; choose another folder")
        for unfinished in [file for file in walk(folder) if file.name.startswith(PARTIAL)]:  # left by a kill
            unfinished.unlink()
        yield folder


def _is_visible(entry: Path) -> bool:
    """Whether it is somebody's work, rather than hidden or left by a file browser."""
    return not entry.name.startswith((".", "~$")) and entry.name.casefold() not in {"thumbs.db", "desktop.ini"}


@contextmanager
def replacing_folder(path: PathLike, job: str, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A draft folder, whose content replaces the job's earlier output once it is complete.

    It refuses where that would remove one of the `inputs`, or a file that a person has since changed or added.
    """
    with output_folder(path, job, inputs) as folder:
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
            for entry in [entry for entry in folder.iterdir() if _is_visible(entry)]:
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
    visible = {path: name for path, name in names.items() if all(map(_is_visible, map(Path, name.parts)))}
    return [f"{file_digest(path)} {name.as_posix()}" for path, name in visible.items()]
