"""How well a photo shows its objects: exposure and sharpness."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.images import resample
from wgmg_yolo.core.instances import Instances, Patch

_SAMPLED, _SIDE = 16, 48  # objects, and pixels along each one's close-up
_FINE, _COARSE = 0.8, 2.0  # px of smoothing in the close-ups. The first hides the sensor's noise.
_DIRECTIONS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.radians(range(0, 180, 10))])
_CLIPPED, _PALE = 253, 100  # levels. A pure colour has one full channel too, but too much light also raises the others.


class Picture(NamedTuple):
    brightest: float  # the level of 255 that the brightest parts reach, glints aside
    blown: float  # the share of the objects' pixels, or with no objects of all pixels, that had too much light
    blur: float  # px: the width (one standard deviation) of the objects' edges, in the worst direction


def spread_evenly(objects: Instances, most: int) -> Instances:
    return objects[:: -(-len(objects) // most) or 1]


def measure_picture(image: np.ndarray, objects: Instances) -> Picture:
    """From a sample of pixels and objects, so it takes the same short time for any photo."""
    step, sample = max(1, max(image.shape) // 128), spread_evenly(objects, _SAMPLED)
    everywhere = image[::step, ::step].reshape(-1, 3)
    skins = [image[patch.window][::skip, ::skip][patch.mask[::skip, ::skip]] for patch, skip in _thinned(sample)]
    skin = np.concatenate(skins) if sum(map(len, skins)) else everywhere
    brightest = max(np.quantile(_strongest(everywhere), 0.98), np.quantile(_strongest(skin), 0.9))
    blown = (_strongest(skin) >= _CLIPPED) & (np.count_nonzero(skin >= _PALE, axis=1) > 1)
    return Picture(float(brightest), float(blown.mean()), _edge_width(image, sample, objects.typical_size))


def _thinned(objects: Instances) -> list[tuple[Patch, int]]:
    return [(patch, 1 + min(patch.mask.shape) // 12) for patch in objects]


def _strongest(pixels: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(pixels[:, 0], pixels[:, 1]), pixels[:, 2])


def _edge_width(image: np.ndarray, objects: Instances, size: float) -> float:
    """An edge's squared slopes sum to one over its width, so more smoothing takes less from an edge that is soft."""
    side = min(max(_SIDE, round(1.5 * size)), *image.shape[:2])
    if not len(objects) or side < _SIDE:
        return 0.0
    corners = np.clip(objects.box_centres - side / 2, 0, np.subtract(image.shape[1::-1], side)).astype(int)
    skip = max(1, side // (4 * _SIDE))
    views = [resample(image[y : y + side : skip, x : x + side : skip], _SIDE, _SIDE) for x, y in corners.tolist()]
    sheet, energies = np.vstack(views).astype(np.float32), []
    for smoothing in (_FINE, _COARSE):
        smooth = cv2.GaussianBlur(sheet, (0, 0), smoothing).reshape(-1, _SIDE, _SIDE, 3)[:, 4:-4]  # clear of the joins
        corner, right, below, across = (smooth[:, y : y + _SIDE - 9, x : x + _SIDE - 1] for y, x in np.ndindex(2, 2))
        slopes = (right + across - corner - below, below + across - corner - right)
        tensor = np.array([[np.vdot(one, other) for other in slopes] for one in slopes])
        energies.append(np.einsum("di,ij,dj->d", _DIRECTIONS, tensor, _DIRECTIONS) + 1e-6)
    ratio = max(float(np.divide(*energies).min()) ** 2, 1.01)
    return float(np.sqrt(max(0.0, (_COARSE**2 - ratio * _FINE**2) / (ratio - 1)))) * side / _SIDE
