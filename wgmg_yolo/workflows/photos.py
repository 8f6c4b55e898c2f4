"""The step that every job shares: segment each photo once, and keep the result."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from wgmg_yolo import __version__
from wgmg_yolo.core.assessment import Assessment, Value
from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.files import value_digest, write_json
from wgmg_yolo.core.images import jpeg_comment, write_jpeg
from wgmg_yolo.core.segmenter import Segmentation, Segmenter
from wgmg_yolo.core.sources import Photo, picture_names
from wgmg_yolo.grading.assess import Assessor
from wgmg_yolo.measure.bunch import Bunch
from wgmg_yolo.report.overlay import draw_gaps, draw_overlay
from wgmg_yolo.report.page import close_ups
from wgmg_yolo.report.records import FORMAT_VERSION, PhotoResult, from_record, read_record, to_record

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
        for done, (photo, picture) in enumerate(self.cluster.ahead_of(self, named) if self.cluster else named, 1):
            result = self.result(photo, picture)
            progress("Finding objects", done / len(photos), result.news)
            yield result

    def result(self, photo: Photo, picture: str = "") -> PhotoResult:
        """`picture` is the name of its overlay in the folder."""
        try:
            return self._result(photo, picture)
        except PhotoError as error:
            return PhotoResult(photo.name, "error", str(error))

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
        return self.folder / "records" / f"{value_digest([photo.digest(), self.segmenter.identity])}.json"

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

    def _result(self, photo: Photo, picture: str) -> PhotoResult:
        if self.folder is None:
            image = photo.read()
            found = self._segment(image)
            return PhotoResult.of(
                photo.name, to_record(found) | {"assessment": vars(self._assess(image, found)[0])}, None
            )
        path = self._record_path(photo)
        stamp = _DRAWN_FROM + value_digest([path.stem, self.assessor.identity, self.read_codes, __version__])
        record = read_record(path) if path.exists() else {}
        if stamp != record.get("stamp") or stamp != jpeg_comment(self.folder / self.pictures / picture):
            image = photo.read()
            found = from_record(record) if record else self._segment(image)
            assessment, bunches = self._assess(image, found)
            final = assessment.applied_to(found)
            added = {"stamp": stamp, "assessment": vars(assessment), "close_ups": close_ups(image, final, assessment)}
            record = (record or to_record(found)) | added
            write_json(path, record)
            if bunches:
                write_jpeg(self.folder / "gaps" / picture, draw_gaps(image, bunches), 85, stamp)
            write_jpeg(
                self.folder / self.pictures / picture, draw_overlay(image, final, assessment, bunches), 85, stamp
            )
        return PhotoResult.of(photo.name, record, path)

    def _segment(self, image: np.ndarray) -> Segmentation:
        found = self.segmenter.segment(image)
        return replace(found, objects=found.objects.in_reading_order())

    def _assess(self, image: np.ndarray, found: Segmentation) -> tuple[Assessment, list[Bunch]]:
        return self.assessor.assess(image, found, self.segmenter.names, self.read_codes)


def remove_other_pictures(
    pictures: Path, results: Sequence[PhotoResult], kept: Callable[[PhotoResult], object]
) -> None:
    """Removes what an earlier run drew, except for the results that are `kept`. A user's own files stay."""
    names = picture_names([result.image for result in results])
    current = {pictures / names[result.image] for result in results if kept(result)}
    for path in set(pictures.rglob("*.jpg")) - current:
        if jpeg_comment(path).startswith(_DRAWN_FROM):
            path.unlink()
