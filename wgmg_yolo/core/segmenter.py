"""What every way of finding objects has in common. Nothing downstream knows which one ran."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from wgmg_yolo.core.instances import Instances

SMALLEST_OBJECT_SIZE = 8.0
"""Pixels across, under which an outline is more guess than measurement."""


def least_area(size: float) -> float:
    """In pixels, among objects of that diameter. A smaller piece cannot be recognised, so it is not found or taught."""
    return 0.04 * (np.pi / 4 * size**2)


def size_doubts(objects: Instances) -> list[str]:
    """A reason to check a photo whose objects are too small, if they are."""
    size = objects.typical_size or np.inf
    return [f"objects of {size:.0f} px are too small to outline; move closer"] * bool(size < SMALLEST_OBJECT_SIZE)


@dataclass(frozen=True)
class Segmentation:
    """One photo's objects, and everything that qualifies their count."""

    objects: Instances
    set_aside: Instances  # things of another kind: coins, card chips, tags
    unexplained: Instances  # regions that look like produce but got no outline
    doubts: list[str] = field(default_factory=list)  # reasons for a person to check the count
    details: dict[str, Any] = field(default_factory=dict)  # how the result came about, as JSON values

    @classmethod
    def of(cls, objects: Instances, doubts: Sequence[str] = (), **details: Any) -> Segmentation:
        """A result with nothing set aside or unexplained."""
        return cls(objects, Instances.empty(objects.frame), Instances.empty(objects.frame), list(doubts), details)


class Segmenter(Protocol):
    @property
    def names(self) -> Sequence[str]:
        """The class names, by class index."""

    @property
    def identity(self) -> dict[str, Any]:
        """The model and the settings that decide the result, as JSON values."""

    def segment(self, image: np.ndarray) -> Segmentation:
        """Find the objects in an upright (H, W, 3) uint8 RGB photo."""
