"""A tray of dried goji berries."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.spatial import KDTree

from wgmg_yolo.core.instances import Instances, Patch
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

_TRAYS = ((232, 230, 224), (205, 208, 212), (214, 198, 168), (150, 178, 205), (168, 170, 168))
_NORMAL, _STALE = np.array([196, 58, 36]), np.array([104, 44, 36])


def render_tray(
    count: int = 600,
    frame: tuple[int, int] = (1480, 1480),
    diameter: float = 42.0,
    stale_share: float = 0.1,
    background: Colour | None = None,
    seed: int = 0,
    layers: int = 1,
) -> Scene:
    """Wrinkled berries that touch and partly cover each other, with shadows, glints and loose stalks.

    `diameter` is that of a disc with a typical berry's area. The classes are `normal` and `stale`. With more
    `layers` than one, the `count` is shared among them, and makes a heap.
    """
    if count * np.pi / 4 * diameter**2 > 0.62 * layers * frame[0] * frame[1]:
        raise ValueError(f"{count} berries of {diameter} px do not fit on a tray of {frame[1]} x {frame[0]} px")
    random = np.random.default_rng(seed)
    radii = diameter / 2 * random.lognormal(0, 0.12, count)
    stretch = np.sqrt(random.uniform(1.5, 2.5, count))
    lengths, widths = radii * stretch, radii / stretch  # half axes
    laid = [_scatter(random, frame, lengths[one], widths[one]) for one in np.array_split(np.arange(count), layers)]
    centres, angles = map(np.concatenate, zip(*laid, strict=True))
    stale = random.random(count) < stale_share
    light = light_direction(random)
    wrinkles = smooth_noise(random, (256, 256), 4)

    berries = np.zeros((*frame, 3), np.float32)
    labels = np.zeros(frame, np.int32)
    for index in range(count):
        colour = (_STALE if stale[index] else _NORMAL) * random.normal(1, 0.07) * random.normal(1, (0.02, 0.1, 0.1))
        pose = centres[index], angles[index], lengths[index], widths[index]
        patch, pixels = _berry(random, frame, *pose, colour, 0.12 if stale[index] else 0.35, light, wrinkles)
        berries[patch.window] *= 1 - 0.45 * cast_shadow(patch.mask, light, widths[index] / 2)[..., None]
        berries[patch.window][patch.mask] = pixels
        labels[patch.window][patch.mask] = index + 1

    image = backdrop(random, frame, _TRAYS[random.integers(len(_TRAYS))] if background is None else background)
    image *= 1 - 0.42 * cast_shadow(labels > 0, light, diameter / 4)[..., None]
    np.copyto(image, berries, where=(labels > 0)[..., None])
    stalks = _stalks(random, frame, count // 60, diameter)
    image[stalks] = (140, 128, 70)
    labels[stalks] = 0
    return Scene(photograph(random, image), Instances.from_label_image(labels, stale), ("normal", "stale"))


def _scatter(
    random: np.random.Generator, frame: tuple[int, int], lengths: np.ndarray, widths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Centres and angles: dropped at random, then pushed apart until they overlap only a little."""
    count, size = len(lengths), np.array(frame[::-1])
    centres, angles = random.random((count, 2)) * size, random.uniform(0, np.pi, count)
    owner = np.repeat(np.arange(count), 3)  # Each berry pushes as three discs along its axis.
    offsets = ((lengths - 0.8 * widths)[:, None] * (-1, 0, 1)).ravel()
    radii = ((widths * random.uniform(0.8, 1.05, count))[:, None] * (0.78, 1, 0.78)).ravel()
    for _ in range(70 if count > 1 else 0):
        arms = offsets[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])[owner]
        discs = centres[owner] + arms
        a, b = KDTree(discs).query_pairs(2 * radii.max(), output_type="ndarray").T
        apart = discs[a] - discs[b]
        distance = np.hypot(*apart.T) + 1e-9
        push = apart * ((radii[a] + radii[b] - distance).clip(0) * (owner[a] != owner[b]) / distance)[:, None]
        forces = np.zeros_like(discs)
        np.add.at(forces, a, push)
        np.add.at(forces, b, -push)
        centres += 0.35 * forces.reshape(count, 3, 2).sum(1)
        angles += 0.35 * (arms[:, 0] * forces[:, 1] - arms[:, 1] * forces[:, 0]).reshape(count, 3).sum(1) / lengths**2
        centres = centres.clip(widths[:, None] / 2, size - widths[:, None] / 2)  # Some stay cut by the frame.
    return centres, angles


def _berry(
    random: np.random.Generator,
    frame: tuple[int, int],
    centre: np.ndarray,
    angle: float,
    length: float,
    width: float,
    colour: np.ndarray,
    gloss: float,
    light: np.ndarray,
    wrinkles: np.ndarray,
) -> tuple[Patch, np.ndarray]:
    """The berry's mask, with a margin for its shadow, and the (K, 3) colours of its pixels."""
    x0, y0 = np.maximum(centre - 1.4 * length, 0).astype(int).tolist()
    x1, y1 = np.minimum(centre + 1.4 * length + 1, frame[::-1]).astype(int).tolist()
    x, y = np.meshgrid(np.arange(x0, x1) + 0.5 - centre[0], np.arange(y0, y1) + 0.5 - centre[1])
    cos, sin = np.cos(angle), np.sin(angle)
    along = (x * cos + y * sin) / length
    across = (y * cos - x * sin) / width - random.normal(0, 0.14) * (along**2 - 0.3)  # bent
    across /= (1 + random.normal(0, 0.1) * along).clip(0.5)  # tapered
    start = random.uniform(40, 216, 2)
    maps = (start[0] + 4 * along).astype(np.float32), (start[1] + 11 * across).astype(np.float32)
    folds = cv2.remap(wrinkles, *maps, cv2.INTER_LINEAR)
    inside = 1 - along**2 - across**2 + 0.05 * folds
    mask = inside > 0
    slope_y, slope_x = np.gradient(width * (0.75 * np.sqrt(inside.clip(0)) + 0.045 * folds))
    normals = np.stack([-slope_x[mask], -slope_y[mask], np.ones(mask.sum())], 1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    scar = np.exp(-(((along[mask] - 0.9) / 0.09) ** 2) - (across[mask] / 0.2) ** 2)[:, None]  # where the stalk was
    skin = colour * (1 + 0.06 * folds[mask, None]) * (1 - scar) + scar * (215, 185, 140)
    return Patch(x0, y0, mask), shade(normals, light, skin, gloss, 40)


def _stalks(random: np.random.Generator, frame: tuple[int, int], count: int, diameter: float) -> np.ndarray:
    """True on thin loose stalks, which lie over the berries and are not objects."""
    canvas = np.zeros(frame, np.uint8)
    for _ in range(count):
        heading = random.uniform(0, 2 * np.pi) + random.normal(0, 0.15, 6).cumsum()
        steps = np.column_stack([np.cos(heading), np.sin(heading)]) * diameter / 5
        path = random.random(2) * frame[::-1] + steps.cumsum(0)
        cv2.polylines(canvas, [path.astype(np.int32)], False, 1, max(1, round(diameter / 20)))
    return canvas.view(bool)
