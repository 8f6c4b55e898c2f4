"""A rendered 3024 px tray of 2,500, beside supervision's slicer with the same weights.

The peer gets the photo already at the scale the network was trained for, compact masks, the IoS merge, and the stock
Ultralytics predictor on all cores, both in PyTorch and on an OpenVINO export. Its masks stay at that reduced scale.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from wgmg_yolo.yolo import private  # noqa: F401

# isort: split
import cv2
import numpy as np
import supervision as sv
import torch
from ultralytics import YOLO
from ultralytics.models.yolo.segment import SegmentationPredictor

import wgmg_yolo
from benchmarks.common import OUTPUT, full_tray, race, scores
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.decode.detections import CONFIDENCE
from wgmg_yolo.metrics.matching import tally_masks

MODEL = OUTPUT / "trays" / "learned" / "model.pt"
TILE = 640


def slicer(weights: Path, scale: float, overlap: int):
    model = YOLO(weights, task="segment")
    settings = {"conf": CONFIDENCE, "imgsz": TILE, "max_det": 3000, "verbose": False, "device": "cpu"}

    def detect(tile: np.ndarray) -> sv.Detections:
        torch.set_num_threads(os.cpu_count())
        return sv.Detections.from_ultralytics(model.predict(tile, predictor=SegmentationPredictor, **settings)[0])

    sliced = sv.InferenceSlicer(detect, TILE, overlap, overlap_metric="IOS", compact_masks=True)
    return lambda image: sliced(cv2.resize(image[..., ::-1], None, fx=scale, fy=scale))


def stock_export(folder: Path) -> Path:
    """The same weights with the stock head's two outputs, which the stock predictor expects."""
    model = YOLO(shutil.copy(MODEL, folder))
    model.model.model[-1].counter = None
    return Path(model.export(format="openvino", imgsz=TILE, dynamic=False))


def main() -> None:
    scene = full_tray(seed=201)
    ours = wgmg_yolo.load_segmenter(MODEL, device="cpu")
    scale = ours.trained_size / scene.truth.typical_size
    with tempfile.TemporaryDirectory() as folder:
        backends = {"PyTorch": MODEL, "OpenVINO": stock_export(Path(folder))}
        peers = {
            f"supervision, {backend}, overlap {overlap}": slicer(weights, scale, overlap)
            for backend, weights in backends.items()
            for overlap in (64, 100)
        }
        runners = {"ours": ours.segment, **peers}
        for run in runners.values():
            run(scene.image[:1000, :1000])  # The first call sets things up.
        timed = race({name: lambda run=run: run(scene.image) for name, run in runners.items()}, rounds=3)
        write_jpeg(Path(folder) / "tray.jpg", scene.image)

        def command() -> None:
            arguments = ["inspect", "tray.jpg", "--out", tempfile.mkdtemp(dir=folder), "--model", MODEL.absolute()]
            program = Path(sys.executable).with_name("wgmg")
            subprocess.run([program, *arguments], cwd=folder, check=True, capture_output=True)

        race({"the whole `wgmg inspect` command, with start-up and every output": command}, rounds=3)
    seconds, result = timed.pop("ours")
    print("ours:", scores(tally_masks(scene.truth, result.objects)))
    for name, (peer_seconds, found) in timed.items():
        print(f"{name}: found {len(found)}; ours is {peer_seconds / seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
