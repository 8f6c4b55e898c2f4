"""Which objects are not seen whole, or are not whole."""

from __future__ import annotations

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.measure.shape import convex_hull, measure_forms


def at_frame_edge(things: Instances) -> np.ndarray:
    height, width = things.frame
    return (np.abs(things.boxes - (0, 0, width, height)) <= 1).any(1)


def is_hidden(objects: Instances) -> np.ndarray:
    """Partly covered: a neighbour fills a dent in the outline that is over 2% of the object's area."""
    covered = objects.union()
    hidden = np.zeros(len(objects), bool)
    for index, (patch, area) in enumerate(zip(objects, objects.areas.tolist(), strict=True)):
        neighbours = covered[patch.window] & ~patch.mask
        if np.count_nonzero(neighbours) > 0.02 * area:
            hull = cv2.fillConvexPoly(np.zeros(patch.mask.shape, np.uint8), convex_hull(patch.mask), 1)
            hidden[index] = np.count_nonzero(hull.view(bool) & neighbours) > 0.02 * area
    return hidden


def is_clump(objects: Instances, diameter: float) -> np.ndarray:
    """Large and waisted: probably several objects under one outline."""
    clump = objects.diameters > 1.25 * diameter
    clump[clump] = measure_forms(objects[clump]).solidity < 0.92
    return clump


def is_lopsided(objects: Instances) -> np.ndarray:
    """Unlike itself when turned half round, as a broken piece is and a small whole seed is not."""
    overlap = []
    for mask in objects.masks:
        height, width = mask.shape
        y, x = np.nonzero(mask)
        y, x = round(2 * y.mean()) - y, round(2 * x.mean()) - x
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        overlap.append(mask[y[inside], x[inside]].sum() / len(y))
    return np.array(overlap) < 0.9
