"""What goes wrong when a photo is taken. `size` is the objects' diameter in pixels."""

import cv2
import numpy as np

from wgmg_yolo.core.images import rescale, to_linear, to_srgb


def _noisy(image):
    noise = 2 * np.random.default_rng(0).standard_normal((*image.shape[:2], 1), np.float32)
    return (image + noise).clip(0, 255).astype(np.uint8)


def exposed(image, stops):
    return cv2.LUT(image, to_srgb(to_linear(np.arange(256)) * 2.0**stops).round().astype(np.uint8))


def defocused(image, size):
    """By a circle of confusion of half an object."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(size / 2) | 1,) * 2).astype(np.float32)
    return _noisy(cv2.filter2D(image, -1, disc / disc.sum()))


def shaken(image, size):
    """Along a streak of half an object."""
    side = round(size / 2) | 1
    streak = cv2.line(np.zeros((side, side), np.float32), (0, side // 3), (side - 1, side - 1 - side // 3), 1)
    return _noisy(cv2.filter2D(image, -1, streak / streak.sum()))


FAULTS = {
    "defocused": defocused,
    "shaken": shaken,
    "dark": lambda image, size: _noisy(exposed(image, -4.5)),
    "blown out": lambda image, size: exposed(image, 3),
    "too small": lambda image, size: rescale(image, 5 / size),
}
