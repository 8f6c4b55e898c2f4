"""`wgmg demo`: render a tray and a bunch, inspect them, and compare with the exact truth."""

from __future__ import annotations

from dataclasses import dataclass

from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.core.sources import PathLike
from wgmg_yolo.metrics.matching import Tally, tally_masks
from wgmg_yolo.report.folder import output_folder
from wgmg_yolo.synth.bunch import render_bunch
from wgmg_yolo.synth.tray import render_tray
from wgmg_yolo.workflows.inspect import inspect
from wgmg_yolo.workflows.photos import Progress, Run, no_progress


@dataclass(frozen=True)
class Demo:
    run: Run
    tallies: dict[str, Tally]  # by photo


def demo(out: PathLike = "demo", *, device: str = "auto", progress: Progress = no_progress) -> Demo:
    """Write the two photos to `out/photos` and their run to `out/run`."""
    scenes = {"bunch.jpg": render_bunch(seed=7), "tray.jpg": render_tray(420, (1100, 1300), seed=7)}
    with output_folder(out, "demo") as folder:
        for name, scene in scenes.items():
            write_jpeg(folder / "photos" / name, scene.image)
        run = inspect([folder / "photos" / name for name in scenes], folder / "run", device=device, progress=progress)
    return Demo(run, {photo.image: tally_masks(scenes[photo.image].truth, photo.objects) for photo in run.photos})
