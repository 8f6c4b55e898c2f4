"""Input past a limit is refused with the reason, by a process that is short of both memory and CPU time."""

import json
import struct
import sys
import zlib

import numpy as np
import openpyxl
import pytest

import wgmg_yolo
from tests.drawing import disc_grid, paint
from tests.running import run
from wgmg_yolo.core import limits
from wgmg_yolo.core.images import read_shape, write_jpeg, write_png

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from wgmg_yolo.cli.main import app
app()
"""


def png_of(width, height):
    """Its header, which is all that may be read."""

    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIB4x", width, height, 8)) + chunk(b"IDAT")


def coco(side, masks):
    images, categories = [{"id": 1, "file_name": "b.jpg", "width": side, "height": side}], [{"id": 1, "name": "a"}]
    found = [{"image_id": 1, "category_id": 1, "segmentation": mask} for mask in masks]
    return json.dumps({"images": images, "annotations": found, "categories": categories})


def labelme(side, shapes):
    shape = {"label": "a", "shape_type": "rectangle", "points": [[0, 0], [side, side]]}
    return json.dumps({"imagePath": "b.jpg", "imageHeight": side, "imageWidth": side, "shapes": [shape] * shapes})


def sparse(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "image", "x"
    book.save(path)


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
PROFILE, SHEET = "inspect a.jpg --out run --profile", "inspect a.jpg --out run --samples"
LABELS = "describe --out run"
CASES = {
    "yaml size": (PROFILE, "p.yaml", sparse(10**9), "limit for such a file is 1 MB"),
    "yaml depth": (PROFILE, "p.yaml", "name: " + "[" * 100_000, "nested too deeply"),
    "yaml aliases": (PROFILE, "p.yaml", ALIASES, "over 100,000 values"),
    "yaml loop": (LABELS, "data.yaml", "names: &a [*a]", "over 100,000 values"),
    "classes": (LABELS, "data.yaml", "train: .\nnc: 1000000000", "limit of 1000 classes"),
    "json size": (LABELS, "c.json", sparse(3 * 10**9), "limit for such a file is 2,000 MB"),
    "json depth": (LABELS, "c.json", "[" * 10**6, "nested too deeply"),
    "label frame": (LABELS, "c.json", coco(10**5, []), "limit of 250 megapixels"),
    "objects": (LABELS, "c.json", lambda path: path.write_text(coco(9, [[]] * 200_001)), "limit is 200,000"),
    "masks": (LABELS, "c.json", coco(15000, [{"size": [15000] * 2, "counts": [0, 15000**2]}] * 99), "boxes cover"),
    "shapes": (LABELS, "c.json", labelme(15000, 99), "boxes cover"),
    "sheet size": (SHEET, "s.csv", sparse(10**9), "limit for such a file is 200 MB"),
    "sheet cells": (SHEET, "s.xlsx", far_cell, "XFD1048576"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_file_past_a_limit(tmp_path, case):
    command, name, content, message = CASES[case]
    write_jpeg(tmp_path / "a.jpg", np.zeros((9, 9, 3), np.uint8))
    content(tmp_path / name) if callable(content) else (tmp_path / name).write_text(content)
    said = run("python", "-c", CAPPED, *command.split(), name, cwd=tmp_path, expect=2, OPENBLAS_NUM_THREADS="1")
    assert (message in said, name in said, "Traceback" in said) == (True, True, False), said


@pytest.mark.parametrize("side", [16_000, 60_000])
def test_a_photo_past_the_limit_fails_alone(disc_model, tmp_path, side):
    (tmp_path / "huge.png").write_bytes(png_of(side, side))
    write_png(tmp_path / "small.png", paint(disc_grid((200, 300), 8, 5, 18)[0]))
    wgmg_yolo.inspect(tmp_path / "small.png", model=disc_model)  # prepares it
    command = "inspect", ".", "--out", "run", "--model", disc_model, "--device", "cpu"
    said = run("python", "-c", CAPPED, *command, cwd=tmp_path, expect=1, OPENBLAS_NUM_THREADS="1")
    assert "huge.png: error: it is over the limit of 250 megapixels" in said
    assert "small.png: 40 counted" in said


@pytest.mark.filterwarnings("error")
def test_a_phones_200_megapixels_are_within_it(tmp_path):
    (tmp_path / "phone.png").write_bytes(png_of(16320, 12240))
    assert read_shape(tmp_path / "phone.png")[0] == (12240, 16320)


def test_finding_stops_at_the_limit_of_objects(disc_model, labeller, monkeypatch):
    monkeypatch.setattr(limits, "MOST_OBJECTS", 30)
    for model in (disc_model, labeller):
        photo = wgmg_yolo.inspect(paint(disc_grid((200, 300), 8, 5, 18)[0]), model=model).photos[0]
        assert (photo.status, "over 30 objects" in photo.note) == ("error", True)
