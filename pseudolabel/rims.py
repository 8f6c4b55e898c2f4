"""Moving SAM's outlines onto the photo's own edges.

They lie a fraction of a pixel inside or outside, by much the same for all objects of a photo, which biases areas by
several percent. One shift for the whole photo is measured on thousands of points, so no shadow or glint can sway it.
"""

from __future__ import annotations

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances, Patch

_MOST_OBJECTS = 60  # that are measured
_REACH = 0.05  # object sizes, on either side of an outline, in which its edge is sought
_MOST_SHIFT = 0.01  # object sizes. SAM is not out by more, so the rest would be glow or shadow.
_STEPS = np.linspace(-1, 1, 33)
_REMAP_SIDE = 32766  # px, the most that OpenCV can sample from
_MARGIN = 6  # px


def rim_shift(image: np.ndarray, objects: Instances) -> float:
    """Pixels outwards from the outlines to where the colour changes fastest; 0 where no edge stands out."""
    reach = max(2.0, _REACH * objects.typical_size)
    rims = [_rim(patch) for patch in objects[:: max(1, len(objects) // _MOST_OBJECTS)]]
    if not rims:
        return 0.0
    points, normals = (np.concatenate(part)[:, None] for part in zip(*rims, strict=True))
    some = slice(None, None, 1 + len(points) // 20_000)
    places = (points[some] + normals[some] * reach * _STEPS[:, None]).astype(np.float32)
    if max(image.shape) > _REMAP_SIDE:
        return 0.0
    profiles = cv2.remap(image, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    change = np.linalg.norm(np.diff(profiles.astype(np.float32), axis=1), axis=2).mean(0)
    # The middle of the peak's upper half, which is steadier than its tip.
    peak = (change - (change.max() + change.min()) / 2).clip(0)
    if peak[0] or peak[-1] or change.max() <= 1.5 * change.min():
        return 0.0
    most = _MOST_SHIFT * objects.typical_size
    return float(np.clip(reach * (_STEPS[1:] + _STEPS[:-1]) @ peak / 2 / peak.sum(), -most, most))


def _soft(patch: Patch, margin: int) -> np.ndarray:
    padded = cv2.copyMakeBorder(patch.mask.astype(np.float32), *[margin] * 4, cv2.BORDER_CONSTANT, value=0)
    return cv2.GaussianBlur(padded, (0, 0), max(1.0, margin / _MARGIN))


def _rim(patch: Patch) -> tuple[np.ndarray, np.ndarray]:
    """Points midway between the pixels inside and outside, as x, y indices, and their outward directions."""
    mask = np.pad(patch.mask, _MARGIN)
    slope = np.dstack(np.gradient(_soft(patch, _MARGIN))[::-1])
    points, normals = [], []
    for dx, dy in ((1, 0), (0, 1)):
        y, x = np.nonzero(np.diff(mask, axis=dx))
        points.append(np.column_stack([x + dx / 2, y + dy / 2]))
        normals.append(-slope[y, x] - slope[y + dy, x + dx])
    outward = np.concatenate(normals)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True).clip(1e-6)
    return np.concatenate(points) + (patch.x - _MARGIN, patch.y - _MARGIN), outward


def shifted(objects: Instances, shift: float) -> Instances:
    """Each outline moved outwards by a fraction of a pixel: the mask gains that much area for each pixel of its rim."""
    if abs(shift) < 0.05:
        return objects
    margin, limits, patches = round(_MARGIN * max(1.0, abs(shift))), (0, 0, *objects.frame[::-1]), []
    for patch, area in zip(objects, objects.areas.tolist(), strict=True):
        soft = _soft(patch, margin)
        # A staircase is 4 / pi times as long as the curve that it follows, on average.
        rim = (
            np.pi / 4 * (cv2.norm(soft[1:], soft[:-1], cv2.NORM_L1) + cv2.norm(soft[:, 1:], soft[:, :-1], cv2.NORM_L1))
        )
        kept = int(np.clip(round(area + shift * rim), area // 2 + 1, soft.size))
        level = np.partition(soft.ravel(), -kept)[-kept]
        patches.append(Patch(patch.x - margin, patch.y - margin, soft >= level).clipped(limits))
    return Instances.from_patches(objects.frame, patches, objects.scores, objects.classes)
