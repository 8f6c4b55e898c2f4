"""Colour classes, compactness, sizes and intervals against known truth, and the speed of the traits.

Name the parts to run, or none for all: goji bunches loose ellipses beans intervals speed.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from skimage.measure import regionprops_table

import wgmg_yolo
from benchmarks.common import full_tray, race, real_truth
from wgmg_yolo.core.images import to_linear, to_srgb
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.formats.reader import read_dataset
from wgmg_yolo.grading.assess import Assessor
from wgmg_yolo.grading.lots import share_interval
from wgmg_yolo.grading.profile import load_profile
from wgmg_yolo.measure.colour import skin_colours, to_lab
from wgmg_yolo.measure.shape import measure_forms, measure_shapes
from wgmg_yolo.metrics.matching import match_masks
from wgmg_yolo.synth.bunch import render_packed_bunch
from wgmg_yolo.synth.tray import render_tray


def goji():
    random, sam = np.random.default_rng(0), wgmg_yolo.load_segmenter()

    def tray(stale_share, seed):
        scene = render_tray(400, (1200, 1200), stale_share=stale_share, background=(190, 192, 196), seed=seed)
        light = to_linear(scene.image) * random.uniform(0.75, 1.25) * random.uniform(0.9, 1.1, 3)
        return to_srgb(light).round().astype(np.uint8), scene.truth

    sorted_trays = {
        name: [tray(share, 10 * share + k)[0] for k in (0, 1)] for name, share in (("normal", 0), ("stale", 1))
    }
    with tempfile.TemporaryDirectory() as folder:
        profile = wgmg_yolo.calibrate(sorted_trays, Path(folder) / "rig.yaml", model=sam).profile
    right, errors, doubted = [], [], 0
    for seed in range(820, 832):
        image, truth = tray(random.uniform(0.02, 0.3), seed)
        photo = wgmg_yolo.inspect(image, model=sam, profile=profile).photos[0]
        true, found, _ = match_masks(truth, photo.objects)
        right += (truth.classes[true] == photo.objects.classes[found]).tolist() + [False] * (len(truth) - len(true))
        errors.append(100 * abs(photo.columns["stale_share"] - truth.classes.mean()))
        doubted += photo.status != "ok"
    print(f"goji: {np.mean(right):.2%} of {len(right)} found and classed right; stale share out by", end=" ")
    print(f"{np.mean(errors):.2f} points on average and {max(errors):.2f} at most; {doubted} trays to check")


def from_true_masks(scene):
    return Assessor(load_profile("grape")).assess(scene.image, Segmentation.of(scene.truth), ["berry"])[0]


def bunches(count=60):
    sam, by_masks, by_photo, errors = wgmg_yolo.load_segmenter(), [], [], []
    for index, radius in enumerate(np.geomspace(20, 120, count)):
        scene = render_packed_bunch(index % 5, radius, seed=800 + index)
        true_type = (1, 2, 2, 3, 3)[index % 5]
        photo = wgmg_yolo.inspect(scene.image, model=sam, profile="grape").photos[0]
        by_masks.append(from_true_masks(scene).photo.get("compactness_type") == true_type)
        by_photo.append(photo.columns.get("compactness_type") == true_type)
        errors.append(abs(photo.count - len(scene.truth)))
    print(
        f"bunches: type right on {sum(by_masks)} of {count} from true masks and {sum(by_photo)} from the photo;",
        end=" ",
    )
    print(f"count MAE {np.mean(errors):.2f}")


def loose():
    sam, passed = wgmg_yolo.load_segmenter(), 0
    for index, spacing in enumerate(np.linspace(1.2, 1.7, 16)):
        scene = render_packed_bunch(0, 30, spacing, wing=index % 2 == 1, seed=900 + index)
        photo = wgmg_yolo.inspect(scene.image, model=sam, profile="grape").photos[0]
        passed += photo.status == "ok" and any(bunch["compactness_type"] == 1 for bunch in photo.bunches)
    print(f"loose: {passed} of 16 loose bunches, half of them winged, passed as type 1 with status ok")


def ellipses():
    random = np.random.default_rng(0)
    y, x = np.indices((260, 260)) - 129.5
    for length, width in ((40, 30), (60, 20), (200, 80)):
        patches = []
        for angle in np.radians(np.arange(180)):
            dx, dy = x - random.random(), y - random.random()
            along, across = dx * np.cos(angle) + dy * np.sin(angle), dy * np.cos(angle) - dx * np.sin(angle)
            patches.append(Patch(0, 0, np.hypot(along / length, across / width) < 0.5).tight())
        shapes = measure_shapes(Instances.from_patches(x.shape, patches))
        worst = np.abs([shapes.length / length - 1, shapes.width / width - 1]).max(1)
        print(f"ellipses: {length} x {width} px at 180 angles: length within {worst[0]:.1%}, width {worst[1]:.1%}")


def beans():
    truth = real_truth("beans")
    labels, sam, ratios = read_dataset(next(iter(truth)).parent), wgmg_yolo.load_segmenter(), []
    for path, outlines in truth.items():
        labelled = next(entry for entry in labels.entries if entry.photo == path)
        coin = labelled.diameters[labelled.classes == labels.names.index("reference")]
        photo = wgmg_yolo.inspect(path, model=sam, coin_mm=23).photos[0]
        if not len(coin) or not photo.columns["mm_per_px"]:
            print(f"{path.name}: {len(coin)} coins in the labels; {photo.note}")
            continue
        true, found, _ = match_masks(outlines, photo.objects)
        shapes = measure_shapes(outlines[true])
        ours = np.column_stack([photo.traits["length_mm"], photo.traits["width_mm"]])[found]
        ratios.append(ours / (np.column_stack([shapes.length, shapes.width]) * 23 / coin[0]) - 1)
        print(f"{path.name}: scale {photo.columns['mm_per_px'] * coin[0] / 23 - 1:+.1%}, length and width", end=" ")
        print(" and ".join(f"{bias:+.1%}" for bias in ratios[-1].mean(0)))
    for name, errors in zip(("length", "width"), np.concatenate(ratios).T, strict=True):
        print(
            f"beans: {name} {errors.mean():+.1%} on average, {np.abs(errors).mean():.1%} for one of {len(errors)} beans"
        )


def intervals(lots=3000):
    random = np.random.default_rng(0)
    for share, spread in ((0.05, 0.3), (0.1, 0.2), (0.3, 0.15), (0.05, 0.5)):  # spread: between photos, over the share
        covered = {}
        for photos in (3, 5, 10, 20):
            weight = (1 - share) / (share * spread**2) - 1
            totals = random.integers(400, 900, (lots, photos))
            marked = random.binomial(totals, random.beta(share * weight, (1 - share) * weight, totals.shape))
            _, low, high = np.array([share_interval(*lot) for lot in zip(marked, totals, strict=True)]).T
            covered[photos] = ((low <= share) & (share <= high)).mean()
        print(
            f"intervals: share {share:.0%} ± {spread:.0%} of it:", *(f"{n} photos {c:.1%};" for n, c in covered.items())
        )


def speed():
    scene = full_tray(seed=301)
    labels, objects = scene.truth.label_image(), scene.truth
    shared = ("area", "perimeter", "axis_major_length", "axis_minor_length", "solidity", "centroid", "intensity_mean")

    def ours():
        fresh = replace(objects)  # with nothing worked out yet
        return measure_shapes(fresh), measure_forms(fresh), to_lab(skin_colours(scene.image, fresh))

    timed = race(
        {"ours": ours, "regionprops_table": lambda: regionprops_table(labels, scene.image, properties=shared)}, 3
    )
    print(f"speed: {timed['regionprops_table'][0] / timed['ours'][0]:.1f} times as fast")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (goji, bunches, loose, ellipses, beans, intervals, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
