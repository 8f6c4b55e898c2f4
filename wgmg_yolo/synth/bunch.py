"""A bunch of grapes lying on a card."""

from __future__ import annotations

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.synth.scene import (
    Colour,
    Scene,
    backdrop,
    cast_shadow,
    light_direction,
    photograph,
    shade,
    smooth_noise,
)

_CARDS = ((235, 233, 228), (190, 196, 204), (70, 110, 170), (205, 185, 150))
_SKINS = ((150, 190, 80), (178, 196, 96), (150, 56, 84), (84, 62, 112))
_LEAST_VISIBLE = 0.2  # A berry that would show less is left out of the scene, since nobody could count it.


def render_bunch(
    berries: int = 60,
    frame: tuple[int, int] = (1200, 900),
    radius: float | None = None,
    background: Colour | None = None,
    seed: int = 0,
) -> Scene:
    """Up to `berries` glossy berries in two layers around a stem, the lower layer half hidden and in shade.

    With no `radius` (px), the bunch fills the frame.
    """
    random = np.random.default_rng(seed)
    height, width = frame
    radius = radius or min(0.33 * height, 0.52 * width) / np.sqrt(berries + 6)
    spheres = _arrange(random, berries) * radius
    spheres[:, :2] += (width / 2, 0.53 * height) - (spheres[:, :2].min(0) + spheres[:, :2].max(0)) / 2
    while True:
        labels, _ = _nearest(spheres, frame)
        shown = np.bincount(labels.ravel(), minlength=len(spheres) + 1)[1:] / (np.pi * spheres[:, 3] ** 2)
        if not len(spheres) or shown.min() >= _LEAST_VISIBLE:
            break
        spheres = np.delete(spheres, shown.argmin(), 0)
    return _photographed(random, spheres, frame, radius, background)


def render_packed_bunch(
    missing: int = 0, radius: float = 40.0, spacing: float = 1.0, wing: bool = False, seed: int = 0
) -> Scene:
    """One layer of 40 to 80 berries with `missing` of the inner ones picked out, in a frame that fits it.

    `spacing` is the distance between neighbours in berry diameters: 1 touches, and 1.25 is visibly loose.
    """
    random = np.random.default_rng(seed)
    rows, widest = random.integers(9, 12), random.integers(7, 10)
    spots = np.array(
        [
            (column + row % 2 / 2, row * 0.866)
            for row in range(rows)
            for column in range(-widest, widest)
            if abs(column + row % 2 / 2) <= widest / 2 * (1 - 0.65 * row / rows)
        ]
    )
    inner = np.flatnonzero((np.linalg.norm(spots[:, None] - spots, axis=2) < 1.1).sum(1) == 7)
    spots = np.delete(spots, random.choice(inner, missing, replace=False), 0)
    if wing:
        spots = np.vstack(
            [
                spots,
                *(np.array([(0, 0), (1, 0), (0.5, 0.866)]) + (widest / 2 + 1 + 1.5 * k, -0.866 * k) for k in range(3)),
            ]
        )
    spots = spots * 1.92 * spacing + random.normal(0, 0.05 * spacing**4, spots.shape)
    spots += (3.0, 5.0) - spots.min(0)
    frame = round((spots[:, 1].max() + 3) * radius), round((spots[:, 0].max() + 3) * radius)
    spheres = np.column_stack([spots, random.uniform(1, 1.5, len(spots)), random.normal(1, 0.04, len(spots))])
    return _photographed(random, spheres * radius, frame, radius, None)


