"""COCO run-length masks, made and read straight from a box's mask with no frame in between."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from wgmg_yolo.core.instances import NO_PATCH, Instances, Patch
from wgmg_yolo.core.limits import check_labelled


def encode_rles(objects: Instances) -> list[str]:
    """The `counts` of the compressed form. Runs go down the columns of the frame, starting with background."""
    if not len(objects):
        return []
    height, width = objects.frame
    span = height * width + 1
    keys = []  # of each change: its object's index times `span`, plus its place in the frame
    for group, stack in objects.stacks:
        flat = stack.mT.ravel().view(bool)
        layers, within = np.divmod(np.flatnonzero(np.diff(flat, prepend=False)), stack[0].size)
        x, y = np.divmod(within, stack.shape[1])
        corners = group * span + objects.boxes[group, :2] @ np.array([height, 1])
        keys.append(corners[layers] + x * height + y)
    changes = np.sort(np.concatenate(keys), kind="stable")
    repeated = changes[1:] == changes[:-1]  # A run that goes on in the next column has no change there.
    changes = changes[~(np.append(repeated, False) | np.append(False, repeated))]
    ends = np.arange(1, len(objects) + 1) * span - 1
    owner, bounds = np.divmod(np.sort(np.append(changes[changes % span < span - 1], ends), kind="stable"), span)
    place = _numbered(np.bincount(owner))[1]
    return _pack(np.where(place > 0, np.diff(bounds, prepend=0), bounds), place)


def _pack(runs: np.ndarray, place: np.ndarray) -> list[str]:
    """The inverse of `_unpack`, given each run's place in its mask."""
    numbers = np.where(place > 2, runs - np.roll(runs, 2), runs)
    digits = np.frexp(np.where(numbers < 0, ~numbers, numbers))[1] // 5 + 1  # with room for the sign
    number, digit = _numbered(digits)
    codes = 48 + (numbers[number] >> 5 * digit & 31) + 32 * (digit + 1 < digits[number])
    text = codes.astype(np.uint8).tobytes().decode("ascii")
    return [text[start:end] for start, end in pairwise([*(digits.cumsum() - digits)[place == 0].tolist(), len(text)])]


def decode_rles(masks: Sequence[str | Sequence[int]], frame: Sequence[int]) -> list[Patch]:
    """Tight patches from the `counts` of either form. All of a photo's masks are decoded in one pass."""
    if not masks:
        return []
    height, width = frame
    texts = iter(_unpack([counts for counts in masks if isinstance(counts, str)]))
    lists = [next(texts) if isinstance(counts, str) else np.asarray(counts, np.int64) for counts in masks]
    owner, place = _numbered(np.array([len(runs) for runs in lists]))
    runs = np.concatenate(lists)
    if (runs < 0).any() or (np.bincount(owner, runs, len(masks)) != height * width).any():
        raise ValueError(f"the runs do not fill a frame of {width} x {height} px")
    filled = (place % 2 == 1) & (runs > 0)
    ends, runs, owner = (runs.cumsum() - owner * height * width)[filled], runs[filled], owner[filled]
    patches = [NO_PATCH] * len(masks)
    if not len(runs):
        return patches

    (left, top), (right, bottom) = np.divmod(ends - runs, height), np.divmod(ends - 1, height)
    present, first, box = np.unique(owner, return_index=True, return_inverse=True)
    x, y = left[first], np.minimum.reduceat(np.where(left < right, 0, top), first)
    widths = np.maximum.reduceat(right, first) + 1 - x
    heights = np.maximum.reduceat(np.where(left < right, height - 1, bottom), first) + 1 - y
    # The boxes lie end to end in one buffer, column by column, so that each run is one stretch of it.
    offsets = np.concatenate([[0], (widths * heights).cumsum()])
    check_labelled(len(present), offsets[-1])
    starts = offsets[box] + (left - x[box]) * heights[box] + top - y[box]
    stretches = np.diff(np.column_stack([starts, starts + runs]).ravel(), prepend=0, append=offsets[-1])
    pixels = np.repeat(np.arange(len(stretches)) % 2 == 1, stretches)
    for index, x0, y0, w, h, at in np.column_stack([present, x, y, widths, heights, offsets[:-1]]).tolist():
        patches[index] = Patch(x0, y0, pixels[at : at + w * h].reshape(w, h).T.copy())
    return patches


def _numbered(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes laid end to end: each item's group, and its place in it."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    return group, np.arange(len(group)) - (sizes.cumsum() - sizes)[group]


def _unpack(texts: Sequence[str]) -> list[np.ndarray]:
    """Run lengths from COCO's strings. pycocotools can only unpack one into a whole frame.

    Each character holds 5 bits of a signed number and a "more follows" bit. From the fourth number on, each is
    the difference from the run two places back.
    """
    if not texts:
        return []
    codes = np.frombuffer("".join(texts).encode("ascii"), np.uint8).astype(np.int64) - 48
    text_ends = np.cumsum([len(text) for text in texts])
    if not all(texts) or (codes[text_ends - 1] & 32).any():
        raise ValueError("the run lengths are cut short")
    last = np.flatnonzero((codes & 32) == 0)
    digits = np.diff(last, prepend=-1)
    runs = np.add.reduceat((codes & 31) << 5 * _numbered(digits)[1], last - digits + 1)
    runs -= np.where(codes[last] & 16, 1 << 5 * digits, 0)
    ends = np.searchsorted(last, text_ends)
    place = _numbered(np.diff(ends, prepend=0))[1]
    for start in (1, 2):
        chain = np.flatnonzero((place >= start) & (place % 2 == start % 2))
        totals = np.concatenate([[0], runs[chain].cumsum()])
        runs[chain] = totals[1:] - totals[np.arange(len(chain)) - (place[chain] - start) // 2]
    return [runs[start:end] for start, end in pairwise([0, *ends.tolist()])]
