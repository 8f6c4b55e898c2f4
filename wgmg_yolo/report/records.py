"""One photo's result as one atomic file. Every table and picture of a run is derived from these."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.formats.coco import from_annotations, to_annotations
from wgmg_yolo.measure.shape import measure_shapes

FORMAT_VERSION = 1
_PARTS = ("objects", "set_aside", "unexplained")

Record = dict[str, Any]


def to_record(result: Segmentation) -> Record:
    shapes = measure_shapes(result.objects)
    return {
        "format_version": FORMAT_VERSION,
        "frame": list(result.objects.frame),
        **{part: to_annotations(getattr(result, part)) for part in _PARTS},
        "shapes": {name: values.round(2).tolist() for name, values in shapes._asdict().items()},
        "doubts": result.doubts,
        "details": result.details,
    }


def from_record(record: Record) -> Segmentation:
    objects, set_aside, unexplained = (from_annotations(record[part], record["frame"]) for part in _PARTS)
    return Segmentation(objects, set_aside, unexplained, record["doubts"], record["details"])


def read_record(path: Path) -> Record:
    record = json.loads(path.read_bytes())
    if record["format_version"] > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a newer WGMG-YOLO; upgrade to open it")
    return record


@dataclass(frozen=True)
class PhotoResult:
    """A row of `images.csv`. The masks stay on disk until asked for, so a long run's memory stays flat."""

    image: str
    status: Literal["ok", "check", "error"]
    note: str = ""
    count: int | None = None
    set_aside: int | None = None
    source: Path | Segmentation | None = field(default=None, repr=False)  # a record, or the result itself

    @classmethod
    def of(cls, image: str, doubts: list[str], count: int, set_aside: int, source: Path | Segmentation) -> PhotoResult:
        return cls(image, "check" if doubts else "ok", "; ".join(doubts), count, set_aside, source)

    def load(self) -> Segmentation:
        """The objects, with what was set aside or left unexplained."""
        if self.source is None:
            raise UsageError(f"{self.image} has no result: {self.note}")
        return from_record(read_record(self.source)) if isinstance(self.source, Path) else self.source

    @property
    def objects(self) -> Instances:
        return self.load().objects
