"""`wgmg label`: a YOLO-seg dataset from unlabelled photos."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pseudolabel import Point
from pseudolabel.dataset import LabelledPhoto, check_unedited, write_photos
from wgmg_yolo.core.errors import WgmgError
from wgmg_yolo.core.sources import PathLike, Photo, Sources, files_of, find_photos
from wgmg_yolo.grading.assess import UNCLASSIFIED, Assessor
from wgmg_yolo.grading.profile import ProfileSource, load_profile
from wgmg_yolo.report.folder import output_folder
from wgmg_yolo.report.review import write_review
from wgmg_yolo.report.tables import write_images_csv, write_instances_json
from wgmg_yolo.workflows.cluster import Cluster
from wgmg_yolo.workflows.photos import Job, Progress, Run, no_progress, remove_other_pictures
from wgmg_yolo.workflows.reruns import begin_run, end_run, keep_edited_tables
from wgmg_yolo.workflows.segmenters import Model, segmenter_for


def label(
    sources: Sources,
    out: PathLike,
    *,
    model: Model = None,
    sam: PathLike | None = None,
    profile: ProfileSource = None,
    object_size: float | None = None,
    examples: Sequence[Point] = (),
    ray: str | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Run:
    """Write `out/data.yaml` with the whole photos and their outlines. Run it again to resume.

    The arguments are those of `inspect`.
    """
    assessor = Assessor(load_profile(profile))
    photos, ignored = find_photos(sources)
    with output_folder(out, "label", files_of(photos)) as folder:
        check_unedited(folder)
        segmenter = segmenter_for(photos[0], model, object_size, examples, device, sam, assessor.profile.close_ups)
        cluster = Cluster(ray, model, sam, object_size, examples, device) if ray else None
        job = Job(segmenter, assessor, folder, "previews", cluster=cluster)
        begin_run(folder, photos)
        (folder / "data.yaml").unlink(missing_ok=True)
        run = Run(list(job.results(photos, progress)), ignored, folder)
        labelled = write_evidence(folder, photos, run, job)
        if labelled:
            write_photos(folder, labelled, assessor.names(segmenter.names))
    return run


def write_evidence(folder: Path, photos: Sequence[Photo], run: Run, job: Job) -> list[LabelledPhoto]:
    """Writes what a person needs to judge the labels, and returns the photos that have them."""
    usable = [(photo, result) for photo, result in zip(photos, run.photos, strict=True) if result.status != "error"]
    keep_edited_tables(folder)
    remove_other_pictures(folder / "previews", run.photos, lambda result: result.source)
    write_review(folder / "review", usable)
    write_instances_json(folder, run.photos)
    write_images_csv(folder, run.photos)
    end_run(folder, job.description(run, photos))
    if strange := [result.image for _, result in usable if UNCLASSIFIED in result.names]:
        raise WgmgError(f"the colours in {strange[0]} fit no class of the profile; run `wgmg calibrate` on this rig")
    return [LabelledPhoto(photo, result.count or 0, result.load) for photo, result in usable]
