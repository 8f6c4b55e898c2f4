"""What the renderers share: the result, backgrounds, and the camera."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances

Colour = Sequence[float]


@dataclass(frozen=True)
class Scene:
    image: np.ndarray  # (H, W, 3) uint8 RGB
    truth: Instances  # the visible pixels of every object
    names: tuple[str, ...]


def smooth_noise(random: np.random.Generator, frame: Sequence[int], grain: float) -> np.ndarray:
    """(H, W) float32 of about unit spread, varying over `grain` pixels."""
    coarse = random.standard_normal([int(side / grain) + 3 for side in frame[:2]], np.float32)
    return cv2.resize(coarse, (frame[1], frame[0]), interpolation=cv2.INTER_CUBIC)


def backdrop(random: np.random.Generator, frame: Sequence[int], colour: Colour) -> np.ndarray:
    """(H, W, 3) float32: a surface with grain and faint stains."""
    texture = 1 + 0.012 * smooth_noise(random, frame, 3) + 0.02 * smooth_noise(random, frame, 90)
    return texture[..., None] * np.asarray(colour, np.float32)


def light_direction(random: np.random.Generator) -> np.ndarray:
    """A unit vector x, y, z towards the lamp; z points at the camera."""
    bearing, tilt = random.uniform(0, 2 * np.pi), random.uniform(0.35, 0.7)
    return np.array([np.sin(tilt) * np.cos(bearing), np.sin(tilt) * np.sin(bearing), np.cos(tilt)], np.float32)


def shade(normals: np.ndarray, light: np.ndarray, colour: np.ndarray, gloss: float, shininess: float) -> np.ndarray:
    """(..., 3) unit normals -> (..., 3) RGB with diffuse light and a glint."""
    halfway = light + np.array([0, 0, 1], np.float32)
    glint = (normals @ (halfway / np.linalg.norm(halfway))).clip(0) ** shininess
    diffuse = 0.42 + 0.66 * (normals @ light).clip(0)
    return colour * diffuse[..., None] + (255 * gloss * glint)[..., None]


def cast_shadow(solid: np.ndarray, light: np.ndarray, height: float) -> np.ndarray:
    """(H, W) float32 in 0..1: the soft shadow of things that stand `height` px above a surface."""
    shift = np.array([[1, 0, -light[0] * height], [0, 1, -light[1] * height]], np.float32)
    moved = cv2.warpAffine(solid.astype(np.float32), shift, solid.shape[::-1])
    side = 2 * round(height / 3) + 1
    return cv2.blur(cv2.blur(moved, (side, side)), (side, side))


def photograph(random: np.random.Generator, light: np.ndarray) -> np.ndarray:
    """Uneven lighting, a colour cast, lens blur and sensor noise, then 8 bits."""
    frame = light.shape[:2]
    light *= (1 + 0.04 * smooth_noise(random, frame, max(frame)))[..., None]
    light *= (random.uniform(0.92, 1.08) * random.uniform(0.97, 1.03, 3)).astype(np.float32)
    light = cv2.GaussianBlur(light, (0, 0), random.uniform(0.6, 0.9))
    light += 2.5 * random.standard_normal((*frame, 1), np.float32)
    return light.clip(0, 255, out=light).astype(np.uint8)
