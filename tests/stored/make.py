"""Writes a small file of each stored format, from rendered discs: `python -m tests.stored.make tests/stored/NUMBER`."""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import wgmg_yolo
from tests.drawing import disc_grid, ellipse, paint
from tests.serving import Served
from tests.workflows.test_grader import berry, sorted_folder
from wgmg_yolo.core.images import write_jpeg, write_png
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample
from wgmg_yolo.grading.profile import load_profile
from wgmg_yolo.workflows.training_set import TrainingSet
from wgmg_yolo.yolo.checkpoint import save_model
from wgmg_yolo.yolo.lesson import Lesson

GRAPH = """
nc: 1
scales: {n: [1, 1, 1024]}
wgmg: {wavelet: haar, attention: bfeam, counting: density, edges: wavelet,
       gains: {mask: 5, bce: 0.4, dice: 0.4, lovasz: 0.2, count: 1}}
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, MSFM, []]
  - [-1, 1, Conv, [24, 3, 2]]
  - [-1, 1, C3k2, [24, False]]
head:
  - [-1, 1, Attention, []]
  - [-1, 1, Conv, [24, 3, 2]]
  - [[5, 6, 2], 1, CountSegment, [nc, 16, 16]]
"""


def spotted(seed):
    fruit, spot = (
        Instances.from_patches((96, 96), [one]).union() for one in (ellipse(48, 48, 84), ellipse(30 + seed, 50, 24))
    )
    return np.select([spot[..., None], fruit[..., None]], [(60, 30, 20), (200, 60, 40)], 235).astype(np.uint8), spot


def main(out, scratch):
    random = np.random.default_rng(0)
    for seed in range(168):
        discs, _ = disc_grid((160, 160), *random.integers(3, 7, 2), random.uniform(16, 20), seed)
        write_sample(scratch / "discs", "val" if seed < 8 else "train", str(seed), paint(discs), discs)
    pictures = TrainingSet(write_data_yaml(scratch / "discs", ["disc"]), 160, False, {})
    (scratch / "tiny-n.yaml").write_text(GRAPH)
    trained, _ = Lesson(str(scratch / "tiny-n.yaml"), pictures, False, "cpu").train(
        scratch / "a", lambda _: None, epochs=20
    )
    save_model(trained, out / "model.pt", {})

    sorted_folder(scratch / "sorted")
    wgmg_yolo.train_grader(scratch / "sorted", scratch / "skins.grader", backbone="test_resnet.r160_in1k")
    for seed in range(30):
        image, spot = spotted(seed)
        write_jpeg(scratch / f"spots/images/{seed}.jpg", image)
        write_png(scratch / f"spots/masks/{seed}.png", spot)
    wgmg_yolo.train_defects(scratch / "spots", scratch / "spots.defects", encoder="paper", width=4, minutes=0.6)
    for name in ("skins.grader", "spots.defects"):
        shutil.copy(scratch / name, out)
    write_jpeg(out / "striped.jpg", berry("striped", 9000))
    write_jpeg(out / "spot.jpg", spotted(33)[0])
    load_profile("goji").save(out / "profile.yaml")

    write_jpeg(out / "discs.jpg", paint(disc_grid((120, 160), 4, 3, 18, seed=999)[0]))
    wgmg_yolo.inspect(out / "discs.jpg", out / "run", model=out / "model.pt", profile="seeds", mm_per_px=0.5)
    description = out / "run/run.json"  # It names the photo from the fixtures' folder, so that the folder can move.
    description.write_text(description.read_text().replace(f"{out}/", ""))
    (out / "run/.wgmg.lock").unlink(missing_ok=True)
    with Served(scratch / "station", "--add", out / "model.pt") as served:
        settings = {"name": "discs.jpg", "lot": "L1", "profile": "seeds", "model": f"{out.name}.pt", "wait": True}
        served.client.post("/api/photos", params=settings, content=(out / "discs.jpg").read_bytes()).raise_for_status()
        point = served.client.get("/api/photos/1/objects").json()["boxes"][0]
        removal = {"kind": "remove", "point": [point[0] + 9, point[1] + 9]}
        served.client.post("/api/photos/1/corrections", json=removal).raise_for_status()
    shutil.copytree(scratch / "station/photos", out / "station/photos")
    shutil.copy(scratch / "station/.wgmg", out / "station")
    with closing(sqlite3.connect(scratch / "station/station.sqlite")) as database:
        database.execute("VACUUM INTO ?", [str(out / "station/station.sqlite")])


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    folder.mkdir()
    with tempfile.TemporaryDirectory() as name:
        main(folder, Path(name))
