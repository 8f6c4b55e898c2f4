"""How often a spoiled photo or another crop gets `check` with the right reason, and how often a good photo does."""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

import wgmg_yolo
from benchmarks.common import OUTPUT, data_folder, real_truth
from benchmarks.speed.training import DIAMETER, OUR_MODEL
from tests.spoiling import FAULTS, exposed
from wgmg_yolo.core.images import read_image, rescale
from wgmg_yolo.synth.apples import render_crate
from wgmg_yolo.synth.bunch import render_bunch
from wgmg_yolo.synth.tray import render_tray

REASONS = {
    "defocused": "blurred",
    "shaken": "blurred",
    "dark": "too dark",
    "blown out": "blown out",
    "too small": "too small",
    "heap": "heap",
    "another crop": "another crop",
}
tallies: dict[str, list[tuple[bool, bool]]] = defaultdict(list)


def judge(source: str, fault: str, image: np.ndarray, model: object) -> wgmg_yolo.Instances:
    photo = wgmg_yolo.inspect(image, model=model).photos[0]
    named = bool(re.search(REASONS.get(fault, "|".join(REASONS.values())), photo.note))
    tallies[f"{source}, {fault}"].append((photo.status == "check", named))
    if named == (fault == "good"):
        print(f"  {source}, {fault}, {image.shape[1]} x {image.shape[0]} px: {photo.news}", flush=True)
    return photo.objects


def real_photos() -> Iterator[tuple[str, np.ndarray]]:
    """At up to 1,600 px; the soybean tray as its four quarters."""
    for name in ("sorghum", "beans"):
        for image in map(read_image, real_truth(name)):
            yield name, rescale(image, min(1.0, 1600 / max(image.shape)))
    for path in [*(data_folder() / "cranberry-rig").rglob("*.*"), *(data_folder() / "grape-bunch").rglob("*.*")]:
        if path.suffix.lower() in {".jpg", ".jpeg", ".png"}:
            yield "others", rescale(image := read_image(path), min(1.0, 1600 / max(image.shape)))
    tray = read_image(next(iter(real_truth("soybean-tray"))))
    yield from (("soybeans", part.copy()) for half in np.array_split(tray, 2) for part in np.array_split(half, 2, 1))


def heaps() -> Iterator[np.ndarray]:
    for seed in range(920, 926):
        layers = 2 + seed % 2
        yield render_tray(170 * layers, (786, 786), DIAMETER, seed=seed, layers=layers).image


def with_sam() -> None:
    sam = wgmg_yolo.load_segmenter()
    photos = [("SAM, real", image) for _, image in real_photos()]
    photos += [("SAM, rendered", render_tray(170, (786, 786), DIAMETER, seed=seed).image) for seed in range(900, 903)]
    photos += [("SAM, rendered", render_bunch(seed=seed).image) for seed in range(900, 903)]
    for source, image in photos:
        size = judge(source, "good", image, sam).typical_size
        for fault, spoil in FAULTS.items():
            judge(source, fault, spoil(image, size), sam)
    for image in heaps():
        judge("SAM, rendered", "heap", image, sam)


def with_models() -> None:
    """The goji model is that of `benchmarks.speed`. The sorghum one learns here, from SAM's labels of two scans."""
    goji = wgmg_yolo.load_segmenter(OUR_MODEL)
    for seed in range(900, 920):
        scene = render_tray(60 + 20 * (seed % 9), (786, 786), DIAMETER, seed=seed)
        for stops in (0, -1):
            judge("goji model, rendered", "good", exposed(scene.image, stops), goji)
        for fault, spoil in FAULTS.items():
            judge("goji model, rendered", fault, spoil(scene.image, DIAMETER), goji)
    for image in heaps():
        judge("goji model, rendered", "heap", image, goji)
    for scene in (render(seed=seed) for seed in range(900, 905) for render in (render_bunch, render_crate)):
        judge("goji model, rendered", "another crop", scene.image, goji)
    scans = sorted(real_truth("sorghum"))
    sorghum = wgmg_yolo.load_segmenter(wgmg_yolo.learn(scans[:2], OUTPUT / "wrong-use", minutes=3).model)
    for path in scans[2:]:
        judge("sorghum model, real", "good", read_image(path), sorghum)
    for name, image in real_photos():
        judge("goji model, real", "another crop", image, goji)
        if name != "sorghum":
            judge("sorghum model, real", "another crop", image, sorghum)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("finder", choices=["sam", "models"])
    (with_sam if parser.parse_args().finder == "sam" else with_models)()
    for name, outcomes in tallies.items():
        checked, named = np.sum(outcomes, axis=0)
        print(f"{name}: of {len(outcomes)}, {checked} get `check`, and {named} with such a reason")
