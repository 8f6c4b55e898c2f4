"""COCO run-length masks, made and read straight from a box's mask with no frame in between."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from wgmg_yolo.core.instances import Patch


def encode_rle(patch: Patch, frame: Sequence[int]) -> dict[str, Any]:
    """The compressed form. Runs go down the columns of the frame, starting with background."""
    height, width = frame
    columns = np.zeros((patch.mask.shape[1], patch.mask.shape[0] + 2), bool)
    columns[:, 1:-1] = patch.mask.T
    x, y = np.nonzero(columns[:, 1:] != columns[:, :-1])
    changes = (x + patch.x) * height + y + patch.y
    if patch.mask.shape[0] == height:  # A run that goes on in the next column has no change there.
        changes, uses = np.unique(changes, return_counts=True)
        changes = changes[uses == 1]
    bounds = np.concatenate([[0], changes[changes < height * width], [height * width]])
    packed = coco_mask.frPyObjects({"size": [height, width], "counts": bounds[1:] - bounds[:-1]}, height, width)
    return {"size": [height, width], "counts": packed["counts"].decode("ascii")}


def decode_rle(rle: dict[str, Any]) -> Patch:
    """Either form of run-length mask, as a tight patch."""
    height, width = rle["size"]
    runs = _unpack(rle["counts"]) if isinstance(rle["counts"], str) else np.asarray(rle["counts"], np.int64)
    if (runs < 0).any() or runs.sum() != height * width:
        raise ValueError(f"the runs do not fill a frame of {width} x {height} px")
    bounds = runs.cumsum()
    ends = bounds[1::2]
    starts = bounds[0::2][: len(ends)]
    lengths = ends - starts
    columns, rows = np.divmod(np.repeat(ends - lengths.cumsum(), lengths) + np.arange(lengths.sum()), height)
    return Patch.from_pixels(rows, columns)


def _unpack(text: str) -> np.ndarray:
    """Run lengths from COCO's string. pycocotools can only unpack it into a whole frame.

    Each character holds 5 bits of a signed number and a "more follows" bit. From the fourth number on, each is
    the difference from the run two places back.
    """
    codes = np.frombuffer(text.encode("ascii"), np.uint8).astype(np.int64) - 48
    last = np.flatnonzero((codes & 32) == 0)
    first = np.concatenate([[0], last[:-1] + 1])
    sizes = last - first + 1
    runs = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - np.repeat(first, sizes)), first)
    runs -= np.where(codes[last] & 16, 1 << 5 * sizes, 0)
    runs[1::2] = runs[1::2].cumsum()
    runs[2::2] = runs[2::2].cumsum()
    return runs
