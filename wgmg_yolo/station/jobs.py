"""Teaching and calibrating in the background. Each runs in a process of its own, which gives its memory back."""

from __future__ import annotations

import logging
import multiprocessing
import os
import shutil
import threading
import time
from pathlib import Path
from typing import Any

from wgmg_yolo.core.errors import WgmgError
from wgmg_yolo.station.database import Database, Row
from wgmg_yolo.station.line import MOST_ATTEMPTS
from wgmg_yolo.station.requests import Calibration, Refusal, Teaching
from wgmg_yolo.station.shelf import Shelf
from wgmg_yolo.station.teaching import calibrate_from_lots, divide_photos, lot_files, teach

logger = logging.getLogger(__name__)
DATABASE = "station.sqlite"


class Jobs:
    def __init__(self, root: Path, database: Database, shelf: Shelf) -> None:
        self._root, self._database, self._shelf = root, database, shelf
        self._stopping, self._worker = threading.Event(), threading.Thread(target=self._work, daemon=True)

    def start(self) -> None:
        self._worker.start()

    def stop(self) -> None:
        """A job that is under way starts again with the station."""
        self._stopping.set()
        self._worker.join()

    def recent(self) -> list[Row]:
        return self._database(
            "SELECT id, kind, request, status, stage, done, result FROM jobs ORDER BY id DESC LIMIT 20"
        )

    def add(self, request: Teaching | Calibration) -> int:
        """What would stop the job is refused now."""
        self._shelf.file("profile", request.profile)
        with self._database.transaction():
            if self._database("SELECT 1 FROM jobs WHERE status IN ('queued', 'running')"):
                raise Refusal(429, "the station is teaching or calibrating already")
            if isinstance(request, Teaching):
                divide_photos(self._database, request.profile)
            elif request.name.casefold() in map(str.casefold, self._shelf.files("profile")):
                raise Refusal(409, f"there is a profile named {request.name} already")
            else:
                lot_files(self._database, self._root, request)
            kind = "teach" if isinstance(request, Teaching) else "calibrate"
            return self._database(
                "INSERT INTO jobs (kind, request) VALUES (?, ?) RETURNING id", kind, request.model_dump()
            )[0]["id"]

    def _work(self) -> None:
        while not self._stopping.wait(0.3):
            for job in self._database("SELECT * FROM jobs WHERE status IN ('queued', 'running') LIMIT 1"):
                if job["attempts"] >= MOST_ATTEMPTS:
                    _finish(
                        self._database, job["id"], "error", {"error": "it was stopped three times; is memory short?"}
                    )
                    continue
                self._database(
                    "UPDATE jobs SET status = 'running', attempts = attempts + 1, done = 0 WHERE id = ?", job["id"]
                )
                process = multiprocessing.get_context("spawn").Process(
                    target=_run, args=(self._root, job, self._shelf.device)
                )
                process.start()
                while process.is_alive() and not self._stopping.is_set():
                    process.join(0.2)
                if process.is_alive():
                    process.kill()
                    process.join()
                    self._database("UPDATE jobs SET attempts = attempts - 1 WHERE id = ?", job["id"])


def _run(root: Path, job: Row, device: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    database, scratch, told = Database(root / DATABASE), root / "scratch", 0.0
    shelf = Shelf(root, database, device)

    def progress(stage: str, done: float, news: str) -> None:
        nonlocal told
        if time.monotonic() - told > 1:
            told = time.monotonic()
            database("UPDATE jobs SET stage = ?, done = ? WHERE id = ?", stage, done, job["id"])

    try:
        shutil.rmtree(scratch, ignore_errors=True)
        if job["kind"] == "teach":
            result = teach(database, shelf, root, scratch, job["id"], Teaching(**job["request"]), progress)
        else:
            result = calibrate_from_lots(database, shelf, root, scratch, Calibration(**job["request"]), progress)
        _finish(database, job["id"], "done", result)
    except Exception as error:
        if not isinstance(error, WgmgError | Refusal):
            logger.exception("Job %s failed", job["id"])
        _finish(database, job["id"], "error", {"error": str(error)})
    shutil.rmtree(scratch, ignore_errors=True)


def _end_with_parent() -> None:
    """Or after a kill, two processes would work on one job."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _finish(database: Database, number: int, status: str, result: dict[str, Any]) -> None:
    database("UPDATE jobs SET status = ?, result = ?, done = 1 WHERE id = ?", status, result, number)
