"""How soon `wgmg learn` reaches the mask AP that stock YOLO11n-seg ends at. The other rows use these two models."""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import wgmg_yolo
from benchmarks.speed.race import FOLDER
from wgmg_yolo.core.images import rescale
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample
from wgmg_yolo.synth.scene import Scene
from wgmg_yolo.synth.tray import render_tray
from wgmg_yolo.tiling.plan import plan_grid

DIAMETER, SCALE = 46, 256 / 393  # px in the photos, and what brings that to 30
STOCK_MODEL, OUR_MODEL = FOLDER / "stock-10/stock/weights/last.pt", FOLDER / "ours-2/model.pt"


def write_scene(root: Path, split: str, name: str, scene: Scene) -> None:
    write_sample(root, split, name, scene.image, replace(scene.truth, classes=0 * scene.truth.classes))


def _render() -> None:
    """We get 24 whole trays. Stock, which does not tile, gets the same trays as tiles of 256 px."""
    for seed in range(400, 424):
        scene, split = render_tray(680, (1572, 1572), DIAMETER, seed=seed), "val" if seed == 400 else "train"
        write_scene(FOLDER / "trays", split, str(seed), scene)
        for x0, y0, x1, y1 in plan_grid(scene.truth.frame, 393):
            tile = Scene(rescale(scene.image[y0:y1, x0:x1], SCALE), scene.truth.cropped((x0, y0, x1, y1)), ())
            write_scene(FOLDER / "tiles", split, f"{seed}-{x0}-{y0}", tile)
    for seed in range(500, 512):
        write_scene(FOLDER / "new", "train", str(seed), render_tray(170, (786, 786), DIAMETER, seed=seed))
    for name in ("trays", "tiles", "new"):
        write_data_yaml(FOLDER / name, ["berry"], "train" if name == "new" else "val")


def _timed(*words: object) -> float:
    started = time.perf_counter()
    with (FOLDER / "log.txt").open("ab") as log:
        subprocess.run(list(map(str, words)), check=True, stdout=log, stderr=log)
    return time.perf_counter() - started


def time_to_accuracy() -> None:
    print("\nTraining on 23 rendered trays, and scoring on 12 others; whole commands, one run each", flush=True)
    if not (FOLDER / "new" / "data.yaml").exists():
        _render()
    stock, results = (sys.executable, "-m", "benchmarks.stock"), {}
    for side, minutes in (("stock", 10), ("ours", 1), ("stock", 2), ("ours", 2)):
        out = (FOLDER / f"{side}-{minutes}").absolute()
        if side == "stock":
            seconds = _timed(*stock, "train", (FOLDER / "tiles/data.yaml").absolute(), out, minutes, 256)
            _timed(*stock, "predict", out, FOLDER / "new/images/train", 512)
            source = {"pred": out / "stock.json"}
        else:
            program = Path(sys.executable).with_name("wgmg")
            seconds = _timed(program, "learn", FOLDER / "trays", "--out", out, "--minutes", minutes)
            source = {"model": out / "model.pt", "split": "all"}
        metrics = wgmg_yolo.evaluate(FOLDER / "new", FOLDER / f"scores-{out.name}", **source)[0].metrics
        results[side, minutes] = seconds, metrics["mask_ap"]
        print(f"  {side}: {seconds:.0f} s; mask AP {metrics['mask_ap']:.3f}", flush=True)
    theirs, final = results["stock", 10]
    reached = [seconds for (side, _), (seconds, ap) in results.items() if side == "ours" and ap >= final]
    print(f"  RATIO {theirs / min(reached):.3g}" if reached else "  Ours did not reach stock's final mask AP.")
