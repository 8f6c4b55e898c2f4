"""Photos from acceptance to result. The queue is the database, so whatever a kill interrupts is done after it."""

from __future__ import annotations

import logging
import os
import threading
import time
import uuid
from pathlib import Path
from typing import Any

from wgmg_yolo.core.errors import WgmgError
from wgmg_yolo.core.images import photo_suffix
from wgmg_yolo.core.sources import Photo
from wgmg_yolo.report.records import PhotoResult
from wgmg_yolo.station.database import Database, Row, pack
from wgmg_yolo.station.requests import MOST_QUEUED, Refusal, Upload
from wgmg_yolo.station.shelf import Shelf
from wgmg_yolo.workflows.photos import Job

logger = logging.getLogger(__name__)
MOST_ATTEMPTS = 3  # Work that the station died on this often is given up, or it would never start again.


class Line:
    def __init__(self, root: Path, database: Database, shelf: Shelf) -> None:
        self.folder, self._database, self._shelf = root / "photos", database, shelf
        self.folder.mkdir(exist_ok=True)
        for unfinished in self.folder.glob(".upload-*"):
            unfinished.unlink()
        self._arrived, self._stopping = threading.Event(), False
        self._worker = threading.Thread(target=self._work, daemon=True)
        self.on_result: Any = lambda photo: None

    def start(self) -> None:
        self._worker.start()

    def stop(self) -> None:
        self._stopping = True
        self._arrived.set()
        self._worker.join()

    def photo(self, number: int) -> Row:
        rows = self._database("SELECT * FROM photos WHERE id = ?", number)
        if not rows:
            raise Refusal(404, f"there is no photo {number}")
        return rows[0]

    def queued(self, up_to: int = 2**62) -> int:
        return self._database("SELECT count(*) AS n FROM photos WHERE status = 'queued' AND id <= ?", up_to)[0]["n"]

    def known(self, upload: Upload) -> int | None:
        """The photo that was accepted under this key. If there is none, refuses what `accept` would."""
        if repeated := self._database("SELECT id FROM photos WHERE key = ?", upload.key or None):
            return repeated[0]["id"]
        self._shelf.resolved(upload)
        if upload.retake_of:
            self.photo(upload.retake_of)
        if self.queued() >= MOST_QUEUED:
            raise Refusal(429, f"{MOST_QUEUED} photos are waiting already; send it again shortly")
        return None

    def new_file(self) -> Path:
        return self.folder / f".upload-{uuid.uuid4().hex}"

    def accept(self, upload: Upload, received: Path) -> int:
        """The file is on the disk for good before its row is, so no row can lack its photo."""
        file = self.folder / f"{uuid.uuid4().hex}{photo_suffix(received)}"
        with received.open("r+b") as handle:
            os.fsync(handle.fileno())
        with self._database.transaction():
            if number := self.known(upload):
                return number
            lot, sample, mass = self._placing(upload)
            received.replace(file)
            values = (
                upload.key or None,
                upload.name or "photo",
                file.name,
                lot,
                sample,
                mass,
                self._shelf.resolved(upload),
            )
            (row,) = self._database(
                "INSERT INTO photos (key, name, file, lot, sample, mass_g, settings, retake_of) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                *values,
                upload.retake_of,
            )
        self._arrived.set()
        return row["id"]

    def _placing(self, upload: Upload) -> tuple[str, str, float | None]:
        """A retake keeps its photo's place. A lot has one profile, and a sample one mass."""
        lot, sample, mass = upload.lot, upload.sample, upload.mass_g
        if upload.retake_of:
            earlier = self.photo(upload.retake_of)
            lot, sample, mass = earlier["lot"], earlier["sample"], mass or earlier["mass_g"]
        rivals = "FROM photos WHERE lot = ? AND NOT replaced AND id != ?", lot, upload.retake_of or 0
        other = self._database(f"SELECT settings {rivals[0]} LIMIT 1", *rivals[1:]) if lot else []
        if other and other[0]["settings"]["profile"] != upload.profile:
            raise Refusal(
                409,
                f"lot {lot} is judged by the profile {other[0]['settings']['profile']}; choose that, or another lot",
            )
        if sample and self._database(f"SELECT 1 {rivals[0]} AND sample = ? AND mass_g != ?", *rivals[1:], sample, mass):
            raise Refusal(409, f"sample {sample} has another mass already; the mass is that of the whole sample")
        return lot, sample, mass

    def _work(self) -> None:
        while not self._stopping:
            self._arrived.clear()
            try:
                waiting = self._database(
                    "UPDATE photos SET attempts = attempts + 1 "
                    "WHERE id = (SELECT min(id) FROM photos WHERE status = 'queued') RETURNING *"
                )
                for photo in waiting:
                    self._inspect(photo)
                    self.on_result(photo["id"])
            except Exception:  # such as a full disk, which the operator may yet clear
                logger.exception("The station could not store a result, and will try again")
                waiting = []
            if not waiting and not self._stopping:
                self._arrived.wait(5)

    def _inspect(self, photo: Row) -> None:
        started, settings, context = time.perf_counter(), photo["settings"], {}
        try:
            if photo["attempts"] > MOST_ATTEMPTS:
                raise WgmgError(f"the station stopped {MOST_ATTEMPTS} times while inspecting it")
            profile = self._shelf.profile(settings)
            job = Job(self._shelf.segmenter(settings, profile), self._shelf.assessor(settings, profile), None)
            job.assessor.names(job.segmenter.names)
            result = job.result(Photo(photo["name"], self.folder / photo["file"]))
            context = {"names": list(job.segmenter.names), "segmenter": job.segmenter.identity, **job.assessor.identity}
        except Exception as error:  # One photo must not stop the line.
            if not isinstance(error, WgmgError | Refusal):
                logger.exception("Photo %s failed", photo["id"])
            result = PhotoResult(photo["name"], "error", str(error))
        with self._database.transaction():
            self.store(photo["id"], result)
            seconds = round(time.perf_counter() - started, 3)
            self._database(
                "UPDATE photos SET seconds = ?, machine_count = ? WHERE id = ?", seconds, result.count, photo["id"]
            )
            if result.source:
                self._database(
                    "INSERT INTO records VALUES (?, ?, ?, NULL)", photo["id"], context, pack(result.record())
                )
            self._replace_earlier(photo, bool(result.source))

    def _replace_earlier(self, photo: Row, usable: bool) -> None:
        """Of all takes of one photo, the last that could be read stands. So a failed retake loses nothing."""
        if not photo["retake_of"]:
            return
        if not usable:
            self._database("UPDATE photos SET replaced = 1 WHERE id = ?", photo["id"])
            return
        self._database(
            "WITH RECURSIVE takes (id, parent) AS (SELECT id, retake_of FROM photos WHERE id = ?1 UNION "
            "SELECT photos.id, retake_of FROM photos, takes WHERE photos.id = takes.parent OR retake_of = takes.id) "
            "UPDATE photos SET replaced = 1 WHERE id IN (SELECT id FROM takes) AND id < ?1",
            photo["id"],
        )

    def store(self, number: int, result: PhotoResult) -> None:
        summary = {name: getattr(result, name) for name in ("note", "count", "set_aside", "columns", "shares", "names")}
        self._database("UPDATE photos SET status = ?, result = ? WHERE id = ?", result.status, summary, number)
