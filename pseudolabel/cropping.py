"""Adaptive cropping: quarter a crop until single objects explain its foreground.

The goji paper stops when T = foreground / (mean object area x objects) lies between 1 and 10, which rejects a
perfect result and accepts losing nine in ten. We report T, and split where something is left unexplained.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pseudolabel.backend import Sam
from pseudolabel.collage import Collage
from pseudolabel.kinds import Kind, Verdict
from pseudolabel.sweep import sweep_tiles, window_for
from pseudolabel.view import FaintView, View
from wgmg_yolo.core.instances import Box, Instances
from wgmg_yolo.core.overlap import one_to_one, overlaps
from wgmg_yolo.measure.condition import is_clump
from wgmg_yolo.measure.shape import measure_forms
from wgmg_yolo.tiling.plan import plan_tiles

_LAST_USEFUL_SCALE = 3.0  # Beyond it a closer look only enlarges the photo's own blur.
_FEW_OBJECTS = 300
_SHARP_SIZE = 48.0  # px across an object in SAM's frame

Crop = tuple[Box, float]
"""A part of the photo, and the scale at which SAM sees it."""


@dataclass(frozen=True)
class Cropping:
    depth: int = 1  # how many times a crop may be quartered
    tolerance: float = 0.0  # the share of a crop's foreground that may stay unexplained
    largest: float = 160.0  # px across an object in SAM's frame, beyond which a closer look shows nothing new


def _may_be_clump(objects: Instances, diameter: float) -> np.ndarray:
    """Larger than most, and either less convex than its kind or doubted by SAM."""
    if not len(objects):
        return np.zeros(0, bool)
    solidity = measure_forms(objects).solidity
    dented = solidity < np.median(solidity) - 0.04
    return (objects.diameters > 1.05 * diameter) & (dented | (objects.scores < 0.85))


def foreground_ratio(objects: Instances, unexplained: Instances, box: Box) -> float | None:
    """The paper's T, with the median area, since merged masks would inflate a mean and so hide themselves."""
    areas = objects.areas[_centred_in(objects, box)]
    if not len(areas):
        return None
    foreground = areas.sum() + unexplained.areas[_centred_in(unexplained, box)].sum()
    return round(float(foreground / (np.median(areas) * len(areas))), 3)


def explain(
    sam: Sam, kind: Kind, objects: Instances, set_aside: Instances, crops: Sequence[Crop], limits: Cropping
) -> tuple[Instances, Instances, list[Crop]]:
    """The objects with those that closer crops add, the regions still unexplained, and the crops used."""
    used: list[Crop] = []
    left_over = kind.foreground.left_over(Instances.concatenate([objects, set_aside]))
    for _ in range(limits.depth):
        clump = _may_be_clump(objects, kind.diameter)
        trouble = objects[clump].union()
        # Where colour cannot show what is missing, the likeliest place is beside what was found.
        trouble |= left_over.union() if kind.foreground.telling else kind.foreground.around(objects)
        least = 0.3 * kind.diameter**2
        crops = [
            (quarter, 2 * scale)
            for box, scale in crops
            if 2 * scale * kind.diameter <= limits.largest
            and scale < _LAST_USEFUL_SCALE
            and _pixels_in(trouble, box) > limits.tolerance * objects.areas[_centred_in(objects, box)].sum()
            for quarter in _quarters(box, kind.length)
        ]
        crops = _needed(crops, trouble, least)
        if not crops:
            break
        used += crops
        views = [FaintView(sam, kind.photo, box, scale) for box, scale in crops]
        if (collage := Collage.of(trouble, kind.length, views[0].scale)).frames < len(views):
            found = collage.sweep(sam, kind.photo, kind.diameter, kind.length)
        else:
            found = sweep_tiles(views, kind.diameter, kind.length, only=trouble).objects
        found = found.without(overlaps(found, objects[~clump], least=0.4).first)
        found = found[(kind.judge(found, objects) == Verdict.OBJECT) & ~is_clump(found, kind.diameter)]
        # A clump gives way to two or more objects in its place, and otherwise stays.
        inside = overlaps(found, objects, least=0.4)
        split = np.bincount(inside.second, minlength=len(objects)) >= 2
        objects = Instances.concatenate([objects[~split], found.without(inside.first[~split[inside.second]])])
        left_over = kind.foreground.left_over(Instances.concatenate([objects, set_aside]))
    return objects, left_over, used


def sharpen(sam: Sam, kind: Kind, objects: Instances, crops: Sequence[Crop]) -> Instances:
    """Outlines drawn again at twice the scale, where the photo has that much more detail and the objects are few.

    SAM's outlines of objects 30 px across are about half a pixel too wide, which shows in millimetres.
    """
    if len(objects) > _FEW_OBJECTS:
        return objects
    patches, waiting = list(objects), np.ones(len(objects), bool)
    for box, scale in crops:
        for quarter in _quarters(box, kind.length) if scale < 0.5 and scale * kind.diameter < _SHARP_SIZE else []:
            inside = np.hstack([objects.boxes[:, :2] >= quarter[:2], objects.boxes[:, 2:] <= quarter[2:]]).all(1)
            indices = np.flatnonzero(inside & waiting)
            view = View(sam, kind.photo, quarter, 2 * scale)
            points = view.points_from_photo(objects.box_centres[indices])
            found = view.to_photo(view.prompt(points, window_for(kind.length * view.scale), least_area=1))
            pairs = overlaps(objects[indices], found)
            same = np.flatnonzero(pairs.iou > 0.8)
            for pair in same[one_to_one(pairs.first[same], pairs.second[same], found.scores[pairs.second[same]])]:
                patches[indices[pairs.first[pair]]] = found.patches[pairs.second[pair]]
            waiting[indices] = False
    return Instances.from_patches(objects.frame, patches, objects.scores)


def _pixels_in(mask: np.ndarray, box: Box) -> int:
    return int(np.count_nonzero(mask[box[1] : box[3], box[0] : box[2]]))


def _needed(crops: Sequence[Crop], trouble: np.ndarray, least: float) -> list[Crop]:
    """Leaves out the crops whose trouble others already show, since the first tiles may overlap widely."""
    unseen, needed = trouble.copy(), []
    for box, scale in sorted(crops, key=lambda crop: -_pixels_in(trouble, crop[0])):
        if _pixels_in(unseen, box) > least:
            needed.append((box, scale))
            unseen[box[1] : box[3], box[0] : box[2]] = False
    return needed


def _centred_in(things: Instances, box: Box) -> np.ndarray:
    return np.all((things.box_centres >= box[:2]) & (things.box_centres < box[2:]), axis=1)


def _quarters(box: Box, length: float) -> list[Box]:
    """Up to four parts that overlap by an object's length."""
    x, y, width, height = box[0], box[1], box[2] - box[0], box[3] - box[1]
    overlap = min(round(length), max(width, height) // 4)
    parts = plan_tiles((height, width), (max(width, height) + overlap + 1) // 2, overlap)
    return [(x + x0, y + y0, x + x1, y + y1) for x0, y0, x1, y1 in parts]
