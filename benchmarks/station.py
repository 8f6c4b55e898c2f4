"""The station beside the Python call and stock SAM, and under load with a kill. Needs the model of `learning trays`."""

import shutil
import time
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import torch
from playwright.sync_api import expect, sync_playwright
from transformers import Sam2Model

import wgmg_yolo
from benchmarks.common import OUTPUT, full_tray, race
from pseudolabel import DEFAULT_SAM
from pseudolabel.pretrained import ImageNetInput, load_quietly
from tests.serving import Served, send_through_a_kill
from wgmg_yolo.core.hub import fetch
from wgmg_yolo.core.images import jpeg_bytes
from wgmg_yolo.synth.tray import render_tray

MODEL, FOLDER = OUTPUT / "trays" / "learned" / "model.pt", OUTPUT / "station"
SETTINGS = {"model": "learned.pt", "profile": "seeds"}
PAN = """async () => {
  const { viewer } = await import("./correct.js"), times = [];
  for (let frame = 0; frame < 60; frame++) {
    viewer.zoom(frame < 30 ? 1.04 : 1 / 1.04, [200, 200]);
    times.push(await new Promise(requestAnimationFrame));
  }
  return 1000 * (times.length - 1) / (times.at(-1) - times[0]);
}"""


def uploads(served: Served, photo: Path) -> int:
    model, content = wgmg_yolo.load_segmenter(MODEL), photo.read_bytes()
    runners = {
        "Python call": lambda: wgmg_yolo.inspect(photo, model=model, profile="seeds").count,
        "upload to result": lambda: served.client.post(
            "/api/photos", params=SETTINGS | {"wait": True}, content=content
        ).json(),
    }
    for run in runners.values():  # Both load the model once.
        run()
    (direct, count), (sent, answer) = race(runners, rounds=9).values()
    print(f"{count} and {answer['count']} objects: {sent / direct:.2f} times the Python call")
    return answer["id"]


def clicks(served: Served, number: int, centres: np.ndarray, frame: np.ndarray) -> None:
    near, outlining, storing = centres[np.argsort(np.abs(centres - 1500).max(1))[:9]].astype(int).tolist(), [], []
    path = f"/api/photos/{number}"
    for x, y in near:
        if served.client.post(f"{path}/corrections", json={"kind": "remove", "point": [x, y]}).is_success:
            started = time.perf_counter()
            assert served.client.get(f"{path}/outline", params={"x": x, "y": y}).json()["rings"]
            outlining.append(time.perf_counter() - started)
            served.client.post(f"{path}/corrections", json={"kind": "add", "point": [x, y]}).raise_for_status()
            storing.append(time.perf_counter() - started)
    stock, pixels = load_quietly(Sam2Model, fetch(DEFAULT_SAM)), ImageNetInput()(torch.tensor(frame)[None])
    point = torch.tensor([[[[512.0, 512.0]]]])
    ((theirs, _),) = race({"stock SAM": lambda: stock(pixel_values=pixels, input_points=point)}, rounds=3).values()
    later = median(outlining[1:])
    print(f"Outline: {outlining[0]:.2f} s at first, then {later:.3f} s, which is {later / theirs:.3f} of stock")
    print(f"Stored and measured anew after {median(storing[1:]):.2f} s")


def viewer(served: Served, number: int) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 1366, "height": 820}
        )
        page.goto(f"{served.url}/#inspect/{number}")
        expect(page.get_by_label("Add")).to_be_enabled(timeout=60_000)
        print(f"Zooming over 2,500 outlines: {page.evaluate(PAN):.0f} frames a second")


def load(served: Served) -> None:
    memory: dict[int, float] = {}

    def note(done: int) -> None:
        if done in {130, 160, 200}:
            memory[done] = round(psutil.Process(served.process.pid).memory_info().rss / 2**20)

    photo = jpeg_bytes(render_tray(600, seed=8).image, 95)
    accepted = send_through_a_kill(served, photo, 200, on_accepted=note, lot="load", **SETTINGS)
    rows = served.client.get("/api/export/images.csv", params={"lot": "load"}).text.splitlines()[1:]
    done = [int(row.split(",")[0]) for row in rows if row.split(",")[2] in {"ok", "check"}]
    print(f"{len(set(accepted))} accepted, {len(done)} results, the same photos: {sorted(done) == sorted(accepted)}")
    last = psutil.Process(served.process.pid).memory_info().rss / 2**20
    print(f"MB after so many were accepted: {memory}; at the end {last:.0f}")


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    scenes = [render_tray(100, (640, 640), 46, seed=300), full_tray(301)]
    with Served(FOLDER / "data", "--add", MODEL) as served:
        for scene in scenes:
            (FOLDER / "photo.jpg").write_bytes(jpeg_bytes(scene.image, 95))
            number = uploads(served, FOLDER / "photo.jpg")
        clicks(served, number, scene.truth.box_centres, scene.image[:1024, :1024])
        viewer(served, number)
        load(served)


if __name__ == "__main__":
    main()
