"""Training tiles: cut from the labelled photos at one object size, and composed from the objects found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pseudolabel.compose import Cutout, add_clutter, add_objects, cut_out, without_objects
from pseudolabel.dataset import LabelledPhoto, hold_out, replacing_dataset
from wgmg_yolo.core.errors import WgmgError
from wgmg_yolo.core.images import PADDING, rescale
from wgmg_yolo.core.instances import Box, Instances
from wgmg_yolo.core.segmenter import Segmentation, least_area
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample
from wgmg_yolo.tiling.plan import plan_tiles

TILE = 256
OBJECT_SIZE = 30.0
"""Pixels across a typical object in a tile."""
_VALIDATION_TILES = 16


@dataclass(frozen=True)
class Region:
    """A labelled photo, or the part of it in `box`."""

    source: LabelledPhoto
    box: Box | None = None

    @property
    def name(self) -> str:
        return self.source.photo.name + (" (x {0}-{2}, y {1}-{3})".format(*self.box) if self.box else "")

    def read(self) -> tuple[np.ndarray, Segmentation]:
        image, labels = self.source.read()
        if self.box is None:
            return image, labels
        x0, y0, x1, y1 = self.box
        objects, aside, left = (
            part.cropped(self.box) for part in (labels.objects, labels.set_aside, labels.unexplained)
        )
        return image[y0:y1, x0:x1], Segmentation(objects, aside, left)


def split_regions(labelled: Sequence[LabelledPhoto]) -> tuple[list[Region], list[Region]]:
    """Training and held-out regions: whole photos, or two parts of the only photo that has objects."""
    if sum(one.count for one in labelled) < 4:
        raise WgmgError(
            "the photos gave fewer than 4 objects to learn from; see dataset/images.csv and dataset/previews/, "
            "and point at an object with --example X,Y"
        )
    training, held_out = hold_out([Region(one) for one in labelled], [one.count > 0 for one in labelled])
    if held_out:
        return training, held_out
    only = max(labelled, key=lambda one: one.count)
    objects = only.load().objects
    height, width = objects.frame
    axis = int(np.ptp(objects.box_centres, axis=0).argmax())
    line = int(np.quantile(objects.box_centres[:, axis], 0.75))
    boxes = (
        ((0, 0, width, line), (0, line, width, height)) if axis else ((0, 0, line, height), (line, 0, width, height))
    )
    return [Region(only, boxes[0]), *(Region(one) for one in labelled if one is not only)], [Region(only, boxes[1])]


def write_tiles(
    root: Path,
    training: Sequence[Region],
    held_out: Sequence[Region],
    names: Sequence[str],
    count: int,
    augment: bool = True,
) -> tuple[Path, float]:
    """About `count` training tiles. Returns `data.yaml` and the objects' typical size in the photos' pixels."""
    random = np.random.default_rng(0)
    # Each photo is scaled by its own objects, and one that has none by those of the rest.
    typical = float(
        np.median([region.source.load().objects.typical_size for region in training if region.source.count])
    )
    with replacing_dataset(root) as draft:
        for number, region in enumerate(training):
            sheet = _Sheet(region, typical)
            for index in range(max(1, count // len(training) // (1 if region.source.count else 4))):
                _write(draft, "train", f"{number:03}-{index:04}", *sheet.random_tile(random, len(names) == 1, augment))
        for number, region in enumerate(held_out[:_VALIDATION_TILES]):
            sheet = _Sheet(region, typical)
            tiles = [np.s_[y0:y1, x0:x1] for x0, y0, x1, y1 in plan_tiles(sheet.labels.shape, TILE, 0)]
            tiles.sort(key=lambda tile: -np.count_nonzero(sheet.labels[tile]))
            for index, tile in enumerate(tiles[: max(1, _VALIDATION_TILES // len(held_out))]):
                _write(draft, "val", f"{number:03}-{index:04}", sheet.image[tile], sheet.labels[tile], sheet.classes)
    return write_data_yaml(root, names), round(typical, 2)


def _write(root: Path, split: str, stem: str, image: np.ndarray, labels: np.ndarray, classes: np.ndarray) -> None:
    # Padded to the full size, or Ultralytics would enlarge it.
    image = cv2.copyMakeBorder(
        image, 0, TILE - len(image), 0, TILE - image.shape[1], cv2.BORDER_CONSTANT, value=PADDING
    )
    present = np.unique(labels[labels > 0])
    numbers = np.zeros(len(classes) + 1, np.int32)
    numbers[present] = np.arange(1, len(present) + 1)
    labels = np.pad(numbers[labels], [(0, TILE - side) for side in labels.shape])
    objects = Instances.from_label_image(labels, classes[present - 1])
    write_sample(root, split, stem, image, objects[objects.areas >= least_area(OBJECT_SIZE)])


class _Sheet:
    """A region at the training scale."""

    def __init__(self, region: Region, usual_size: float) -> None:
        image, found = region.read()
        self._scale = OBJECT_SIZE / (found.objects.typical_size or usual_size)
        self.image = np.ascontiguousarray(rescale(image, self._scale))
        # Tiles are cut from the full-resolution labels, so that their outlines are rounded to pixels only once.
        self._full_labels = found.objects.label_image().astype(np.float32)
        self._to_full = np.divide(image.shape[1::-1], self.image.shape[1::-1])
        self.labels = self._labels(np.eye(2, 3), self.image.shape[1::-1])
        self.classes = found.objects.classes
        self._centres = found.objects.box_centres * self._scale
        self._others = found.set_aside.box_centres * self._scale
        self._cutouts: list[Cutout] = cut_out(self.image, self.labels, self.classes)

    def _labels(self, to_sheet: np.ndarray, size: Sequence[int]) -> np.ndarray:
        """`to_sheet` maps pixel indices of the result to those of `image`."""
        to_full = to_sheet * self._to_full[:, None]
        to_full[:, 2] += (self._to_full - 1) / 2
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self._full_labels, to_full, tuple(size), flags=flags).astype(np.int32)

    def random_tile(
        self, random: np.random.Generator, retint: bool, augment: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A picture, its label image, and each label's class. Do not `retint` where colour may decide a class."""
        size = np.array(self.image.shape[1::-1])
        # Mostly near objects; also near what was set aside, and anywhere, to learn what is not produce.
        spots = self._others if random.random() < 0.1 else self._centres
        centre = random.random(2) * size
        if len(spots) and random.random() < 0.75:
            centre = spots[random.integers(len(spots))] + random.uniform(-0.4, 0.4, 2) * TILE
        # At inference a photo's edge lies on the tile's edge, or next to padding.
        margin = np.minimum(size / 2, random.choice((0.42, 0.5)) * TILE)
        angle = random.uniform(0, 2 * np.pi) if random.random() < 0.5 else random.integers(4) * np.pi / 2
        angle *= augment
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        to_sheet = np.column_stack([turn, np.round(centre.clip(margin, size - margin) - turn.sum(1) * TILE / 2)])
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        image = cv2.warpAffine(self.image, to_sheet, (TILE, TILE), flags=flags, borderValue=PADDING)
        labels = self._labels(to_sheet, (TILE, TILE))
        if not augment:
            return image, labels, self.classes
        # A photo with thousands of objects is varied enough; one with dozens needs new arrangements.
        composed = self._cutouts and random.random() < np.clip(300 / len(self._centres), 0.2, 0.5)
        if composed and random.random() < 0.3 and (labels > 0).mean() < 0.3:
            image, labels = without_objects(image, labels), np.zeros_like(labels)
        if random.random() < 0.4:
            image = add_clutter(random, image, labels)
        if composed:
            return add_objects(random, image, labels, self.classes, self._cutouts, retint)
        return image, labels, self.classes
