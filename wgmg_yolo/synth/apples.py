"""Apples seen from above, with stalks, calyxes and glare, and with rot and scab of known extent."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.synth.scene import Scene, backdrop, cast_shadow, light_direction, photograph, shade, smooth_noise

_SKINS = np.array([(178, 38, 40), (196, 62, 44), (150, 186, 66), (214, 188, 72)], np.float32)
_LINERS = ((58, 74, 128), (226, 222, 214), (96, 70, 128), (176, 180, 184))
_PITCH_MM = 98


@dataclass(frozen=True)
class Crate(Scene):
    defects: np.ndarray  # (H, W) bool
    diameters_mm: np.ndarray  # each apple's greatest
    blotchy: np.ndarray  # whether it has two colours
    misshapen: np.ndarray


def render_crate(columns: int = 5, rows: int = 4, mm_per_px: float = 0.35, seed: int = 0) -> Crate:
    """Apples of 48 to 90 mm on a liner. Half are sound, and the rest have 0.5% to 30% of their skin spoiled."""
    random = np.random.default_rng(seed)
    pitch, count = round(_PITCH_MM / mm_per_px), columns * rows
    frame, light = (rows * pitch, columns * pitch), light_direction(random)
    labels, defects, fruit = np.zeros(frame, np.int32), np.zeros(frame, bool), np.zeros((*frame, 3), np.float32)
    diameters = random.triangular(48, 80, 90, count)
    blotchy, misshapen = random.random((2, count)) < 0.12
    for index, (row, column) in enumerate(np.ndindex(rows, columns)):
        cell = np.s_[row * pitch : (row + 1) * pitch, column * pitch : (column + 1) * pitch]
        radius = diameters[index] / mm_per_px / 2
        inside, fruit[cell], defects[cell] = _apple(random, pitch, radius, light, blotchy[index], misshapen[index])
        labels[cell] = inside * (index + 1)
    image = backdrop(random, frame, _LINERS[random.integers(len(_LINERS))])
    image *= 1 - 0.5 * cast_shadow(labels > 0, light, pitch / 6)[..., None]
    np.copyto(image, fruit, where=(labels > 0)[..., None])
    truth = Instances.from_label_image(labels)
    return Crate(photograph(random, image), truth, ("apple",), defects, diameters, blotchy, misshapen)


def _apple(
    random: np.random.Generator, side: int, radius: float, light: np.ndarray, blotchy: bool, misshapen: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Its mask, its colours and its defects, in a square cell."""
    frame, turn = (side, side), random.uniform(0, np.pi)
    y, x = (
        np.indices(frame, np.float32) + 0.5 - side / 2 - random.uniform(-1, 1, (2, 1, 1)) * (side / 2 - radius - 3)
    ) / radius
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    across /= random.uniform(0.76, 0.82) if misshapen else random.uniform(0.94, 1)
    # Five lobes, which add as much on one side as they take from the other.
    reach = np.hypot(along, across) / (1 + 0.012 * np.cos(5 * np.arctan2(across, along) + random.uniform(0, 6.3)))
    inside = reach < 1
    normals = np.dstack([x, y, np.sqrt((1 - reach**2).clip(0.02))])
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)

    kind = random.integers(len(_SKINS))
    skin = _SKINS[kind] * random.normal(1, 0.04, 3) * (1 + 0.035 * smooth_noise(random, frame, radius / 14))[..., None]
    if blotchy:
        other = (0.5 + 2.5 * (along + 0.25 * smooth_noise(random, frame, radius / 3))).clip(0, 1)[..., None]
        skin += other * (_SKINS[2 if kind < 2 else 0] - skin)
    skin *= 1 + 0.3 * (smooth_noise(random, frame, 2.5) > 2.4)[..., None]  # lenticels
    end = random.uniform(-0.55, 0.55, 2)  # of the stalk, or the calyx
    from_end = np.hypot(x - end[0], y - end[1])
    skin *= (1 - 0.6 * np.exp(-((from_end / 0.17) ** 2)))[..., None]
    spoiled, paint = _spoiled(random, x, y, radius) if random.random() < 0.5 else (np.zeros(frame, bool), skin)
    spoiled &= inside & (from_end > 0.16)
    skin += cv2.GaussianBlur(spoiled.astype(np.float32), (0, 0), radius / 90)[..., None] * (paint - skin)
    colours = shade(normals, light, skin, random.uniform(0.35, 0.8), random.uniform(25, 90))
    if random.random() < 0.5:
        bearing = random.uniform(0, 2 * np.pi)
        up = (x - end[0]) * np.cos(bearing) + (y - end[1]) * np.sin(bearing)
        woody = (up > -0.03) & (up < random.uniform(0.18, 0.38)) & (from_end**2 - up**2 < 0.032**2)
    else:
        woody = from_end < 0.075 + 0.035 * np.cos(5 * np.arctan2(y - end[1], x - end[0]))
    colours[woody] = random.uniform(0.6, 1.2) * np.array([78, 56, 32])
    return inside, colours, spoiled & ~woody


def _spoiled(random: np.random.Generator, x: np.ndarray, y: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """One ringed patch of brown rot, or a few dark scabs: where, and in what colours."""
    share, is_rot = np.exp(random.uniform(np.log(0.005), np.log(0.3))), random.random() < 0.6
    patches = 1 if is_rot else int(random.integers(2, 7))
    centres = random.uniform(-0.55, 0.55, (patches, 2))
    ragged = 1 + 0.1 * smooth_noise(random, x.shape, max(3.0, radius * np.sqrt(share / patches) / 1.5))
    depth = np.min([np.hypot(x - cx, y - cy) for cx, cy in centres], axis=0) * ragged / np.sqrt(share / patches)
    grain = 1 + (0.06 if is_rot else 0.2) * smooth_noise(random, x.shape, 3) + 0.08 * is_rot * np.cos(14 * depth)
    colour = np.array((122, 72, 34) if is_rot else (62, 54, 40)) * random.normal(1, 0.1) * random.normal(1, 0.04, 3)
    return depth < 1, (grain * (0.75 + 0.25 * depth.clip(0, 1)))[..., None] * colour
