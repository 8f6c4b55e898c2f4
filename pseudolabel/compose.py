"""New arrangements of the objects found, so that a few photos are enough to learn from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances, Patch, intersect
from wgmg_yolo.measure.condition import at_frame_edge
from wgmg_yolo.measure.shape import measure_forms
from wgmg_yolo.synth.scene import smooth_noise

_MOST_CUTOUTS = 400
_MOST_COVERED = 0.12  # of a new object's area may lie over others
_MARGIN = 2


class Cutout(NamedTuple):
    pixels: np.ndarray  # (h, w, 4) uint8: RGB and opacity
    category: int


def cut_out(image: np.ndarray, labels: np.ndarray, classes: np.ndarray) -> list[Cutout]:
    """The objects that are whole and in full view."""
    objects = Instances.from_label_image(labels, classes)
    objects = objects[:: max(1, len(objects) // _MOST_CUTOUTS)]
    if not len(objects):
        return []
    whole = (measure_forms(objects).solidity > 0.93) & (objects.areas > 0.4 * np.median(objects.areas))
    objects = objects[whole & ~at_frame_edge(objects)]
    cutouts = []
    for patch, category in zip(objects, objects.classes.tolist(), strict=True):
        colours = np.pad(image[patch.window], [(_MARGIN,), (_MARGIN,), (0,)], "edge")
        cutouts.append(Cutout(np.dstack([colours, 255 * np.pad(patch.mask, _MARGIN).view(np.uint8)]), category))
    return cutouts


def without_objects(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The tile's background, with the objects painted over from their surroundings."""
    holes = cv2.dilate((labels > 0).view(np.uint8), np.ones((7, 7), np.uint8))
    return cv2.inpaint(image, holes, 2, cv2.INPAINT_TELEA)


def add_clutter(random: np.random.Generator, image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Stains, rims, scratches and dust behind the objects.

    From a few clean photos a network learns that whatever differs from the background is produce.
    """
    side = len(labels)
    behind = (cv2.dilate((labels > 0).view(np.uint8), np.ones((2, 2), np.uint8)) == 0).astype(np.float32)
    canvas = image.astype(np.float32)
    for _ in range(random.integers(1, 4)):
        shape = np.zeros((side, side), np.uint8)
        kind = random.integers(5)
        if kind == 0:  # a stain, or another surface
            ragged = smooth_noise(random, shape.shape, random.uniform(90, 250))
            shape[ragged + random.uniform(0, 0.6) * smooth_noise(random, shape.shape, 5) > random.uniform(-0.5, 1)] = 1
        elif kind == 1:  # a rim along the picture's edge
            start = random.integers(1, 25) * (random.random() < 0.4)
            np.rot90(shape, int(random.integers(4)))[start : start + random.integers(2, 18)] = 1
        elif kind == 2:  # a scratch, a stalk or a tray's wall
            ends = random.integers(-side // 2, side * 3 // 2, (2, 2)).tolist()
            cv2.line(shape, *ends, 1, int(random.integers(1, 14)))
        elif kind == 3:  # a card
            corners = cv2.boxPoints((random.random(2) * side, random.uniform(60, 200, 2), random.uniform(0, 90)))
            cv2.fillPoly(shape, [corners.astype(np.int32)], 1)
        else:  # dust
            for centre in random.integers(0, side, (random.integers(3, 25), 2)).tolist():
                cv2.ellipse(shape, centre, random.integers(1, (6, 3)).tolist(), random.uniform(0, 180), 0, 360, 1, -1)
        grain = 1 + random.uniform(0, 0.25) * smooth_noise(random, shape.shape, random.uniform(2, 12))
        paint = grain[..., None] * (random.uniform(10, 235) * random.lognormal(0, 0.15, 3)).astype(np.float32)
        opacity = cv2.GaussianBlur(shape * behind, (0, 0), 0.6) * behind * random.uniform(0.25, 1)
        canvas += opacity[..., None] * (paint - canvas)
    return canvas.clip(0, 255).astype(np.uint8)


def add_objects(
    random: np.random.Generator,
    image: np.ndarray,
    labels: np.ndarray,
    classes: np.ndarray,
    cutouts: Sequence[Cutout],
    retint: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Drops turned and resized objects on a tile, most of them against a neighbour. Works in place."""
    side = len(labels)
    added: list[int] = []
    last = random.random(2) * side
    for _ in range(random.integers(5, 70)):
        cutout = cutouts[int(random.integers(len(cutouts)))]
        pixels = _varied(random, cutout.pixels, retint)
        size = len(pixels)
        for _ in range(6):
            bearing = random.uniform(0, 2 * np.pi)
            beside = last + random.uniform(0.4, 0.8) * size * np.array([np.cos(bearing), np.sin(bearing)])
            centre = beside.clip(0, side) if random.random() < 0.7 else random.random(2) * side
            x, y = (centre - size / 2).astype(int).tolist()
            x0, y0, x1, y1 = intersect((x, y, x + size, y + size), (0, 0, side, side))
            visible = pixels[y0 - y : y1 - y, x0 - x : x1 - x]
            patch = Patch(x0, y0, visible[..., 3] > 127)
            if np.count_nonzero(labels[patch.window][patch.mask]) <= _MOST_COVERED * patch.mask.sum():
                opacity = visible[..., 3:] / np.float32(255)
                image[patch.window] = opacity * visible[..., :3] + (1 - opacity) * image[patch.window] + 0.5
                added.append(cutout.category)
                labels[patch.window][patch.mask] = len(classes) + len(added)
                last = centre
                break
    return image, labels, np.concatenate([classes, np.array(added, classes.dtype)])


def _varied(random: np.random.Generator, pixels: np.ndarray, retint: bool) -> np.ndarray:
    height, width = pixels.shape[:2]
    zoom = random.lognormal(0, 0.12)
    stretch = random.lognormal(0, 0.08)
    angle = random.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * zoom * (stretch, random.choice((-1, 1)) / stretch)
    side = int(1.15 * zoom * max(height, width)) + 4
    shift = (side - 1) / 2 - linear @ ((width - 1) / 2, (height - 1) / 2)
    moved = cv2.warpAffine(pixels, np.column_stack([linear, shift]), (side, side), borderMode=cv2.BORDER_REPLICATE)
    tint = random.lognormal(0, 0.15 * retint) * random.lognormal(0, 0.06 * retint, 3)
    return cv2.multiply(moved, (*tint.tolist(), 1.0))
