"""Learned graders and defect models: `coffee`, `apples`, `fruit` (after `apples`), `crates` and `comparisons`."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

import wgmg_yolo
from benchmarks.common import OUTPUT, data_folder
from wgmg_yolo.core.images import read_image, read_values, write_jpeg, write_png
from wgmg_yolo.core.sources import find_photos
from wgmg_yolo.metrics.matching import match_masks
from wgmg_yolo.report.tables import write_csv
from wgmg_yolo.synth.apples import Crate, render_crate
from wgmg_yolo.workflows.comparisons import DEFECT_ROWS

FOLDER = OUTPUT / "graders"
MM_PER_PX = 0.35


def coffee() -> None:
    source = data_folder() / "coffee-grades"
    command = [Path(sys.executable).with_name("wgmg"), "grader", "train", source, "--group", "{sample}_*"]
    for options in ([], ["--mask-background"]):
        started = time.perf_counter()
        subprocess.run([*command, "--out", FOLDER / f"coffee{len(options)}.grader", *options], check=True)
        print(f"The command took {time.perf_counter() - started:.0f} s.", flush=True)


def apple_samples() -> Path:
    """All photos named RA... show the same few apples."""
    names = [photo.name for photo in find_photos(data_folder() / "apple-defects" / "images")[0]]
    write_csv(FOLDER / "samples.csv", ("image", "sample"), [(n, "RA" if n.startswith("RA") else n) for n in names])
    return FOLDER / "samples.csv"


def apples(rows: tuple[str, ...] = ("default", "unet")) -> None:
    for row in rows:
        settings = {"samples": apple_samples(), "minutes": 15, **DEFECT_ROWS[row]}
        summary = wgmg_yolo.train_defects(data_folder() / "apple-defects", FOLDER / f"{row}.defects", **settings)
        print(
            row,
            {name: summary[name] for name in ("miou", "miou_interval", "defect_iou", "photos", "steps")},
            flush=True,
        )


def comparisons() -> None:
    source = data_folder() / "apple-defects"
    print(*wgmg_yolo.compare_defects(source, FOLDER / "compared-defects", minutes=1, samples=apple_samples()), sep="\n")
    source = data_folder() / "coffee-grades"
    print(*wgmg_yolo.compare_graders(source, FOLDER / "compared-graders", group="{sample}_*", epochs=2), sep="\n")


def repeats(photos: list[Path], others: list[Path]) -> set[Path]:
    """The photos that are among the others too, however they were cropped, resized or mirrored."""
    sift, matcher = cv2.SIFT_create(200), cv2.BFMatcher()

    def marks(path: Path, step: int = 1):
        return sift.detectAndCompute(cv2.resize(read_image(path), (320, 320))[:, ::step].copy(), None)

    def alike(a, b) -> bool:
        pairs = matcher.knnMatch(a[1], b[1], 2) if min(len(a[0]), len(b[0])) > 1 else []
        points = [
            (a[0][one.queryIdx].pt, b[0][one.trainIdx].pt) for one, two in pairs if one.distance < 0.75 * two.distance
        ]
        points = np.float32(list({end: (start, end) for start, end in points}.values()))
        return len(points) >= 7 and cv2.estimateAffine2D(points[:, 0].copy(), points[:, 1].copy())[1].sum() >= 7

    known = [marks(path) for path in others]
    return {path for path in photos for own in (marks(path), marks(path, -1)) if any(alike(own, one) for one in known)}


def fruit() -> None:
    """SAM finds the fruit, and the model of `apples` its defects. Photos that `apple-defects` has too are left out."""
    source = data_folder() / "fruit-and-rot"
    photos = sorted((source / "images").iterdir())
    seen = repeats(photos, sorted((data_folder() / "apple-defects" / "images").iterdir()))
    photos = [path for path in photos if path not in seen]
    run = wgmg_yolo.inspect(photos, FOLDER / "fruit", profile="apple", defects=FOLDER / "default.defects")
    errors = []
    for path, photo in zip(photos, run.photos, strict=True):
        mask = read_values(source / "masks" / f"{path.stem}.png")
        found = photo.traits["defect_share"][photo.objects.areas.argmax()] if photo.count else 0.0
        errors.append(100 * (found - (mask[..., 2] > 127).sum() / mask.any(2).sum()))
    single, sizes = sum(photo.count == 1 for photo in run.photos), np.abs(errors)
    print(f"{len(photos)} photos, after {len(seen)} repeats were left out; one fruit found in {single}")
    print(f"Defect share out by {sizes.mean():.2f} points on average, {np.median(sizes):.2f} at the median")
    print(f"Bias {np.mean(errors):+.2f}; the worst are {np.sort(np.abs(errors))[-4:].round(1)}")


def true_grades(crate: Crate) -> np.ndarray:
    """The shipped profile's limits, on what was rendered."""
    shares = np.array([crate.defects[patch.window][patch.mask].mean() for patch in crate.truth])
    by_size = (crate.diameters_mm[:, None] < (75, 65, 55)).sum(1)
    by_defects = (shares[:, None] > (0.005, 0.03, 0.12)).sum(1)
    return np.array(list("ABCD"))[np.max([by_size, by_defects, crate.blotchy | crate.misshapen], axis=0)]


def crates() -> None:
    for seed in range(300):
        one = render_crate(1, 1, MM_PER_PX, seed)
        write_jpeg(FOLDER / "rendered" / "images" / f"{seed}.jpg", one.image)
        write_png(FOLDER / "rendered" / "masks" / f"{seed}.png", one.defects.view(np.uint8))
    wgmg_yolo.train_defects(FOLDER / "rendered", FOLDER / "rendered.defects", minutes=4)
    scenes = [render_crate(mm_per_px=MM_PER_PX, seed=seed) for seed in range(1000, 1010)]
    settings = {"profile": "apple", "defects": FOLDER / "rendered.defects", "mm_per_px": MM_PER_PX}
    run = wgmg_yolo.inspect([scene.image for scene in scenes], FOLDER / "crates", **settings)
    right, sound, sizes = 0, [], []
    for scene, photo in zip(scenes, run.photos, strict=True):
        true, found, _ = match_masks(scene.truth, photo.objects)
        traits = {name: np.array(values)[found] for name, values in photo.traits.items()}
        right += (traits["grade"] == true_grades(scene)[true]).sum()
        spoiled = np.array([scene.defects[patch.window][patch.mask].any() for patch in scene.truth[true]])
        sound += traits["defect_share"][~spoiled].tolist()
        sizes += (traits["diameter_mm"] - scene.diameters_mm[true]).tolist()
    total = sum(len(scene.truth) for scene in scenes)
    print(f"{right} of {total} grades right; diameters out by {np.abs(sizes).mean():.2f} mm")
    print(f"{np.count_nonzero(sound)} of {len(sound)} sound apples have a defect share; the largest: {max(sound):.2%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coffee, apples, fruit, crates, comparisons)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
