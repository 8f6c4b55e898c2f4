"""Colour of each object. Colours are averaged and corrected as linear light, from 0 to 1."""

from __future__ import annotations

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances

_CELLS = 5  # along each side of the grid on which the tray's brightness is read
_GLARE = 25  # levels by which a glint's weakest channel exceeds the object's usual


def to_linear(srgb: np.ndarray) -> np.ndarray:
    """From sRGB values of 0 to 255."""
    value = np.asarray(srgb) / 255
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = linear.clip(0, 1)
    return 255 * np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def to_lab(linear: np.ndarray) -> np.ndarray:
    """(N, 3) CIELAB under D65."""
    if not len(linear):
        return linear
    return cv2.cvtColor(linear.clip(0, 1).astype(np.float32)[None], cv2.COLOR_LRGB2Lab)[0].astype(float)


_LINEAR = to_linear(np.arange(256)).astype(np.float32)


def mean_colours(image: np.ndarray, objects: Instances) -> np.ndarray:
    """(N, 3) plain mean of the image's three channels under each mask."""
    means = [cv2.mean(image[patch.window], patch.mask.view(np.uint8))[:3] for patch in objects]
    return np.array(means).reshape(-1, 3)


def skin_colours(image: np.ndarray, objects: Instances) -> np.ndarray:
    """(N, 3) linear RGB of each object's interior, without its rim and without glare."""
    colours = []
    for patch, diameter in zip(objects, objects.diameters.tolist(), strict=True):
        step = max(1, int(diameter / 20))  # A few hundred pixels are enough, however large the object.
        mask, pixels = patch.mask[::step, ::step], image[patch.window][::step, ::step]
        core = cv2.erode(mask.view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0).view(bool)
        pixels = pixels[core] if core.any() else image[patch.window][patch.mask]
        whiteness = np.minimum(np.minimum(pixels[:, 0], pixels[:, 1]), pixels[:, 2])
        usual = int(np.partition(whiteness, len(pixels) // 2)[len(pixels) // 2])
        matt = whiteness <= min(usual + _GLARE, 255)
        colours.append(matt @ _LINEAR[pixels] / np.count_nonzero(matt))
    return np.array(colours, float).reshape(-1, 3)


def tray_light(image: np.ndarray, objects: Instances) -> tuple[np.ndarray, np.ndarray] | None:
    """The tray's linear RGB where no shadow falls, and (N,) the light at each object relative to that.

    None when too little of the tray shows. Light is taken to fall off smoothly, as from a lamp or a lens.
    """
    step = max(1, max(image.shape) // 700)
    free = cv2.dilate(objects.union()[::step, ::step].astype(np.uint8), np.ones((3, 3), np.uint8)) == 0
    if free.mean() < 0.03:
        return None
    small = image[::step, ::step]
    colour, even = _unshadowed(small[free]), np.ones(len(objects))
    if not len(objects):
        return colour, even
    # Only among the objects, since what lies around them may be a table rather than the tray.
    low, high = objects.boxes[:, :2].min(0) / step, objects.boxes[:, 2:].max(0) / step
    edges = np.linspace(low, high, _CELLS + 1).astype(int)
    places, colours = [], []
    for row, column in np.ndindex(_CELLS, _CELLS):
        cell = np.s_[edges[row, 1] : edges[row + 1, 1], edges[column, 0] : edges[column + 1, 0]]
        if np.count_nonzero(free[cell]) > max(200, 0.15 * free[cell].size):
            places.append(((column + 0.5) / _CELLS, (row + 0.5) / _CELLS))
            colours.append(_unshadowed(small[cell][free[cell]]))
    if len(places) < 0.75 * _CELLS**2:
        return colour, even
    colour, brightness = np.median(colours, axis=0), np.log(np.mean(colours, axis=1) + 1e-3)
    fitted = np.linalg.lstsq(_quadratic(np.array(places)), brightness - np.log(colour.mean() + 1e-3))[0]
    return colour, np.exp(_quadratic((objects.box_centres / step - low) / (high - low)) @ fitted).clip(0.5, 2)


def _unshadowed(pixels: np.ndarray) -> np.ndarray:
    brightness = pixels.sum(1)
    low, high = np.quantile(brightness, (0.65, 0.9), method="nearest")
    return to_linear(np.median(pixels[(brightness >= low) & (brightness <= high)], axis=0))


def _quadratic(points: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(points)), points, points**2, points.prod(1)])
