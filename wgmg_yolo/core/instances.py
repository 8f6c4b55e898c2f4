"""The one result type: objects in a photo, each with a mask cropped to its box."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import scipy
from numpy.typing import ArrayLike

from wgmg_yolo.core.stacks import Borders, Stack, stacked

Box = tuple[int, int, int, int]
"""x0, y0, x1, y1 in pixels. 0 is the first pixel's edge, so x1 and y1 are exclusive."""


class Patch(NamedTuple):
    """A boolean mask whose top-left pixel lies at (x, y)."""

    x: int
    y: int
    mask: np.ndarray

    @classmethod
    def from_pixels(cls, rows: np.ndarray, columns: np.ndarray) -> Patch:
        """The tight patch that holds these pixels."""
        if not len(rows):
            return NO_PATCH
        x, y = int(columns.min()), int(rows.min())
        mask = np.zeros((rows.max() - y + 1, columns.max() - x + 1), bool)
        mask[rows - y, columns - x] = True
        return cls(x, y, mask)

    @classmethod
    def union(cls, parts: Iterable[Patch]) -> Patch:
        """The pixels of all these patches in one."""
        parts = [part for part in parts if part.mask.size]
        if len(parts) < 2:
            return parts[0] if parts else NO_PATCH
        x0, y0, x1, y1 = zip(*(part.box for part in parts), strict=True)
        box = min(x0), min(y0), max(x1), max(y1)
        return cls(box[0], box[1], np.any([part.within(box) for part in parts], axis=0))

    @property
    def box(self) -> Box:
        height, width = self.mask.shape
        return self.x, self.y, self.x + width, self.y + height

    @property
    def window(self) -> tuple[slice, slice]:
        """The index of this patch in an image."""
        x0, y0, x1, y1 = self.box
        return slice(y0, y1), slice(x0, x1)

    def tight(self) -> Patch:
        """The same pixels in the smallest box; an empty mask becomes 0 x 0."""
        if not self.mask.size:
            return self
        x, y, width, height = cv2.boundingRect(self.mask.view(np.uint8))
        return Patch(self.x + x, self.y + y, self.mask[y : y + height, x : x + width].copy())

    def within(self, box: Box) -> np.ndarray:
        """The mask as seen through `box`, False where the patch does not reach."""
        seen = np.zeros((box[3] - box[1], box[2] - box[0]), bool)
        x0, y0, x1, y1 = intersect(self.box, box)
        if x0 < x1 and y0 < y1:
            part = self.mask[y0 - self.y : y1 - self.y, x0 - self.x : x1 - self.x]
            seen[y0 - box[1] : y1 - box[1], x0 - box[0] : x1 - box[0]] = part
        return seen

    def clipped(self, box: Box) -> Patch:
        """The tight part that lies in `box`."""
        x0, y0, x1, y1 = intersect(self.box, box)
        return Patch(x0, y0, self.within((x0, y0, max(x0, x1), max(y0, y1)))).tight()


NO_PATCH = Patch(0, 0, np.zeros((0, 0), bool))


def intersect(a: Box, b: Box) -> Box:
    """The common part of two boxes; its sides cross where there is none."""
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


