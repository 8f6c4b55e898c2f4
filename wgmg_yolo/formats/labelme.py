"""LabelMe files: one JSON beside each photo."""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.outlines import rasterise
from wgmg_yolo.formats.labels import Labels


def read_labelme(folder: Path) -> Labels:
    """Polygons, rectangles and circles. Shapes that share a label and a `group_id` are one object."""
    labels = Labels()
    for path in sorted(folder.rglob("*.json")):
        try:
            page = json.loads(path.read_bytes())
            name = path.relative_to(folder).with_name(PureWindowsPath(page["imagePath"]).name).as_posix()
            labels.photos[name] = _objects(page, labels)
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is not a valid LabelMe file: {error!r}") from error
    return labels


def _objects(page: dict[str, Any], labels: Labels) -> Instances:
    groups = defaultdict(list)
    for index, shape in enumerate(page["shapes"]):
        kind = shape.get("shape_type") or "polygon"
        if kind in {"polygon", "rectangle", "circle"}:
            group = ("alone", index) if shape.get("group_id") is None else shape["group_id"]
            groups[shape["label"], group].append(_ring(kind, np.array(shape["points"], float)))
        else:
            labels.skipped[kind] += 1
    labels.names += [name for name in dict.fromkeys(name for name, _ in groups) if name not in labels.names]
    frame = page["imageHeight"], page["imageWidth"]
    patches = [rasterise(rings, frame) for rings in groups.values()]
    labels.skipped.update("no pixels" for patch in patches if not patch.mask.size)
    return Instances.from_patches(frame, patches, classes=[labels.names.index(name) for name, _ in groups])


def _ring(kind: str, points: np.ndarray) -> np.ndarray:
    if kind == "circle":
        angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        return points[0] + np.linalg.norm(points[1] - points[0]) * np.column_stack([np.cos(angles), np.sin(angles)])
    if kind == "rectangle":
        (x0, y0), (x1, y1) = points.min(0), points.max(0)
        return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
    return points
