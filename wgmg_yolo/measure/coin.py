"""Finding a coin or a printed disc."""

from __future__ import annotations

import cv2
import numpy as np

from wgmg_yolo.core.images import rescale
from wgmg_yolo.core.instances import Instances

_SEARCHED_SIDE = 1300
_RAYS = 120


def find_coins(image: np.ndarray, objects: Instances) -> np.ndarray:
    """(N, 3) x, y and radius of the true circles that are not among the counted objects."""
    scale = min(1.0, _SEARCHED_SIDE / max(image.shape))
    grey = cv2.GaussianBlur(cv2.cvtColor(rescale(image, scale), cv2.COLOR_RGB2GRAY), (0, 0), 1.2)
    circles = cv2.HoughCircles(grey, cv2.HOUGH_GRADIENT_ALT, 1.5, 2, param1=200, param2=0.85, minRadius=12)
    covered = objects.union()
    coins: list[np.ndarray] = []
    for circle in sorted([] if circles is None else (circles[0] + (0.5, 0.5, 0)) / scale, key=lambda c: -c[2]):
        x, y, radius = circle
        middle = covered[
            max(0, int(y - radius / 2)) : int(y + radius / 2), max(0, int(x - radius / 2)) : int(x + radius / 2)
        ]
        # A dish is round too, but it holds the produce. The rings stamped on a coin lie inside a larger circle.
        holds_objects = (np.hypot(*(objects.box_centres - (x, y)).T) < radius).any()
        if not (holds_objects or middle.any() or any(np.hypot(*(coin - circle)[:2]) < coin[2] for coin in coins)):
            coins += _refined(image, circle)
    return np.array(coins).reshape(-1, 3)


def _refined(image: np.ndarray, circle: np.ndarray) -> list[np.ndarray]:
    """The circle fitted to the steepest edge along many rays at full resolution, or nothing if that is not round."""
    x, y, radius = circle
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    radii = np.linspace(0.88, 1.2, 97) * radius
    points = (rays[:, None] * radii[:, None] + (x - 0.5, y - 0.5)).astype(np.float32)
    profiles = cv2.remap(image, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    steepness = np.linalg.norm(np.gradient(cv2.GaussianBlur(profiles, (0, 0), 3, sigmaY=1), axis=1), axis=2)
    edge = radii[steepness.argmax(1)]
    # To first order, a shifted circle's edge is its radius plus the shift along each ray.
    terms, fits = np.column_stack([rays, np.ones(_RAYS)]), np.ones(_RAYS, bool)
    for _ in range(3):
        fitted = np.linalg.lstsq(terms[fits], edge[fits])[0]
        misfit = np.abs(terms @ fitted - edge)
        fits = misfit <= np.quantile(misfit, 0.75)
    return [fitted + (x, y, 0)] if np.quantile(misfit, 0.75) < 0.025 * radius else []
