"""Points that a user puts on wanted objects, turned into a size and a look."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pseudolabel.appearance import Describer, unit
from pseudolabel.backend import Sam
from pseudolabel.view import View
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Instances

Point = tuple[float, float]


@dataclass(frozen=True)
class Examples:
    photo: np.ndarray
    points: Sequence[Point]
    objects: Instances
    look: np.ndarray

    @classmethod
    def at(cls, sam: Sam, describe: Describer, photo: np.ndarray, points: Sequence[Point]) -> Examples:
        height, width = photo.shape[:2]
        for x, y in points:
            if not (0 <= x < width and 0 <= y < height):
                raise UsageError(f"the example {x:g},{y:g} lies outside the first photo, of {width} x {height} px")
        whole = View.whole(sam, photo)
        objects = Instances.concatenate([_outline(whole, photo, point) for point in points])
        return cls(photo, points, objects, unit(describe(photo, objects).mean(0)))


def _outline(whole: View, photo: np.ndarray, point: Point) -> Instances:
    """The surest convex thing under a point, looked for at several magnifications since its size is unknown."""
    closer = [View.around(whole.sam, photo, point, whole.scale * zoom) for zoom in (2.5, 5) if whole.scale * zoom < 4]
    best, most = None, -np.inf
    for view in [whole, *closer]:
        for window in (8, 20, 64):
            found = view.prompt(view.points_from_photo(np.array([point])), window, least_area=150)
            merits = found.masks.scores + 2 * found.traits["solidity"] + 0.5 * found.traits["stability"]
            if len(found) and merits.max() > most:
                best, most = view.to_photo(found[merits.argmax(keepdims=True)]), merits.max()
    if not best:
        raise UsageError(f"SAM sees no object at the example {point[0]:g},{point[1]:g}; put it on an object's middle")
    return best
