"""Masks of like size in one array, so that one call of NumPy or OpenCV serves hundreds of objects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

_PIXELS = 2**20  # in a stack, so that it stays in the CPU's cache


def alike_in_size(sizes: np.ndarray) -> Iterator[np.ndarray]:
    """Indices into (N, 2) `sizes`, in groups whose sides differ by under two times. Empty sizes are left out."""
    present = np.flatnonzero((sizes > 0).all(1))
    if not len(present):
        return
    sides = sizes[present].clip(16)
    kinds = np.log2(sides.max(0) / sides).astype(int) @ (64, 1)
    order = np.lexsort((sides[:, 0], kinds))
    for group in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        most = max(1, _PIXELS // int(sides[group].max(0).prod(dtype=np.int64)))
        yield from (present[group[start : start + most]] for start in range(0, len(group), most))


Stack = tuple[np.ndarray, np.ndarray]
"""Indices, and their masks as (n, H, W) uint8: each at the top left, with an empty row and column after it."""


def stacked(masks: Sequence[np.ndarray]) -> Iterator[Stack]:
    shapes = np.array([mask.shape for mask in masks], int).reshape(-1, 2)
    for group in alike_in_size(shapes):
        stack = np.zeros((len(group), *shapes[group].max(0) + 1), bool)
        for layer, index, (height, width) in zip(stack, group.tolist(), shapes[group].tolist(), strict=True):
            layer[:height, :width] = masks[index]
        yield group, stack.view(np.uint8)


def contours(stack: np.ndarray) -> tuple[Sequence[np.ndarray], np.ndarray]:
    """OpenCV's (K, 1, 2) rings of all parts and holes, with the layers one under another, and each ring's layer."""
    rings = cv2.findContours(stack.reshape(-1, stack.shape[2]), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return rings, np.array([ring.item(1) for ring in rings], int) // stack.shape[1]


class Borders(NamedTuple):
    """Rings through the centres of masks' border pixels, laid end to end in the order of their masks."""

    points: np.ndarray  # (P, 2) int32 x, y within the mask's box
    sizes: np.ndarray  # (R,) points in each ring
    owners: np.ndarray  # (R,) the mask of each ring

    @classmethod
    def of(cls, stacks: Sequence[Stack]) -> Borders:
        rings: list[np.ndarray] = []
        rows = [np.zeros((0, 2), int)]  # each ring's owner, and the top of its layer
        for group, stack in stacks:
            found, layers = contours(stack)
            rings += found
            rows.append(np.column_stack([group[layers], layers * stack.shape[1]]))
        table = np.concatenate(rows)
        order = np.argsort(table[:, 0], kind="stable")
        rings = [rings[index] for index in order.tolist()]
        sizes = np.array(list(map(len, rings)), int)
        points = np.concatenate([np.zeros((0, 1, 2), np.int32), *rings])[:, 0]
        points[:, 1] -= table[order, 1].astype(np.int32).repeat(sizes)
        return cls(points, sizes, table[order, 0])

    @property
    def starts(self) -> np.ndarray:
        return self.sizes.cumsum() - self.sizes

    def following(self) -> np.ndarray:
        """(P, 2) the next point along each ring."""
        following = np.roll(self.points, -1, 0)
        following[self.starts + self.sizes - 1] = self.points[self.starts]
        return following

    def main_parts(self, least: float) -> Borders:
        """Without holes, and without parts that have under `least` of the area of their mask's largest."""
        if not len(self.owners) or len(self.owners) == self.owners[-1] + 1:
            return self
        (x, y), (next_x, next_y) = self.points.T.astype(np.int64), self.following().T
        areas = np.add.reduceat(next_x * y - x * next_y, self.starts)  # A hole runs the other way, so it is negative.
        largest = np.zeros(self.owners[-1] + 1, np.int64)
        np.maximum.at(largest, self.owners, areas)
        kept = (areas >= 0) & (areas >= least * largest[self.owners])
        return Borders(self.points[kept.repeat(self.sizes)], self.sizes[kept], self.owners[kept])

    def points_per_mask(self) -> np.ndarray:
        return np.bincount(self.owners, self.sizes).astype(int)


def pieces(values: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """`values` cut into consecutive parts of these sizes."""
    return [values[end - size : end] for end, size in zip(sizes.cumsum().tolist(), sizes.tolist(), strict=True)]
