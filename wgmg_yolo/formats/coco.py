"""COCO instance files."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import atomic
from wgmg_yolo.core.instances import NO_PATCH, Instances, Patch
from wgmg_yolo.core.outlines import rasterise
from wgmg_yolo.formats.labels import Labels
from wgmg_yolo.formats.rle import decode_rle, encode_rle

Annotation = dict[str, Any]


def to_annotations(objects: Instances) -> list[Annotation]:
    """COCO annotations without their ids. Category ids start at 1."""
    return [
        {
            "category_id": category + 1,
            "bbox": [patch.x, patch.y, *patch.mask.shape[::-1]],
            "area": area,
            "score": round(score, 4),
            "iscrowd": 0,
            "segmentation": encode_rle(patch, objects.frame),
        }
        for patch, category, area, score in zip(
            objects, objects.classes.tolist(), objects.areas.tolist(), objects.scores.tolist(), strict=True
        )
    ]


def from_annotations(
    annotations: Sequence[Annotation], frame: Sequence[int], class_of: dict[int, int] | None = None
) -> Instances:
    """`class_of` maps category ids to class indices; without it, ids count from 1."""
    categories = [annotation["category_id"] for annotation in annotations]
    return Instances.from_patches(
        frame,
        [_patch(annotation.get("segmentation") or [], frame) for annotation in annotations],
        [annotation.get("score", 1.0) for annotation in annotations],
        [class_of[category] if class_of else category - 1 for category in categories],
    )


def _patch(segmentation: dict[str, Any] | list[list[float]], frame: Sequence[int]) -> Patch:
    if isinstance(segmentation, dict):
        return decode_rle(segmentation)
    rings = [np.reshape(ring, (-1, 2)) for ring in segmentation if ring]
    return rasterise(rings, frame) if rings else NO_PATCH


def read_coco(path: Path) -> Labels:
    """Polygons and both run-length forms. A missing score is 1."""
    try:
        dataset = json.loads(path.read_bytes())
        class_of = {category["id"]: index for index, category in enumerate(dataset["categories"])}
        labels = Labels([category["name"] for category in dataset["categories"]])
        by_image = defaultdict(list)
        for annotation in dataset["annotations"]:
            if annotation.get("iscrowd"):
                labels.skipped["crowd region"] += 1
            else:
                by_image[annotation["image_id"]].append(annotation)
        for image in dataset["images"]:
            annotations = by_image.pop(image["id"], [])
            objects = from_annotations(annotations, (image["height"], image["width"]), class_of)
            labels.photos[image["file_name"]] = objects
            labels.skipped += Counter({"no pixels": len(annotations) - len(objects)})
        labels.skipped += Counter({"unknown image": sum(map(len, by_image.values()))})
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is not a valid COCO file: {error!r}") from error
    return labels


def write_coco(
    path: Path, names: Sequence[str], photos: Iterable[tuple[str, Sequence[int], Sequence[Annotation]]]
) -> None:
    """From (file name, frame, annotations) per photo. Streams, so memory does not grow with the photos."""
    images: list[dict[str, Any]] = []
    written = 0
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write('{"annotations": [')
        for name, (height, width), found in photos:
            images.append({"id": len(images) + 1, "file_name": name, "width": width, "height": height})
            for annotation in found:
                file.write(",\n" if written else "\n")
                written += 1
                file.write(json.dumps({"id": written, "image_id": len(images), **annotation}))
        categories = [{"id": index + 1, "name": name} for index, name in enumerate(names)]
        file.write(f'\n], "images": {json.dumps(images)}, "categories": {json.dumps(categories)}, "info": {{}}}}\n')
