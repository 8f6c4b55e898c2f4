"""`wgmg learn`: WGMG-Net trains on a labelled dataset, or on what SAM makes of plain photos, within a time limit."""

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
from pseudolabel.tiles import Region, split_regions
from wgmg_yolo.core.errors import UsageError, WgmgError
from wgmg_yolo.core.files import write_json
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.sources import PathLike, Photo, Sources, files_of, find_photos, listed
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.formats.labels import Dataset, Marks
from wgmg_yolo.formats.reader import find_dataset
from wgmg_yolo.grading.assess import Assessor
from wgmg_yolo.grading.profile import ProfileSource, load_profile
from wgmg_yolo.metrics.figures import Scores
from wgmg_yolo.metrics.matching import Tally, tally_masks
from wgmg_yolo.metrics.photo_score import score_outlines
from wgmg_yolo.report.folder import output_folder
from wgmg_yolo.report.records import PhotoResult
from wgmg_yolo.report.tables import write_csv
from wgmg_yolo.runtime.model import AP_FLOOR, TrainedModel
from wgmg_yolo.workflows.label import write_evidence
from wgmg_yolo.workflows.photos import Job, Progress, Run, no_progress, staged
from wgmg_yolo.workflows.segmenters import Model, segmenter_for
from wgmg_yolo.workflows.training_set import TrainingSet, divide

_LABELLING_SHARE, _READING_SHARE = 0.35, 0.2  # of the time
_TILES_PER_MINUTE, _MOST_TILES = 100, 4000
_COMPARING = {False: (4, 3.0), True: (16, 0.5)}  # held-out photos, and seconds for each: in tiles, and as whole frames
_BEST_VARIANT = {"attention": "none"}  # in the ablation, by a little; it is also faster
_CLOSING_SECONDS = {"n": 12, "s": 22, "m": 42, "l": 52}  # on two cores: the last validation, saving and preparing


@dataclass(frozen=True)
class Learned:
    model: Path
    labelled: Run | None  # what SAM found; None where the labels were given
    notes: dict[str, int]  # how much was skipped, altered or passed over, by reason
    graph: str
    frame_side: int | None  # px, where it learned from whole frames rather than tiles
    held_out: list[str]
    agreement: Tally  # with the held-out labels. Where those are SAM's it is not accuracy: SAM may be wrong too.
    mask_ap50: float | None  # against the same labels
    steps: int
    minutes: float


