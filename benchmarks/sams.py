"""Each SAM as the labeller, with no hints, on a rendered tray and on real sorghum scans."""

import sys
import time

import wgmg_yolo
from benchmarks.common import real_truth, scores
from wgmg_yolo.core.images import read_image
from wgmg_yolo.metrics.matching import Tally, tally_masks
from wgmg_yolo.synth.tray import render_tray

SAMS = [
    *(f"facebook/sam2.1-hiera-{size}" for size in ("tiny", "small", "base-plus", "large")),
    *(f"facebook/sam-vit-{size}" for size in ("base", "large", "huge")),
]


def main() -> None:
    tray = render_tray(seed=600)
    scans = [(read_image(path), truth) for path, truth in sorted(real_truth("sorghum").items())[:2]]
    for name in sys.argv[1:] or SAMS:
        try:
            labeller = wgmg_yolo.load_segmenter(sam=name)
        except wgmg_yolo.WgmgError as error:
            print(f"Skipped: {error}")
            continue
        for kind, photos in (("rendered tray", [(tray.image, tray.truth)]), ("sorghum", scans)):
            started = time.perf_counter()
            found = [labeller.segment(image).objects for image, _ in photos]
            seconds = (time.perf_counter() - started) / len(photos)
            tally = sum((tally_masks(truth, one) for (_, truth), one in zip(photos, found, strict=True)), Tally())
            print(f"{name}, {kind}: {scores(tally)}, {seconds:.1f} s a photo", flush=True)


if __name__ == "__main__":
    main()