@dataclass(frozen=True, eq=False)
class Instances:
    """Objects in one frame. Memory follows the objects' own pixels, never objects x frame."""

    frame: tuple[int, int]  # height, width
    boxes: np.ndarray  # (N, 4) int, see `Box`
    masks: Sequence[np.ndarray]  # N boolean arrays, each the shape of its box
    scores: np.ndarray  # (N,) in 0..1
    classes: np.ndarray  # (N,) int

    def __post_init__(self) -> None:
        count = len(self.masks)
        if self.boxes.shape != (count, 4) or self.scores.shape != (count,) or self.classes.shape != (count,):
            raise ValueError(f"{count} masks need boxes of shape ({count}, 4) and {count} scores and classes")
        if self.boxes.dtype.kind != "i" or self.classes.dtype.kind != "i":
            raise ValueError("boxes and classes must be integers")
        if (self.boxes[:, :2] < 0).any() or (self.boxes[:, 2:] > self.frame[::-1]).any():
            raise ValueError(f"a box lies outside the frame of {self.frame[1]} x {self.frame[0]} px")
        if not ((self.scores >= 0) & (self.scores <= 1)).all():
            raise ValueError("scores must lie between 0 and 1")
        for mask, width, height in zip(self.masks, *(self.boxes[:, 2:] - self.boxes[:, :2]).T.tolist(), strict=True):
            if mask.shape != (height, width) or mask.dtype != bool or not mask.size:
                raise ValueError("each mask must be a non-empty boolean array with the shape of its box")

    @classmethod
    def from_patches(
        cls, frame: Sequence[int], patches: Iterable[Patch], scores: ArrayLike = 1.0, classes: ArrayLike = 0
    ) -> Instances:
        """From tight patches. A patch of size 0 holds no object and is left out, with its score and class."""
        patches = list(patches)
        present = np.array([patch.mask.size > 0 for patch in patches], bool)
        return cls(
            (frame[0], frame[1]),
            np.array([patch.box for patch in patches], np.int32).reshape(-1, 4)[present],
            [patch.mask for patch in patches if patch.mask.size],
            np.broadcast_to(np.asarray(scores, np.float32), present.shape)[present],
            np.broadcast_to(np.asarray(classes, np.int32), present.shape)[present],
        )

    @classmethod
    def empty(cls, frame: Sequence[int]) -> Instances:
        return cls.from_patches(frame, [])

    @classmethod
    def from_label_image(cls, labels: np.ndarray, classes: ArrayLike = 0) -> Instances:
        """From an image in which object i has the value i + 1. `classes` is indexed by i."""
        classes = np.asarray(classes)
        patches = [
            Patch(window[1].start, window[0].start, labels[window] == index + 1) if window else NO_PATCH
            for index, window in enumerate(scipy.ndimage.find_objects(labels, classes.size if classes.ndim else 0))
        ]
        return cls.from_patches(labels.shape, patches, classes=classes)

    @classmethod
    def concatenate(cls, parts: Sequence[Instances]) -> Instances:
        """All objects of one or more results in the same frame."""
        if len({part.frame for part in parts}) != 1:
            raise ValueError("only results of one frame can be concatenated")
        return cls(
            parts[0].frame,
            np.concatenate([part.boxes for part in parts]),
            [mask for part in parts for mask in part.masks],
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.classes for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.masks)

    def __iter__(self) -> Iterator[Patch]:
        return iter(self.patches)

    def __getitem__(self, selection: np.ndarray | Sequence[int] | slice) -> Instances:
        """The objects picked by indices, a boolean array or a slice."""
        picked = np.arange(len(self))[selection]
        if len(picked) == len(self) and (picked == np.arange(len(self))).all():
            return self  # with all that it has worked out
        masks = [self.masks[index] for index in picked.tolist()]
        chosen = Instances(self.frame, self.boxes[picked], masks, self.scores[picked], self.classes[picked])
        if "areas" in vars(self):
            vars(chosen)["areas"] = self.areas[picked]
        return chosen

    def patch(self, index: int) -> Patch:
        """One object, without making the list of all."""
        x, y = self.boxes[index, :2].tolist()
        return Patch(x, y, self.masks[index])

    @cached_property
    def patches(self) -> list[Patch]:
        return [Patch(x, y, mask) for (x, y), mask in zip(self.boxes[:, :2].tolist(), self.masks, strict=True)]

    @cached_property
    def areas(self) -> np.ndarray:
        """(N,) in pixels."""
        return np.array([np.count_nonzero(mask) for mask in self.masks], np.int64)

    @cached_property
    def stacks(self) -> list[Stack]:
        return list(stacked(self.masks))

    @cached_property
    def borders(self) -> Borders:
        return Borders.of(self.stacks)

    @property
    def diameters(self) -> np.ndarray:
        """(N,) diameter of the disc with each object's area."""
        return 2 * np.sqrt(self.areas / np.pi)

    @property
    def typical_size(self) -> float:
        """The median diameter, which is a photo's "object size"; 0 when there are no objects."""
        return float(np.median(self.diameters)) if len(self) else 0.0

    @property
    def box_centres(self) -> np.ndarray:
        """(N, 2) x, y."""
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    def without(self, indices: np.ndarray | Sequence[int]) -> Instances:
        return self[np.setdiff1d(np.arange(len(self)), indices)]

    def with_classes(self, classes: ArrayLike) -> Instances:
        """It keeps what has been worked out of the masks."""
        changed = replace(self, classes=np.asarray(classes, np.int32))
        vars(changed).update({name: value for name, value in vars(self).items() if name != "classes"})
        return changed

    def cropped(self, box: Box) -> Instances:
        """What lies in `box`, with the box as the new frame."""
        x0, y0, x1, y1 = box
        patches = [Patch(part.x - x0, part.y - y0, part.mask) for part in (patch.clipped(box) for patch in self)]
        return Instances.from_patches((y1 - y0, x1 - x0), patches, self.scores, self.classes)

    def label_image(self) -> np.ndarray:
        """A frame in which object i has the value i + 1. Later objects cover earlier ones."""
        labels = np.zeros(self.frame, np.int32)
        for index, patch in enumerate(self):
            labels[patch.window][patch.mask] = index + 1
        return labels

    def union(self) -> np.ndarray:
        """A boolean frame that is True on every object."""
        covered = np.zeros(self.frame, bool)
        for patch in self:
            covered[patch.window] |= patch.mask
        return covered

    def full_frames(self) -> np.ndarray:
        """(N, H, W) uint8, only for other libraries that demand it: this costs objects x frame."""
        frames = np.zeros((len(self), *self.frame), np.uint8)
        for frame, patch in zip(frames, self, strict=True):
            frame[patch.window] = patch.mask
        return frames

    def in_reading_order(self) -> Instances:
        return self[np.lexsort(self.box_centres.T)]