def learn(
    sources: Sources,
    out: PathLike,
    *,
    minutes: float = 15.0,
    scale: str = "n",
    graph: PathLike | None = None,
    relabel: bool = False,
    group: str | None = None,
    samples: PathLike | None = None,
    labeller: Model = None,
    sam: PathLike | None = None,
    profile: ProfileSource = None,
    object_size: float | None = None,
    examples: Sequence[Point] = (),
    device: str = "auto",
    progress: Progress = no_progress,
) -> Learned:
    """Write `out/model.pt`, and what it was trained on as `out/dataset/data.yaml`.

    Args:
        sources: one labelled dataset, or photos for SAM to label.
        minutes: bounds the whole call, labelling included.
        scale: of the network: n, s, m or l.
        graph: a model YAML, in place of the one that suits the data.
        relabel: pass over any label files, and have SAM label the photos.
        group, samples: which photos of a labelled dataset show one physical sample, as for `convert`.
        labeller: a model or a loaded segmenter that labels in SAM's place.
        profile: one with colour references has its classes trained into the model.
    """
    started, seconds = time.monotonic(), 60 * minutes
    if not (math.isfinite(minutes) and minutes >= 1):
        raise UsageError(f"learning needs at least 1 minute, not {minutes:g}")
    if scale not in _CLOSING_SECONDS:
        raise UsageError(f"the scale is one of {', '.join(_CLOSING_SECONDS)}, not {scale!r}")
    device = choose_device(device)
    assessor = Assessor(load_profile(profile))
    given = None if relabel else _given_labels(sources, Path(out).expanduser())
    if given and (labeller or sam or object_size or examples or assessor.profile.colour):
        raise UsageError(f"{given.source} has labels already, so options for labelling need --relabel")
    if not given and (group or samples):
        raise UsageError("--group and --samples divide a labelled dataset, and these photos have no labels")
    photos, ignored = ([], 0) if given else find_photos(sources)

    from wgmg_yolo.yolo.checkpoint import save_model  # These load torch, which the other jobs do without.
    from wgmg_yolo.yolo.lesson import Lesson, read_graph

    if graph:
        read_graph(str(graph))
    with output_folder(out, "learn", files_of(photos)) as folder:
        check_unedited(folder / "dataset")
        run, frame_side = None, None
        if given:
            divided = divide(given, group, samples, _READING_SHARE * seconds)
            training, held_out, frame_side = divided.training, divided.held_out, divided.frame_side
            names, notes = given.names, dict(+divided.dataset.notes)
            write_csv(folder / "splits.csv", ("image", "split"), ((e.name, e.split) for e in divided.dataset.entries))
        else:
            segmenter = segmenter_for(
                photos[0], labeller, object_size, examples, device, sam, assessor.profile.close_ups
            )
            job, names = Job(segmenter, assessor, folder / "dataset", "previews"), assessor.names(segmenter.names)
            ordered = varied_first(photos, until=time.monotonic() + 0.05 * seconds)
            run = Run(_label_until(started + _LABELLING_SHARE * seconds, ordered, job, progress), ignored, job.folder)
            training, held_out = split_regions(write_evidence(folder / "dataset", ordered[: len(run.photos)], run, job))
            passed_over = len(photos) - len(run.photos)
            notes = {"photos for which there was no time: passed over": passed_over} if passed_over else {}

        progress("Preparing pictures", 0, "")
        tiles = min(_MOST_TILES, round(_TILES_PER_MINUTE * minutes))
        pictures = TrainingSet.write(folder / "dataset", training, held_out, names, tiles, frame_side)
        progress("Preparing pictures", 1, "")

        most, seconds_each = _COMPARING[pictures.whole_frames]
        compared = held_out[:most]
        deadline = started + seconds - max(_CLOSING_SECONDS[scale] + seconds_each * len(compared), 0.03 * seconds)
        if deadline - time.monotonic() < 5:
            raise WgmgError(
                f"labelling and setting up took {(time.monotonic() - started) / 60:.1f} of the {minutes:g} minutes, "
                "which leaves no time to train. The labels are kept: run it again, or allow more minutes"
            )
        # Field photos are too varied to learn from scratch on a small set, so they get a pretrained backbone.
        changes = {} if graph or frame_side else _BEST_VARIANT
        graph = str(graph or (f"wgmg-timm-{scale}.yaml" if frame_side else f"wgmg-{scale}.yaml"))
        lesson = Lesson(graph, pictures, len(names) > 1, device, changes)
        trained, steps = lesson.train(folder / "training", staged(progress, "Training"), deadline)
        model = folder / "model.pt"
        (folder / "learn.json").unlink(missing_ok=True)  # It describes the earlier model.
        save_model(trained, model, pictures.facts | {"veto": 1 if run and len(names) == 2 else None}, keep=True)

        agreement, mask_ap50 = _compare(TrainedModel(model, device), compared)
        taken, shown = (time.monotonic() - started) / 60, [region.name for region in compared]
        learned = Learned(model, run, notes, graph, frame_side, shown, agreement, mask_ap50, steps, taken)
        _write_summary(folder / "learn.json", learned, len(training))
    return learned


def _given_labels(sources: Sources, out: Path) -> Dataset | None:
    paths = [source for source in listed(sources) if isinstance(source, str | os.PathLike)]
    paths = [path for path in paths if os.path.exists(Path(path).expanduser())]  # noqa: PTH110  Others are patterns.
    datasets = [dataset for path in paths if (dataset := find_dataset(path))]
    if datasets and len(listed(sources)) > 1:
        raise UsageError(f"{datasets[0].source} has labels; give it alone, or pass over them with --relabel")
    if datasets and datasets[0].source.resolve().is_relative_to(out.resolve()):
        raise UsageError(f"{datasets[0].source} lies in {out}, where it would be replaced; choose another folder")
    return datasets[0] if datasets else None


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


def _compare(model: TrainedModel, regions: Sequence[Region]) -> tuple[Tally, float | None]:
    total, photos = Tally(), []
    for region in regions:
        image, labels = region.read()
        found, unsure = model.segment_with_unsure(np.ascontiguousarray(image), AP_FLOOR)
        total += tally_masks(labels.objects, found.objects)
        ranked = Marks.of(Instances.concatenate([found.objects, unsure]))
        photos.append(score_outlines(region.name, Marks.of(labels.objects), ranked, len(model.names)))
    scores = Scores(photos, model.names)
    mask_ap50 = scores.figures(scores.once)["mask_ap50"]
    return total, round(float(mask_ap50), 4) if math.isfinite(mask_ap50) else None


def _write_summary(path: Path, learned: Learned, trained_on: int) -> None:
    tally = learned.agreement
    scores = {name: round(getattr(tally, name), 4) for name in ("f1", "precision", "recall", "mean_iou", "count_error")}
    counts = {key: value for key, value in asdict(tally).items() if key != "iou_sum"}
    summary = {
        "labels": "model-labelled" if learned.labelled else "given",
        "photos_trained_on": trained_on,
        **{name: getattr(learned, name) for name in ("notes", "graph", "frame_side", "held_out", "steps")},
        "agreement_with_labels": counts | scores | {"mask_ap50": learned.mask_ap50},
        "minutes": round(learned.minutes, 2),
    }
    write_json(path, summary, indent=2)
