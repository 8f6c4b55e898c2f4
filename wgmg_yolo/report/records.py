"""One photo's result as one atomic file. Every table and picture of a run is derived from these.

A record has two parts: the masks, which are slow to find, and their assessment, which regrading replaces.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import orjson

from wgmg_yolo.core.assessment import Assessment, Value
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import atomic, value_digest
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.core.sources import Photo
from wgmg_yolo.formats.coco import from_annotations, to_annotations

FORMAT_VERSION = 1
_PARTS = ("objects", "set_aside", "unexplained")

Record = dict[str, Any]


def to_record(found: Segmentation) -> Record:
    """The first part. The caller adds `assessment`."""
    return {
        "format_version": FORMAT_VERSION,
        "frame": list(found.objects.frame),
        **{part: to_annotations(getattr(found, part)) for part in _PARTS},
        "doubts": found.doubts,
        "details": found.details,
    }


def from_record(record: Record) -> Segmentation:
    """What the segmenter found, before the assessment."""
    objects, set_aside, unexplained = (from_annotations(record[part], record["frame"]) for part in _PARTS)
    return Segmentation(objects, set_aside, unexplained, record["doubts"], record["details"])


def record_name(photo: Photo, segmenter: dict[str, Any]) -> str:
    """After the photo's content and the segmenter's identity."""
    return f"{value_digest([photo.digest(), segmenter])}.json"


def write_record(path: Path, record: Record) -> None:
    with atomic(path) as partial:
        partial.write_bytes(orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY))


def read_record(path: Path, parse: Callable[[bytes], Any] = json.loads) -> Record:
    """Also reads `run.json` and an audit's regions. Their photos' names may hold bytes that a faster parser refuses."""
    try:
        record = parse(path.read_bytes())
        version = record["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise _DamagedError(f"{path} is damaged; run the command that wrote it again") from error
    if version > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a newer WGMG-YOLO; upgrade to open it")
    return record


def usable_record(path: Path) -> Record:
    """Empty where there is none, or a power cut has left it damaged."""
    try:
        return read_record(path)
    except (FileNotFoundError, _DamagedError):
        return {}


class _DamagedError(UsageError):
    pass


def photo_paths(run: Path) -> dict[str, Path]:
    """Where a run's photos lie, for those that still do. Empty for a folder that is no run."""
    photos = read_record(run / "run.json")["photos"] if (run / "run.json").is_file() else {}
    return {name: Path(path) for name, path in photos.items() if path and Path(path).is_file()}


@dataclass(frozen=True)
class PhotoResult:
    """A row of `images.csv`. The masks stay on disk until asked for, so a long run's memory stays flat."""

    image: str
    status: Literal["ok", "check", "error"]
    note: str = ""
    count: int | None = None
    set_aside: int | None = None
    columns: dict[str, Value] = field(default_factory=dict)  # the rest of the row
    bunches: list[dict[str, Value]] = field(default_factory=list, repr=False)
    shares: dict[str, tuple[int, int] | None] = field(default_factory=dict, repr=False)
    names: list[str] = field(default_factory=list, repr=False)  # of the classes
    source: Path | Record | None = field(default=None, repr=False)

    @classmethod
    def of(cls, image: str, record: Record, path: Path | None) -> PhotoResult:
        judged = Assessment(**record["assessment"])
        doubts = [*record["doubts"], *judged.doubts]
        count, set_aside = len(judged.classes), len(record["set_aside"]) + len(judged.uncounted)
        return cls(
            image,
            "check" if doubts else "ok",
            "; ".join(doubts),
            count,
            set_aside,
            judged.photo,
            judged.bunches,
            judged.shares,
            judged.names,
            path or record,
        )

    @property
    def news(self) -> str:
        """One line for a person who is waiting."""
        outcome = [f"{self.count} counted"] * (self.count is not None)
        outcome += [f"{self.set_aside} set aside"] * bool(self.set_aside)
        outcome += [f"{self.status}: {self.note}"] * bool(self.note)
        return f"{self.image}: {', '.join(outcome)}"

    def record(self) -> Record:
        if self.source is None:
            raise UsageError(f"{self.image} has no result: {self.note}")
        return read_record(self.source, orjson.loads) if isinstance(self.source, Path) else self.source

    def load(self) -> Segmentation:
        """The objects, with what was set aside or left unexplained."""
        record = self.record()
        return Assessment(**record["assessment"]).applied_to(from_record(record))

    @property
    def objects(self) -> Instances:
        return self.load().objects

    @property
    def traits(self) -> dict[str, list[Value]]:
        """The measured columns of `objects.csv`, each with a value for every object."""
        return self.record()["assessment"]["objects"]
