"""Our side of each race, through the Python calls."""

import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import wgmg_yolo
from benchmarks.speed.contender import Work
from wgmg_yolo.core.images import read_image
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.core.sources import find_photos
from wgmg_yolo.engine.openvino_network import OpenVinoNetwork
from wgmg_yolo.tiling.plan import plan_tiles
from wgmg_yolo.tiling.reconstruct import reconstruct


def _masks(objects: Instances) -> list[Any]:
    return [(*patch, score) for patch, score in zip(objects, objects.scores.tolist(), strict=True)]


def _network_seconds(run: Any) -> float:
    """Notes what the networks are given in one run, and times those calls with nothing else going on."""
    each, noted = OpenVinoNetwork.each, []

    def noting(network: OpenVinoNetwork, calls: Any, most: int) -> Any:
        noted.append((network, list(calls), most))
        return each(*noted[-1])

    OpenVinoNetwork.each = noting
    run()
    OpenVinoNetwork.each, times = each, []
    for _ in range(3):
        started = time.perf_counter()
        for call in noted:
            for _ in each(*call):
                pass
        times.append(time.perf_counter() - started)
    return median(times)


def segmenting(photo: Path, model: Path | None = None, device: str = "cpu", **settings: Any) -> Work:
    """From the photo's pixels to masks at its full resolution."""
    image, segmenter = read_image(photo), wgmg_yolo.load_segmenter(model, device=device, **settings)

    def run() -> Instances:
        return segmenter.segment(image).objects

    run()
    return Work(run, _masks, (lambda: _network_seconds(run)) if device == "cpu" else None)


def in_pytorch(photo: Path, model: Path) -> Work:
    """The same in fp32, by the code that a GPU runs, to show what bf16 costs in accuracy."""
    from wgmg_yolo.engine.torch_network import TorchNetwork
    from wgmg_yolo.yolo.deploy import blueprint

    image, segmenter = read_image(photo), wgmg_yolo.load_segmenter(model, device="cpu")
    segmenter._network = TorchNetwork(blueprint(model), "cpu")
    return Work(lambda: segmenter.segment(image).objects, _masks)


def segmenting_files(folder: Path, model: Path) -> Work:
    photos, segmenter = find_photos(folder)[0], wgmg_yolo.load_segmenter(model, device="cpu")
    return Work(lambda: [len(segmenter.segment(photo.read()).objects) for photo in photos])


def inspecting(source: Path, model: Path, scratch: Path, **settings: Any) -> Work:
    """With every output, into a new folder each time."""
    segmenter = wgmg_yolo.load_segmenter(model, device="cpu")
    return Work(lambda: wgmg_yolo.inspect(source, tempfile.mkdtemp(dir=scratch), model=segmenter, **settings).count)


def merging(count: int) -> Work:
    across, pitch = round(count**0.5), 29
    disc, frame, tiles = np.hypot(*(np.indices((30, 30)) - 14.5)) < 15, (across * pitch + 1,) * 2, []
    discs = Instances.from_patches(frame, [Patch(pitch * x, pitch * y, disc) for x, y in np.ndindex(across, across)])
    for box in plan_tiles(frame, 640, 20, even=True):
        near = discs[((discs.boxes[:, 2:] > box[:2]) & (discs.boxes[:, :2] < box[2:])).all(1)]
        tiles.append((box, Instances.from_patches(frame, [patch.clipped(box) for patch in near])))
    assert len(reconstruct(tiles).objects) == len(discs)
    return Work(lambda: reconstruct(tiles))
