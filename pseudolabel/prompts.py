"""Where to point SAM. Flat background gets no prompts."""

from __future__ import annotations

import cv2
import numpy as np

from wgmg_yolo.core.images import rescale

LEAST_CONTRAST = 2.5
"""In 8-bit Lab units, between a blob's centre and its surround. Noise and vignetting stay below it."""
_BLOB = 6.0  # px: pictures are shrunk until the sought blobs are this wide, so that every size costs little


def blob_contrast(lab: np.ndarray, diameter: float) -> np.ndarray:
    """A reduced map of how much each spot of that diameter differs in colour from what surrounds it."""
    small = rescale(lab, min(1.0, _BLOB / diameter)).astype(np.float32)
    sigma = min(_BLOB, diameter) / 4
    difference = cv2.GaussianBlur(small, (0, 0), sigma) - cv2.GaussianBlur(small, (0, 0), 2 * sigma)
    return np.sqrt(np.einsum("yxc,yxc->yx", difference, difference))


def blob_points(lab: np.ndarray, diameter: float) -> np.ndarray:
    """(N, 2) x, y of the likely centres of things of about that diameter, the clearest first."""
    contrast = blob_contrast(lab, diameter)
    peaks = (contrast == cv2.dilate(contrast, np.ones((3, 3), np.uint8))) & (contrast > LEAST_CONTRAST / 2)
    rows, columns = np.nonzero(peaks)
    order = np.argsort(-contrast[rows, columns], kind="stable")
    return ((np.column_stack([columns, rows]) + 0.5) * np.divide(lab.shape[1::-1], contrast.shape[::-1]))[order]


def busy_pixels(lab: np.ndarray, diameter: float) -> np.ndarray:
    """True near anything that stands out at the objects' scale."""
    busy = cv2.dilate((blob_contrast(lab, diameter / 2) > LEAST_CONTRAST).view(np.uint8), np.ones((5, 5), np.uint8))
    return cv2.resize(busy, lab.shape[1::-1], interpolation=cv2.INTER_NEAREST).view(bool)


def open_points(is_open: np.ndarray, spacing: float, clearance: float) -> np.ndarray:
    """(N, 2) x, y: in each square of a grid, the open pixel farthest from a closed one, if that is `clearance` away.

    So a sliver between outlined objects gets a point in its middle, where a fixed grid would pass it by.
    """
    depth = cv2.distanceTransform(np.pad(is_open, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    step = max(2, round(spacing))
    depth = np.pad(np.minimum(depth, step / 2), [(0, -side % step) for side in depth.shape])
    squares = depth.reshape(-1, step, depth.shape[1] // step, step).swapaxes(1, 2).reshape(-1, step * step)
    off_centre = np.hypot(*(np.indices((step, step)) - step / 2)).ravel()
    best = (squares - (0.01 * off_centre).astype(np.float32)).argmax(1)
    chosen = np.flatnonzero(squares[np.arange(len(best)), best] >= clearance)
    corner, offset = np.divmod(chosen, depth.shape[1] // step), np.divmod(best[chosen], step)
    return (np.column_stack(corner) * step + np.column_stack(offset))[:, ::-1] + 0.5
