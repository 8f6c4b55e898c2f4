"""A defect model at work, on a whole photo or on each object found in one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
import scipy

from wgmg_yolo.core.files import file_digest
from wgmg_yolo.core.images import rescale
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.defects.settings import SIDE
from wgmg_yolo.engine.network import Network, load_network
from wgmg_yolo.formats.model_file import read_model_file
from wgmg_yolo.measure.subject import portrait, square_around
from wgmg_yolo.tiling.plan import plan_tiles

_GRAPH_VERSION = 1  # Raise it when `nn.unet` changes, to make cached networks again.
_BATCH = 8
_FILL = 0.82  # of the picture's side, as a fruit fills a close-up
_OVERLAP = 48


@dataclass(frozen=True)
class DefectModel:
    network: Network
    names: Sequence[str]  # of the defect classes, whose values start at 1
    photo_side: int  # px to which a photo's longest side is brought: `SIDE` for close-ups, more for crates
    digest: str = ""

    @classmethod
    def load(cls, path: Path, device: str = "cpu") -> DefectModel:
        facts, digest = read_model_file(path, "defect model", "no array")[0], file_digest(path)
        module = "wgmg_yolo.defects.training"  # imports torch, which a cached network does not need
        network = load_network(
            "defects", [_GRAPH_VERSION, digest], lambda: import_module(module).blueprint(path), device
        )
        return cls(network, facts["names"], facts["photo_side"], digest)

    def predict(self, image: np.ndarray) -> tuple[np.ndarray, float]:
        """Each pixel's class, and the mean entropy of Eq. 20, in nats: high where a label would teach most."""
        chances = self._chances(rescale(image, self.photo_side / max(image.shape[:2])))
        return _classes(chances, image.shape[:2]), float(scipy.special.entr(chances).sum(2).mean())

    def defects_on(self, image: np.ndarray, objects: Instances) -> list[np.ndarray]:
        """For each object, the classes of its box's pixels, with 0 outside its mask."""
        if self.photo_side > SIDE:  # It learned from whole crates, so it is shown the whole crate.
            labels = self.predict(image)[0]
            return [labels[patch.window] * patch.mask for patch in objects]
        boxes, found = [square_around(patch, _FILL) for patch in objects], []
        pictures = (portrait(image, box, SIDE) for box in boxes)
        for patch, (x0, y0, x1, y1), chances in zip(objects, boxes, self._run(pictures), strict=True):
            height, width = patch.mask.shape
            found.append(
                _classes(chances, (y1 - y0, x1 - x0))[patch.y - y0 :, patch.x - x0 :][:height, :width] * patch.mask
            )
        return found

    def _run(self, pictures: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        """The mean of each picture and its half turn, since a skin has no up."""
        while batch := [picture for _, picture in zip(range(_BATCH // 2), pictures, strict=False)]:
            pixels = np.stack(batch)
            upright, turned = np.split(self.network(np.concatenate([pixels, pixels[:, ::-1, ::-1]]))[0], 2)
            yield from (upright + turned[:, ::-1, ::-1]) / 2

    def _chances(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        padded = cv2.copyMakeBorder(image, 0, max(SIDE - height, 0), 0, max(SIDE - width, 0), cv2.BORDER_REFLECT)
        windows = [np.s_[y0:y1, x0:x1] for x0, y0, x1, y1 in plan_tiles(padded.shape, SIDE, _OVERLAP)]
        taper = np.minimum(np.arange(SIDE) + 1, np.arange(SIDE)[::-1] + 1).astype(np.float32)
        total = np.zeros((*padded.shape[:2], 1 + len(self.names)), np.float32)
        for window, chances in zip(windows, self._run(padded[window] for window in windows), strict=True):
            total[window] += chances * np.outer(taper, taper)[..., None]  # A tile knows its own middle best.
        return (total / total.sum(2, keepdims=True))[:height, :width]


def _classes(chances: np.ndarray, frame: Sequence[int]) -> np.ndarray:
    """A pixel is a defect when all kinds together are likelier than sound skin."""
    size = (frame[1], frame[0])
    kinds = cv2.resize(chances[..., 1:].argmax(2).astype(np.uint8) + 1, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return kinds * (cv2.resize(np.ascontiguousarray(chances[..., 0]), size) < 0.5)
