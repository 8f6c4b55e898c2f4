"""Small labelled datasets with exact truth."""

import json
from dataclasses import replace

import numpy as np

from tests.drawing import disc_grid, paint
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.formats.coco import to_annotations, write_coco


def discs(seed, classes=1, frame=(120, 160), columns=4, rows=3, diameter=22):
    objects, _ = disc_grid(frame, columns, rows, diameter, seed)
    return replace(objects, classes=np.random.default_rng(seed).integers(classes, size=len(objects)).astype(np.int32))


def coco_folder(folder, photos, names=("berry",), file="truth.json", images="images"):
    """`photos` maps file names to objects. With `images=None`, only the labels are written."""
    for name, objects in photos.items() if images else ():
        write_jpeg(folder / images / name, paint(objects))
    write_coco(folder / file, names, [(name, one.frame, to_annotations(one)) for name, one in photos.items()])
    return folder / file


def certh_folder(folder, splits, names=("Immature", "Semi Mature", "Mature")):
    for split, photos in splits.items():
        images = f"images/multiple-instance-multiple-class/{split}_set"
        coco_folder(folder, photos, names, f"annotations/mimc_{split}_images.json", images)
    return folder


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))
