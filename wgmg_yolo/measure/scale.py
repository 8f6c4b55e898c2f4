"""From pixels to millimetres: a stated scale, ArUco markers, or a coin."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.measure.coin import find_coins

MARKERS = cv2.aruco.DICT_4X4_50
SHEET_MARKER_MM = 30.0
SHEET_LAYOUT = {0: (15.0, 15.0), 1: (165.0, 15.0), 2: (165.0, 234.0), 3: (15.0, 234.0)}
"""Top-left corner in mm of each marker on our sheet, which fits both A4 and US Letter."""
_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


@dataclass(frozen=True)
class Ruler:
    """How the scale is known: at most one of the first three. All are in millimetres."""

    mm_per_px: float | None = None
    marker_mm: float | None = None  # the side of a marker's black square, as printed
    coin_mm: float | None = None  # the diameter of a coin or disc
    camera_distance_mm: float | None = None  # from the lens to the surface that the scale holds for
    object_height_mm: float | None = None  # of the objects' widest outline above that surface

    def __post_init__(self) -> None:
        for name, value in ((field.name, getattr(self, field.name)) for field in fields(self)):
            if value is not None and not (math.isfinite(value) and value > 0):
                raise UsageError(f"{name} must be a positive number, not {value}")
        sources = sum(value is not None for value in (self.mm_per_px, self.marker_mm, self.coin_mm))
        if sources > 1:
            raise UsageError("give only one of mm_per_px, marker_mm and coin_mm")
        if self.camera_distance_mm or self.object_height_mm:
            if not (sources and self.camera_distance_mm and self.object_height_mm):
                raise UsageError("the height correction needs a scale, the camera distance and the object height")
            if self.object_height_mm >= self.camera_distance_mm:
                raise UsageError("the object height must be less than the camera distance")

    def read(self, image: np.ndarray, objects: Instances) -> Scale | str | None:
        """The photo's scale; or why the one asked for was not found; or None when none was asked for."""
        nearer = 1 - (self.object_height_mm or 0) / (self.camera_distance_mm or 1)
        if self.mm_per_px:
            return Scale.even(self.mm_per_px * nearer, "given")
        if self.marker_mm:
            return _from_markers(image, self.marker_mm * nearer)
        if not self.coin_mm:
            return None
        coins = find_coins(image, objects)
        if not len(coins):
            return "no coin or disc was found, so there are no millimetres"
        if coins[:, 2].max() > 1.08 * coins[:, 2].min():
            return "round things of several sizes could be the coin, so there are no millimetres"
        outlines = [(2 * _SQUARE - 1) * radius + (x, y) for x, y, radius in coins]
        return Scale.even(self.coin_mm * nearer / (2 * float(np.median(coins[:, 2]))), "coin", outlines)


@dataclass(frozen=True)
class Scale:
    to_mm: np.ndarray  # (3, 3) homography from the photo's pixels
    source: str
    outlines: Sequence[np.ndarray] = ()  # (4, 2) corners around each thing that gave the scale

    @classmethod
    def even(cls, mm_per_px: float, source: str, outlines: Sequence[np.ndarray] = ()) -> Scale:
        return cls(np.diag([mm_per_px, mm_per_px, 1.0]), source, outlines)

    def stretches(self, points: np.ndarray) -> np.ndarray:
        """(N, 2, 2): the step in mm that a step in pixels makes at each point."""
        mapped = np.column_stack([points, np.ones(len(points))]) @ self.to_mm.T
        depth = mapped[:, 2:, None]
        return (self.to_mm[:2, :2] - mapped[:, :2, None] / depth * self.to_mm[2, :2]) / depth

    def mm_per_px(self, point: Sequence[float] | np.ndarray) -> float:
        return math.sqrt(abs(np.linalg.det(self.stretches(np.array([point]))[0])))


def _from_markers(image: np.ndarray, side: float) -> Scale | str:
    settings = cv2.aruco.DetectorParameters()
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    found, ids, _ = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(MARKERS), settings).detectMarkers(image)
    if not len(found):
        return "no marker was found, so there are no millimetres"
    quads = [np.reshape(quad, (4, 2)).astype(float) + 0.5 for quad in found]
    on_sheet = {int(number): quad for number, quad in zip(ids.ravel(), quads, strict=True) if number in SHEET_LAYOUT}
    if len(on_sheet) >= 2:
        pixels = np.concatenate(list(on_sheet.values()))
        paper = (
            np.concatenate([_SQUARE + np.divide(SHEET_LAYOUT[number], SHEET_MARKER_MM) for number in on_sheet]) * side
        )
        homography = cv2.findHomography(pixels, paper)[0]
        # A larger misfit means that the markers were cut out and lie apart.
        if (
            homography is not None
            and np.abs(cv2.perspectiveTransform(pixels[None], homography) - paper).max() < side / 30
        ):
            return Scale(homography, "markers", quads)
    quad = max(quads, key=lambda corners: cv2.contourArea(corners.astype(np.float32)))
    # One small square shows perspective poorly. Within the corners' own error, it is taken to show none.
    if np.linalg.norm(quad[0] - quad[1] + quad[2] - quad[3]) < 1:
        affine = np.linalg.lstsq(np.column_stack([quad, np.ones(4)]), _SQUARE * side)[0].T
        return Scale(np.vstack([affine, (0, 0, 1)]), "marker", quads)
    return Scale(cv2.findHomography(quad, _SQUARE * side)[0], "marker", quads)
