"""Photos as the grader's network sees them."""

from __future__ import annotations

import cv2
import numpy as np

from wgmg_yolo.core.images import PADDING, rescale
from wgmg_yolo.measure.subject import border_pixels, subject_mask

_LIKE_CORNERS = 30  # levels
_CROP_FILL = 1 / 1.2  # as `wgmg crops` frames an object among its neighbours


def squared(image: np.ndarray, side: int, mask_background: bool) -> np.ndarray:
    """The whole photo, undistorted, since shape may decide a grade. Its margins are filled with its corners' colour."""
    small = rescale(image, side / max(image.shape[:2]))
    fill = np.median(border_pixels(small), axis=(0, 1)).tolist()
    if mask_background and (mask := subject_mask(small)) is not None:
        small, fill = np.where(mask[..., None], small, np.array(PADDING, np.uint8)), PADDING
    top, left = ((side - size) // 2 for size in small.shape[:2])
    margins = top, side - len(small) - top, left, side - small.shape[1] - left
    return cv2.copyMakeBorder(small, *margins, cv2.BORDER_CONSTANT, value=fill)


def augmented(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The paper's three kinds, one at a time: a turn of up to 15 degrees, Gaussian noise, or salt and pepper.

    Its noise (variance 0.01, density 0.05) is our upper limit, because that much hides a skin's texture.
    """
    picture, kind = picture[:, :: random.choice((-1, 1))].copy(), random.integers(4)
    if kind == 0:
        return (picture + random.normal(0, 25.5 * random.random() ** 2, picture.shape)).clip(0, 255).astype(np.uint8)
    if kind == 1:
        hit = random.random(picture.shape[:2]) < 0.05 * random.random() ** 2
        picture[hit] = 255 * random.integers(2, size=(hit.sum(), 1))
        return picture
    turn = cv2.getRotationMatrix2D(((len(picture) - 1) / 2,) * 2, random.uniform(-15, 15), 1)
    return cv2.warpAffine(picture, turn, picture.shape[:2], borderMode=cv2.BORDER_REPLICATE)


def background_features(pictures: np.ndarray) -> np.ndarray:
    """The colour and grain of each photo's corners, which should say nothing of its grade."""
    corners = np.array([cv2.cvtColor(border_pixels(picture), cv2.COLOR_RGB2Lab) for picture in pictures], np.float32)
    return np.hstack([np.median(corners.mean(2), axis=1), np.log1p(np.median(corners.std(2), axis=1))])


def framing(pictures: np.ndarray) -> dict[str, object]:
    """How such photos show their subject: its share of the side, the colour around it, and whether it lies alone."""
    some = pictures[:: 1 + len(pictures) // 100]
    corners = np.array([border_pixels(picture) for picture in some]).mean(2)
    alone = bool(np.median(np.ptp(corners, axis=1).max(1)) < _LIKE_CORNERS)
    masks = [mask for mask in map(subject_mask, some if alone else ()) if mask is not None]
    fills = [max(cv2.boundingRect(mask.view(np.uint8))[2:]) / len(mask) for mask in masks] or [_CROP_FILL]
    colour = np.median(corners, axis=(0, 1)).round().tolist()
    return {"fill": round(float(np.median(fills)), 3), "background": colour, "alone": alone}
