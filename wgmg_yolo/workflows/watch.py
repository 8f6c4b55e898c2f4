"""`wgmg watch`: inspect the photos in a folder as they arrive."""

from __future__ import annotations

import math
import os
import threading
import time
from pathlib import Path
from typing import Any

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.sources import PathLike, Photo, is_photo, picture_names, walk
from wgmg_yolo.grading.profile import ProfileSource
from wgmg_yolo.grading.samples import Grouping
from wgmg_yolo.measure.scale import Ruler
from wgmg_yolo.report.folder import output_folder
from wgmg_yolo.report.records import PhotoResult
from wgmg_yolo.workflows.inspect import finish_run, open_assessor
from wgmg_yolo.workflows.photos import Job, Progress, Run, no_progress
from wgmg_yolo.workflows.segmenters import Model, load_segmenter

_POLL_SECONDS = 0.2
_PATIENCE = 30  # times `settle`, for which an unreadable file may still be on its way
_WRITING_SHARE = 0.1  # of the time, at most, goes on rewriting the tables, which grow with the run

Stamp = tuple[int, int]
"""A file's size and time of change."""


def watch(
    source: PathLike,
    out: PathLike,
    *,
    model: Model = None,
    sam: PathLike | None = None,
    profile: ProfileSource = None,
    grader: PathLike | None = None,
    defects: PathLike | None = None,
    object_size: float | None = None,
    lots: str | None = None,
    settle: float = 1.0,
    stop: threading.Event | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
    **scale: float | None,
) -> Run:
    """Keep a run folder up to date until `stop` is set or Ctrl-C is pressed. The arguments are those of `inspect`.

    A file is taken once it has not changed for `settle` seconds and can be read. If it changes later, it is done
    again; if it is taken away, its result stays.
    """
    root, stop = Path(source).expanduser().absolute(), stop or threading.Event()
    if not root.is_dir() or root.resolve().is_relative_to(Path(out).expanduser().resolve()):
        raise UsageError(f"{source} must be a folder, and lie outside {out}")
    if not (math.isfinite(settle) and settle >= 0):
        raise UsageError(f"the time to settle is 0 or more seconds, not {settle:g}")
    assessor, grouping = open_assessor(profile, Ruler(**scale), grader, defects, device), Grouping(lots)
    with output_folder(out, "inspect") as folder:
        if model is None or isinstance(model, str | os.PathLike):
            settings: dict[str, Any] = {"sam": sam, "object_size": object_size, "close_ups": assessor.profile.close_ups}
            model = load_segmenter(model, device=device, **settings)
        assessor.names(model.names)
        line = _Line(root, Job(model, assessor, folder, read_codes=lots == "qr"), settle, progress)
        next_writing = 0.0
        progress("Watching", 0, f"Watching {root}")
        try:
            while not stop.wait(_POLL_SECONDS):
                line.take_arrivals()
                if line.changed and time.monotonic() > next_writing:
                    started = time.monotonic()
                    line.write(grouping)
                    next_writing = started + (time.monotonic() - started) / _WRITING_SHARE
        except KeyboardInterrupt:
            pass
        return line.write(grouping)


class _Line:
    def __init__(self, root: Path, job: Job, settle: float, progress: Progress) -> None:
        self._root, self._job, self._settle, self._progress = root, job, settle, progress
        self._seen: dict[Path, tuple[Stamp, float]] = {}  # and since when it has been so
        self._done: dict[Path, Stamp] = {}
        self._results = job.earlier_results()
        self.changed = False

    def take_arrivals(self) -> None:
        for path in self._settled():
            (stamp, since), name = self._seen[path], path.relative_to(self._root).as_posix()
            others = list(self._results)
            before, pictures = picture_names(others), picture_names(list(dict.fromkeys([*others, name])))
            result = self._job.result(Photo(name, path), pictures[name])
            unready = result.status == "error" and time.monotonic() - since < _PATIENCE * self._settle
            if not unready and _stamp(path) in {stamp, None}:
                self._job.rename_pictures({old: pictures[one] for one, old in before.items() if old != pictures[one]})
                self._done[path], self._results[name], self.changed = stamp, result, True
                self._progress("Watching", 0, result.news)

    def _settled(self) -> list[Path]:
        now = time.monotonic()
        try:
            stamps = {path: _stamp(path) for path in walk(self._root) if is_photo(path)}
        except OSError:  # A folder went while it was being listed, or a network drive dropped out.
            return []
        waiting = {path: stamp for path, stamp in stamps.items() if stamp and stamp != self._done.get(path)}
        self._seen = {
            path: self._seen[path] if path in self._seen and self._seen[path][0] == stamp else (stamp, now)
            for path, stamp in waiting.items()
        }
        return [path for path, (_, since) in self._seen.items() if now - since >= self._settle]

    def write(self, grouping: Grouping) -> Run:
        self.changed = False
        results: list[PhotoResult] = list(self._results.values())
        photos = [Photo(result.image, self._root / result.image) for result in results]
        return finish_run(self._job, photos, results, 0, grouping) if results else Run([], 0, self._job.folder)


def _stamp(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
