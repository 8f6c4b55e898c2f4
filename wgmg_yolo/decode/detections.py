"""From the raw outputs of a YOLO-seg head to objects. There is no cap on their number and no time limit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.instances import Box, Instances
from wgmg_yolo.decode.masks import Array, Grid, beside, draw_logits

CONFIDENCE = 0.35
"""The score from which a detection is counted."""
_BOX_MARGIN = 1.0  # network pixels by which a mask may pass its box, since boxes are a little uncertain too


class Detections(NamedTuple):
    boxes: np.ndarray  # (N, 4) x0, y0, x1, y1 in the network's pixels
    scores: np.ndarray
    classes: np.ndarray
    coefficients: np.ndarray  # (N, prototypes)

    def taken(self, selection: np.ndarray | slice) -> Detections:
        return Detections(*(column[selection] for column in self))


def pick(output: np.ndarray, class_count: int, confidence: float, iou: float = 0.7) -> Detections:
    """The surest box of each cluster in one picture's (4 + classes + prototypes, anchors) output, surest first.

    Suppression ignores the class, so that one object never gets two. It is lenient, and leaves close calls to masks.
    """
    chances = output[4 : 4 + class_count]
    anchors = np.flatnonzero(chances.max(0) > confidence)
    centres, sizes = output[:2, anchors].T, output[2:4, anchors].T
    corners, scores = centres - sizes / 2, chances[:, anchors].max(0)
    kept = np.array(cv2.dnn.NMSBoxes(np.hstack([corners, sizes]).astype(float), scores, 0.0, iou), int)
    boxes = np.hstack([corners, corners + sizes])[kept]
    anchors = anchors[kept]
    return Detections(boxes, scores[kept], chances[:, anchors].argmax(0), output[4 + class_count :, anchors].T)


def draw_masks(
    found: Detections,
    prototypes: Array,
    seen_height: int,
    pixels: Grid,
    limits: Box,
    frame: Sequence[int],
    stock: bool = False,
) -> tuple[Instances, np.ndarray]:
    """Each mask from the prototypes under its own box, straight at the photo's resolution.

    Args:
        prototypes: (h, w, C) float32, for a picture of `seen_height` network pixels.
        pixels: where those pixels lie in the photo.
        limits: the part of the photo that the network saw.
        stock: the network is stock YOLO, whose masks are untrained outside their boxes and must stop at them.

    Returns:
        The objects, and for each detection whether it has any pixels and so is among them.
    """
    stride = seen_height / len(prototypes)
    corner, steps = np.array(pixels[:2]), np.array(pixels[2:])
    # Half a photo pixel inwards keeps just the pixels whose centres lie in the box.
    margin = -0.5 if stock else _BOX_MARGIN * np.tile(steps, 2)
    boxes = found.boxes * np.tile(steps, 2) + np.tile(corner, 2) + margin * np.array([-1, -1, 1, 1])
    height, width, channels = prototypes.shape
    table = prototypes.reshape(-1, channels)

    def read(group: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> Array:
        cells = rows[:, :, None] * width + columns[:, None, :]
        weights = beside(table, found.coefficients[group, :, None])
        return (table[cells.reshape(len(group), -1)] @ weights).reshape(cells.shape)

    shapes, corners = (np.tile(pair, (len(boxes), 1)) for pair in ((height, width), corner))
    patches = draw_logits(read, shapes, corners, stride * steps, boxes, limits)
    drawn = np.array([patch.mask.size > 0 for patch in patches], bool)
    return Instances.from_patches(frame, patches, found.scores.clip(0, 1), found.classes), drawn