def _photographed(
    random: np.random.Generator, spheres: np.ndarray, frame: tuple[int, int], radius: float, background: Colour | None
) -> Scene:
    labels, depth = _nearest(spheres, frame)
    light = light_direction(random)
    image = backdrop(random, frame, _CARDS[random.integers(len(_CARDS))] if background is None else background)
    stem = _stem(random, spheres, frame, radius)
    image *= 1 - 0.5 * cast_shadow((labels > 0) | stem, light, radius * 0.8)[..., None]
    image[stem] = (1 + 0.1 * smooth_noise(random, frame, radius / 4)[stem, None]) * (104, 96, 48)

    rows, columns = np.nonzero(labels)
    index = labels[rows, columns] - 1
    surface = np.column_stack([columns + 0.5, rows + 0.5, depth[rows, columns]])
    normals = (surface - spheres[index, :3]) / spheres[index, 3:]
    skins = np.array(_SKINS[random.integers(len(_SKINS))]) * random.normal(1, 0.06, (len(spheres), 1))
    skins *= random.normal(1, 0.04, (len(spheres), 3))
    bloom = (0.1 + 0.06 * smooth_noise(random, frame, radius / 2)[rows, columns, None]).clip(0, 1)
    colours = shade(normals, light, skins[index] * (1 - bloom) + 205 * bloom, 0.55, 70)
    side = 2 * round(radius / 2) + 1
    sunken = (cv2.blur(depth, (side, side)) - depth)[rows, columns] / radius  # below its neighbours: less light
    image[rows, columns] = colours * (1 - 0.8 * sunken.clip(0, 0.6))[:, None]
    return Scene(photograph(random, image), Instances.from_label_image(labels), ("berry",))


def _arrange(random: np.random.Generator, count: int) -> np.ndarray:
    """(N, 4) x, y, z and radius, in berry radii: a cone, with each berry on the card or resting on others."""
    length = 2.15 * np.sqrt(count)
    spheres = np.zeros((0, 4))
    for _ in range(count):
        radius = random.normal(1, 0.07)
        down = random.beta(1.15, 1.5, 60)
        spots = np.column_stack([random.uniform(-1, 1, 60) * length * (0.36 - 0.27 * down), down * length])
        gaps = np.linalg.norm(spots[:, None] - spheres[:, :2], axis=2)
        room = (0.94 * (radius + spheres[:, 3])) ** 2 - gaps**2  # Berries press into each other a little.
        rests = np.where(room > 0, spheres[:, 2] + np.sqrt(room.clip(0)), 0).max(1, initial=radius)
        # The lowest of the tried spots wins, and among those on the card, the one nearest to another berry.
        best = (rests + 0.05 * gaps.min(1, initial=length)).argmin()
        spheres = np.vstack([spheres, [*spots[best], rests[best], radius]])
    return spheres


def _nearest(spheres: np.ndarray, frame: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The label and the height of the topmost berry at each pixel."""
    labels, depth = np.zeros(frame, np.int32), np.zeros(frame, np.float32)
    for index, (x, y, z, radius) in enumerate(spheres.tolist()):
        rows = np.arange(frame[0])[max(0, int(y - radius)) : max(0, int(y + radius) + 1)]
        columns = np.arange(frame[1])[max(0, int(x - radius)) : max(0, int(x + radius) + 1)]
        inside = radius**2 - (rows[:, None] + 0.5 - y) ** 2 - (columns + 0.5 - x) ** 2
        top = z + np.sqrt(inside.clip(0))
        window = np.ix_(rows, columns)
        wins = (inside > 0) & (top > depth[window])
        labels[window], depth[window] = np.where(wins, index + 1, labels[window]), np.where(wins, top, depth[window])
    return labels, depth


def _stem(random: np.random.Generator, spheres: np.ndarray, frame: tuple[int, int], radius: float) -> np.ndarray:
    """True on the main stem and on the branch to each berry."""
    canvas = np.zeros(frame, np.uint8)
    if len(spheres):
        middle, top, bottom = frame[1] / 2, spheres[:, 1].min(), spheres[:, 1].max()
        main = [(middle + random.normal(0, 0.6) * radius, top - 3 * radius), (middle, top), (middle, bottom - radius)]
        cv2.polylines(canvas, [np.array(main, np.int32)], False, 1, max(2, round(radius / 2.5)))
        branches = [[(x, y), (middle, max(top, y - abs(x - middle) / 2))] for x, y in spheres[::2, :2]]
        cv2.polylines(canvas, np.array(branches, np.int32), False, 1, max(1, round(radius / 7)))
    return canvas.view(bool)
