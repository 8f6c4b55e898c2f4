"""A trained model as a segmenter: resample to the trained object size, run the tiles, reconstruct."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.images import PADDING, resample
from wgmg_yolo.core.instances import Box, Instances
from wgmg_yolo.core.overlap import overlaps
from wgmg_yolo.core.segmenter import SMALLEST_OBJECT_SIZE, Segmentation, least_area, size_doubts
from wgmg_yolo.decode.detections import CONFIDENCE, draw_masks, pick
from wgmg_yolo.decode.masks import Grid
from wgmg_yolo.runtime.count_check import count_doubts, head_estimate
from wgmg_yolo.runtime.files import open_network
from wgmg_yolo.tiling.plan import plan_tiles
from wgmg_yolo.tiling.reconstruct import reconstruct

AP_FLOOR = 0.01
"""The score down to which AP ranks detections."""
_METHOD_VERSION = 2  # Raise it when the masks would change, so that earlier records are not reused.
_TILE = 640  # network pixels, at most
_OVERLAP = 1.5  # object sizes
_STRIDE = 32
_USUAL_SIZE = 30.0  # network pixels across an object, as in our tiles. A stock model does not record its own.
_SAME_SIZE = math.log(1.25)  # the network is trained on sizes this far either side of its own
_NEAR_SIZE = math.log(1.8)
_SURE = 0.6


class _Pass(NamedTuple):
    """One run of the network over a photo."""

    objects: Instances
    unsure: Instances  # those under the confidence, if they were asked for
    head_count: float | None
    suppression_rate: float


class TrainedModel:
    """`object_size` (px in the photos) skips the search for it. Objects that score over `confidence` are counted."""

    def __init__(
        self, path: Path, device: str = "cpu", object_size: float | None = None, confidence: float = CONFIDENCE
    ) -> None:
        self._network, digest = open_network(path, device)
        self._facts = self._network.facts
        self.names: list[str] = self._facts["names"]
        self.identity: dict[str, Any] = {"model": path.name, "model_sha256": digest, "object_size": object_size}
        self.identity |= {"confidence": confidence, "method": _METHOD_VERSION}
        self.trained_size: float = self._facts.get("object_size") or _USUAL_SIZE  # px across, as the network sees it
        self.trained_on: list[str] = self._facts.get("trained_on", [])  # fingerprints of photos
        self.count_scatter: float | None = self._facts.get("count_scatter")
        self._given_size, self._confidence = object_size, confidence

    def segment(self, image: np.ndarray) -> Segmentation:
        return self.segment_with_unsure(image, self._confidence)[0]

    def segment_with_unsure(self, image: np.ndarray, floor: float) -> tuple[Segmentation, Instances]:
        """The usual result, and the further objects that score over `floor`, which AP also ranks."""
        filling = self.trained_size * max(image.shape) / (self._facts.get("frame_side") or self._facts["imgsz"])
        if self._given_size or self._facts.get("frame_side"):
            size = self._given_size or filling
            result = self._run(image, size, floor)
        elif self._facts.get("object_size") or self._facts.get("photo_object_size"):
            size, result = self._search(image, self._facts.get("photo_object_size") or self.trained_size, floor)
        else:
            size, result = self._search_blindly(image, filling, floor)
        objects = result.objects
        doubts = size_doubts(objects) + count_doubts(len(objects), result.head_count, self.count_scatter)
        if len(objects) and np.median(objects.scores) < _SURE:
            doubts.append("the model is unsure of most objects; it may need more training or photos like this one")
        details = {"object_size": round(size, 2), "suppression_rate": result.suppression_rate}
        return Segmentation.of(objects, doubts, head_count=result.head_count, **details), result.unsure

    def _search(self, image: np.ndarray, size: float, floor: float) -> tuple[float, _Pass]:
        """The result at the photo's own object size, which is first assumed to be `size`."""
        tried = {size: self._run(image, size, floor)}
        first = tried[size].objects
        if not _fits(first, size) and _fits(first, size, _NEAR_SIZE):  # Sure already, and only a little out.
            size = round(max(_sure_size(first) or size, SMALLEST_OBJECT_SIZE), 2)
            tried[size] = self._run(image, size, floor)
        if _fits(tried[size].objects, size):
            return size, tried[size]
        powers = range(-2, 1 + int(math.log2(max(min(image.shape[:2]) / size, 1))))
        for other in (size * 2.0**power for power in powers if power):
            # A closer look costs four times as much as the last, so it is taken only where it is affordable.
            if other >= SMALLEST_OBJECT_SIZE and (other > size / 3 or max(image.shape) / other < 100):
                tried[other] = self._run(image, other, floor)
        size = max(tried, key=lambda assumed: _evidence(tried[assumed].objects))
        found = _sure_size(tried[size].objects)
        if found and abs(math.log(found / size)) > _SAME_SIZE:
            size = round(max(found, SMALLEST_OBJECT_SIZE), 2)
            return size, self._run(image, size, floor)
        return size, tried[size]

    def _search_blindly(self, image: np.ndarray, filling: float, floor: float) -> tuple[float, _Pass]:
        """For a stock model: the whole frame as `yolo predict` shows it, or tiles where those find clearly more."""
        halvings = math.ceil(math.log2(max(filling / self.trained_size, 1)))
        sizes = {filling, self.trained_size, *(filling / 2**power for power in range(halvings))}
        tried = {size: self._run(image, size, floor) for size in sorted(sizes, reverse=True)}
        size = max(tried, key=lambda size: _evidence(tried[size].objects) * (1.25 if size == filling else 1))
        return size, tried[size]

    def _run(self, image: np.ndarray, size: float, floor: float) -> _Pass:
        scale = self.trained_size / max(size, SMALLEST_OBJECT_SIZE)
        fixed = self._facts.get("fixed")
        largest = min(fixed) if fixed else max(_TILE, 5 * self.trained_size, self._facts["imgsz"])
        side = int((largest + 0.49) / scale)
        boxes = plan_tiles(image.shape, side, min(round(_OVERLAP * self.trained_size / scale), side // 2), even=True)
        sure, unsure, counts = [], [], []
        for box in boxes:
            pixels, grid = _prepare(image, box, scale, fixed)
            detections, prototypes, *count = self._network(pixels)
            found = pick(detections[0], len(self.names), min(floor, self._confidence))
            objects = draw_masks(found, prototypes[0], pixels.shape[1], grid, box, image.shape, self._facts["stock"])[0]
            sure.append((box, objects[objects.scores > self._confidence] if floor < self._confidence else objects))
            unsure.append((box, objects[objects.scores <= self._confidence]))
            counts += [float(one[0]) for one in count]
        merge = partial(reconstruct, reach=max(1.0, 2 / scale), smallest=least_area(size), veto=self._facts.get("veto"))
        merged = merge(sure)
        # Merged apart, so that an unsure mask cannot displace a counted one.
        others = merge(unsure).objects if floor < self._confidence else merged.objects[:0]
        pairs = overlaps(others, merged.objects, least=0.5)
        estimate = head_estimate(counts, boxes, merged.objects, least_area(size)) if counts else None
        rate = round(merged.suppression_rate, 4)
        return _Pass(merged.objects, others.without(pairs.first[pairs.iou > 0.5]), estimate, rate)


def _prepare(image: np.ndarray, box: Box, scale: float, fixed: list[int] | None) -> tuple[np.ndarray, Grid]:
    """A tile as the network takes it, and where its pixels lie in the photo."""
    x0, y0, x1, y1 = box
    width, height = (max(1, round(side * scale)) for side in (x1 - x0, y1 - y0))
    below, right = (fixed[0] - height, fixed[1] - width) if fixed else (-height % _STRIDE, -width % _STRIDE)
    pixels = resample(image[y0:y1, x0:x1], width, height)
    pixels = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT, value=PADDING)
    return pixels[None], Grid(x0, y0, (x1 - x0) / width, (y1 - y0) / height)


def _sure_size(objects: Instances) -> float | None:
    sure = objects.scores > _SURE
    return float(np.median(objects.diameters[sure])) if sure.any() else None


def _fits(objects: Instances, size: float, within: float = _SAME_SIZE) -> bool:
    found = _sure_size(objects)
    return found is not None and np.median(objects.scores) > 0.8 and abs(math.log(found / size)) <= within


def _evidence(objects: Instances) -> float:
    """The area that sure objects cover. Parts of objects, and groups of them, get lower scores than whole ones."""
    return float(objects.areas @ (objects.scores - _SURE).clip(0) ** 2)
