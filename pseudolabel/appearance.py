"""What a thing looks like, apart from where it is: DINOv2 features, averaged under its mask."""

from __future__ import annotations

from importlib import import_module

import cv2
import numpy as np

from wgmg_yolo.core.hub import fetch, weights_digest
from wgmg_yolo.core.images import resample
from wgmg_yolo.core.instances import Box, Instances, intersect
from wgmg_yolo.engine.network import load_network

DESCRIBER = "facebook/dinov2-small"
_GRAPH_VERSION = 1  # Raise it when `dino_graph` changes, so that cached networks are made again.
_PATCHES = 6  # along a crop's side
_SIDE = 14 * _PATCHES
_BATCH = 32


class Describer:
    def __init__(self, device: str = "cpu") -> None:
        folder = fetch(DESCRIBER)
        self._network = load_network(
            "dinov2",
            [_GRAPH_VERSION, _SIDE, weights_digest(folder)],
            lambda: import_module("pseudolabel.dino_graph").describer(folder, _SIDE),
            device,
        )

    def __call__(self, photo: np.ndarray, things: Instances, length: float = 0.0) -> np.ndarray:
        """(N, C) unit vectors for one or more things.

        A thing shorter than `length` px is shown at that length's scale, so a half-hidden berry looks like its kind.
        """
        described = []
        for start in range(0, len(things), _BATCH):
            crops, weights = [], []
            batch = things[start : start + _BATCH]
            for patch, (x, y) in zip(batch, batch.box_centres.astype(int).tolist(), strict=True):
                half = int(0.75 * max(*patch.mask.shape, length)) + 1
                box = x - half, y - half, x + half, y + half
                crops.append(resample(_mirrored(photo, box), _SIDE, _SIDE))
                cover = patch.within(box).astype(np.float32)
                weights.append(cv2.resize(cover, (_PATCHES,) * 2, interpolation=cv2.INTER_AREA).ravel() ** 2)
            tokens = self._network(np.array(crops))[0][:, 1:]
            described.append(np.einsum("np,npc->nc", np.array(weights), tokens))
        return unit(np.concatenate(described))


def _mirrored(photo: np.ndarray, box: Box) -> np.ndarray:
    """`box` of the photo, mirrored beyond its edges, so that an object cut by the frame looks whole."""
    x0, y0, x1, y1 = intersect(box, (0, 0, photo.shape[1], photo.shape[0]))
    return cv2.copyMakeBorder(
        photo[y0:y1, x0:x1], y0 - box[1], box[3] - y1, x0 - box[0], box[2] - x1, cv2.BORDER_REFLECT
    )


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
