"""Position, size and form of each object."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.stacks import pieces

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


def convex_hulls(objects: Instances) -> list[np.ndarray]:
    """Each as (K, 1, 2) centres of pixels in the object's box."""
    parts = objects.borders.main_parts(_SPECK)
    return [cv2.convexHull(points) for points in pieces(parts.points, parts.points_per_mask())]


def _moments(objects: Instances) -> tuple[np.ndarray, np.ndarray]:
    """(N, 2) centroids, and the (N, 2, 2) covariance of each object's pixels."""
    sums = np.zeros((len(objects), 3, 3))  # of each power of y times each power of x
    for group, stack in objects.stacks:
        down, across = (
            np.arange(side, dtype=np.float32)[:, None] ** np.arange(3, dtype="f4") for side in stack.shape[1:]
        )
        sums[group] = down.T.astype(float) @ (stack.astype(np.float32) @ across)
    means = sums / sums[:, :1, :1]
    centroids = means[:, (0, 1), (1, 0)]
    spreads = means[:, [[0, 1], [1, 2]], [[2, 1], [1, 0]]] - centroids[:, :, None] * centroids[:, None, :]
    return centroids + objects.boxes[:, :2] + 0.5, spreads


def measure_shapes(objects: Instances, stretches: np.ndarray | None = None, least_part: float = _SPECK) -> Shapes:
    """Sizes in pixels, or in the units to which (N, 2, 2) `stretches` map a step in the photo at each object."""
    if not len(objects):
        return Shapes(*np.zeros((6, 0)))
    stretches = np.broadcast_to(np.eye(2), (len(objects), 2, 2)) if stretches is None else stretches
    pixel, (centroids, spreads) = np.sqrt(np.abs(np.linalg.det(stretches))), _moments(objects)
    (xx, xy), (_, yy) = (stretches @ spreads @ stretches.mT).transpose(1, 2, 0)
    angle = np.arctan2(2 * xy, xx - yy) / 2
    cos, sin = np.cos(angle), np.sin(angle)
    parts = objects.borders.main_parts(least_part)
    counts = parts.points_per_mask()
    firsts = counts.cumsum() - counts
    to_axes = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1) @ stretches
    by_x, by_y = to_axes.T.astype(np.float32).repeat(counts, 2)  # each (axis, point)
    along, next_along = (by_x * x + by_y * y for x, y in (p.T.astype("f4") for p in (parts.points, parts.following())))
    width, length = np.sort(np.maximum.reduceat(along, firsts, 1) - np.minimum.reduceat(along, firsts, 1), 0)
    # The outermost pixel centres lie half a pixel inside an edge that follows the grid. A slanting edge passes
    # more centres, so the outermost is nearer to it, and nearer still along a flat side than at a tip.
    on_grid = np.abs(sin * cos) < 0.02
    length, width = length + np.where(on_grid, 1, 0.7) * pixel, width + np.where(on_grid, 1, 0.3) * pixel
    # Extents are only good to a pixel. Where the ellipse of equal moments agrees with both, it is the finer.
    major, minor = (np.sqrt(8 * (xx + yy + sign * np.hypot(xx - yy, 2 * xy)).clip(0)) for sign in (1, -1))
    agrees = (np.maximum(abs(major - length), abs(minor - width)) < 1.4 * pixel) & (minor > pixel)
    # A path through pixel centres overstates a smooth curve by 5.5% (Kulpa), and lies inside the edge.
    path = np.add.reduceat(np.sqrt(np.square(next_along - along).sum(0)), firsts, dtype=float)
    perimeter = 0.948 * path + 2.8 * pixel * np.bincount(parts.owners)
    length, width = np.where(agrees, major, length), np.where(agrees, minor, width)
    return Shapes(centroids[:, 0], centroids[:, 1], length, width, objects.areas * pixel**2, perimeter)


def hull_areas(hulls: list[np.ndarray]) -> np.ndarray:
    """Grown by half a pixel all round, since a hull runs through pixel centres."""
    return np.array([cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1 for hull in hulls])


def solidities(objects: Instances, convex_areas: np.ndarray) -> np.ndarray:
    return np.minimum(1.0, objects.areas / convex_areas)


def measure_forms(objects: Instances) -> Forms:
    hulls = convex_hulls(objects)
    short, long = np.sort(np.reshape([cv2.minAreaRect(hull)[1] for hull in hulls], (-1, 2))).T + 1
    convex_areas = hull_areas(hulls)
    return Forms(solidities(objects, convex_areas), convex_areas / (short * long), long / short)
