"""Training pictures for the defect network: turned, zoomed and relit, with labelled defects blended onto sound skin."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.defects.settings import SIDE

_MOST_DONORS = 600


class Sample(NamedTuple):
    image: np.ndarray
    labels: np.ndarray  # (H, W) uint8, where 0 is sound


def spots(labels: np.ndarray) -> Instances:
    """Each connected defect."""
    return Instances.from_label_image(cv2.connectedComponents((labels > 0).view(np.uint8))[1])


def donors(samples: Sequence[Sample]) -> list[Sample]:
    """Defects that are small enough to move, each with a little of its skin."""
    found = []
    for image, labels in samples:
        for patch in spots(labels):
            x0, y0, x1, y1 = box = (patch.x - 3, patch.y - 3, patch.box[2] + 3, patch.box[3] + 3)
            if min(x0, y0, labels.shape[1] - x1, len(labels) - y1) >= 0 and 10 < max(patch.mask.shape) < 0.6 * SIDE:
                found.append(Sample(image[y0:y1, x0:x1], labels[y0:y1, x0:x1] * patch.within(box)))
    return found[:: 1 + len(found) // _MOST_DONORS]


def varied(sample: Sample, random: np.random.Generator, pool: Sequence[Sample]) -> Sample:
    """A picture of `SIDE` px. `pool` holds the defects that may be blended in."""
    height, width = sample.labels.shape
    centre = (np.array([width, height]) - 1) / 2 + random.uniform(-1, 1, 2) * (
        np.maximum([width - SIDE, height - SIDE], 0) / 2 + 0.12 * SIDE
    )
    if max(height, width) > 1.5 * SIDE and random.random() < 0.5 and sample.labels.any():
        centre = random.choice(np.argwhere(sample.labels))[::-1] + random.uniform(-0.3, 0.3, 2) * SIDE
    angle, zoom = random.uniform(0, 2 * np.pi), random.lognormal(0.05, 0.2) * random.lognormal(0, 0.06, 2)
    linear = (
        np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom * (random.choice((-1, 1)), 1)
    )
    move = np.column_stack([linear, (SIDE - 1) / 2 - linear @ centre])
    image, labels = (
        cv2.warpAffine(part, move, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REFLECT)
        for part, flags in zip(sample, (cv2.INTER_LINEAR, cv2.INTER_NEAREST), strict=True)
    )
    if pool and random.random() < 0.35:
        blend(image, labels, [pool[index] for index in random.integers(len(pool), size=random.integers(1, 4))], random)
    gains, gamma = random.lognormal(0, 0.13) * random.lognormal(0, 0.04, 3), random.lognormal(0, 0.18)
    curves = (255 * gains * np.linspace(0, 1, 256)[:, None] ** gamma).clip(0, 255).astype(np.uint8)
    grey, saturation = (
        cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB),
        random.lognormal(0, 0.15),
    )
    image = cv2.LUT(cv2.addWeighted(image, saturation, grey, 1 - saturation, 0), curves[None])
    return Sample(cv2.GaussianBlur(image, (0, 0), random.uniform(0.4, 1.4)) if random.random() < 0.2 else image, labels)


def blend(image: np.ndarray, labels: np.ndarray, defects: Sequence[Sample], random: np.random.Generator) -> None:
    """In place. A defect goes only where the colour is that of skin, and takes on that skin's brightness."""
    skin = _sound_skin(image, labels)
    for defect in defects:
        turns, zoom = int(random.integers(4)), random.uniform(0.4, 1.1)
        pixels, classes = (
            cv2.resize(
                np.rot90(part, turns),
                None,
                fx=zoom,
                fy=zoom,
                interpolation=cv2.INTER_NEAREST if part.ndim == 2 else cv2.INTER_AREA,
            )
            for part in defect
        )
        inside = classes > 0
        if not inside.any() or inside.all():
            continue
        covered = cv2.matchTemplate(skin, inside.view(np.uint8), cv2.TM_CCORR)
        if len(places := np.argwhere(covered > 0.97 * inside.sum())):
            y, x = random.choice(places)
            window = np.s_[y : y + len(inside), x : x + inside.shape[1]]
            gain = np.clip(image[window][inside].mean() / (pixels[~inside].mean() + 1), 0.6, 1.4) ** 0.7
            opacity = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 0.8)[..., None]
            image[window] = (opacity * gain * pixels + (1 - opacity) * image[window]).clip(0, 255)
            labels[window][inside], skin[window][inside] = classes[inside], 0


def _sound_skin(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """1 where the colour is like that beside the picture's own defects or, if it has none, like that at its middle."""
    lab, marked = (
        cv2.cvtColor(cv2.blur(image, (7, 7)), cv2.COLOR_RGB2Lab).astype(np.float32),
        (labels > 0).view(np.uint8),
    )
    beside = cv2.dilate(marked, np.ones((21, 21), np.uint8)) > cv2.dilate(marked, np.ones((7, 7), np.uint8))
    colour = np.median(
        lab[beside] if beside.any() else lab[SIDE // 3 : -SIDE // 3, SIDE // 3 : -SIDE // 3].reshape(-1, 3), axis=0
    )
    coloured = np.hypot(*(colour[1:] - 128)) > 12  # Otherwise it may be the table.
    return ((np.linalg.norm((lab - colour) * (0.3, 1, 1), axis=2) < 22 * coloured) & (labels == 0)).view(np.uint8)
