"""`wgmg inspect`: count and measure the objects in photos."""

from __future__ import annotations

import os
from collections.abc import Sequence

from pseudolabel import Point
from wgmg_yolo.core.files import write_json
from wgmg_yolo.core.sources import Sources, find_photos
from wgmg_yolo.report.folder import output_folder
from wgmg_yolo.report.tables import write_images_csv, write_instances_json, write_objects_csv
from wgmg_yolo.workflows.photos import Progress, Run, no_progress, remove_other_pictures, segment_photos
from wgmg_yolo.workflows.segmenters import Model, segmenter_for


def inspect(
    sources: Sources,
    out: str | os.PathLike[str] | None = None,
    *,
    model: Model = None,
    object_size: float | None = None,
    examples: Sequence[Point] = (),
    device: str = "auto",
    progress: Progress = no_progress,
) -> Run:
    """Find every object in each photo, and write a run folder if `out` is given.

    Args:
        sources: files, folders and RGB arrays.
        model: a trained model's file or a loaded segmenter. With none, SAM finds the objects.
        object_size: a typical object's diameter in pixels, in place of the automatic estimate.
        examples: x, y points on wanted objects in the first photo, for SAM in cluttered scenes.
    """
    photos, ignored = find_photos(sources)
    if out is None:
        segmenter = segmenter_for(photos[0], model, object_size, examples, device)
        return Run(list(segment_photos(photos, segmenter, None, "", progress)), ignored, None)
    with output_folder(out, "inspect") as folder:
        segmenter = segmenter_for(photos[0], model, object_size, examples, device)
        # An earlier run's tables must not pass for this one's if it stops. Its records stay.
        for name in ("run.json", "images.csv", "objects.csv", "instances.json"):
            (folder / name).unlink(missing_ok=True)
        run = Run(list(segment_photos(photos, segmenter, folder, "overlays", progress)), ignored, folder)
        remove_other_pictures(folder / "overlays", run.photos)
        write_objects_csv(folder, run.photos, segmenter.names)
        write_instances_json(folder, run.photos, segmenter.names)
        write_images_csv(folder, run.photos)
        write_json(folder / "run.json", run.description(segmenter), indent=2)
    return run
