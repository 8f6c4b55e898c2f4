"""COCO instance files, and COCO's lists of results."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from pycocotools import mask as coco_mask

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import atomic
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.core.limits import LimitError, check_labelled
from wgmg_yolo.formats.labels import (
    SPLITS,
    Dataset,
    Marks,
    Notes,
    blaming,
    checked_frame,
    checked_ring,
    checked_score,
    note_empty,
)
from wgmg_yolo.formats.rle import decode_rles, encode_rles

Annotation = dict[str, Any]
Locate = Callable[[str, str | None], Path | None]
"""Finds a photo from its name and split."""


def to_annotations(objects: Instances) -> list[Annotation]:
    """COCO annotations without their ids. Category ids start at 1."""
    boxes = np.hstack([objects.boxes[:, :2], objects.boxes[:, 2:] - objects.boxes[:, :2]])
    columns = objects.classes + 1, boxes, objects.areas, objects.scores.astype(float).round(4)
    size = list(objects.frame)
    return [
        {
            "category_id": category,
            "bbox": box,
            "area": area,
            "score": score,
            "iscrowd": 0,
            "segmentation": {"size": size, "counts": counts},
        }
        for category, box, area, score, counts in zip(*(c.tolist() for c in columns), encode_rles(objects), strict=True)
    ]


def from_annotations(annotations: Sequence[Annotation], frame: Sequence[int]) -> Instances:
    """The inverse of `to_annotations`."""
    return Instances.from_patches(
        frame,
        decode_rles([annotation["segmentation"]["counts"] for annotation in annotations], frame),
        [annotation["score"] for annotation in annotations],
        [annotation["category_id"] - 1 for annotation in annotations],
    )


def add_coco(dataset: Dataset, path: Path, content: Mapping[str, Any], split: str | None, locate: Locate) -> None:
    """Polygons and both run-length forms. A missing score is 1. An image's own `split` key comes first."""
    with blaming(path):
        categories = sorted(content["categories"], key=lambda category: category["id"])
        class_of = {category["id"]: dataset.class_index(str(category["name"])) for category in categories}
        images = sorted(content["images"], key=lambda image: image["id"])
        if len({image["id"] for image in images}) < len(images):
            raise ValueError("two images have the same id")
        by_image = _by_image(path, content["annotations"])
    for image in images:
        with blaming(f"{path}, image {image['id']}"):
            name, frame = image["file_name"].replace("\\", "/"), checked_frame(image["height"], image["width"])
            own_split = image["split"] if image.get("split") in SPLITS else split
        read = partial(_marks, path, by_image.pop(image["id"], []), frame, class_of)
        dataset.add(name, locate(name, own_split), own_split, read, image["id"])
    dataset.notes.update("objects of an image that is not listed: skipped" for lost in by_image.values() for _ in lost)
    dataset.category_ids |= class_of


def read_results(path: Path, results: Sequence[Annotation], truth: Dataset) -> Dataset:
    """A bare list of detections, which names images and categories by the ids of the truth's file."""
    dataset = Dataset(path, "coco", list(truth.names))
    by_image = _by_image(path, results)
    numbers = [entry.number for entry in truth.entries]
    if None in numbers or len(set(numbers)) < len(numbers):
        raise UsageError(f"{path} is a list of results, so the truth must be the one COCO file whose ids it uses")
    if strange := by_image.keys() - set(numbers):
        raise UsageError(f"{path}: image {strange.pop()} is not in the truth")
    for entry in truth.entries:
        read = partial(_marks, path, by_image[entry.number], entry.frame, truth.category_ids)
        dataset.add(entry.name, entry.photo, entry.split, read)
    return dataset


def _by_image(path: Path, annotations: Iterable[Annotation]) -> dict[object, list[tuple[int, Annotation]]]:
    by_image = defaultdict(list)
    for number, annotation in enumerate(annotations, 1):
        if not isinstance(annotation, dict) or not isinstance(annotation.get("image_id"), int | str):
            raise UsageError(f"{path}, annotation number {number}: 'image_id' is missing")
        by_image[annotation["image_id"]].append((number, annotation))
    return by_image


