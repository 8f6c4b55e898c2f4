"""Each row of the speed targets beside its peer, on rendered scenes."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import torch

import wgmg_yolo
from benchmarks import network
from benchmarks.common import full_tray
from benchmarks.speed.race import FOLDER, SCRATCH, STOCK, Contender, command, ours, peer, race, ratio
from benchmarks.speed.training import DIAMETER, OUR_MODEL, SCALE, STOCK_MODEL, time_to_accuracy, write_scene
from pseudolabel import DEFAULT_SAM
from wgmg_yolo.core.hub import fetch
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.formats.yolo import write_data_yaml
from wgmg_yolo.synth.bunch import render_bunch
from wgmg_yolo.synth.scene import Scene
from wgmg_yolo.synth.tray import render_tray

PEER_TILE = 320  # the fastest of 192, 256, 320, 416 and 640, and three times as fast as the last


def saved(name: str, scene: Scene) -> Path:
    write_jpeg(SCRATCH / name, scene.image)
    return SCRATCH / name


def copies(name: str, scenes: list[Scene], count: int) -> Path:
    for index in range(count):  # The comment makes each file distinct.
        write_jpeg(SCRATCH / name / f"{index}.jpg", scenes[index % len(scenes)].image, comment=str(index))
    return SCRATCH / name


def tray_models() -> tuple[Path, Path]:
    if not (OUR_MODEL.exists() and STOCK_MODEL.exists()):
        time_to_accuracy()
    for model in (OUR_MODEL, STOCK_MODEL):
        wgmg_yolo.load_segmenter(model)
    return OUR_MODEL, STOCK_MODEL


def in_openvino(weights: Path, side: int | list[int]) -> Path:
    """By the stock exporter."""
    copy = Path(shutil.copy(weights, SCRATCH / f"stock-{time.monotonic_ns()}.pt"))
    script = f"from ultralytics import YOLO; YOLO({str(copy)!r}).export(format='openvino', imgsz={side})"
    subprocess.run([sys.executable, "-c", script], env=os.environ | STOCK, check=True, capture_output=True)
    return copy.with_name(f"{copy.stem}_openvino_model")


def labelling() -> None:
    scene, weights = render_tray(600, (1024, 1024), diameter=32, seed=601), fetch(DEFAULT_SAM)
    photo = saved("crop.jpg", scene)
    contenders = {
        "ours": ours("segmenting", photo),
        "transformers, bf16": peer("transformers_sam", photo, weights),
        "Ultralytics": peer("ultralytics_sam", photo, weights, SCRATCH),
    }
    race("Labelling 600 berries in 1024 px with SAM 2.1 tiny", contenders, 2, scene.truth, warm_up=0)


def trays() -> None:
    (model, stock), scene = tray_models(), full_tray(seed=202)
    photo = saved("tray.jpg", scene)
    contenders = {
        "ours, default model": ours("segmenting", photo, model),
        "ours, default model, PyTorch fp32": ours("in_pytorch", photo, model),
        "ours, stock weights": ours("segmenting", photo, stock, object_size=DIAMETER),
        "ours, the command with every output": command("wgmg", "inspect", photo, "--model", model, "--out", "{}"),
    }
    for backend, weights in {"PyTorch": stock, "OpenVINO": in_openvino(stock, PEER_TILE)}.items():
        contenders |= {
            f"{name}, {backend}": peer(f"{name}_slicer", photo, weights, SCALE, PEER_TILE)
            for name in ("supervision", "sahi")
        }
    race("Segmenting 2,500 berries in 3024 px", contenders, 3, scene.truth)


def bunches() -> None:
    model, stock = (network.FOLDER / "bunches" / row / "seed-0/model.pt" for row in ("attention=none", "yolo11n-seg"))
    if not (model.exists() and stock.exists()):
        wgmg_yolo.ablate(network.bunches(), model.parents[2], rows=["attention=none", "yolo11n-seg"], epochs=3, seeds=1)
    wgmg_yolo.load_segmenter(model)  # Prepares it, which would count towards a contender's peak memory.
    for frame in ((800, 600), (4000, 3000)):
        scene = render_bunch(70, frame, seed=4000)
        photo, side = saved("bunch.jpg", scene), 32 * round(frame[0] * 30 / scene.truth.typical_size / 32)
        shape = [side, 32 * -(-side * 3 // 128)]  # as `yolo predict` would pad it
        contenders = {
            "ours": ours("segmenting", photo, model),
            "stock, PyTorch": peer("yolo_predict", photo, stock, imgsz=side),
            "stock, OpenVINO": peer("yolo_predict", photo, in_openvino(stock, shape), imgsz=shape),
        }
        title = f"A bunch of {frame[1]} x {frame[0]} px to full-resolution masks"
        race(f"{title}, in Python (stock at imgsz={side})", contenders, 9, scene.truth)
        settings = f"source={photo}", f"imgsz={side}", "retina_masks=True", "save=False", "project={}"
        contenders = {
            "wgmg inspect, with every output": command("wgmg", "inspect", photo, "--model", model, "--out", "{}"),
            "yolo predict, our model": command("yolo", "predict", f"model={model}", *settings),
            "yolo predict, stock": command("yolo", "predict", f"model={stock}", *settings, is_peer=True),
        }
        race(f"{title}, as commands", contenders, 3)


def steps() -> None:
    for count in (150, 400):
        root = (SCRATCH / f"steps-{count}").absolute()
        scenes = [render_tray(count, (640, 640), diameter=24, seed=seed) for seed in range(700, 704)]
        for index in range(36):
            write_scene(root, "train", str(index), scenes[index % 4])
        data = write_data_yaml(root, ["berry"], "train")
        contenders = {
            "wgmg-n": Contender("peers:training_step", ("wgmg-n.yaml", data, SCRATCH), {}, is_peer=False),
            "stock YOLO11n-seg": peer("training_step", "yolo11n-seg.yaml", data, SCRATCH),
        }
        race(f"A step of `yolo train` on four pictures of 640 px with {count} objects each", contenders, 5)


def outputs() -> None:
    model = tray_models()[0]
    sets = {
        "16 trays of 2,500 berries in 3024 px": ([full_tray(seed) for seed in (203, 204)], 16),
        "100 trays of 170 berries in 786 px": (
            [render_tray(170, (786, 786), DIAMETER, seed=s) for s in (205, 206)],
            100,
        ),
    }
    for title, (scenes, count) in sets.items():
        folder = copies(f"folder-{count}", scenes, count)
        alone, whole = ours("segmenting_files", folder, model), ours("inspecting", folder, model, SCRATCH)
        typed = command("wgmg", "inspect", folder, "--model", model, "--out", "{}")
        script = f"from benchmarks.speed.ours import *; segmenting_files(Path({str(folder)!r}), {str(model)!r}).run()"
        fresh = command("python", "-c", script)
        names = "reading and segmenting", "inspect, every output", "the first as a new process", "wgmg inspect"
        race(title, dict(zip(names, (alone, whole, fresh, typed), strict=True)), 3)
        print(f"  AS LONG: {ratio(whole, alone)} in Python; {ratio(typed, fresh)} as commands")


def scaling() -> None:
    model, small = tray_models()[0], render_tray(20, (400, 400), DIAMETER, seed=210)
    sources = {
        "250 berries in 956 px": saved("a.jpg", render_tray(250, (956, 956), DIAMETER, seed=211)),
        "250 in 3024 px": saved("b.jpg", full_tray(212, 250)),
        "2,500 in 3024 px": saved("c.jpg", full_tray(213)),
        "2,500 in 12 MP": saved("d.jpg", render_tray(2500, (3000, 4000), DIAMETER, seed=214)),
        "50 small photos": copies("few", [small], 50),
        "500 small photos": copies("many", [small], 500),
    }
    contenders = {name: ours("inspecting", source, model, SCRATCH) for name, source in sources.items()}
    race("Inspecting with every output", contenders, 3)
    least, wide, full, _, few, many = contenders.values()
    pairs = {"pixels": (wide, least), "objects": (full, wide), "both": (full, least), "photos": (many, few)}
    for name, pair in pairs.items():
        print(f"  Ten times the {name}: AS LONG {ratio(*pair)}")
    race("Merging tiles' masks", {f"{count:,} masks": ours("merging", count) for count in (625, 2500, 25000)}, 5)


def start_up() -> None:
    race("Help", {"wgmg --help": command("wgmg", "--help"), "yolo help": command("yolo", "help", is_peer=True)}, 7)


def gpu() -> None:
    """`wgmg-l` and YOLO11l-seg are first trained alike on the card."""
    if not torch.cuda.is_available():
        print("\nNo CUDA device, so the GPU row is not measured.")
        return
    rows, scene = ["wgmg-l", "yolo11l-seg"], render_bunch(70, (1024, 1024), seed=4001)
    wgmg_yolo.ablate(network.bunches(), FOLDER / "large", rows=rows, epochs=12, seeds=1, device="cuda")
    model, stock = (FOLDER / "large" / row / "seed-0/model.pt" for row in rows)
    photo, side = saved("bunch.jpg", scene), 32 * round(1024 * 30 / scene.truth.typical_size / 32)
    contenders = {
        "wgmg-l": ours("segmenting", photo, model, device="cuda"),
        "stock YOLO11l-seg, fp16": peer("yolo_predict", photo, stock, imgsz=side, device=0, quantize=16),
    }
    race(f"A bunch of 1024 px on {torch.cuda.get_device_name()}", contenders, 25, scene.truth, warm_up=5)


if __name__ == "__main__":
    everything = time_to_accuracy, labelling, trays, bunches, steps, outputs, scaling, start_up, gpu
    parts = {part.__name__: part for part in everything}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"by default all: {', '.join(parts)}")
    for row in [parts[name] for name in parser.parse_args().rows or parts]:
        SCRATCH.mkdir(parents=True, exist_ok=True)
        row()
        shutil.rmtree(SCRATCH)
