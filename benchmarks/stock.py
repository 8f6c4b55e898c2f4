"""Stock YOLO11n-seg with none of our code. `train DATA OUT MINUTES [IMGSZ]`, then `predict OUT PHOTOS [IMGSZ]`."""

import json
import os
import sys
from pathlib import Path

os.environ.update(WGMG_HOOK="0", YOLO_OFFLINE="true")

import numpy as np
import torch
from pycocotools import mask as coco_mask
from ultralytics import YOLO

# The defaults (640 px, an update every 64 pictures, a validation every epoch) leave a CPU some 50 updates in all.
SETTINGS = {"batch": 8, "nbs": 8, "cache": "ram", "val": False, "save": False, "plots": False}


def train(data: str, out: str, minutes: str, side: str = "384") -> None:
    model = YOLO("yolo11n-seg.yaml")
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(len(os.sched_getaffinity(0))))
    model.add_callback("on_train_epoch_end", lambda trainer: setattr(trainer.args, "save", trainer.stop))
    model.train(
        data=data, time=float(minutes) / 60, project=out, name="stock", exist_ok=True, imgsz=int(side), **SETTINGS
    )


def predict(out: str, photos: str, side: str = "384") -> None:
    """Writes the COCO file `OUT/stock.json`."""
    settings = {
        "imgsz": int(side),
        "conf": 0.01,
        "max_det": 600,
        "retina_masks": True,
        "stream": True,
        "verbose": False,
    }
    model, images, annotations = YOLO(f"{out}/stock/weights/last.pt"), [], []
    for number, result in enumerate(model.predict(photos, **settings)):
        height, width = result.orig_shape
        images.append({"id": number, "file_name": Path(result.path).name, "height": height, "width": width})
        for mask, box in zip(result.masks.data if result.masks else (), result.boxes, strict=True):
            rle = coco_mask.encode(np.asfortranarray(mask.numpy(), np.uint8))
            found = {"image_id": number, "category_id": int(box.cls), "score": float(box.conf)}
            annotations.append(found | {"segmentation": rle | {"counts": rle["counts"].decode()}})
    categories = [{"id": index, "name": name} for index, name in model.names.items()]
    Path(out, "stock.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
