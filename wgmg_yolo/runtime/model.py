"""A trained WGMG-Net as a segmenter: resample to the trained object size, run the tiles, reconstruct."""

from __future__ import annotations

import math
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import file_digest
from wgmg_yolo.core.images import PADDING, resample
from wgmg_yolo.core.instances import Box, Instances
from wgmg_yolo.core.segmenter import SMALLEST_OBJECT_SIZE, Segmentation, least_area, size_doubts
from wgmg_yolo.decode.detections import CONFIDENCE, PROTOTYPE_STRIDE, draw_masks, pick
from wgmg_yolo.decode.masks import Grid
from wgmg_yolo.engine.network import load_network
from wgmg_yolo.tiling.plan import plan_tiles
from wgmg_yolo.tiling.reconstruct import Reconstruction, reconstruct

_GRAPH_VERSION = 1  # Raise it when `yolo.deploy` or a layer's arithmetic changes, to make cached networks again.
_METHOD_VERSION = 1  # Raise it when the masks would change, so that earlier records are not reused.
_TILE = 640  # network pixels, at most
_OVERLAP = 1.5  # object sizes
_STRIDE = 32
_SAME_SIZE = math.log(1.25)  # the network is trained on sizes this far either side of its own
_SURE = 0.6


class TrainedModel:
    """`object_size` (px in the photos) skips the search for it."""

    def __init__(self, path: Path, device: str = "cpu", object_size: float | None = None) -> None:
        if not path.is_file():
            raise UsageError(f"the model {path} does not exist" + " as a file" * path.exists())
        digest = file_digest(path)
        self._network = load_network(
            "wgmg-net", [_GRAPH_VERSION, digest], lambda: import_module("wgmg_yolo.yolo.deploy").blueprint(path), device
        )
        facts = self._network.facts
        self.names: list[str] = facts["names"]
        self.identity: dict[str, Any] = {"model": path.name, "model_sha256": digest, "object_size": object_size}
        self.identity["method"] = _METHOD_VERSION
        self._veto: int | None = facts.get("veto")
        self.trained_size: float = facts["object_size"] or 32.0  # px across an object, as the network sees it
        self._expected_size: float = facts.get("photo_object_size", self.trained_size)
        self._given_size = object_size

    def segment(self, image: np.ndarray) -> Segmentation:
        size = self._given_size or self._expected_size
        merged = self._run(image, size)
        if not self._given_size:
            size, merged = self._search(image, size, merged)
        objects = merged.objects
        doubts = size_doubts(objects)
        if len(objects) and np.median(objects.scores) < _SURE:
            doubts.append("the model is unsure of most objects; it may need more training or photos like this one")
        return Segmentation.of(objects, doubts, object_size=size, suppression_rate=round(merged.suppression_rate, 4))

    def _search(self, image: np.ndarray, size: float, first: Reconstruction) -> tuple[float, Reconstruction]:
        """The result at the photo's own object size, given a first result that assumed `size`."""
        tried = {size: first}
        if not _fits(first.objects, size):
            powers = range(-2, 1 + int(math.log2(max(min(image.shape[:2]) / size, 1))))
            for other in (size * 2.0**power for power in powers if power):
                # A closer look costs four times as much as the last, so it is taken only where it is affordable.
                if other >= SMALLEST_OBJECT_SIZE and (other > size / 3 or max(image.shape) / other < 100):
                    tried[other] = self._run(image, other)
        size = max(tried, key=lambda assumed: _evidence(tried[assumed].objects))
        found = _sure_size(tried[size].objects)
        if found and abs(math.log(found / size)) > _SAME_SIZE:
            size = round(max(found, SMALLEST_OBJECT_SIZE), 2)
            return size, self._run(image, size)
        return size, tried[size]

    def _run(self, image: np.ndarray, size: float) -> Reconstruction:
        scale = self.trained_size / max(size, SMALLEST_OBJECT_SIZE)
        side = int(max(_TILE, 5 * self.trained_size) / scale)
        boxes = plan_tiles(image.shape, side, round(_OVERLAP * self.trained_size / scale), even=True)
        tiles = []
        for box in boxes:
            pixels, grid = _prepare(image, box, scale)
            detections, prototypes, _ = self._network(pixels)
            found = pick(detections[0], len(self.names), CONFIDENCE)
            tiles.append((box, draw_masks(found, prototypes[0], grid, box, image.shape)[0]))
        return reconstruct(tiles, reach=max(1.0, 2 / scale), smallest=least_area(size), veto=self._veto)


def _prepare(image: np.ndarray, box: Box, scale: float) -> tuple[np.ndarray, Grid]:
    """A tile as the network takes it, and where its prototypes will lie in the photo."""
    x0, y0, x1, y1 = box
    width, height = (max(1, round(side * scale)) for side in (x1 - x0, y1 - y0))
    pixels = resample(image[y0:y1, x0:x1], width, height)
    pixels = cv2.copyMakeBorder(pixels, 0, -height % _STRIDE, 0, -width % _STRIDE, cv2.BORDER_CONSTANT, value=PADDING)
    return pixels[None], Grid(x0, y0, PROTOTYPE_STRIDE * (x1 - x0) / width, PROTOTYPE_STRIDE * (y1 - y0) / height)


def _sure_size(objects: Instances) -> float | None:
    sure = objects.scores > _SURE
    return float(np.median(objects.diameters[sure])) if sure.any() else None


def _fits(objects: Instances, size: float) -> bool:
    found = _sure_size(objects)
    return found is not None and np.median(objects.scores) > 0.8 and abs(math.log(found / size)) <= _SAME_SIZE


def _evidence(objects: Instances) -> float:
    """The area that sure objects cover. Parts of objects, and groups of them, get lower scores than whole ones."""
    return float(objects.areas @ (objects.scores - _SURE).clip(0) ** 2)
