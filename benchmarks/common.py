"""Data, timing and printing for the benchmarks."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.formats.reader import read_dataset
from wgmg_yolo.metrics.matching import Tally
from wgmg_yolo.synth.scene import Scene
from wgmg_yolo.synth.tray import render_tray

OUTPUT = Path("runs/benchmarks")


def data_folder() -> Path:
    if not os.environ.get("WGMG_DATA"):
        print("Skipped: set WGMG_DATA to the folder of real photos (see datasets/README.md).")
        sys.exit(0)
    return Path(os.environ["WGMG_DATA"])


def real_truth(name: str) -> dict[Path, Instances]:
    """The published outlines of each photo in a set. The coin among the beans is not an object."""
    dataset = read_dataset(data_folder() / name)
    coin = dataset.names.index("reference") if name == "beans" else -1
    return {entry.photo: entry.load().objects[entry.classes != coin] for entry in dataset.entries}


def full_tray(seed: int, count: int = 2500) -> Scene:
    return render_tray(count, (3024, 3024), diameter=46, seed=seed)


def scores(tally: Tally) -> str:
    return (
        f"found {tally.found} of {tally.true} ({tally.count_error:+.2%}), F1 {tally.f1:.4f}, "
        f"recall {tally.recall:.4f}, mean IoU {tally.mean_iou:.3f}"
    )


def figures(metrics: dict[str, Any], *names: str) -> str:
    """Some figures of `wgmg eval`, with their intervals."""
    intervals = {name: " ({:.3f} to {:.3f})".format(*ends) for name, ends in metrics["intervals"].items()}
    return ", ".join(f"{name} {metrics[name]:.4f}{intervals.get(name, '')}" for name in names)


def peak_megabytes(script: str) -> float:
    """Of a fresh Python process that runs the script. Linux only: `ru_maxrss` would include this process's peak."""
    ending = "\nprint([line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line][0])"
    said = subprocess.run([sys.executable, "-c", script + ending], capture_output=True, text=True, check=True).stdout
    return int(said.split()[-1]) / 1024


def race(runners: dict[str, Callable[[], Any]], rounds: int) -> dict[str, tuple[float, Any]]:
    """Each runner's median seconds and last result. They take turns, so that a slow spell hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    results = {}
    for _ in range(rounds):
        for name, run in runners.items():
            started = time.perf_counter()
            results[name] = run()
            seconds[name].append(time.perf_counter() - started)
    for name, times in seconds.items():
        print(f"{name}: median {median(times):.2f} s ({min(times):.2f} to {max(times):.2f}, {rounds} runs)")
    return {name: (median(seconds[name]), results[name]) for name in runners}
