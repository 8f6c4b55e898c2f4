"""The step that every job shares: segment each photo once, and keep the result."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from wgmg_yolo import __version__
from wgmg_yolo.core.assessment import Value
from wgmg_yolo.core.cores import alongside
from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.files import value_digest
from wgmg_yolo.core.images import jpeg_comment, write_jpeg
from wgmg_yolo.core.segmenter import Segmentation, Segmenter
from wgmg_yolo.core.sources import Photo, picture_names
from wgmg_yolo.grading.assess import Assessor
from wgmg_yolo.report.overlay import draw_gaps, draw_overlay
from wgmg_yolo.report.page import close_ups
from wgmg_yolo.report.records import (
    FORMAT_VERSION,
    PhotoResult,
    Record,
    from_record,
    read_record,
    record_name,
    to_record,
    usable_record,
    write_record,
)
from wgmg_yolo.runtime.model import TrainedModel

_DRAWN_FROM = "wgmg record "  # starts the JPEG comment that ties a picture to its record

Progress = Callable[[str, float, str], None]
"""Is told the stage, the share of it that is done, and a line of news (empty when there is none)."""


def no_progress(stage: str, done: float, news: str) -> None:
    """The default: report nothing."""


def staged(progress: Progress, stage: str) -> Callable[[float], None]:
    """For a step that only knows its own share."""
    return lambda done: progress(stage, done, "")


@dataclass(frozen=True)
class Run:
    photos: list[PhotoResult]
    ignored_files: int  # files among the sources that are not photos
    folder: Path | None
    lots: list[dict[str, Value]] = field(default_factory=list)  # the rows of lots.csv

    @property
    def count(self) -> int:
        """Objects in all photos that could be read."""
        return sum(photo.count or 0 for photo in self.photos)

    @property
    def failed(self) -> list[PhotoResult]:
        return [photo for photo in self.photos if photo.status == "error"]


class Helpers(Protocol):
    def ahead_of(self, job: Job, photos: Sequence[tuple[Photo, str]]) -> Iterator[tuple[Photo, str]]:
        """Yields each photo and its picture's name, having put its record and pictures into the job's folder."""


@dataclass
class _Task:
    """A photo on its way through a job."""

    photo: Photo
    picture: str
    path: Path | None = None  # of its record
    stamp: str = ""
    record: Record = field(default_factory=dict)
    image: np.ndarray | None = None
    found: Segmentation | None = None
    error: str = ""


@dataclass(frozen=True)
class Job:
    """Finding and assessing the objects of photos, each only once where there is a folder to keep the results in.

    A record is named after the photo's content and the segmenter's settings. So a changed photo is done again, a
    run with another model loses nothing, and another profile or scale reuses the masks.
    """

    segmenter: Segmenter
    assessor: Assessor
    folder: Path | None
    pictures: str = "overlays"
    read_codes: bool = False
    cluster: Helpers | None = None

    def results(self, photos: Sequence[Photo], progress: Progress) -> Iterator[PhotoResult]:
        picture_of = picture_names([photo.name for photo in photos])
        named = [(photo, picture_of[photo.name]) for photo in photos]
        progress("Finding objects", 0, "")
        tasks = (_Task(*pair) for pair in (self.cluster.ahead_of(self, named) if self.cluster else named))
        # While a trained model runs, the next photo is read and the last is measured and written. Beside SAM those
        # take no time, and each result is wanted as soon as it is there.
        beside: Any = alongside if isinstance(self.segmenter, TrainedModel) and len(photos) > 1 else map
        for done, result in enumerate(beside(self._finish, map(self._segment, beside(self._read, tasks))), 1):
            progress("Finding objects", done / len(photos), result.news)
            yield result

    def result(self, photo: Photo, picture: str = "") -> PhotoResult:
        """`picture` is the name of its overlay in the folder."""
        return self._finish(self._segment(self._read(_Task(photo, picture))))

    def has_masks(self, photo: Photo) -> bool:
        return self._record_path(photo).exists()

    def earlier_results(self) -> dict[str, PhotoResult]:
        """Those of the folder's last run, whose photos may be gone by now. That run must have had these settings."""
        assert self.folder
        if not (self.folder / "run.json").exists():
            return {}
        before = read_record(self.folder / "run.json")
        now = json.loads(json.dumps({"segmenter": self.segmenter.identity, **self.assessor.identity}))
        if any(before.get(key) != value for key, value in now.items()):
            raise UsageError(f"{self.folder} holds a run with another model, profile or scale; choose another folder")
        paths = {name: self.folder / "records" / record for name, record in before["records"].items()}
        return {name: PhotoResult.of(name, read_record(path), path) for name, path in paths.items()}

    def rename_pictures(self, names: Mapping[str, str]) -> None:
        """For when a new photo's name collides with an earlier one's."""
        assert self.folder
        for kind in (self.pictures, "gaps"):
            for old, new in names.items():
                if (self.folder / kind / old).exists():
                    (self.folder / kind / old).replace(self.folder / kind / new)

    def _record_path(self, photo: Photo) -> Path:
        assert self.folder
        return self.folder / "records" / record_name(photo, self.segmenter.identity)

    def description(self, run: Run, photos: Sequence[Photo]) -> dict[str, Any]:
        """What `run.json` holds."""
        return {
            "format_version": FORMAT_VERSION,
            "product_version": __version__,
            "segmenter": self.segmenter.identity,
            "segmenter_names": list(self.segmenter.names),
            **self.assessor.identity,
            "ignored_files": run.ignored_files,
            "photos": {photo.name: str(photo.content) if isinstance(photo.content, Path) else None for photo in photos},
            "records": {one.image: one.source.name for one in run.photos if isinstance(one.source, Path)},
        }

    def _read(self, task: _Task) -> _Task:
        """The photo's record and, unless that and its overlay are up to date, its pixels."""
        try:
            if self.folder:
                task.path = self._record_path(task.photo)
                settings = [task.path.stem, self.assessor.identity, self.read_codes, __version__]
                task.stamp, task.record = _DRAWN_FROM + value_digest(settings), usable_record(task.path)
                if task.stamp == task.record.get("stamp") == jpeg_comment(self.folder / self.pictures / task.picture):
                    return task
            task.image = task.photo.read()
        except PhotoError as error:
            task.error = str(error)
        return task

    def _segment(self, task: _Task) -> _Task:
        if task.image is not None and not task.record:
            try:
                found = self.segmenter.segment(task.image)
                task.found = replace(found, objects=found.objects.in_reading_order())
            except PhotoError as error:
                task.error = str(error)
        return task

    def _finish(self, task: _Task) -> PhotoResult:
        """Assesses the objects, and writes the record and the pictures."""
        image, record = task.image, task.record
        if task.error:
            return PhotoResult(task.photo.name, "error", task.error)
        if image is not None:
            found = task.found or from_record(record)
            assessment, bunches = self.assessor.assess(image, found, self.segmenter.names, self.read_codes)
            record = (record or to_record(found)) | {"assessment": vars(assessment)}
            if self.folder and task.path:
                final = assessment.applied_to(found)
                write_record(
                    task.path, record | {"stamp": task.stamp, "close_ups": close_ups(image, final, assessment)}
                )
                if bunches:
                    write_jpeg(self.folder / "gaps" / task.picture, draw_gaps(image, bunches), 85, task.stamp)
                overlay = draw_overlay(image, final, assessment, bunches)
                write_jpeg(self.folder / self.pictures / task.picture, overlay, 85, task.stamp)
        return PhotoResult.of(task.photo.name, record, task.path)


def remove_other_pictures(
    pictures: Path, results: Sequence[PhotoResult], kept: Callable[[PhotoResult], object]
) -> None:
    """Removes what an earlier run drew, except for the results that are `kept`. A user's own files stay."""
    names = picture_names([result.image for result in results])
    current = {pictures / names[result.image] for result in results if kept(result)}
    for path in set(pictures.rglob("*.jpg")) - current:
        if jpeg_comment(path).startswith(_DRAWN_FROM):
            path.unlink()
