"""The 24-chip colour card, found by OpenCV, and the correction that it gives."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.images import rescale, to_linear
from wgmg_yolo.measure.colour import to_lab

_LEAST_HUES = 6  # A card has 13, and keeps seven under a tungsten lamp with no white balance.
_WORST_RESIDUAL = 10.0
"""Mean ΔE*ab beyond which chips must be covered, glaring or misread."""


class Card(NamedTuple):
    corners: np.ndarray  # (4, 2) in the photo
    correction: np.ndarray  # linear RGB @ correction
    residual: float  # mean ΔE*ab of the corrected chips


def reference_chips() -> np.ndarray:
    """(24, 3) sRGB, in reading order from dark skin to black."""
    return cv2.mcc.CCheckerDetector.create().getRefColors()[:, 0, ::-1]


def _hues(image: np.ndarray) -> int:
    """How many of 18 sectors of hue show in even patches. It rules out most photos, far sooner than the detector."""
    step = max(1, min(image.shape[:2]) // 330)
    size = image.shape[1] // step, image.shape[0] // step
    hsv = cv2.cvtColor(cv2.resize(image, size, interpolation=cv2.INTER_NEAREST), cv2.COLOR_RGB2HSV)
    changes = cv2.morphologyEx(hsv, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    coloured = cv2.inRange(hsv, (0, 50, 30), (180, 255, 255)) & cv2.inRange(changes, (0, 0, 0), (4, 255, 12))
    return int((cv2.calcHist([hsv], [0], coloured, [18], [0, 180]) >= 3).sum())


def find_card(image: np.ndarray) -> Card | None:
    """None unless all chips can be corrected well. The detector alone also takes rows of berries for a card."""
    if min(image.shape[:2]) < 100 or _hues(image) < _LEAST_HUES:
        return None
    scale = min(1.0, 1000 / min(image.shape[:2]))
    detector = cv2.mcc.CCheckerDetector.create()
    if not detector.process(cv2.cvtColor(rescale(image, scale), cv2.COLOR_RGB2BGR)):
        return None
    chart = detector.getBestColorChecker()
    measured, true = chart.getChartsRGB(False).reshape(24, 3), to_linear(reference_chips())
    seen = to_linear(measured)
    # The eye's tolerance grows with lightness, so dark chips weigh more. A blown-out chip says nothing.
    weights = (measured.max(1, keepdims=True) < 252) / (true.mean(1, keepdims=True) + 0.03) ** (2 / 3)
    correction = np.linalg.lstsq(seen * weights, true * weights)[0]
    errors = np.linalg.norm(to_lab(seen @ correction) - to_lab(true), axis=1)
    if errors.mean() > _WORST_RESIDUAL or np.sort(errors)[-2] > 2.5 * _WORST_RESIDUAL:
        return None
    return Card(np.array(chart.getBox()) / scale, correction, float(errors.mean()))
