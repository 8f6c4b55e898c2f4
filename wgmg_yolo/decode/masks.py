"""From small maps of logits to masks in the photo's own pixels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.instances import NO_PATCH, Box, Patch
from wgmg_yolo.core.stacks import alike_in_size, contours

Array = Any
"""NumPy's, or a PyTorch tensor. The arithmetic is done where it lies, so a GPU sends back only finished masks."""


class Grid(NamedTuple):
    """Where a map lies in the photo: the corner of its first cell, and the size of a cell, in photo pixels."""

    x: float
    y: float
    step_x: float
    step_y: float


def beside(array: Array, values: np.ndarray) -> Array:
    """float32 `values` on the device of `array`."""
    return values if isinstance(array, np.ndarray) else array.new_tensor(values)


def on_host(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def draw_logits(
    read: Callable[[np.ndarray, np.ndarray, np.ndarray], Array],
    shapes: np.ndarray,
    corners: np.ndarray,
    steps: Sequence[float] | np.ndarray,
    boxes: np.ndarray,
    limits: Box,
) -> list[Patch]:
    """For each box, the tidied pixels at which its bilinearly enlarged map of logits is positive.

    Args:
        read: gives (n, h, w) float32 logits for n boxes' indices, (n, h) rows and (n, w) columns of their maps.
        shapes: (N, 2) each map's height and width.
        corners, steps: (N, 2) x, y of each map's corner, and the size of a cell, in photo pixels.
        boxes: (N, 4) in photo pixels. Each mask is drawn in the whole pixels that its box touches inside `limits`.
    """
    low = np.floor(boxes[:, :2]).clip(limits[:2], limits[2:]).astype(int)
    sizes = np.ceil(boxes[:, 2:]).clip(limits[:2], limits[2:]).astype(int) - low
    patches = [NO_PATCH] * len(boxes)
    for group in alike_in_size(sizes):
        (columns, across), (rows, down) = (
            _enlarging(
                low[group, axis] - corners[group, axis], sizes[group, axis], steps[axis], shapes[group, 1 - axis]
            )
            for axis in (0, 1)
        )
        logits = read(group, rows, columns)
        stack = on_host(beside(logits, down) @ logits @ beside(logits, across).mT > 0)
        rings, layers = contours(stack.view(np.uint8))
        plain, places, indices = np.bincount(layers) == 1, low[group].tolist(), group.tolist()
        for ring, layer in zip(rings, layers.tolist(), strict=True):
            x, y = places[layer]
            if plain[layer]:
                left, top, width, height = cv2.boundingRect(ring)
                top %= stack.shape[1]
                mask = stack[layer, top : top + height, left : left + width].copy()
                patches[indices[layer]] = Patch(x + left, y + top, mask)
            elif patches[indices[layer]] is NO_PATCH:
                patches[indices[layer]] = tidy(Patch(x, y, stack[layer]))
    return patches


def draw_windows(
    windows: Sequence[np.ndarray], corners: np.ndarray, steps: Sequence[float], boxes: np.ndarray, limits: Box
) -> list[Patch]:
    """The same where each box has a map of its own."""
    shapes = np.array([window.shape for window in windows], int).reshape(-1, 2)

    def read(group: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.array(
            [windows[index].take(y, 0).take(x, 1) for index, y, x in zip(group, rows, columns, strict=True)]
        )

    return draw_logits(read, shapes, corners, steps, boxes, limits)


def _enlarging(starts: np.ndarray, lengths: np.ndarray, step: float, cells: np.ndarray) -> tuple[np.ndarray, ...]:
    """Along one axis: the (n, K) cells under each box, and (n, P, K) their weights in its pixels, then zeros."""
    pixels, last = np.arange(lengths.max() + 1), cells[:, None] - 1
    places = ((starts[:, None] + pixels + 0.5) / step - 0.5).clip(0, last)
    first = places[:, :1].astype(int)
    before = places.astype(int) - first
    inside = pixels < lengths[:, None]
    weights = np.zeros((*before.shape, before.max() + 2), np.float32)
    entries = np.arange(before.size).reshape(before.shape) * weights.shape[2] + before
    share = places - first - before
    weights.ravel()[entries], weights.ravel()[entries + 1] = (1 - share) * inside, share * inside
    return np.minimum(first + np.arange(weights.shape[2]), last), weights


def tidy(patch: Patch, least: float = 0.15) -> Patch:
    """A tight patch without specks or pinholes: parts and holes under `least` of the largest part.

    Larger ones stay, because a berry behind a stem has two parts, and a ring has a hole.
    """
    if not patch.mask.size:
        return patch
    pixels = patch.mask.view(np.uint8)
    rings, family = cv2.findContours(pixels, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if len(rings) > 1:
        pixels = pixels.copy()
        areas = np.array([cv2.contourArea(ring) for ring in rings])
        is_hole = (family[0, :, 3] >= 0).tolist()
        for index in sorted(np.flatnonzero(areas < least * areas.max()).tolist(), key=lambda index: not is_hole[index]):
            cv2.drawContours(pixels, [rings[index]], 0, int(is_hole[index]), cv2.FILLED)
    return Patch(patch.x, patch.y, pixels.view(bool)).tight()
