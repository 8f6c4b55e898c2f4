"""A trained model as a segmenter: resample to the trained object size, run the tiles, reconstruct."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from wgmg_yolo.core.images import PADDING, resample, rescale
from wgmg_yolo.core.instances import Box, Instances
from wgmg_yolo.core.limits import check_found
from wgmg_yolo.core.overlap import overlaps
from wgmg_yolo.core.segmenter import SMALLEST_OBJECT_SIZE, Segmentation, least_area, size_doubts
from wgmg_yolo.decode.detections import CONFIDENCE, draw_masks, pick
from wgmg_yolo.decode.masks import Grid, on_host
from wgmg_yolo.measure.looks import looks_doubts
from wgmg_yolo.runtime.count_check import count_doubts, head_estimate
from wgmg_yolo.runtime.files import open_network
from wgmg_yolo.tiling.plan import plan_tiles
from wgmg_yolo.tiling.reconstruct import reconstruct

AP_FLOOR = 0.01
"""The score down to which AP ranks detections."""
_METHOD_VERSION = 3  # Raise it when the masks would change, so that earlier records are not reused.
_TILE = 640  # network pixels, at most
_OVERLAP = 1.5  # object sizes
_STRIDE = 32
_USUAL_SIZE = 30.0  # network pixels across an object, as in our tiles. A stock model does not record its own.
_SAME_SIZE = math.log(1.25)  # the network is trained on sizes this far either side of its own
_NEAR_SIZE = math.log(1.8)
_SURE = 0.6
_TRIAL_TILES, _CONVINCING = 4, 10  # tiles that may show a size to be wrong, and objects that show another to be right
_BLANK = 6  # levels of 255. Where no neighbouring cells of 8 network pixels differ by more, there is only background.


class _OtherSizeError(Exception):
    pass


class _Pass(NamedTuple):
    """One run of the network over a photo."""

    objects: Instances
    unsure: Instances  # those under the confidence, if they were asked for
    head_count: float | None
    suppression_rate: float
    blank: bool  # every tile was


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
        doubts += looks_doubts(image, objects, self._facts.get("looks"))
        if not len(objects) and not result.blank:
            doubts.append("the model finds nothing, though the photo is not blank; is it another crop?")
        details = {"object_size": round(size, 2), "suppression_rate": result.suppression_rate}
        return Segmentation.of(objects, doubts, head_count=result.head_count, **details), result.unsure

    def _search(self, image: np.ndarray, size: float, floor: float) -> tuple[float, _Pass]:
        """The result at the photo's own object size, which is first assumed to be `size`."""
        size, result = self._first_look(image, size, floor)
        tried = {size: result}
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

    def _first_look(self, image: np.ndarray, size: float, floor: float) -> tuple[float, _Pass]:
        """At `size`, unless the middle tiles show nothing of that size and a far cheaper look shows larger objects."""
        with suppress(_OtherSizeError):
            return size, self._run(image, size, floor, on_trial=True)
        for power in range(int(math.log2(min(image.shape[:2]) / size / 3)), 0, -1):
            result = self._run(image, size * 2**power, floor)
            if len(result.objects) >= _CONVINCING and _fits(result.objects, size * 2**power, _NEAR_SIZE):
                return size * 2**power, result
        return size, self._run(image, size, floor)

    def _search_blindly(self, image: np.ndarray, filling: float, floor: float) -> tuple[float, _Pass]:
        """For a stock model: the whole frame as `yolo predict` shows it, or tiles where those find clearly more."""
        halvings = math.ceil(math.log2(max(filling / self.trained_size, 1)))
        sizes = {filling, self.trained_size, *(filling / 2**power for power in range(halvings))}
        tried = {size: self._run(image, size, floor) for size in sorted(sizes, reverse=True)}
        size = max(tried, key=lambda size: _evidence(tried[size].objects) * (1.25 if size == filling else 1))
        return size, tried[size]

    def _run(self, image: np.ndarray, size: float, floor: float, on_trial: bool = False) -> _Pass:
        scale = self.trained_size / max(size, SMALLEST_OBJECT_SIZE)
        fixed = self._facts.get("fixed")
        largest = min(fixed) if fixed else max(_TILE, 5 * self.trained_size, self._facts["imgsz"])
        side = int((largest + 0.49) / scale)
        boxes = plan_tiles(image.shape, side, min(round(_OVERLAP * self.trained_size / scale), side // 2), even=True)
        floor = min(floor, self._confidence)
        tiles, counts = self._detect(image, boxes, scale, floor, on_trial and len(boxes) >= 3 * _TRIAL_TILES)
        blank, tiles = not tiles, tiles or [(boxes[0], Instances.empty(image.shape))]
        merge = partial(reconstruct, reach=max(1.0, 2 / scale), smallest=least_area(size), veto=self._facts.get("veto"))
        merged = merge([(box, found[found.scores > self._confidence]) for box, found in tiles])
        unsure = merged.objects[:0]
        if floor < self._confidence:  # Merged apart, so that an unsure mask cannot displace a counted one.
            unsure = merge([(box, found[found.scores <= self._confidence]) for box, found in tiles]).objects
            pairs = overlaps(unsure, merged.objects, least=0.5)
            unsure = unsure.without(pairs.first[pairs.iou > 0.5])
        estimate = head_estimate(counts, boxes, merged.objects, least_area(size)) if counts else None
        return _Pass(merged.objects, unsure, estimate, round(merged.suppression_rate, 4), blank)

    def _detect(
        self, image: np.ndarray, boxes: Sequence[Box], scale: float, floor: float, on_trial: bool
    ) -> tuple[list[tuple[Box, Instances]], list[float]]:
        """The objects of each tile that is not blank, and the count head's estimates. The network runs ahead."""
        tiles, counts, sure = {}, [], 0
        sent: deque[tuple[Box, Grid, int]] = deque()

        def calls() -> Iterator[list[np.ndarray]]:
            middle = np.tile(image.shape[1::-1], 2) / 2
            for box in sorted(boxes, key=lambda box: math.dist(box, middle)):
                pixels = rescale(image[box[1] : box[3], box[0] : box[2]], scale)
                if not _is_blank(pixels):
                    padded, grid = _prepare(pixels, box, self._facts.get("fixed"))
                    sent.append((box, grid, len(padded)))
                    yield [padded[None]]

        for detections, prototypes, *count in self._network.each(calls(), len(boxes)):
            (box, grid, height), found = sent.popleft(), pick(on_host(detections[0]), len(self.names), floor)
            tiles[box] = draw_masks(found, prototypes[0], height, grid, box, image.shape, self._facts["stock"])[0]
            check_found(sure := sure + int((found.scores > self._confidence).sum()))
            counts += [float(one[0]) for one in count]
            if on_trial and len(tiles) == _TRIAL_TILES:
                seen = Instances.concatenate(list(tiles.values()))
                if not _fits(seen[seen.scores > self._confidence], self.trained_size / scale, _NEAR_SIZE):
                    raise _OtherSizeError
        return [(box, tiles[box]) for box in boxes if box in tiles], counts


def _is_blank(pixels: np.ndarray) -> bool:
    rows, columns = (side // 8 for side in pixels.shape[:2])
    if min(rows, columns) < 8:
        return False
    cells = resample(pixels[: 8 * rows, : 8 * columns], columns, rows)  # By a whole factor, which is much faster.
    return bool(cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max() <= _BLANK)


def _prepare(pixels: np.ndarray, box: Box, fixed: list[int] | None) -> tuple[np.ndarray, Grid]:
    """A resampled tile as the network takes it, and where its pixels lie in the photo."""
    (x0, y0, x1, y1), (height, width) = box, pixels.shape[:2]
    below, right = (fixed[0] - height, fixed[1] - width) if fixed else (-height % _STRIDE, -width % _STRIDE)
    pixels = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT, value=PADDING)
    return pixels, Grid(x0, y0, (x1 - x0) / width, (y1 - y0) / height)


def _sure_size(objects: Instances) -> float | None:
    sure = objects.scores > _SURE
    return float(np.median(objects.diameters[sure])) if sure.any() else None


def _fits(objects: Instances, size: float, within: float = _SAME_SIZE) -> bool:
    found = _sure_size(objects)
    return found is not None and np.median(objects.scores) > 0.8 and abs(math.log(found / size)) <= within


def _evidence(objects: Instances) -> float:
    """The area that sure objects cover. Parts of objects, and groups of them, get lower scores than whole ones."""
    return float(objects.areas @ (objects.scores - _SURE).clip(0) ** 2)
