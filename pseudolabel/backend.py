"""The small interface behind which any SAM can label."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from wgmg_yolo.decode.masks import Array

SIDE = 1024
"""Pixels along the square frame that SAM sees."""
CELL = 16
"""Frame pixels along one cell of the embedding."""
CELLS = SIDE // CELL
MASK_STEP = 4
"""Frame pixels along one mask logit."""


class Decoded(NamedTuple):
    """SAM's three readings (roughly a part, an object and a group) of each of N prompts."""

    logits: np.ndarray  # (N, 3, 4 * window, 4 * window) float32
    quality: np.ndarray  # (N, 3): SAM's own estimate of each mask's IoU


class Sam(Protocol):
    name: str
    digest: str  # SHA-256 of the weights

    def encode(self, frame: np.ndarray) -> list[Array]:
        """The embedding of a (SIDE, SIDE, 3) uint8 RGB frame. Only `decode` reads it."""

    def decode(self, embedding: list[Array], points: np.ndarray, corners: np.ndarray, window: int) -> Decoded:
        """Masks for (N, 2) x, y points in frame pixels, each from only `window` x `window` cells of the embedding.

        `corners` is (N, 2): the column and row of each window's first cell.
        """
