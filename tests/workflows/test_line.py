"""A watched folder, and a Ray cluster on this machine."""

import os
import queue
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import wgmg_yolo
from tests.drawing import RedThings, disc_grid, paint
from tests.running import rows
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import jpeg_bytes, write_jpeg, write_png


def discs(columns, seed=0):
    return paint(disc_grid((160, 160), columns, 4, 18, seed)[0])


def test_watch_waits_for_a_half_written_file_and_keeps_results_of_photos_taken_away(tmp_path):
    inbox, news, stop, content = tmp_path / "in", queue.Queue(), threading.Event(), jpeg_bytes(discs(5), 95)
    inbox.mkdir()
    (inbox / "slow.jpg").write_bytes(content[: len(content) // 2])
    settings = {"model": RedThings(), "settle": 1, "stop": stop, "progress": lambda *told: news.put(told[2])}
    with ThreadPoolExecutor() as pool:
        running = pool.submit(wgmg_yolo.watch, inbox, tmp_path / "run", **settings)
        try:
            assert news.get(timeout=60).startswith("Watching")
            write_jpeg(inbox / "a.jpg", discs(3))
            assert news.get(timeout=60) == "a.jpg: 12 counted"  # The half-written one has settled by now too.
            (inbox / "slow.jpg").write_bytes(content)
            assert news.get(timeout=60) == "slow.jpg: 20 counted"
            write_png(inbox / "a.png", discs(4))
            assert news.get(timeout=60) == "a.png: 16 counted"
        finally:
            stop.set()
    assert running.result().count == 48
    assert sorted(path.name for path in (tmp_path / "run/overlays").iterdir()) == ["a.jpg.jpg", "a.png.jpg", "slow.jpg"]
    (inbox / "a.jpg").unlink()
    assert wgmg_yolo.watch(inbox, tmp_path / "run", **settings).count == 48
    assert len(rows(tmp_path / "run/objects.csv")) == 48
    with pytest.raises(UsageError, match="another model, profile or scale"):
        wgmg_yolo.watch(inbox, tmp_path / "run", mm_per_px=0.1, **settings)


def test_the_watch_command_writes_its_tables_when_it_is_stopped(disc_model, tmp_path):
    write_jpeg(tmp_path / "in/a.jpg", discs(3))
    command = [Path(sys.executable).with_name("wgmg"), "watch", "in", "--model", disc_model]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert any("a.jpg: 12 counted" in line for line in process.stderr)
        process.send_signal(signal.SIGTERM)
        assert "12 objects in 1 of 1 photos" in process.communicate()[0]
    assert rows(tmp_path / "in-run/images.csv")[0]["count"] == "12"


@pytest.fixture(scope="module")
def cluster():
    os.environ |= {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }  # The last keeps it on loopback.
    import ray

    started = ray.init(
        "local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=10**8
    )
    yield started["gcs_address"]
    ray.shutdown()


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("job", ["inspect", "label"])
def test_a_cluster_that_loses_a_worker_gives_the_same_folder(cluster, disc_model, tmp_path, monkeypatch, job):
    for number in range(24):
        write_jpeg(tmp_path / f"photos/{number:02}.jpg", discs(3 + number % 4, number))
    (tmp_path / "photos/07.jpg").write_text("broken")
    call, killed = getattr(wgmg_yolo, job), []
    call(tmp_path / "photos", tmp_path / "alone", model=disc_model, profile="seeds")

    def kill_a_busy_worker(stage, done, news):
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # Ray ends idle workers at any moment.
                if done > 0.1 and not killed and "ray::_work" in " ".join(child.cmdline()):
                    killed.append(child.kill())

    monkeypatch.setattr("wgmg_yolo.runtime.model.TrainedModel.segment", None)  # Only the workers can do the work.
    call(
        tmp_path / "photos",
        tmp_path / "spread",
        model=disc_model,
        profile="seeds",
        ray=cluster,
        progress=kill_a_busy_worker,
    )
    assert killed
    alone, spread = contents(tmp_path / "alone"), contents(tmp_path / "spread")
    assert [name for name in alone.keys() | spread.keys() if alone.get(name) != spread.get(name)] == []
