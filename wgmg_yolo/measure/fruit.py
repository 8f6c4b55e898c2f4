"""Size, shape and evenness of colour of a round fruit."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances, Patch

_STALK = 0.14  # of the fruit's diameter: anything narrower is not its body
_WORKING_SIZE = 60  # px across, at which colour is read


def bodies(objects: Instances) -> Instances:
    """Each object without its stalk and leaves."""
    patches = []
    for patch, diameter in zip(objects, objects.diameters.tolist(), strict=True):
        mask, reach = np.pad(patch.mask, 1).view(np.uint8), _STALK * diameter / 2
        core = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) > reach
        near = cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= reach + 1
        patches.append(Patch(patch.x, patch.y, near[1:-1, 1:-1] & patch.mask).tight() if core.any() else patch)
    return Instances.from_patches(objects.frame, patches)


def lopsidedness(objects: Instances) -> np.ndarray:
    """The spread of the distances from each convex hull's centre to its outline, over their mean: 0 for a disc."""
    values = []
    for mask in objects.masks:
        hull = cv2.fillConvexPoly(
            np.zeros(mask.shape, np.uint8), cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))), 1
        )
        outline = cv2.findContours(hull, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][:, 0]
        radii = np.hypot(*(outline - outline.mean(0)).T) + 0.5
        values.append(radii.std() / radii.mean())
    return np.array(values)


def hue_spreads(image: np.ndarray, objects: Instances, left_out: Sequence[np.ndarray] | None = None) -> np.ndarray:
    """Degrees of hue between the 10th and the 90th percentile of each skin. Shading does not change a hue.

    The rim, glare, deep shade and what is `left_out`, such as defects, do not count. NaN where nothing else is left.
    """
    spreads = []
    for index, (patch, diameter) in enumerate(zip(objects, objects.diameters.tolist(), strict=True)):
        step = max(1, int(diameter / _WORKING_SIZE))
        skin = patch.mask if left_out is None else patch.mask & (left_out[index] == 0)
        core = cv2.erode(skin[::step, ::step].astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=0).view(bool)
        if core.sum() < 20:
            spreads.append(np.nan)
            continue
        hue, saturation, value = cv2.cvtColor(
            image[patch.window][::step, ::step][core][None] / np.float32(255), cv2.COLOR_RGB2HSV
        )[0].T
        plain = (saturation >= 0.6 * np.median(saturation)) & (value >= 0.5 * np.median(value))
        turns = np.exp(1j * np.radians(hue[plain]))
        spreads.append(np.degrees(np.ptp(np.quantile(np.angle(turns * turns.mean().conj()), (0.1, 0.9)))))
    return np.array(spreads)
