"""`wgmg inspect` and `wgmg regrade`: count, measure and grade the objects in photos."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pseudolabel import Point
from wgmg_yolo.appearance.grader import Grader
from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.core.sources import PathLike, Photo, Sources, files_of, find_photos
from wgmg_yolo.defects.model import DefectModel
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.grading.assess import Assessor
from wgmg_yolo.grading.lots import View, judge_lots, own
from wgmg_yolo.grading.profile import Profile, ProfileSource, load_profile
from wgmg_yolo.grading.samples import Grouping
from wgmg_yolo.measure.scale import Ruler
from wgmg_yolo.report.folder import output_folder
from wgmg_yolo.report.page import write_page
from wgmg_yolo.report.records import PhotoResult, read_record
from wgmg_yolo.report.tables import image_row, write_images_csv, write_instances_json, write_objects_csv, write_rows
from wgmg_yolo.workflows.cluster import Cluster
from wgmg_yolo.workflows.photos import Job, Progress, Run, no_progress, remove_other_pictures
from wgmg_yolo.workflows.reruns import begin_run, end_run, keep_edited_tables
from wgmg_yolo.workflows.segmenters import Model, segmenter_for


def inspect(
    sources: Sources,
    out: PathLike | None = None,
    *,
    model: Model = None,
    sam: PathLike | None = None,
    profile: ProfileSource = None,
    grader: PathLike | None = None,
    defects: PathLike | None = None,
    object_size: float | None = None,
    examples: Sequence[Point] = (),
    lots: str | None = None,
    samples: PathLike | None = None,
    ray: str | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
    **scale: float | None,
) -> Run:
    """Find every object in each photo, and write a run folder if `out` is given.

    Args:
        sources: files, folders and RGB arrays.
        model: a trained model's file or a loaded segmenter. With none, SAM finds the objects.
        sam: which SAM: a name on the Hugging Face hub, a folder, or one of Meta's `.pth` files.
        profile: a shipped profile's name, such as `goji`, or a profile file.
        grader, defects: files of `train_grader` and `train_defects` to run on each object, in place of the profile's.
        object_size: a typical object's diameter in pixels, in place of the automatic estimate.
        examples: x, y points on wanted objects in the first photo, for SAM in cluttered scenes.
        lots: `folder`, `qr`, or a file-name pattern such as `{lot}_{sample}_*`.
        samples: a CSV or xlsx sheet with `image` or `sample`, and `lot` and `mass_g` if known.
        ray: the address of a Ray cluster to spread the photos over.
        scale: `mm_per_px`, `marker_mm` or `coin_mm`; and `camera_distance_mm` with `object_height_mm`.
    """
    assessor = open_assessor(profile, Ruler(**scale), grader, defects, device)
    grouping = Grouping(lots, samples)
    photos, ignored = find_photos(sources)
    grouping.place([(photo.name, None) for photo in photos])  # A fault in the sheet shows now, not after the run.
    cluster = Cluster(ray, model, sam, object_size, examples, device) if ray else None
    if out is None:
        if cluster:
            raise UsageError("a cluster's results are gathered in a folder, so `ray` needs `out`")
        segmenter = segmenter_for(photos[0], model, object_size, examples, device, sam, assessor.profile.close_ups)
        return _run(Job(segmenter, assessor, None), photos, ignored, grouping, progress)
    with output_folder(out, "inspect", files_of(photos)) as folder:
        segmenter = segmenter_for(photos[0], model, object_size, examples, device, sam, assessor.profile.close_ups)
        return _run(Job(segmenter, assessor, folder, cluster=cluster), photos, ignored, grouping, progress)


def regrade(
    run: PathLike,
    *,
    profile: ProfileSource = None,
    grader: PathLike | None = None,
    defects: PathLike | None = None,
    lots: str | None = None,
    samples: PathLike | None = None,
    progress: Progress = no_progress,
    **scale: float | None,
) -> Run:
    """Measure and grade a finished run again from its saved masks. What is not given stays as it was.

    No object is found again. The photos are read again, for their colours and markers.
    """
    before = read_run(run, stopped=True)
    paths = before["photos"]
    if lost := [name for name in before["records"] if not (paths[name] and Path(paths[name]).is_file())]:
        raise UsageError(
            f"{lost[0]} is no longer where it was inspected. Run `wgmg inspect` on the photos into the same folder, "
            "which reuses the saved masks"
        )
    given = {name: value for name, value in scale.items() if value is not None}
    kept = before["scale"]
    if given.keys() & {"mm_per_px", "marker_mm", "coin_mm"}:
        kept = {name: kept[name] for name in ("camera_distance_mm", "object_height_mm")}
    assessor = open_assessor(profile or Profile(**before["profile"]), Ruler(**kept | given), grader, defects, "auto")
    grouping = Grouping(lots or before["lots"], samples or before["samples"])
    photos = [Photo(name, Path(path or name)) for name, path in paths.items()]
    with output_folder(run, "inspect") as folder:
        job = Job(_SavedMasks(before["segmenter_names"], before["segmenter"]), assessor, folder)
        return _run(job, photos, before["ignored_files"], grouping, progress)


def open_assessor(
    source: ProfileSource,
    ruler: Ruler,
    grader: PathLike | None = None,
    defects: PathLike | None = None,
    device: str = "auto",
) -> Assessor:
    """With the learned models that the profile or the caller names."""
    profile = load_profile(source).with_models(Path(), grader=grader, defects=defects)
    learned = Grader(Path(profile.grader), choose_device(device)) if profile.grader else None
    finder = DefectModel.load(Path(profile.defects), choose_device(device)) if profile.defects else None
    ruled = [grade.name for grade in profile.object_grades]
    if learned and ruled and not set(learned.names) <= set(ruled):
        raise UsageError(
            f"the grader's grades ({', '.join(learned.names)}) must be among the profile's ({', '.join(ruled)})"
        )
    return Assessor(profile, ruler, learned, finder)


def read_run(folder: PathLike, stopped: bool = False) -> dict[str, Any]:
    """With `stopped`, also where a later run into the folder has begun but not finished."""
    path = Path(folder).expanduser() / "run.json"
    if (
        not path.is_file()
        or "lots" not in (description := read_record(path))
        or not (stopped or description["finished"])
    ):
        raise UsageError(f"{folder} is not a finished run of `wgmg inspect`")
    return description


@dataclass(frozen=True)
class _SavedMasks:
    """Stands for the segmenter of an earlier run. Its records are found by its identity, so it is never asked."""

    names: Sequence[str]
    identity: dict[str, Any]

    def segment(self, image: np.ndarray) -> Segmentation:
        raise PhotoError("the photo has changed since it was inspected, so it has no saved masks")


def _run(job: Job, photos: Sequence[Photo], ignored: int, grouping: Grouping, progress: Progress) -> Run:
    folder = job.folder
    job.assessor.names(job.segmenter.names)  # Refuses a model without the profile's classes before anything is removed.
    if folder:
        begin_run(folder, photos)
    results = list(replace(job, read_codes=grouping.lots == "qr").results(photos, progress))
    return finish_run(job, photos, results, ignored, grouping)


def finish_run(job: Job, photos: Sequence[Photo], results: list[PhotoResult], ignored: int, grouping: Grouping) -> Run:
    """Judges the lots, and writes all that is derived from the records."""
    folder, limits, lots = job.folder, job.assessor.profile.limits, []
    if limits or grouping.lots or grouping.sheet:
        placings, absent = grouping.place([(one.image, str(one.columns.get("qr_code") or "")) for one in results])
        views = [View(placing, False) for placing in absent]
        for index, (one, placing) in enumerate(zip(results, placings, strict=True)):
            columns = {"lot": placing.lot, "sample": placing.sample} | one.columns
            columns |= {own(heading, image_row(one)): cell for heading, cell in placing.extras.items()}
            results[index] = one = replace(one, columns=columns)
            if placing.lot is None and one.status != "error":
                note = "; ".join(filter(None, [one.note, "its lot is not in the sheet, the name or a QR code"]))
                results[index] = one = replace(one, status="check", note=note)
            views.append(View(placing, one.status == "ok", one.count or 0, one.shares))
        lots = judge_lots(views, limits, job.assessor.profile.grades)
    run = Run(results, ignored, folder, lots)
    if folder:
        sheet = grouping.sheet and str(grouping.sheet)
        _write(folder, run, job.description(run, photos) | {"lots": grouping.lots, "samples": sheet})
    return run


def _write(folder: Path, run: Run, description: dict[str, Any]) -> None:
    keep_edited_tables(folder)
    remove_other_pictures(folder / "overlays", run.photos, lambda result: result.source)
    remove_other_pictures(folder / "gaps", run.photos, lambda result: result.bunches)
    write_objects_csv(folder, run.photos)
    write_instances_json(folder, run.photos)
    if description["profile"]["bunch"]:
        rows = [{"image": photo.image} | bunch for photo in run.photos for bunch in photo.bunches]
        write_rows(folder / "bunches.csv", rows, first=("image", "bunch"))
    if run.lots:
        write_rows(folder / "lots.csv", run.lots)
    write_page(folder, run.photos, run.lots, description)
    write_images_csv(folder, run.photos)
    end_run(folder, description)