def _marks(
    path: Path, found: Sequence[tuple[int, Annotation]], frame: tuple[int, int], class_of: dict[int, int], notes: Notes
) -> Marks:
    try:
        check_labelled(len(found))
        patches, rows = _parsed([annotation for _, annotation in found], frame, class_of)
    except LimitError as error:
        raise UsageError(f"{path}, image {found[0][1]['image_id']}: {error}") from error
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
        for number, annotation in found:  # One at a time, to name the object at fault.
            name = annotation.get("id", f"number {number}")
            with blaming(f"{path}, annotation {name} of image {annotation['image_id']}"):
                _parsed([annotation], frame, class_of)
        raise
    note_empty(patches, notes)
    everything = Instances.from_patches(frame, patches, rows[:, 0], rows[:, 1])
    rows = rows[[patch.mask.size > 0 for patch in patches]]
    crowd, areas, corners, sides = rows[:, 2] > 0, rows[:, 3], rows[:, 4:6], rows[:, 6:]
    notes.update(["crowd regions: not counted as objects"] * int(crowd.sum()))
    boxes = np.where((sides > 0).all(1, keepdims=True), np.hstack([corners, corners + sides]), everything.boxes)
    marks = Marks(everything, everything[crowd], boxes, np.where(areas > 0, areas, everything.areas))
    return marks.taken(~crowd) if crowd.any() else marks


def _parsed(
    annotations: Sequence[Annotation], frame: tuple[int, int], class_of: dict[int, int]
) -> tuple[list[Patch], np.ndarray]:
    """The masks, and for each a row: score, class, whether it is a crowd, then its stated area and box or zeros."""
    rows = []
    for one in annotations:
        if one["category_id"] not in class_of:
            raise ValueError(f"category {one['category_id']} is not among the categories")
        crowd, box = int(one.get("iscrowd") or 0), one.get("bbox") or (0, 0, 0, 0)
        rows.append((checked_score(one.get("score")), class_of[one["category_id"]], crowd, one.get("area") or 0, *box))
    counts = [_counts(one.get("segmentation") or [], frame) for one in annotations]
    return decode_rles(counts, frame), np.array(rows, float).reshape(len(rows), 8)


def _counts(segmentation: dict[str, Any] | list[Any], frame: tuple[int, int]) -> str | Sequence[int]:
    if isinstance(segmentation, dict):
        if tuple(segmentation["size"]) != frame:
            raise ValueError(f"its mask has the size {segmentation['size']}, but the image has {list(frame)}")
        return segmentation["counts"]
    flat = bool(segmentation) and not isinstance(segmentation[0], list)
    rings = [checked_ring(ring, frame).ravel().tolist() for ring in ([segmentation] if flat else segmentation)]
    rings = [ring for ring in rings if len(ring) >= 6]
    # Not our rasteriser: a COCO polygon means the pixels that pycocotools gives it, and AP must agree with theirs.
    return coco_mask.merge(coco_mask.frPyObjects(rings, *frame))["counts"].decode() if rings else [frame[0] * frame[1]]


def write_coco(
    path: Path,
    names: Sequence[str],
    photos: Iterable[tuple[str, Sequence[int], Sequence[Annotation]]],
    splits: Mapping[str, str | None] | None = None,
) -> None:
    """From (file name, frame, annotations) per photo. Streams, so memory does not grow with the photos."""
    images: list[dict[str, Any]] = []
    written = 0
    with atomic(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"annotations": [')
        for name, (height, width), found in photos:
            images.append({"id": len(images) + 1, "file_name": name, "width": width, "height": height})
            if splits and splits[name]:
                images[-1]["split"] = splits[name]
            if found:
                numbered = [{"id": n, "image_id": len(images), **one} for n, one in enumerate(found, written + 1)]
                file.write(",\n" if written else "\n")
                file.write(orjson.dumps(numbered, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode())
                written += len(found)
        categories = [{"id": index + 1, "name": name} for index, name in enumerate(names)]
        file.write(f'\n], "images": {json.dumps(images)}, "categories": {json.dumps(categories)}, "info": {{}}}}\n')
