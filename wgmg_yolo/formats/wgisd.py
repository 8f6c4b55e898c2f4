"""Embrapa WGISD as it is published: `data/NAME.jpg`, its bunch masks in `data/NAME.npz`, and a list for each split."""

from __future__ import annotations

import zipfile
from functools import partial
from pathlib import Path

import numpy as np

from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.formats.labels import Dataset, Marks, Notes, blaming, note_empty
from wgmg_yolo.formats.yolo import read_lines

LISTS = {"train": "train_masked.txt", "test": "test_masked.txt"}


def read_wgisd(root: Path) -> Dataset:
    dataset = Dataset(root, "wgisd", ["bunch"])
    for split, name in LISTS.items():
        for stem in read_lines(root / name):
            photo, masks = (root / "data" / f"{stem}{suffix}" for suffix in (".jpg", ".npz"))
            if masks.is_file():
                dataset.add(photo.name, photo, split, partial(_marks, masks))
            else:
                dataset.notes["listed photos with no masks: skipped"] += 1
    return dataset


def _marks(path: Path, notes: Notes) -> Marks:
    with blaming(path):
        if not zipfile.is_zipfile(path):
            raise ValueError("not a NumPy archive")
        with np.load(path) as archive:
            (stack,) = archive.values()  # height, width, bunches
        patches = [Patch(0, 0, mask > 0).tight() for mask in np.ascontiguousarray(stack.transpose(2, 0, 1))]
    note_empty(patches, notes)
    return Marks.of(Instances.from_patches(stack.shape[:2], patches))
