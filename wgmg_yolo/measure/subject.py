"""Photos of one thing: finding it against a plain background, and making such a photo of any outlined object."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from wgmg_yolo.core.images import resample
from wgmg_yolo.core.instances import Box, Patch

_SIDE, _BORDER = 96, 5  # px at which a photo is examined


def border_pixels(image: np.ndarray) -> np.ndarray:
    """(4, K, 3): the pixels of each corner, where the subject is least likely to reach."""
    small, reach = resample(image, _SIDE, _SIDE), 2 * _BORDER
    return np.array([np.rot90(small, turns)[:reach, :reach].reshape(-1, 3) for turns in range(4)])


def subject_mask(image: np.ndarray) -> np.ndarray | None:
    """The convex hull of the central thing that differs from the corners. None where there is no such thing."""
    lab = cv2.cvtColor(cv2.GaussianBlur(resample(image, _SIDE, _SIDE), (0, 0), 1), cv2.COLOR_RGB2Lab)
    difference = lab - np.median(border_pixels(lab).reshape(-1, 3), axis=0)
    distance = np.linalg.norm(difference * (0.35, 1, 1), axis=2)  # A shadow differs in lightness alone.
    level, found = cv2.threshold((3 * distance).clip(0, 255).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    parts = cv2.findContours(
        cv2.morphologyEx(found, cv2.MORPH_OPEN, np.ones((3, 3))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )[0]
    if level < 6 or not parts:
        return None
    best = max(
        parts, key=lambda part: cv2.contourArea(part) / (_SIDE / 4 + np.hypot(*(part.mean((0, 1)) - _SIDE / 2))) ** 2
    )
    hull = cv2.fillConvexPoly(np.zeros((_SIDE, _SIDE), np.uint8), cv2.convexHull(best), 255)
    return cv2.resize(hull, image.shape[1::-1]) > 127


def square_around(patch: Patch, fill: float) -> Box:
    """The square of whose side the object's longer side is that share. It may pass the photo's edges."""
    side = max(1, round(max(patch.mask.shape) / fill))
    x, y = (start + (size - side) // 2 for start, size in zip(patch[:2], patch.mask.shape[::-1], strict=True))
    return x, y, x + side, y + side


def portrait(
    image: np.ndarray, box: Box, side: int, erased: np.ndarray | None = None, colour: Sequence[float] = ()
) -> np.ndarray:
    """`box` of the photo at `side` px. `erased` marks the box's pixels that are painted in `colour` first."""
    x0, y0, x1, y1 = box
    inner = image[max(y0, 0) : y1, max(x0, 0) : x1]
    margins = max(-y0, 0), max(y1 - image.shape[0], 0), max(-x0, 0), max(x1 - image.shape[1], 0)
    pixels = cv2.copyMakeBorder(inner, *margins, cv2.BORDER_REPLICATE)
    if erased is not None:
        pixels[erased] = colour
    return resample(pixels, side, side)
