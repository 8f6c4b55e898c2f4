"""WGMG-Net's variants beside stock YOLO11n-seg. Then, on the bunches, its count check and its exports."""

import argparse
import shutil
from pathlib import Path

import numpy as np
from ultralytics import YOLO

import wgmg_yolo
from benchmarks.common import OUTPUT, data_folder
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample
from wgmg_yolo.metrics.matching import Tally, tally_masks
from wgmg_yolo.runtime.count_check import count_doubts
from wgmg_yolo.runtime.model import TrainedModel
from wgmg_yolo.synth.bunch import render_bunch
from wgmg_yolo.synth.scene import Scene

ROWS = ["yolo11n-seg", "wgmg-n", "wavelet=none", "attention=none", "edges=none"]
FOLDER = OUTPUT / "network"


def bunch(seed: int) -> Scene:
    """Of 40 to 80 visible berries."""
    berries = int(np.random.default_rng(seed).integers(44, 86))
    scene = render_bunch(berries, (800, 600), seed=seed)
    return scene if 40 <= len(scene.truth) <= 80 else bunch(seed + 100_000)


def bunches() -> Path:
    root = FOLDER / "rendered"
    if not (root / "data.yaml").exists():
        for split, seeds in {"train": range(2000, 2060), "val": range(2100, 2116), "test": range(2200, 2230)}.items():
            for seed in seeds:
                scene = bunch(seed)
                write_sample(root, split, str(seed), scene.image, scene.truth)
    return write_data_yaml(root, ["berry"], with_test=True)


def check_counts(path: Path, photos: int = 200) -> None:
    model, flagged, errors = TrainedModel(path), [], []
    for scene in map(bunch, range(3000, 3000 + photos)):
        found = model.segment(scene.image)
        masks, head = len(found.objects), found.details["head_count"]
        flagged.append([bool(count_doubts(round(masks * kept), head, model.count_scatter)) for kept in (1, 0.8)])
        errors.append(np.abs(np.subtract((masks, head), len(scene.truth))))
    print("Flagged: {:.1%} of whole results, {:.1%} of those less a fifth of their masks".format(*np.mean(flagged, 0)))
    print("Count MAE: {:.2f} by masks, {:.2f} by the head".format(*np.mean(errors, 0)))


def check_exports(path: Path, photos: int = 30) -> None:
    images = [bunch(seed).image for seed in range(3000, 3000 + photos)]
    expected = wgmg_yolo.inspect(images, model=path).photos
    for settings in ({"format": "onnx"}, {"format": "openvino"}, {"format": "onnx", "dynamic": False}):
        exported = YOLO(shutil.copy(path, FOLDER)).export(imgsz=640, **settings)
        found = wgmg_yolo.inspect(images, model=exported).photos
        tallies = [tally_masks(a.objects, b.objects) for a, b in zip(expected, found, strict=True)]
        same = sum(tally.true == tally.found for tally in tallies)
        print(f"{settings}: the same count on {same} of {photos}; mean mask IoU {sum(tallies, Tally()).mean_iou:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", choices=["bunches", "sorghum"])
    parser.add_argument("--row", action="append")
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()
    rendered, out = arguments.photos == "bunches", FOLDER / arguments.photos
    source = bunches() if rendered else data_folder() / "sorghum"
    rows = arguments.row or (ROWS if rendered else ROWS[:2])
    for row in wgmg_yolo.ablate(source, out, rows=rows, epochs=arguments.epochs, seeds=2 if rendered else 1):
        print(row)
    if rendered and "wgmg-n" in rows:
        check_counts(out / "wgmg-n/seed-0/model.pt")
        check_exports(out / "wgmg-n/seed-0/model.pt")


if __name__ == "__main__":
    main()
