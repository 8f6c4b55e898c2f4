"""What measuring and grading make of one photo's objects, as plain JSON values."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import Segmentation

Value = str | int | float | None
"""A table's cell. None is "not measured"."""


@dataclass
class Assessment:
    names: list[str]  # of the classes
    classes: list[int]  # of each counted object
    uncounted: list[int]  # which of the segmenter's objects are really a marker or a card
    photo: dict[str, Value] = field(default_factory=dict)  # columns of images.csv
    objects: dict[str, list[Value]] = field(default_factory=dict)  # columns of objects.csv
    bunches: list[dict[str, Value]] = field(default_factory=list)  # rows of bunches.csv
    shares: dict[str, tuple[int, int] | None] = field(default_factory=dict)  # so many out of so many, for lots
    doubts: list[str] = field(default_factory=list)
    defects: list[dict[str, Any]] = field(default_factory=list)  # COCO annotations, one for each object that has any

    def applied_to(self, found: Segmentation) -> Segmentation:
        """The segmenter's result with these classes, and with markers and cards set aside."""
        counted = found.objects.without(self.uncounted)
        return replace(
            found,
            objects=counted.with_classes(self.classes),
            set_aside=Instances.concatenate([found.set_aside, found.objects[np.array(self.uncounted, int)]]),
            doubts=[*found.doubts, *self.doubts],
        )
