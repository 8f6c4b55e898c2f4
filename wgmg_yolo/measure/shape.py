"""Position, size and form of each object, in pixels."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances


class Shapes(NamedTuple):
    """One value an object in each array."""

    x: np.ndarray  # centroid
    y: np.ndarray
    length: np.ndarray  # extent along the object's own long axis
    width: np.ndarray  # and across it


class Forms(NamedTuple):
    """Ratios that do not depend on size, one value an object in each array."""

    solidity: np.ndarray  # area over the convex hull's
    rectangularity: np.ndarray  # hull area over the smallest rectangle's: 0.79 for any ellipse, 1 for a rectangle
    aspect: np.ndarray  # that rectangle's long side over its short side


def _main_outline(mask: np.ndarray) -> np.ndarray:
    """(K, 2) centres of the border pixels, leaving out specks: parts under a twentieth of the largest."""
    parts = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if len(parts) == 1:
        return parts[0][:, 0]
    areas = [cv2.contourArea(part) for part in parts]
    return np.concatenate([part for part, area in zip(parts, areas, strict=True) if area >= max(areas) / 20])[:, 0]


def measure_shapes(objects: Instances) -> Shapes:
    rows = []
    for patch in objects:
        moments = cv2.moments(patch.mask.view(np.uint8), binaryImage=True)
        angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
        cos, sin = np.cos(angle), np.sin(angle)
        along = _main_outline(patch.mask) @ np.array([[cos, -sin], [sin, cos]])
        extents = np.sort(along.max(0) - along.min(0))
        # The outermost pixel centres lie half a pixel inside an edge that follows the grid. A slanting edge passes
        # more centres, so the outermost is nearer to it, and nearer still along a flat side than at a tip.
        extents += (1.0, 1.0) if abs(sin * cos) < 0.02 else (0.3, 0.7)
        x, y = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
        rows.append((patch.x + x + 0.5, patch.y + y + 0.5, extents.max(), extents.min()))
    return Shapes(*np.array(rows).reshape(-1, 4).T)


def measure_forms(objects: Instances) -> Forms:
    rows = []
    for mask, area in zip(objects.masks, objects.areas.tolist(), strict=True):
        hull = cv2.convexHull(_main_outline(mask))
        # Grown by half a pixel all round, since the hull runs through pixel centres.
        hull_area = cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1
        short, long = sorted(side + 1 for side in cv2.minAreaRect(hull)[1])
        rows.append((min(1.0, area / hull_area), hull_area / (short * long), long / short))
    return Forms(*np.array(rows).reshape(-1, 3).T)
