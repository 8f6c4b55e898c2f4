"""Each page's commands and Python examples run, in its order, on small rendered inputs of the names that it uses.

Trainings are cut to a few steps. A command that serves until it is stopped, or needs a cluster, is only parsed.
"""

import re
import shlex
import shutil
import textwrap
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import wgmg_yolo
from tests.drawing import paint
from tests.labelling import certh_folder, coco_folder, discs
from tests.running import run
from tests.serving import Served
from tests.workflows.test_grader import sorted_folder
from wgmg_yolo.cli.main import app
from wgmg_yolo.core.images import write_jpeg, write_png
from wgmg_yolo.grading.profile import load_profile
from wgmg_yolo.synth.apples import render_crate
from wgmg_yolo.synth.bunch import render_bunch
from wgmg_yolo.synth.tray import render_tray
from wgmg_yolo.workflows import comparisons, defects, learn
from wgmg_yolo.yolo.lesson import Lesson

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "datasets/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
STORED = ROOT / "tests/stored/1"
SETTING_UP = {"python3", "source", "pip", "git"}  # The wheel has a test of its own.
SHORTER = {"ablate": "--epochs=1 --seeds=1 --tiles=8 --row=wgmg-n", "train": "epochs=1 imgsz=64 plots=False"}


def blocks(page):
    found = re.findall(r"^ *```(\w+)\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, textwrap.dedent(code)) for language, code in found]


def trays(folder, stale_share=0.1, names=("tray.jpg", "L2/b.jpg")):
    for seed, name in enumerate(names):
        write_jpeg(folder / name, render_tray(40, (420, 420), 40, stale_share, (168, 170, 168), seed).image)


def labelled(folder, form="yolo"):
    photos = {f"{seed}_a.jpg": discs(seed, frame=(200, 260), columns=6, rows=5, diameter=18) for seed in range(10)}
    wgmg_yolo.convert(coco_folder(Path(f"{folder}-source"), photos), form, folder)


def field(seed):
    return discs(seed, classes=3, columns=2, rows=2, diameter=44)


def certh(folder):
    splits = {"train": range(8), "valid": (8, 9), "test": (10, 11)}
    certh_folder(folder, {split: {f"{seed}.jpg": field(seed) for seed in seeds} for split, seeds in splits.items()})


def apples(folder):
    for seed in range(10):
        write_jpeg(folder / f"images/{seed}.jpg", (apple := render_crate(1, 1, 0.8, seed)).image)
        write_png(folder / f"masks/{seed}.png", apple.defects)


def copy_of(source):
    return lambda path: (path.parent.mkdir(parents=True, exist_ok=True), shutil.copy(source, path))


def run_of(source):
    return lambda path: wgmg_yolo.inspect(source, path, model=STORED / "model.pt")


def written(text):
    return lambda path: path.write_text(text)


INPUTS = {
    "photos": trays,
    "sorted/good": lambda folder: trays(folder, 0),
    "sorted/stale": lambda folder: trays(folder, 1),
    "sorted": lambda folder: sorted_folder(folder, 5, ("smooth", "spotted")),
    "bunches": lambda folder: [
        write_jpeg(folder / f"{n}.jpg", render_bunch(30, (500, 400), seed=n).image) for n in range(3)
    ],
    "true.csv": written("image,true_count\n0.jpg,50\n1.jpg,55\n2.jpg,48\n"),
    "counts.csv": written("image,count\n0_a.jpg,30\n1_a.jpg,30\n"),
    "set": labelled,
    "set/data.yaml": lambda path: labelled(path.parent),
    "labelme-folder": lambda folder: labelled(folder, "labelme"),
    "goji/dataset/data.yaml": lambda path: labelled(path.parent),
    "certh": certh,
    "wgisd": certh,  # Its own layout is tested with the readers.
    "vineyard": lambda folder: write_jpeg(folder / "north/1.jpg", paint(field(20))),
    "apples": apples,
    "crates": lambda folder: write_jpeg(folder / "1.jpg", render_crate(2, 2, 0.7, 1).image),
    "run": lambda path: (Path("set").exists() or labelled(Path("set")), run_of("set-source")(path)),
    "stricter.yaml": written("limits: {broken_share: 0.001}"),
    **dict.fromkeys(("goji/model.pt", "a/model.pt", "b/model.pt"), copy_of(STORED / "model.pt")),
    **dict.fromkeys(("tile.jpg", "tray.jpg"), lambda path: write_jpeg(path, paint(discs(0, diameter=18)))),
}


@pytest.fixture
def briefly(monkeypatch, tmp_path):
    def lesson(self, folder, report, deadline=None, epochs=10**6, train=Lesson.train):
        return train(self, folder, report, epochs=1)

    def fold(data, number, settings, seconds, *rest, train=defects.train_on_fold):
        return train(data, number, settings, 0, *rest)

    monkeypatch.setattr(Lesson, "train", lesson)
    monkeypatch.setattr(learn, "_MOST_TILES", 16)
    for module in (defects, comparisons):
        monkeypatch.setattr(module, "train_on_fold", fold)
    monkeypatch.chdir(tmp_path)


def provide(words):
    for before, word in zip(["", *words], words, strict=False):
        name = word.rpartition("=")[2].removeprefix("@").rstrip("/")
        if name in INPUTS and before != "--out" and not Path(name).exists():
            INPUTS[name](Path(name))


def perform(words):
    if words[0] == "wgmg" and (words[1] in {"station", "watch"} or "--ray" in words):
        typer.main.get_command(app).get_command(None, words[1]).make_context(words[1], words[2:])
        return
    provide(words)
    if words[1] == "learn" and not Path("goji/.wgmg").exists():  # An example further up was lent a model there.
        shutil.rmtree("goji", ignore_errors=True)
    if words[0] == "wgmg":
        done = CliRunner().invoke(app, [*words[1:], *SHORTER.get(words[1], "").split()], catch_exceptions=False)
        assert done.exit_code == 0, (words, done.output[-2000:])
    elif words[0] == "yolo":
        project = f"project={Path('runs/segment').absolute()}"
        run(*words, *SHORTER.get(words[1], "").split(), project, cwd=Path())
    else:
        _, _, photo, address = words
        with Served(Path("station").absolute()) as served:
            answer = served.client.post(address.partition(":8765")[2], content=Path(photo[1:]).read_bytes())
        assert (words[:2], answer.json()["count"]) == (["curl", "--data-binary"], 12)


@pytest.mark.usefixtures("briefly", "sam", "describer")
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run(page):
    for language, code in blocks(page):
        if language == "sh":
            for words in (shlex.split(line, comments=True) for line in code.splitlines()):
                if words and words[0] not in SETTING_UP:
                    perform(words)
        elif language == "python":
            provide(re.findall(r'"([\w./]+)"', code)[:1])
            exec(code, {})
        elif language == "yaml" and code.startswith("name:"):
            Path("profile.yaml").write_text(code)
            assert load_profile("profile.yaml").grades


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.is_file(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], anchor
