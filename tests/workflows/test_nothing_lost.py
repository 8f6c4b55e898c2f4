"""Kills, full disks and reruns."""

import errno
import itertools
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import wgmg_yolo
from tests.drawing import RedThings, disc_grid, paint
from tests.labelling import coco_folder, discs
from tests.running import rows, run
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import PARTIAL
from wgmg_yolo.core.images import write_jpeg


@pytest.fixture
def photos(tmp_path):
    for number in (1, 2, 3):
        write_jpeg(tmp_path / "photos" / f"{number}.jpg", paint(disc_grid((120, 200), number, 2, 30)[0]))
    return tmp_path / "photos"


def contents(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    seen = [name for name in files if not name.parts[0].startswith(".")]
    return {
        str(name): (folder / name).read_bytes()[-7 * (name.suffix == ".svg") :] for name in seen
    }  # An SVG is dated.


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")], ids=repr)
@pytest.mark.parametrize("job", ["inspect", "label", "convert"])
def test_a_stop_at_every_write_leaves_only_whole_files_and_the_rerun_ends_the_same(photos, tmp_path, job, stop):
    coco_folder(tmp_path / "set", {f"{seed}.jpg": discs(seed) for seed in range(2)})

    def work(out):
        if job == "convert":
            return wgmg_yolo.convert(tmp_path / "set", "yolo", out)
        return getattr(wgmg_yolo, job)(photos, out, model=RedThings())

    work(tmp_path / "whole")
    whole, last = contents(tmp_path / "whole"), "run.json" if job == "inspect" else "data.yaml"
    for step in itertools.count():
        out, steps = tmp_path / f"out-{step}", itertools.count()

        def failing(move, step=step, steps=steps):
            def stopped(path, target):
                if next(steps) == step:
                    raise stop
                return move(path, target)

            return stopped

        with pytest.MonkeyPatch.context() as patch:
            for name in ("replace", "rename"):  # Every file reaches its place by one of these.
                patch.setattr(Path, name, failing(getattr(Path, name)))
            try:
                work(out)
                break
            except type(stop):
                left = contents(out)
        assert left.items() <= whole.items()
        assert last not in left or {name for name in whole if "/" in name} <= left.keys()
        work(out)
        assert contents(out) == whole
    assert step > 8


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_the_command_goes_on_after_a_signal(disc_model, tmp_path, name):
    for seed in range(200):
        write_jpeg(tmp_path / "photos" / f"{seed}.jpg", paint(disc_grid((400, 600), 16, 10, 18, seed)[0]))
    command = ["inspect", "photos", "--out", "run", "--model", str(disc_model)]
    program = Path(sys.executable).with_name("wgmg")
    obeying = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  A background job ignores it.
    with subprocess.Popen([program, *command], cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=obeying) as process:
        next(line for line in process.stderr if b"counted" in line)
        process.send_signal(getattr(signal, name))
        assert b"Traceback" not in process.stderr.read()
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "run/records").glob("[!.]*")}
    assert 0 < len(kept) < 200
    assert not list((tmp_path / "run").glob("*.*[vln]"))
    (tmp_path / "run/overlays" / f"{PARTIAL}1.jpg").touch()
    run("wgmg", *command, cwd=tmp_path)
    assert [row["count"] for row in rows(tmp_path / "run/images.csv")] == ["160"] * 200
    assert sum(path.stat().st_mtime_ns != written for path, written in kept.items()) <= 1  # one may lack its overlay
    assert not list((tmp_path / "run").rglob(f"{PARTIAL}*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_write_that_fails_midway_is_named(photos, tmp_path):
    script = (
        "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (4000, 4000)); from wgmg_yolo.cli.main import app; app()"
    )
    wgmg_yolo.inspect(photos, tmp_path / "run", model=RedThings())
    said = run("python", "-B", "-c", script, "regrade", "run", "--mm-per-px", "0.5", cwd=tmp_path, expect=1)
    assert ("too large" in said, "overlays" in said, "Traceback" in said) == (True, True, False), said
    assert not json.loads((tmp_path / "run/run.json").read_bytes())["finished"]
    assert not (tmp_path / "run/images.csv").exists()
    with pytest.raises(UsageError, match="not a finished run"):
        wgmg_yolo.audit(tmp_path / "run")
    assert wgmg_yolo.regrade(tmp_path / "run", mm_per_px=0.5).count == 12


def test_a_record_that_a_power_cut_emptied_is_made_again(photos, tmp_path):
    wgmg_yolo.inspect(photos, tmp_path / "run", model=RedThings())
    next((tmp_path / "run/records").iterdir()).write_bytes(b"")
    assert (wgmg_yolo.inspect(photos, tmp_path / "run", model=(again := RedThings())).count, again.calls) == (12, 1)


@pytest.mark.parametrize("job", [wgmg_yolo.inspect, wgmg_yolo.label])
def test_other_photos_do_not_replace_a_run_but_moved_ones_go_on_with_it(photos, tmp_path, job):
    job(photos, tmp_path / "out", model=RedThings())
    before = contents(tmp_path / "out")
    write_jpeg(tmp_path / "tuesday/1.jpg", paint(disc_grid((120, 200), 5, 1, 30)[0]))
    with pytest.raises(UsageError, match="results of other photos"):
        job(tmp_path / "tuesday", tmp_path / "out", model=RedThings())
    with pytest.raises(UsageError, match="is an input and lies in"):
        job(list((tmp_path / "out").glob("*/1.jpg")), tmp_path / "out", model=RedThings())
    assert contents(tmp_path / "out") == before
    assert job(shutil.move(photos, tmp_path / "moved"), tmp_path / "out", model=RedThings(stop_after=0)).count == 12


def test_a_table_that_a_person_edited_is_kept(photos, tmp_path):
    table = wgmg_yolo.inspect(photos, tmp_path / "run", model=RedThings()).folder / "images.csv"
    table.write_bytes(edited := table.read_bytes() + b"checked by eye\r\n")
    wgmg_yolo.regrade(tmp_path / "run", mm_per_px=0.5)
    assert [path.read_bytes() for path in table.parent.glob("*-*.csv")] == [edited]
    assert rows(table)[0]["mm_per_px"] == "0.5"
