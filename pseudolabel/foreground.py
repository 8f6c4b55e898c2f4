"""The colours of a photo's objects and of its background, learned from the masks found in it."""

from __future__ import annotations

import cv2
import numpy as np
import scipy

from wgmg_yolo.core.images import rescale
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.measure.colour import mean_colours

_BINS = (32, 64, 64)  # of 8-bit L, a and b
_CONFUSED = 0.03  # the share of the background that may have the objects' colours
_WORKING_SIZE = 20.0  # px across an object


class Foreground:
    """For each pixel, the chance that its colour is an object's: 0.5 for a colour seen on neither side."""

    def __init__(self, photo: np.ndarray, sure: Instances, things: Instances, diameter: float) -> None:
        """`sure` are surely objects. Background is whatever lies clear of all `things`."""
        self._frame, self._diameter = photo.shape[:2], diameter
        lab = cv2.cvtColor(rescale(photo, min(1.0, _WORKING_SIZE / diameter)), cv2.COLOR_RGB2Lab)
        self._small = lab.shape[:2]
        bins = np.ravel_multi_index((lab[..., 0] >> 3, lab[..., 1] >> 2, lab[..., 2] >> 2), _BINS)
        rim = np.ones((3, 3), np.uint8)
        inside, outside = cv2.erode(self._cover(sure), rim) > 0, cv2.dilate(self._cover(things), rim) == 0
        on_objects, elsewhere = (_density(bins[where]) for where in (inside, outside))
        self._chance = (255 * on_objects / (on_objects + elsewhere)).astype(np.uint8)[bins]
        # Among leaves of the fruit's own colour, a pixel's colour says little.
        self.confusion = float((self._chance[outside] > 127).mean()) if outside.any() else 0.0
        self.telling = self.confusion < _CONFUSED

    def chances(self) -> np.ndarray:
        """For every pixel of the photo, from 0 to 255."""
        return cv2.resize(self._chance, self._frame[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    def under(self, things: Instances) -> np.ndarray:
        """(N,) mean chance under each mask, from 0 to 1."""
        return mean_colours(self.chances(), things)[:, 0] / 255

    def left_over(self, things: Instances) -> Instances:
        """Regions of the objects' colours that no mask covers and that could hold half an object or more."""
        size = self._diameter * self._small[1] / self._frame[1]
        free = ((self._chance > 0.8 * 255) & (self._cover(things) == 0)).view(np.uint8)
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (max(3, int(0.4 * size) | 1),) * 2)
        regions = Instances.from_label_image(cv2.connectedComponents(cv2.morphologyEx(free, cv2.MORPH_OPEN, disc))[1])
        steps = np.tile(np.divide(self._frame, self._small)[::-1], 2)
        regions = regions[regions.diameters > size * 0.5**0.5]
        patches = []
        for mask, (x0, y0, x1, y1) in zip(regions.masks, np.round(regions.boxes * steps).astype(int), strict=True):
            enlarged = cv2.resize(mask.view(np.uint8), (x1 - x0, y1 - y0), interpolation=cv2.INTER_NEAREST)
            patches.append(Patch(int(x0), int(y0), enlarged.view(bool)))
        return Instances.from_patches(self._frame, patches)

    def around(self, objects: Instances) -> np.ndarray:
        """True in the photo's uncovered pixels within two diameters of an object."""
        away = cv2.distanceTransform(1 - self._cover(objects), cv2.DIST_L2, 3)
        near = (away > 0) & (away < 2 * self._diameter * self._small[1] / self._frame[1])
        return cv2.resize(near.view(np.uint8), self._frame[::-1], interpolation=cv2.INTER_NEAREST_EXACT).view(bool)

    def _cover(self, things: Instances) -> np.ndarray:
        return cv2.resize(things.union().view(np.uint8), self._small[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _density(bins: np.ndarray) -> np.ndarray:
    counts = np.bincount(bins, minlength=np.prod(_BINS)).astype(np.float32)
    return scipy.ndimage.gaussian_filter(counts.reshape(_BINS), 0.7).ravel() / max(len(bins), 1) + 2e-5
