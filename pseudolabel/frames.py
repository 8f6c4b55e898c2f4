"""Whole frames to train on, for objects that are large or that lie near and far."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from pseudolabel.dataset import replacing_dataset
from pseudolabel.tiles import Region
from wgmg_yolo.core.images import rescale
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample

_VALIDATION_FRAMES = 16


def write_frames(
    root: Path, training: Sequence[Region], held_out: Sequence[Region], names: Sequence[str], side: int
) -> Path:
    """Each photo with its longest side at `side` px. Returns `data.yaml`."""
    with replacing_dataset(root) as draft:
        for split, regions in (("train", training), ("val", held_out[:_VALIDATION_FRAMES])):
            for number, region in enumerate(regions):
                image, labels = region.read()
                image = rescale(image, side / max(image.shape))
                # Outlines are traced at this size too: at 4K one would have thousands of points.
                objects = labels.objects[np.argsort(-labels.objects.areas, kind="stable")]
                small = cv2.resize(objects.label_image(), image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
                write_sample(draft, split, f"{number:05}", image, Instances.from_label_image(small, objects.classes))
    return write_data_yaml(root, names)
