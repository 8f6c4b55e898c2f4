"""Which objects are not seen whole, or are not whole."""

from __future__ import annotations

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.measure.shape import measure_forms


def at_frame_edge(things: Instances) -> np.ndarray:
    height, width = things.frame
    return (np.abs(things.boxes - (0, 0, width, height)) <= 1).any(1)


def is_hidden(objects: Instances, hulls: list[np.ndarray]) -> np.ndarray:
    """Partly covered: a neighbour fills a dent in the outline that is over 2% of the object's area."""
    covered, filled = objects.union(), []
    for (x0, y0, x1, y1), mask, hull in zip(objects.boxes.tolist(), objects.masks, hulls, strict=True):
        inside = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), hull, 1).view(bool)
        filled.append(np.count_nonzero((inside & covered[y0:y1, x0:x1]) > mask))
    return np.array(filled) > 0.02 * objects.areas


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
