"""`wgmg learn`: SAM labels the photos, and WGMG-Net trains on those labels, within a time limit."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from pseudolabel import Point
from pseudolabel.dataset import check_unedited
from pseudolabel.sampling import varied_first
from pseudolabel.tiles import TILE, Region, split_regions, write_tiles
from wgmg_yolo.core.errors import UsageError, WgmgError
from wgmg_yolo.core.files import file_digest, write_json
from wgmg_yolo.core.sources import Photo, Sources, find_photos
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.grading.assess import Assessor
from wgmg_yolo.grading.profile import ProfileSource, load_profile
from wgmg_yolo.metrics.matching import Tally, tally_masks
from wgmg_yolo.report.folder import output_folder
from wgmg_yolo.report.records import PhotoResult
from wgmg_yolo.runtime.model import TrainedModel
from wgmg_yolo.workflows.label import write_evidence
from wgmg_yolo.workflows.photos import Job, Progress, Run, no_progress
from wgmg_yolo.workflows.segmenters import Model, segmenter_for

_LABELLING_SHARE = 0.35  # of the time
_TILES_PER_MINUTE, _MOST_TILES = 100, 4000
_MOST_COMPARED = 4  # held-out photos on which agreement is measured
_CLOSING_SECONDS = {"n": 12, "s": 22, "m": 42, "l": 52}  # on two cores: the last validation, saving and preparing


@dataclass(frozen=True)
class Learned:
    model: Path
    labelled: Run
    passed_over: int  # photos for which there was no time
    held_out: list[str]
    agreement: Tally  # of the model with SAM on what was held out. It is not accuracy: SAM may be wrong too.
    steps: int
    minutes: float


def learn(
    sources: Sources,
    out: str | os.PathLike[str],
    *,
    minutes: float = 15.0,
    scale: str = "n",
    labeller: Model = None,
    profile: ProfileSource = None,
    object_size: float | None = None,
    examples: Sequence[Point] = (),
    device: str = "auto",
    progress: Progress = no_progress,
) -> Learned:
    """Write `out/model.pt`, and the tiles that it was trained on as `out/dataset/data.yaml`.

    Args:
        minutes: bounds the whole call, labelling included.
        scale: of the network: n, s, m or l.
        labeller: a model or a loaded segmenter that labels in SAM's place.
        profile: one with colour references has its classes trained into the model.
    """
    started = time.monotonic()
    if not (math.isfinite(minutes) and minutes >= 1):
        raise UsageError(f"learning needs at least 1 minute, not {minutes:g}")
    if scale not in _CLOSING_SECONDS:
        raise UsageError(f"the scale is one of {', '.join(_CLOSING_SECONDS)}, not {scale!r}")
    device = choose_device(device)
    assessor = Assessor(load_profile(profile))
    photos, ignored = find_photos(sources)
    with output_folder(out, "learn") as folder:
        dataset = folder / "dataset"
        check_unedited(dataset)
        segmenter = segmenter_for(photos[0], labeller, object_size, examples, device)
        job, names = Job(segmenter, assessor, dataset, "previews"), assessor.names(segmenter.names)
        seconds = 60 * minutes
        ordered = varied_first(photos, until=time.monotonic() + 0.05 * seconds)
        results = _label_until(started + _LABELLING_SHARE * seconds, ordered, job, progress)
        run = Run(results, ignored, dataset)
        training, held_out = split_regions(write_evidence(dataset, ordered[: len(results)], run, job))

        progress("Cutting tiles", 0, "")
        wanted = min(_MOST_TILES, round(_TILES_PER_MINUTE * minutes))
        data, photo_object_size = write_tiles(dataset, training, held_out, names, wanted)
        progress("Cutting tiles", 1, "")

        from wgmg_yolo.yolo.checkpoint import save_model  # These load torch, which the other jobs do without.
        from wgmg_yolo.yolo.timed import train_until

        compared = held_out[:_MOST_COMPARED]
        deadline = started + seconds - max(_CLOSING_SECONDS[scale] + 3 * len(compared), 0.03 * seconds)
        if deadline - time.monotonic() < 5:
            raise WgmgError(
                f"labelling and setting up took {(time.monotonic() - started) / 60:.1f} of the {minutes:g} minutes, "
                "which leaves no time to train. The labels are kept: run it again, or allow more minutes"
            )
        trained, steps = train_until(
            deadline,
            f"wgmg-{scale}.yaml",
            data,
            TILE,
            folder / "training",
            device,
            len(names) > 1,
            lambda done: progress("Training", done, ""),
        )
        model = folder / "model.pt"
        if model.exists():
            model.replace(folder / f"model-{file_digest(model)[:8]}.pt")
        save_model(trained, model, {"photo_object_size": photo_object_size, "veto": 1 if len(names) == 2 else None})

        agreement = _agreement(TrainedModel(model, device), compared)
        learned = Learned(
            model,
            run,
            len(photos) - len(results),
            [region.name for region in compared],
            agreement,
            steps,
            (time.monotonic() - started) / 60,
        )
        _write_summary(folder / "learn.json", learned)
    return learned


def _label_until(deadline: float, photos: Sequence[Photo], job: Job, progress: Progress) -> list[PhotoResult]:
    """Stops before a photo that would not be done in time, once there is something to learn from."""
    results, slowest, last = [], 0.0, time.monotonic()
    for result in job.results(photos, progress):
        results.append(result)
        now = time.monotonic()
        slowest, last = max(slowest, now - last), now
        if now + slowest > deadline and any(result.count for result in results):
            break
    return results


def _agreement(model: TrainedModel, regions: Sequence[Region]) -> Tally:
    total = Tally()
    for region in regions:
        image, labels = region.read()
        total += tally_masks(labels.objects, model.segment(np.ascontiguousarray(image)).objects)
    return total


def _write_summary(path: Path, learned: Learned) -> None:
    tally = learned.agreement
    scores = {name: round(getattr(tally, name), 4) for name in ("f1", "precision", "recall", "mean_iou", "count_error")}
    summary = {
        "photos_labelled": len(learned.labelled.photos) - len(learned.labelled.failed),
        "photos_passed_over": learned.passed_over,
        "held_out": learned.held_out,
        "agreement_with_labels": {key: value for key, value in asdict(tally).items() if key != "iou_sum"} | scores,
        "steps": learned.steps,
        "minutes": round(learned.minutes, 2),
    }
    write_json(path, summary, indent=2)
