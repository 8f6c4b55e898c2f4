"""LabelMe files: one JSON for each photo."""

from __future__ import annotations

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
from PIL import Image

from wgmg_yolo.core.documents import read_json
from wgmg_yolo.core.files import atomic, cache_folder, file_digest, write_json
from wgmg_yolo.core.images import PHOTO_SUFFIXES
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.core.limits import check_labelled
from wgmg_yolo.core.outlines import as_one_ring, rasterise, trace
from wgmg_yolo.formats.labels import (
    Dataset,
    Marks,
    Notes,
    blaming,
    check_rings,
    checked_frame,
    checked_ring,
    checked_score,
    note_empty,
    split_named,
)
from wgmg_yolo.formats.sheet import plain

CLASS_LIST = "labels.txt"
"""LabelMe's own list of labels. It fixes the classes' order."""
_AREAS = {"polygon", "rectangle", "oriented_rectangle", "circle", "mask"}
_OTHERS = {"point", "points", "line", "linestrip"}


def add_labelme(dataset: Dataset, root: Path, path: Path, page: dict[str, Any]) -> None:
    """Shapes that share a label and a `group_id` are one object. A top folder named like a split is one."""
    with blaming(path):
        photo = _photo(path, page)
        file_name = photo.name if photo else PureWindowsPath(page["imagePath"]).name
    *folders, _ = path.relative_to(root).parts
    split = split_named(folders[0]) if folders else None
    name = "/".join([*folders[bool(split) :], file_name])
    dataset.add(name, photo, split, partial(_marks, dataset, path))


def _photo(path: Path, page: dict[str, Any]) -> Path | None:
    """The photo with the file's own stem comes first, because renaming both leaves `imagePath` stale."""
    stated = PureWindowsPath(page["imagePath"])
    suffixes = [stated.suffix, *sorted(PHOTO_SUFFIXES), *sorted(suffix.upper() for suffix in PHOTO_SUFFIXES)]
    places = [*(path.with_suffix(suffix) for suffix in suffixes), path.parent / stated.as_posix()]
    places += [path.parent / stated.name, path.parent.with_name("images") / stated.name]
    found = next((place for place in places if place.suffix.lower() in PHOTO_SUFFIXES and place.is_file()), None)
    if found or not page.get("imageData"):
        return found
    embedded = cache_folder() / "embedded-photos" / file_digest(path)[:24] / stated.name
    with atomic(embedded) as draft:
        draft.write_bytes(base64.b64decode(page["imageData"]))
    return embedded


def _marks(dataset: Dataset, path: Path, notes: Notes) -> Marks:
    with blaming(path):
        page = read_json(path)
        frame, shapes = checked_frame(page["imageHeight"], page["imageWidth"]), list(page["shapes"])
        check_labelled(len(shapes))
    groups: dict[tuple[int, object], list[Patch | np.ndarray]] = defaultdict(list)
    scores = {}
    for number, shape in enumerate(shapes, 1):
        with blaming(f"{path}, shape {number}"):
            kind = plain(shape.get("shape_type") or "polygon")
            if kind not in _AREAS | _OTHERS:
                raise ValueError(f"its type {shape['shape_type']!r} is unknown")
            if shape["label"] is None or not str(shape["label"]).strip():
                raise ValueError("it has no label")
            if kind not in _AREAS:
                notes[f"shapes of the type {kind}, which have no area: skipped"] += 1
                continue
            group = ("alone", number) if shape.get("group_id") is None else shape["group_id"]
            key = dataset.class_index(str(shape["label"])), group
            groups[key].append(_area(kind, shape, frame))
            scores[key] = checked_score(shape.get("score"))
    with blaming(path):
        check_rings([part for parts in groups.values() for part in parts if not isinstance(part, Patch)], frame)
    patches = [
        Patch.union(part if isinstance(part, Patch) else rasterise([part], frame) for part in parts)
        for parts in groups.values()
    ]
    note_empty(patches, notes)
    return Marks.of(Instances.from_patches(frame, patches, list(scores.values()), [index for index, _ in groups]))


def _area(kind: str, shape: dict[str, Any], frame: tuple[int, int]) -> Patch | np.ndarray:
    """A mask, or the polygon that is still to be drawn."""
    points = checked_ring(shape["points"], frame)
    if not len(points):
        raise ValueError("it has no points")
    if kind == "mask":
        try:
            mask = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")) > 0
        except OSError as error:
            raise ValueError("its mask is not a picture") from error
        x, y = points.min(0).astype(int).tolist()
        return Patch(x, y, mask).clipped((0, 0, frame[1], frame[0]))
    if kind == "circle":
        angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        points = points[0] + np.linalg.norm(points[1] - points[0]) * np.column_stack([np.cos(angles), np.sin(angles)])
    elif kind == "rectangle":
        (x0, y0), (x1, y1) = points.min(0), points.max(0)
        points = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
    return points


def write_labelme(path: Path, photo_name: str, objects: Instances, names: Sequence[str], notes: Notes) -> None:
    """An object's parts are polygons with one `group_id`. A hole is tied to its part by a bridge of no width."""
    shapes = []
    for group, (patch, index, score) in enumerate(zip(objects, objects.classes, objects.scores.tolist(), strict=True)):
        count, parts = cv2.connectedComponents(patch.mask.view(np.uint8))
        outlines = [trace(Patch(patch.x, patch.y, parts == part)) for part in range(1, count)]
        notes.update(["objects with holes: tied into the outline"] * any(len(rings) > 1 for rings in outlines))
        common = {"label": names[index], "group_id": group if count > 2 else None, "shape_type": "polygon", "flags": {}}
        common |= {"score": round(score, 4)} if score < 1 else {}
        shapes += [common | {"points": as_one_ring(rings).tolist()} for rings in outlines]
    height, width = objects.frame
    page: dict[str, Any] = {
        "version": "5.0.1",
        "flags": {},
        "shapes": shapes,
        "imagePath": photo_name,
        "imageData": None,
    }
    write_json(path, page | {"imageHeight": height, "imageWidth": width})
