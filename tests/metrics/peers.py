"""Imperfect predictions, and what pycocotools makes of them."""

from dataclasses import replace

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.formats.coco import to_annotations


def spoiled(objects, class_count, random):
    """Shifted copies with tied scores: some objects are missed, some doubled, and some in the wrong class."""
    picked = objects[np.repeat(np.arange(len(objects)), random.choice(3, len(objects), p=(0.1, 0.65, 0.25)))]
    shifts = (random.normal(0, 0.09, (len(picked), 2)) * picked.diameters[:, None]).round().astype(int).tolist()
    limits = (0, 0, *objects.frame[::-1])
    patches = [Patch(p.x + dx, p.y + dy, p.mask).clipped(limits) for p, (dx, dy) in zip(picked, shifts, strict=True)]
    classes = np.where(
        random.random(len(picked)) < 0.15, random.integers(class_count, size=len(picked)), picked.classes
    )
    found = Instances.from_patches(objects.frame, patches, classes=classes)
    return replace(found, scores=random.integers(1, 60, len(found)).astype(np.float32) / 64)


def spoiled_results(dataset, seed=0):
    random, category = np.random.default_rng(seed), {index: key for key, index in dataset.category_ids.items()}
    return [
        found | {"image_id": entry.number, "category_id": category[found["category_id"] - 1]}
        for entry in dataset.entries
        for found in to_annotations(spoiled(entry.load().objects, len(dataset.names), random))
    ]


def pycocotools_figures(truth_file, results, cap):
    truth, figures = COCO(truth_file), {}
    truth.dataset.setdefault("info", {})
    truth.dataset["annotations"] = [one | {"id": one["id"] + 1} for one in truth.dataset["annotations"]]
    truth.createIndex()  # It takes an annotation whose id is 0 for no match.
    for kind, name in (("segm", "mask"), ("bbox", "box")):
        # Given a box, it would size a mask by that.
        given = [{key: value for key, value in one.items() if key != "bbox" or kind == "bbox"} for one in results]
        judge = COCOeval(truth, truth.loadRes(given), kind)
        judge.params.maxDets = [cap]
        judge.evaluate()
        judge.accumulate()
        table = judge.eval["precision"][..., 0]  # IoU, recall, class, size
        parts = {"": table[..., 0], "50": table[0, ..., 0], "75": table[5, ..., 0]}
        parts |= {f"_{size}": table[..., at] for at, size in enumerate(("small", "medium", "large"), 1)}
        figures |= {
            f"{name}_ap{end}": part[part > -1].mean() if (part > -1).any() else None for end, part in parts.items()
        }
    return figures
