"""`wgmg learn` on unlabelled photos, scored against the truth of photos that it never saw."""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path

import wgmg_yolo
from benchmarks.common import OUTPUT, full_tray, real_truth, scores
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.metrics.matching import Tally, tally_masks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", choices=["trays", "sorghum"])
    parser.add_argument("--minutes", default="15")
    arguments = parser.parse_args()
    folder = OUTPUT / arguments.photos
    if arguments.photos == "sorghum":
        truth = dict(sorted(real_truth("sorghum").items()))
    else:
        truth = {}
        for seed in (1, 2, 3, 4, 101, 102, 103):
            scene = full_tray(seed)
            write_jpeg(folder / "photos" / f"{seed}.jpg", scene.image)
            truth[folder / "photos" / f"{seed}.jpg"] = scene.truth
    taught = list(truth)[: 3 if arguments.photos == "sorghum" else 4]

    shutil.rmtree(folder / "learned", ignore_errors=True)  # Labels kept from an earlier run would save time.
    command = [Path(sys.executable).with_name("wgmg"), "learn", *taught, "--out", folder / "learned"]
    started = time.perf_counter()
    subprocess.run([*command, "--minutes", arguments.minutes], check=True)
    print(f"The command took {(time.perf_counter() - started) / 60:.2f} minutes.")

    new = [path for path in truth if path not in taught]
    run = wgmg_yolo.inspect(new, model=folder / "learned" / "model.pt")
    tallies = [tally_masks(truth[path], photo.objects) for path, photo in zip(new, run.photos, strict=True)]
    for photo, tally in zip(run.photos, tallies, strict=True):
        print(f"{photo.image}: {scores(tally)}, {photo.status}")
    print(f"all: {scores(sum(tallies, Tally()))}")


if __name__ == "__main__":
    main()
