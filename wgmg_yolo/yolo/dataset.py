"""The stock dataset, with targets from our own rasteriser and the user's files left alone."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from ultralytics.data import utils as data_utils
from ultralytics.data.augment import Format
from ultralytics.data.dataset import YOLODataset
from ultralytics.utils import colorstr
from ultralytics.utils.instance import Instances as Annotations

from wgmg_yolo.core.outlines import rasterise_labels

_LEAST_POINTS = 200


class LabelImageFormat(Format):
    """Gives `labels`, a full-resolution label image, where stock draws a frame for each object and shrinks it."""

    def apply_instances(self, labels: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
        annotations = params["instances"]
        # Large objects first, so that small ones are drawn over them and every visible object keeps its mask.
        order = np.argsort(-annotations.bbox_areas, kind="stable")
        image = rasterise_labels(annotations.segments[order], (params["h"], params["w"]))
        params |= {"instances": annotations[order], "cls": params["cls"][order]}
        self.return_mask = False
        return super().apply_instances(labels, params) | {"labels": torch.from_numpy(image)}


class WGMGDataset(YOLODataset):
    format_class = LabelImageFormat

    @classmethod
    def build(cls, args: Any, path: str, data: dict[str, Any], mode: str, batch: int, stride: int) -> WGMGDataset:
        training = mode == "train"
        return cls(
            img_path=path,
            data=data,
            task="segment",
            hyp=args,
            imgsz=args.imgsz,
            batch_size=batch,
            stride=stride,
            augment=training,
            rect=args.rect or not training,
            pad=0.0 if training else 0.5,
            cache=args.cache or None,
            single_cls=bool(args.single_cls),
            classes=args.classes,
            fraction=data_utils.get_split_fraction(args.fraction, "train" if training else args.split or "val"),
            prefix=colorstr(f"{mode}: "),
        )

    def get_labels(self) -> list[dict[str, Any]]:
        with patch.object(data_utils, "check_image", _check_without_rewriting):
            return super().get_labels()

    def get_cache_hash(self) -> str:
        """Stock hashes only names and sizes, and so misses an edit that keeps a label file's length."""
        edits = [path.stat().st_mtime_ns for path in map(Path, self.label_files) if path.exists()]
        return hashlib.sha256(f"{super().get_cache_hash()}{edits}".encode()).hexdigest()

    def update_labels_info(self, label: dict[str, Any]) -> dict[str, Any]:
        """Stock resamples each polygon to 1,000 points. Cutting its edges into fewer parts is exact, and less work.

        Warping clips a polygon point by point, so a long edge needs points along it.
        """
        polygons = label.pop("segments")
        size = max([_LEAST_POINTS, *map(len, polygons)])
        even = np.zeros((len(polygons), size, 2), np.float32)
        for row, polygon in zip(even, polygons, strict=True):
            edge, rest = np.divmod(np.arange(size) * len(polygon), size)
            share = np.where(rest < len(polygon), 0, rest / size)[:, None]  # 0 keeps each corner itself
            row[:] = polygon[edge] + share * (polygon[(edge + 1) % len(polygon)] - polygon[edge])
        label.pop("keypoints", None)
        form = {key: label.pop(key) for key in ("bbox_format", "normalized")}
        label["instances"] = Annotations(label.pop("bboxes"), even, **form)
        return label

    @staticmethod
    def collate_fn(batch: list[dict[str, Any]]) -> dict[str, Any]:
        collated = YOLODataset.collate_fn(batch)
        collated["labels"] = collated["masks"] = torch.stack(collated["labels"])  # The stock plots read `masks`.
        return collated


def _check_without_rewriting(file: str) -> tuple[str, tuple[int, int]]:
    """In place of the stock check, which encodes a JPEG anew, over the original, if bytes follow its end marker."""
    with Image.open(file) as image:
        image.verify()
        return "", data_utils.exif_size(image)[::-1]
