"""Labelling a rendered crop of 600 berries, beside the stock `transformers` mask generator on the same checkpoint."""

import numpy as np
from PIL import Image
from transformers import pipeline

import wgmg_yolo
from benchmarks.common import race, scores
from pseudolabel.windowed import DEFAULT_SAM
from wgmg_yolo.core.hub import fetch
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.metrics.matching import tally_masks
from wgmg_yolo.synth.tray import render_tray


def main() -> None:
    scene = render_tray(600, (1024, 1024), diameter=32, seed=600)
    ours = wgmg_yolo.load_segmenter(device="cpu")
    stock = pipeline("mask-generation", model=str(fetch(DEFAULT_SAM)), device="cpu")
    timed = race({"ours": lambda: ours.segment(scene.image), "stock": lambda: stock(Image.fromarray(scene.image))}, 1)
    masks = [Patch(0, 0, np.asarray(mask, bool)).tight() for mask in timed["stock"][1]["masks"]]
    print("ours:", scores(tally_masks(scene.truth, timed["ours"][1].objects)))
    print("stock:", scores(tally_masks(scene.truth, Instances.from_patches(scene.truth.frame, masks))))
    print(f"{timed['stock'][0] / timed['ours'][0]:.1f} times as fast")


if __name__ == "__main__":
    main()
