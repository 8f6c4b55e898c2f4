"""The step that every job shares: segment each photo once, and keep the result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wgmg_yolo import __version__
from wgmg_yolo.core.errors import PhotoError
from wgmg_yolo.core.files import value_digest, write_json
from wgmg_yolo.core.images import jpeg_comment, write_jpeg
from wgmg_yolo.core.segmenter import Segmentation, Segmenter
from wgmg_yolo.core.sources import Photo, picture_names
from wgmg_yolo.report.overlay import draw_overlay
from wgmg_yolo.report.records import FORMAT_VERSION, PhotoResult, from_record, read_record, to_record

_DRAWN_FROM = "wgmg record "  # starts the JPEG comment that ties a picture to its record

Progress = Callable[[str, float, str], None]
"""Is told the stage, the share of it that is done, and a line of news (empty when there is none)."""


def no_progress(stage: str, done: float, news: str) -> None:
    """The default: report nothing."""


@dataclass(frozen=True)
class Run:
    photos: list[PhotoResult]
    ignored_files: int  # files among the sources that are not photos
    folder: Path | None

    @property
    def count(self) -> int:
        """Objects in all photos that could be read."""
        return sum(photo.count or 0 for photo in self.photos)

    @property
    def failed(self) -> list[PhotoResult]:
        return [photo for photo in self.photos if photo.status == "error"]

    def description(self, segmenter: Segmenter) -> dict[str, Any]:
        """What `run.json` holds."""
        records = {photo.image: photo.source.name for photo in self.photos if isinstance(photo.source, Path)}
        return {
            "format_version": FORMAT_VERSION,
            "product_version": __version__,
            **segmenter.identity,
            "names": list(segmenter.names),
            "photos": len(self.photos),
            "ignored_files": self.ignored_files,
            "records": records,
        }


def segment_photos(
    photos: Sequence[Photo], segmenter: Segmenter, folder: Path | None, pictures: str, progress: Progress
) -> Iterator[PhotoResult]:
    """Results in order. With a folder, each is recorded and drawn under `pictures`, and never computed twice.

    A record is named after the photo's content and the segmenter's settings, so a changed photo is done again, and
    a run with other settings loses nothing.
    """
    picture_of = picture_names([photo.name for photo in photos])
    progress("Finding objects", 0, "")
    for done, photo in enumerate(photos, 1):
        try:
            if folder is None:
                found = _segment(segmenter, photo.read())
                result = PhotoResult.of(photo.name, found.doubts, len(found.objects), len(found.set_aside), found)
            else:
                result = _recorded(photo, segmenter, folder / "records", folder / pictures / picture_of[photo.name])
        except PhotoError as error:
            result = PhotoResult(photo.name, "error", str(error))
        outcome = [f"{result.count} counted"] * (result.count is not None)
        outcome += [f"{result.set_aside} set aside"] * bool(result.set_aside)
        outcome += [f"{result.status}: {result.note}"] * bool(result.note)
        progress("Finding objects", done / len(photos), f"{photo.name}: {', '.join(outcome)}")
        yield result


def remove_other_pictures(pictures: Path, results: Sequence[PhotoResult]) -> None:
    """Removes what an earlier run drew for photos that are not in this one. A user's own files stay."""
    names = picture_names([result.image for result in results])
    current = {pictures / names[result.image] for result in results if result.status != "error"}
    for path in set(pictures.rglob("*.jpg")) - current:
        if jpeg_comment(path).startswith(_DRAWN_FROM):
            path.unlink()


def _segment(segmenter: Segmenter, image: np.ndarray) -> Segmentation:
    found = segmenter.segment(image)
    return replace(found, objects=found.objects.in_reading_order())


def _recorded(photo: Photo, segmenter: Segmenter, records: Path, picture: Path) -> PhotoResult:
    key = value_digest([photo.digest(), segmenter.identity, __version__])
    path = records / f"{key}.json"
    if path.exists():
        record = read_record(path)
        if jpeg_comment(picture) != _DRAWN_FROM + key:
            write_jpeg(picture, draw_overlay(photo.read(), from_record(record)), 85, _DRAWN_FROM + key)
    else:
        image = photo.read()
        found = _segment(segmenter, image)
        record = to_record(found)
        write_json(path, record)
        write_jpeg(picture, draw_overlay(image, found), 85, _DRAWN_FROM + key)
    return PhotoResult.of(photo.name, record["doubts"], len(record["objects"]), len(record["set_aside"]), path)
