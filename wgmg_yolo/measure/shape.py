"""Position, size and form of each object."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances

_SPECK = 0.05  # of an object's largest part: a smaller part adds nothing to its extent


class Shapes(NamedTuple):
    """One value an object in each array."""

    x: np.ndarray  # centroid
    y: np.ndarray
    length: np.ndarray  # extent along the object's own long axis
    width: np.ndarray  # and across it
    area: np.ndarray
    perimeter: np.ndarray

    @property
    def circularity(self) -> np.ndarray:
        return np.minimum(4 * np.pi * self.area / self.perimeter**2, 1)

    @property
    def volume(self) -> np.ndarray:
        """Of the spheroid with this silhouette, so it assumes that an object is as thick as it is wide."""
        return 2 / 3 * self.area * self.width


class Forms(NamedTuple):
    """Ratios that do not depend on size, one value an object in each array."""

    solidity: np.ndarray  # area over the convex hull's
    rectangularity: np.ndarray  # hull area over the smallest rectangle's: 0.79 for any ellipse, 1 for a rectangle
    aspect: np.ndarray  # that rectangle's long side over its short side


def _main_parts(mask: np.ndarray, least: float = _SPECK) -> Sequence[np.ndarray]:
    """(K, 1, 2) centres of each part's border pixels, leaving out parts under `least` of the largest."""
    parts = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if len(parts) == 1:
        return parts
    areas = [cv2.contourArea(part) for part in parts]
    return [part for part, area in zip(parts, areas, strict=True) if area >= least * max(areas)]


def convex_hull(mask: np.ndarray) -> np.ndarray:
    return cv2.convexHull(np.concatenate(_main_parts(mask)))


def measure_shapes(objects: Instances, stretches: np.ndarray | None = None, least_part: float = _SPECK) -> Shapes:
    """Sizes in pixels, or in the units to which (N, 2, 2) `stretches` map a step in the photo at each object."""
    rows = []
    for index, patch in enumerate(objects):
        moments = cv2.moments(patch.mask.view(np.uint8), binaryImage=True)
        parts = [part[:, 0].astype(np.float32) for part in _main_parts(patch.mask, least_part)]
        xx, xy, yy, pixel = moments["mu20"], moments["mu11"], moments["mu02"], 1.0
        if stretches is not None:
            stretch = stretches[index]
            (xx, xy), (_, yy) = stretch @ ((xx, xy), (xy, yy)) @ stretch.T
            parts = [(part @ stretch.T).astype(np.float32) for part in parts]
            pixel = math.sqrt(abs(np.linalg.det(stretch)))
        angle = math.atan2(2 * xy, xx - yy) / 2
        cos, sin = math.cos(angle), math.sin(angle)
        along = np.concatenate(parts) @ np.array([[cos, -sin], [sin, cos]])
        width, length = sorted((along.max(0) - along.min(0)).tolist())
        # The outermost pixel centres lie half a pixel inside an edge that follows the grid. A slanting edge passes
        # more centres, so the outermost is nearer to it, and nearer still along a flat side than at a tip.
        side, tip = (1.0, 1.0) if abs(sin * cos) < 0.02 else (0.3, 0.7)
        length, width, area = length + tip * pixel, width + side * pixel, moments["m00"]
        # Extents are only good to a pixel. Where the ellipse of equal moments agrees with both, it is the finer.
        split = math.hypot(xx - yy, 2 * xy)
        major, minor = (math.sqrt(max(0, 8 * (xx + yy + sign * split) / area)) for sign in (1, -1))
        if max(abs(major - length), abs(minor - width)) < 1.4 * pixel and minor > pixel:
            length, width = major, minor
        # A path through pixel centres overstates a smooth curve by 5.5% (Kulpa), and lies inside the edge.
        perimeter = sum(0.948 * cv2.arcLength(part, True) + 2.8 * pixel for part in parts)
        x, y = patch.x + moments["m10"] / area + 0.5, patch.y + moments["m01"] / area + 0.5
        rows.append((x, y, length, width, area * pixel**2, perimeter))
    return Shapes(*np.array(rows).reshape(-1, 6).T)


def measure_forms(objects: Instances) -> Forms:
    rows = []
    for mask, area in zip(objects.masks, objects.areas.tolist(), strict=True):
        hull = convex_hull(mask)
        # Grown by half a pixel all round, since the hull runs through pixel centres.
        hull_area = cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1
        short, long = sorted(side + 1 for side in cv2.minAreaRect(hull)[1])
        rows.append((min(1.0, area / hull_area), hull_area / (short * long), long / short))
    return Forms(*np.array(rows).reshape(-1, 3).T)
