"""Colour of each object. Colours are averaged and corrected as linear light, from 0 to 1."""

from __future__ import annotations

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances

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


def background_colour(image: np.ndarray, things: Instances) -> np.ndarray | None:
    """Linear RGB of the tray where no shadow falls, or None when too little of it shows."""
    step = max(1, max(image.shape) // 700)
    covered = cv2.dilate(things.union()[::step, ::step].astype(np.uint8), np.ones((3, 3), np.uint8))
    pixels = image[::step, ::step][covered == 0]
    if len(pixels) < 0.03 * covered.size:
        return None
    brightness = pixels.sum(1)
    low, high = np.percentile(brightness, (65, 90))
    return to_linear(np.median(pixels[(brightness >= low) & (brightness <= high)], axis=0))
