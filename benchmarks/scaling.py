"""How time and memory grow: merging masks, a crowded training step, and a 12 MP photo through every output."""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import wgmg_yolo
from benchmarks.common import OUTPUT
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample
from wgmg_yolo.synth.tray import render_tray
from wgmg_yolo.tiling.plan import plan_tiles
from wgmg_yolo.tiling.reconstruct import reconstruct

MODEL = OUTPUT / "trays" / "learned" / "model.pt"


def merging(count: int) -> None:
    across, pitch = round(count**0.5), 29
    disc = np.hypot(*(np.indices((30, 30)) - 14.5)) < 15
    frame = (across * pitch + 1,) * 2
    discs = Instances.from_patches(frame, [Patch(pitch * x, pitch * y, disc) for x, y in np.ndindex(across, across)])
    tiles = []
    for box in plan_tiles(frame, 640, 20, even=True):
        near = discs[((discs.boxes[:, 2:] > box[:2]) & (discs.boxes[:, :2] < box[2:])).all(1)]
        tiles.append((box, Instances.from_patches(frame, [patch.clipped(box) for patch in near])))
    started = time.perf_counter()
    merged = reconstruct(tiles)
    seconds = time.perf_counter() - started
    print(
        f"merging {len(discs)}: {len(merged.objects)} found, {seconds:.3f} s, {1e6 * seconds / len(discs):.0f} µs each"
    )


def many_photos(folder: Path, count: int) -> None:
    source = folder / f"{count}-photos"
    image = render_tray(20, (400, 400), diameter=46).image
    for index in range(count):
        write_jpeg(source / f"{index}.jpg", image, comment=str(index))  # The comment makes each file distinct.
    started = time.perf_counter()
    run = wgmg_yolo.inspect(source, folder / f"{count}-run", model=MODEL, profile="seeds")
    seconds, page = time.perf_counter() - started, (run.folder / "report.html").stat().st_size / 2**20
    print(f"{count} small photos: {seconds:.1f} s, peak {peak_megabytes():.0f} MB, report {page:.1f} MB")


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def render(folder: Path) -> None:
    write_jpeg(folder / "small.jpg", render_tray(20, (400, 400), diameter=46).image)
    write_jpeg(folder / "large.jpg", render_tray(2500, (3000, 4000), diameter=46, seed=9).image)
    scene = render_tray(600, (640, 640), diameter=20)
    for index in range(8):
        write_sample(folder, "train", str(index), scene.image, scene.truth)
    write_data_yaml(folder, scene.names, "train")


def inspecting(photo: Path) -> None:
    run = wgmg_yolo.inspect(photo, photo.with_suffix(""), model=MODEL)
    print(f"inspecting {photo.name} with all outputs: {run.count} objects, peak {peak_megabytes():.0f} MB")


def training(folder: Path) -> None:
    from wgmg_yolo.yolo import private

    # isort: split
    from ultralytics import YOLO

    settings = {"epochs": 1, "batch": 8, "imgsz": 640, "mosaic": 0, "scale": 0, "translate": 0, "plots": False}
    with private.quiet():
        YOLO("wgmg-n.yaml").train(data=folder / "data.yaml", project=folder, device="cpu", **settings)
    print(f"training on a batch of 8 tiles of 640 px with 600 objects each: peak {peak_megabytes():.0f} MB")


def main() -> None:
    for count in (625, 2500, 25000):
        merging(count)
    fresh = multiprocessing.get_context("spawn")  # a process for each job, since a peak is never reset
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        folder = Path(name)
        pool.submit(render, folder).result()
        pool.submit(training, folder).result()
        if not MODEL.exists():
            sys.exit("Run `python -m benchmarks.learning trays` first, for the model.")
        pool.submit(wgmg_yolo.inspect, folder / "small.jpg", folder / "warm", model=MODEL).result()
        for photo in ("small.jpg", "large.jpg"):
            pool.submit(inspecting, folder / photo).result()
        for count in (100, 1000):
            pool.submit(many_photos, folder, count).result()


if __name__ == "__main__":
    main()
