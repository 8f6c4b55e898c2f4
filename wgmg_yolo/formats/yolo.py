"""YOLO-seg datasets: a picture, and a text file with one normalised polygon an object."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from wgmg_yolo.core.files import atomic
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.outlines import as_one_ring, trace


def write_sample(root: Path, split: str, stem: str, image: np.ndarray, objects: Instances) -> None:
    """Encodes the picture afresh: Ultralytics rewrites some JPEGs in place, so it never gets a user's own file."""
    write_jpeg(root / "images" / split / f"{stem}.jpg", image)
    with atomic(root / "labels" / split / f"{stem}.txt") as partial, partial.open("w", encoding="ascii") as file:
        for patch, category in zip(objects, objects.classes.tolist(), strict=True):
            points = (as_one_ring(trace(patch)) / objects.frame[::-1]).ravel().tolist()
            file.write(f"{category}{' %.6f' * len(points) % tuple(points)}\n")


def write_data_yaml(root: Path, names: Sequence[str], val_split: str = "val") -> Path:
    """With no `path` key Ultralytics looks beside the file, so the folder can be moved."""
    description = {"train": "images/train", "val": f"images/{val_split}", "names": dict(enumerate(names))}
    with atomic(root / "data.yaml") as partial:
        partial.write_text(yaml.safe_dump(description, sort_keys=False, allow_unicode=True), encoding="utf-8")
    return root / "data.yaml"
