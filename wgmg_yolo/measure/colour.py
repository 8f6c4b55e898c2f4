"""Colour of each object."""

from __future__ import annotations

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances


def mean_colours(image: np.ndarray, objects: Instances) -> np.ndarray:
    """(N, 3) mean of the image's three channels under each mask."""
    means = [cv2.mean(image[patch.window], patch.mask.view(np.uint8))[:3] for patch in objects]
    return np.array(means).reshape(-1, 3)
