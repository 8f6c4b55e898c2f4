"""Colour of each object. Colours are averaged and corrected as linear light, from 0 to 1."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from wgmg_yolo.core.images import to_linear
from wgmg_yolo.core.instances import Instances

_CELLS = 5  # along each side of the grid on which the tray's brightness is read
_GLARE = 25  # levels by which a glint's weakest channel exceeds the object's usual


def to_lab(linear: np.ndarray) -> np.ndarray:
    """(N, 3) CIELAB under D65."""
    if not len(linear):
        return linear
    return cv2.cvtColor(linear.clip(0, 1).astype(np.float32)[None], cv2.COLOR_LRGB2Lab)[0].astype(float)


_LINEAR = to_linear(np.arange(256))


def mean_colours(image: np.ndarray, objects: Instances) -> np.ndarray:
    """(N, 3) plain mean of the image's three channels under each mask."""
    means = [cv2.mean(image[patch.window], patch.mask.view(np.uint8))[:3] for patch in objects]
    return np.array(means).reshape(-1, 3)


def skin_colours(image: np.ndarray, objects: Instances) -> np.ndarray:
    """(N, 3) linear RGB of each object's interior, without its rim and without glare."""
    steps = (objects.diameters / 20).astype(int).clip(1)  # A few hundred pixels are enough, however large the object.
    colours, table, width = np.zeros((len(objects), 3)), np.ascontiguousarray(image).reshape(-1, 3), image.shape[1]
    for group, stack, step in _thinned(objects, steps):
        core = cv2.erode(stack.reshape(-1, stack.shape[2]), np.ones((5, 5), np.uint8), borderValue=0)
        core = core.reshape(stack.shape).view(bool)
        thin = ~core.any((1, 2))
        core[thin] = stack[thin]
        rows, columns = np.ogrid[: stack.shape[1], : stack.shape[2]]
        corners = objects.boxes[group, :2] @ np.array([1, width])
        layers, within = np.divmod(np.flatnonzero(core), stack[0].size)
        counts = np.bincount(layers, minlength=len(group))
        pixels = table.take(corners[layers] + (step * (rows * width + columns)).take(within), 0)
        whiteness = np.minimum(np.minimum(pixels[:, 0], pixels[:, 1]), pixels[:, 2])
        tallies = np.bincount(256 * layers + whiteness, minlength=256 * len(group)).reshape(-1, 256)
        usual = (tallies.cumsum(1) > counts[:, None] // 2).argmax(1)
        matt = whiteness <= (usual + _GLARE).repeat(counts)
        pixels, layers = pixels.compress(matt, 0), layers[matt]
        sums = [np.bincount(layers, _LINEAR[channel], len(group)) for channel in pixels.T]
        colours[group] = np.transpose(sums) / np.bincount(layers, minlength=len(group)).clip(1)[:, None]
        for index in group[counts == 0]:  # a sliver that falls between the samples
            patch = objects.patch(index)
            colours[index] = _LINEAR[image[patch.window][patch.mask]].mean(0)
    return colours


def _thinned(objects: Instances, steps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Stacks with only every so many rows and columns of each mask, and that step."""
    for group, stack in objects.stacks:
        for step in np.unique(steps[group]).tolist():
            some = stack[steps[group] == step, ::step, ::step]
            yield group[steps[group] == step], np.pad(some, ((0, 0), (0, 1), (0, 1))), step


def tray_light(image: np.ndarray, objects: Instances) -> tuple[np.ndarray, np.ndarray] | None:
    """The tray's linear RGB where no shadow falls, and (N,) the light at each object relative to that.

    None when too little of the tray shows. Light is taken to fall off smoothly, as from a lamp or a lens.
    """
    step = max(1, max(image.shape) // 700)
    free = cv2.dilate(objects.union()[::step, ::step].astype(np.uint8), np.ones((3, 3), np.uint8)) == 0
    if free.mean() < 0.03:
        return None
    small = image[::step, ::step]
    colour, even = _unshadowed(small[free]), np.ones(len(objects))
    if not len(objects):
        return colour, even
    # Only among the objects, since what lies around them may be a table rather than the tray.
    low, high = objects.boxes[:, :2].min(0) / step, objects.boxes[:, 2:].max(0) / step
    edges = np.linspace(low, high, _CELLS + 1).astype(int)
    places, colours = [], []
    for row, column in np.ndindex(_CELLS, _CELLS):
        cell = np.s_[edges[row, 1] : edges[row + 1, 1], edges[column, 0] : edges[column + 1, 0]]
        if np.count_nonzero(free[cell]) > max(200, 0.15 * free[cell].size):
            places.append(((column + 0.5) / _CELLS, (row + 0.5) / _CELLS))
            colours.append(_unshadowed(small[cell][free[cell]]))
    if len(places) < 0.75 * _CELLS**2:
        return colour, even
    colour, brightness = np.median(colours, axis=0), np.log(np.mean(colours, axis=1) + 1e-3)
    fitted = np.linalg.lstsq(_quadratic(np.array(places)), brightness - np.log(colour.mean() + 1e-3))[0]
    return colour, np.exp(_quadratic((objects.box_centres / step - low) / (high - low)) @ fitted).clip(0.5, 2)


def _unshadowed(pixels: np.ndarray) -> np.ndarray:
    brightness = pixels.sum(1)
    low, high = np.quantile(brightness, (0.65, 0.9), method="nearest")
    return to_linear(np.median(pixels[(brightness >= low) & (brightness <= high)], axis=0))


def _quadratic(points: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(points)), points, points**2, points.prod(1)])
