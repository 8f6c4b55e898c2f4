"""`wgmg learn` on unlabelled photos, scored against the truth of photos that it never saw."""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path

import wgmg_yolo
from benchmarks.common import OUTPUT, figures, full_tray, real_truth
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.formats.coco import to_annotations, write_coco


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

    new = [(path.name, one.frame, to_annotations(one)) for path, one in truth.items() if path not in taught]
    for name, *_ in new:
        shutil.copyfile(next(iter(truth)).with_name(name), folder / name)
    write_coco(
        folder / "truth.json",
        ["object"],
        [(name, frame, [a | {"category_id": 1} for a in found]) for name, frame, found in new],
    )
    (scored,) = wgmg_yolo.evaluate(folder / "truth.json", folder / "eval", model=folder / "learned" / "model.pt")
    print(figures(scored.metrics, "mask_ap", "f1", "mean_iou", "area_bias", "count_bias"))
    run = wgmg_yolo.inspect([folder / name for name, *_ in new], model=folder / "learned" / "model.pt")
    for photo, (*_, found) in zip(run.photos, new, strict=True):
        head = photo.load().details["head_count"]
        print(f"{photo.image}: {photo.count} of {len(found)}, and {head} by the count head; {photo.status}")


if __name__ == "__main__":
    main()
