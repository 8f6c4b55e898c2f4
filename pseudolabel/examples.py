"""Points that a user puts on wanted objects, turned into a size and a look."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pseudolabel.appearance import Describer, unit
from pseudolabel.backend import Sam
from pseudolabel.survey import SAME_SIZE, clear_things
from pseudolabel.view import FaintView, View
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Instances

Point = tuple[float, float]
_POOR = 2.8  # the merit that an example counts for when it shows nothing of the chosen size


@dataclass(frozen=True)
class Examples:
    photo: np.ndarray
    objects: Instances
    look: np.ndarray

    @classmethod
    def at(cls, sam: Sam, describe: Describer, photo: np.ndarray, points: Sequence[Point]) -> Examples:
        height, width = photo.shape[:2]
        for x, y in points:
            if not (0 <= x < width and 0 <= y < height):
                raise UsageError(f"the example {x:g},{y:g} lies outside the first photo, of {width} x {height} px")
        whole = View.whole(sam, photo)
        readings = [_readings(whole, photo, point) for point in points]
        # The examples are of one kind, so the size is chosen that suits them best together.
        sizes = np.concatenate([things.diameters for things, _ in readings])
        suited = [
            merits - np.abs(np.log(things.diameters / sizes[:, None])).clip(SAME_SIZE) for things, merits in readings
        ]
        size = np.sum([np.maximum(suits.max(1), _POOR) for suits in suited], axis=0).argmax()
        chosen = [things[[suits[size].argmax()]] for (things, _), suits in zip(readings, suited, strict=True)]
        objects = Instances.concatenate(chosen)
        objects = objects[np.abs(np.log(objects.diameters / sizes[size])) < 3 * SAME_SIZE]
        return cls(photo, objects, unit(describe(photo, objects).mean(0)))


def _readings(whole: View, photo: np.ndarray, point: Point) -> tuple[Instances, np.ndarray]:
    """What a point may mean, at several magnifications since the size is unknown, and the merit of each reading.

    A point lies on a glint, a berry and a bunch at once. The sure, convex one with many of its size nearby is meant.
    """
    zooms = [(kind, whole.scale * zoom) for kind, zoom in ((View, 2.5), (FaintView, 5))]
    closer = [kind.around(whole.sam, photo, point, min(scale, 4)) for kind, scale in zooms if whole.scale < 4]
    things, merits = [], []
    for view in [whole, *closer]:
        sizes = np.log(clear_things(view).masks.diameters)
        for window in (8, 20, 64):
            found = view.prompt(view.points_from_photo(np.array([point])), window, least_area=150 * max(1, view.scale))
            company = (np.abs(np.log(found.masks.diameters)[:, None] - sizes) < SAME_SIZE).sum(1)
            form = 2 * found.traits["solidity"] + 0.5 * found.traits["stability"]
            things.append(view.to_photo(found))
            merits.append(found.masks.scores + form + 0.2 * np.log1p(company))
    if not any(things):
        raise UsageError(f"SAM sees no object at the example {point[0]:g},{point[1]:g}; put it on an object's middle")
    return Instances.concatenate(things), np.concatenate(merits)
