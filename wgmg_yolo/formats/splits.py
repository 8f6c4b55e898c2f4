"""Training, validation and test splits that keep each physical sample on one side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import scipy

from wgmg_yolo.core.images import read_or_refuse
from wgmg_yolo.formats.labels import SPLITS, Dataset, Entry

SHARES = (0.7, 0.2, 0.1)
_THUMBNAIL = 48  # px a side
_ALIKE = 10  # grey levels by which no pixel of two thumbnails of one photo differs, after resizing or JPEG


def same_samples(photos: Sequence[Path | None], samples: Sequence[Hashable]) -> np.ndarray:
    """A group number for each photo. Photos of one sample share theirs, as do copies of one photo under any name."""
    members = defaultdict(list)
    for index, sample in enumerate(samples):
        members[sample].append(index)
    links = [pair for indices in members.values() for pair in pairwise(indices)] + _copies(photos)
    first, second = np.array(links, int).reshape(-1, 2).T
    return scipy.sparse.csgraph.connected_components(
        scipy.sparse.coo_array((np.ones(len(first)), (first, second)), shape=(len(photos),) * 2)
    )[1]


def _copies(photos: Sequence[Path | None]) -> list[tuple[int, int]]:
    present = [index for index, photo in enumerate(photos) if photo]
    if len(present) < 2:
        return []
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        thumbnails = np.array(list(pool.map(_thumbnail, filter(None, photos))), np.int16)
    coarse = thumbnails.reshape(len(present), 4, _THUMBNAIL // 4, 4, -1).mean((2, 4)).reshape(len(present), -1)
    near = scipy.spatial.KDTree(coarse).query_pairs(2, p=np.inf)
    return [(present[a], present[b]) for a, b in near if np.abs(thumbnails[a] - thumbnails[b]).max() <= _ALIKE]


def _thumbnail(photo: Path) -> np.ndarray:
    grey = cv2.cvtColor(read_or_refuse(photo, at_least=8 * _THUMBNAIL), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)


def leaks(entries: Sequence[Entry], groups: np.ndarray) -> list[list[Entry]]:
    """The groups that lie in more than one split."""
    members = defaultdict(list)
    for entry, group in zip(entries, groups.tolist(), strict=True):
        members[group].append(entry)
    return [found for found in members.values() if len({entry.split for entry in found} - {None}) > 1]


def with_splits(dataset: Dataset, groups: np.ndarray, shares: Sequence[float] = SHARES, seed: int = 0) -> Dataset:
    """Existing splits stay. Other photos join their sample's split, or are dealt so that each class is shared alike.

    A dataset that is all one split, such as `instances_train.json` alone, has no division to keep.
    """
    given = [entry.split for entry in dataset.entries]
    given = given if len(set(given)) > 1 else [None] * len(given)
    # A row for each group: its share of the photos, and of each class's objects.
    loads = np.zeros((groups.max() + 1, 1 + len(dataset.names)))
    for entry, group in zip(dataset.entries, groups, strict=True):
        loads[group] += [1, *np.bincount(entry.classes, minlength=len(dataset.names))]
    loads /= loads.sum(0).clip(1)
    side = {group: SPLITS.index(split) for group, split in zip(groups.tolist(), given, strict=True) if split}
    filled = np.zeros((len(shares), loads.shape[1]))
    for group, index in side.items():
        filled[min(index, len(shares) - 1)] += loads[group]
    # Groups that hold much of some class go first, while there is still room to balance them.
    waiting = [group for group in np.random.default_rng(seed).permutation(len(loads)).tolist() if group not in side]
    waiting.sort(key=lambda group: -round(float(loads[group].max()) * len(loads)))
    for done, group in enumerate(waiting):
        costs = (filled + loads[group] / 2) @ loads[group] / shares
        empty = np.flatnonzero(filled[:, 0] == 0)
        side[group] = int(empty[0] if len(empty) >= len(waiting) - done else costs.argmin())
        filled[side[group]] += loads[group]
    return dataset.having(
        [
            replace(entry, split=split or SPLITS[side[group]])
            for entry, group, split in zip(dataset.entries, groups.tolist(), given, strict=True)
        ]
    )
