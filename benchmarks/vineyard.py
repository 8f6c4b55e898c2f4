"""Berries on the vine from three example points a photo, against published points."""

import csv
import time
from collections import defaultdict

import numpy as np

import wgmg_yolo
from benchmarks.common import data_folder
from wgmg_yolo.metrics.matching import Tally, tally_points


def main() -> None:
    folder = data_folder() / "vineyard-berries"
    points = defaultdict(list)
    with (folder / "points.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            points[row["image"]].append((float(row["x"]), float(row["y"])))
    total = Tally()
    for name, published in points.items():
        # By position in the list, so that nobody chooses easy berries.
        examples = [published[len(published) * sixth // 6] for sixth in (1, 3, 5)]
        started = time.perf_counter()
        photo = wgmg_yolo.inspect(folder / "images" / name, examples=examples).photos[0]
        tally = tally_points(np.array(published), photo.objects)
        total += tally
        print(f"{name}: {describe(tally)}, {time.perf_counter() - started:.0f} s, {photo.status}", flush=True)
    print(f"all: {describe(total)}")


def describe(tally: Tally) -> str:
    return f"{tally.recall:.1%} of {tally.true} points alone in a mask, {tally.found / tally.true:.2f} masks a point"


if __name__ == "__main__":
    main()
