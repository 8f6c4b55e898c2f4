"""`wgmg inspect` with no model and no hints, on rendered scenes and on real photos with published outlines."""

import time

import wgmg_yolo
from benchmarks.common import OUTPUT, data_folder, real_truth, scores
from wgmg_yolo.core.images import read_image, write_jpeg
from wgmg_yolo.metrics.matching import Tally, tally_masks
from wgmg_yolo.report.overlay import draw_overlay
from wgmg_yolo.synth.bunch import render_bunch
from wgmg_yolo.synth.tray import render_tray


def main() -> None:
    sam = wgmg_yolo.load_segmenter()

    def score(name, photos, truths):
        started = time.perf_counter()
        run = wgmg_yolo.inspect(photos, model=sam)
        seconds = time.perf_counter() - started
        tally = sum((tally_masks(t, photo.objects) for t, photo in zip(truths, run.photos, strict=True)), Tally())
        doubted = sum(photo.status != "ok" for photo in run.photos)
        print(f"{name}: {scores(tally)}, {seconds / len(photos):.1f} s a photo, {doubted} of {len(photos)} to check")

    for name, render in (("rendered trays", render_tray), ("rendered bunches", render_bunch)):
        scenes = [render(seed=seed) for seed in range(500, 506)]
        score(name, [scene.image for scene in scenes], [scene.truth for scene in scenes])
    for name in ("sorghum", "soybean-tray", "beans"):
        truth = real_truth(name)
        score(name, list(truth), list(truth.values()))
    for name in ("cranberry-rig", "grape-bunch"):
        for path in sorted((data_folder() / name).glob("*.jpg")):
            photo = wgmg_yolo.inspect(path, model=sam).photos[0]
            write_jpeg(OUTPUT / name / path.name, draw_overlay(read_image(path), photo.load()))
            print(f"{name}/{path.name}: {photo.count} counted, {photo.set_aside} set aside; see {OUTPUT / name}")


if __name__ == "__main__":
    main()
