"""Correcting stored photos, and what the viewer draws of them."""

from __future__ import annotations

import threading
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from pseudolabel import DEFAULT_SAM, WindowedSam
from pseudolabel.clicks import Outliner
from wgmg_yolo.core.images import read_image
from wgmg_yolo.core.instances import Patch
from wgmg_yolo.formats.coco import from_annotations
from wgmg_yolo.grading.profile import Profile
from wgmg_yolo.measure.bunch import find_bunches
from wgmg_yolo.report.page import DOUBTFUL_SCORE
from wgmg_yolo.report.records import PhotoResult
from wgmg_yolo.station.database import Database, Row, pack
from wgmg_yolo.station.line import Line
from wgmg_yolo.station.requests import Correction, Refusal
from wgmg_yolo.station.shelf import Shelf
from wgmg_yolo.workflows.corrections import Corrected, Edit, Pixel


def stored_result(database: Database, photo: Row, machine: bool = False) -> tuple[PhotoResult, Row]:
    """A photo's result after its corrections, or the `machine`'s own, and what it was made with."""
    column = "machine" if machine else "coalesce(corrected, machine)"
    rows = database(f"SELECT context, {column} AS record FROM records WHERE photo = ?", photo["id"])
    if not rows:
        raise Refusal(409, f"photo {photo['id']} has no result" + " yet" * (photo["status"] == "queued"))
    return PhotoResult.of(photo["name"], rows[0]["record"], None), rows[0]["context"]


class Editor:
    def __init__(self, database: Database, shelf: Shelf, line: Line) -> None:
        self._database, self._shelf, self._line = database, shelf, line
        self._lock = threading.Lock()  # Edits name objects by index, so they are made one at a time.
        self.image, self._states = lru_cache(2)(self._image), lru_cache(2)(self._replayed)

    @cached_property
    def _outliner(self) -> Outliner:
        return Outliner(WindowedSam(DEFAULT_SAM, self._shelf.device))

    def _image(self, number: int) -> np.ndarray:
        return read_image(self._line.folder / self._line.photo(number)["file"])

    def corrections(self, number: int) -> list[Row]:
        return self._database(
            "SELECT id, kind, made FROM corrections WHERE photo = ? AND NOT undone ORDER BY id", number
        )

    def _state(self, number: int) -> Corrected:
        return self._states(number, tuple(row["id"] for row in self.corrections(number)))

    def _replayed(self, number: int, corrections: tuple[int, ...]) -> Corrected:
        machine = stored_result(self._database, self._line.photo(number), machine=True)[0].record()
        edits = self._database(
            "SELECT edit FROM corrections WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id", list(corrections)
        )
        return Corrected.replay(machine, [row["edit"] for row in edits])

    def outline(self, number: int, point: Pixel) -> list[list[int]]:
        """What `add` would add, to show while the photo is measured anew."""
        with self._lock:
            return _rings(self._outlined(number, self._state(number), point))

    def _outlined(self, number: int, state: Corrected, point: Pixel) -> Patch:
        height, width = state.objects.frame
        if point[0] >= width or point[1] >= height or state.at(point) is not None:
            raise Refusal(409, "that point is outside the photo, or on an object that is outlined already")
        return self._outliner.outline(number, self.image(number), point, state.objects)

    def correct(self, number: int, request: Correction) -> None:
        with self._lock:
            state, photo = self._state(number), self._line.photo(number)
            edit: Edit = {"confirmed": True}
            if request.kind == "add":
                edit = state.adding(self._outlined(number, state, request.point))
            elif request.kind == "remove":
                edit = state.removing(request.point)
            elif request.kind == "split":
                edit = state.splitting(request.point, request.other)
            elif request.kind == "label":
                if request.label not in (known := self._labels(photo, self._context(photo))):
                    raise Refusal(400, f"{request.label!r} is not one of {', '.join(known)}")
                edit = state.labelling(request.point, request.label)
            self._save(
                photo,
                state.after(edit),
                "INSERT INTO corrections (photo, kind, edit) VALUES (?, ?, ?)",
                number,
                request.kind,
                edit,
            )

    def undo(self, number: int) -> None:
        with self._lock:
            photo, made = self._line.photo(number), [row["id"] for row in self.corrections(number)]
            if not made:
                raise Refusal(409, "there is no correction to undo")
            self._save(
                photo,
                self._states(number, tuple(made[:-1])),
                "UPDATE corrections SET undone = 1 WHERE id = ?",
                made[-1],
            )

    def _context(self, photo: Row) -> Row:
        return self._database("SELECT context FROM records WHERE photo = ?", photo["id"])[0]["context"]

    def _save(self, photo: Row, state: Corrected, *statement: Any) -> None:
        """The correction and all that follows from it are one transaction."""
        context = self._context(photo)
        assessor = self._shelf.assessor(photo["settings"], Profile(**context["profile"]))
        record = state.record(self.image(photo["id"]), assessor, context["names"])
        with self._database.transaction():
            self._database(*statement)
            self._database("UPDATE records SET corrected = ? WHERE photo = ?", pack(record), photo["id"])
            self._line.store(photo["id"], PhotoResult.of(photo["name"], record, None))

    def _labels(self, photo: Row, context: Row) -> list[str]:
        """The classes and grades that an object may be given."""
        return self._shelf.assessor(photo["settings"], Profile(**context["profile"])).labels(context["names"])

    def drawing(self, number: int, machine: bool) -> dict[str, Any]:
        photo = self._line.photo(number)
        result, context = stored_result(self._database, photo, machine)
        found, traits, bunch = result.load(), result.traits, context["profile"]["bunch"]
        bunches = find_bunches(found.objects, bunch["hole_px"]) if bunch else []
        unsure = (found.objects.scores < DOUBTFUL_SCORE) | (np.array(traits["flag"], str) == "clump")
        unsure |= np.array(["check:" in str(reason) for reason in traits.get("grade_reason", [""])], bool)
        defects = from_annotations(result.record()["assessment"]["defects"], found.objects.frame)
        return {
            "width": found.objects.frame[1],
            "height": found.objects.frame[0],
            "names": result.names,
            "labels": self._labels(photo, context),
            "rings": list(map(_rings, found.objects)),
            "boxes": found.objects.boxes.tolist(),
            "classes": found.objects.classes.tolist(),
            "doubtful": np.flatnonzero(unsure).tolist(),
            "traits": {"score": found.objects.scores.astype(float).round(3).tolist(), **traits},
            "set_aside": found.set_aside.boxes.tolist(),
            "unexplained": found.unexplained.boxes.tolist(),
            "defects": [ring for patch in defects for ring in _rings(patch)],
            "holes": [
                {"ring": ring.round().ravel().tolist(), "missing": n} for one in bunches for ring, n in one.holes
            ],
        }


def _rings(patch: Patch) -> list[list[int]]:
    """Each as x, y, x, y, … through the middles of the rim's pixels, with few enough points to draw thousands."""
    if not patch.mask.size:
        return []
    rings = cv2.findContours(patch.mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=patch[:2])[0]
    return [cv2.approxPolyDP(ring, 0.8, True).ravel().tolist() for ring in rings]
