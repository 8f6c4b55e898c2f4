"""`wgmg eval`: results or models against the truth."""

from __future__ import annotations

import heapq
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wgmg_yolo import __version__
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import file_digest, plain_file_name
from wgmg_yolo.core.sources import PathLike, files_of, find_photos
from wgmg_yolo.decode.detections import CONFIDENCE
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.formats.answers import SHEET_SUFFIXES, read_answers
from wgmg_yolo.formats.labels import Dataset, Entry
from wgmg_yolo.formats.pairing import pair_photos
from wgmg_yolo.metrics.figures import RESAMPLES, Scores
from wgmg_yolo.metrics.photo_score import MATCH_IOU
from wgmg_yolo.report.evaluation import WORST_SHOWN, write_comparison, write_evaluation, write_mistakes
from wgmg_yolo.report.folder import replacing_folder
from wgmg_yolo.runtime.model import AP_FLOOR, TrainedModel
from wgmg_yolo.workflows.datasets import open_dataset
from wgmg_yolo.workflows.photos import Progress, no_progress
from wgmg_yolo.workflows.results import Result, Results, model_results, path_of, read_results
from wgmg_yolo.workflows.scoring import Scored, Scorer, Truth
from wgmg_yolo.workflows.training_set import FINGERPRINT

_CERTH_CONFIDENCE, _COCO_CAP = 0.3, 100


@dataclass(frozen=True)
class Evaluation:
    name: str
    metrics: dict[str, Any]  # what `metrics.json` holds


def evaluate(
    truth: PathLike,
    out: PathLike | None = None,
    *,
    pred: PathLike | Sequence[PathLike] = (),
    model: PathLike | Sequence[PathLike] = (),
    split: str | None = None,
    protocol: str = "dense",
    confidence: float | None = None,
    max_detections: int | None = None,
    ignore_classes: Sequence[str] = (),
    only_predicted: bool = False,
    photos: PathLike | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> list[Evaluation]:
    """Score each prediction and each model. With several, each gets a folder in `out`.

    Args:
        truth: a dataset, or a sheet of points, counts or grades.
        pred: run folders, datasets, COCO result files or sheets.
        model: trained models, to run on the truth's photos.
        split: of the truth. By default a model gets `test`, or else `val`, and predictions the splits that they cover.
        protocol: `dense` has no cap on detections, `coco` has its cap of 100, and `certh` drops scores under 0.3.
        confidence: from which a detection is counted; by default a model's own, and for predictions any.
        max_detections: a cap for AP, per photo and class.
        ignore_classes: objects of these classes of the truth are neither to be found nor false finds.
        only_predicted: leave out photos with no prediction, rather than count their objects as missed.
        photos: their folder, for a model where the truth is a sheet. By default, that of the sheet.
    """
    predictions, models = _paths(pred), _paths(model)
    if not (predictions or models):
        raise UsageError("give predictions (--pred) or a model (--model) to score")
    if protocol not in {"dense", "coco", "certh"}:
        raise UsageError(f"the protocol is dense, coco or certh, not {protocol!r}")
    if not 0 <= (confidence or 0) <= 1 or (max_detections is not None and max_detections < 1):
        raise UsageError("the confidence lies between 0 and 1, and the cap on detections is 1 or more")
    source = Path(truth).expanduser()
    dataset = None if source.suffix.lower() in SHEET_SUFFIXES else open_dataset(source)
    if dataset is None and (split or ignore_classes):
        raise UsageError(f"{truth} is a sheet, which has no splits or classes")
    if dataset and models and not split:
        split = next(filter(dataset.split, ("test", "val")), None)
    truths: Sequence[Truth] = dataset.chosen(split or "all") if dataset else read_answers(source)
    ignored = _class_indices(dataset, ignore_classes) if dataset else []
    cap = max_detections or (_COCO_CAP if protocol == "coco" else None)
    floor = _CERTH_CONFIDENCE if protocol == "certh" else 0.0
    if confidence is None and floor:
        confidence = floor

    outcomes = []
    for name, path in zip(_names([*predictions, *models]), [*predictions, *models], strict=True):
        seen: set[Path] = set()
        if path in models:
            trained = TrainedModel(path, choose_device(device), None, CONFIDENCE if confidence is None else confidence)
            files = _photo_files(dataset, truths, photos or source.parent)
            seen = {
                one for one in files if trained.trained_on and file_digest(one)[-FINGERPRINT:] in trained.trained_on
            }
            least = min(floor or AP_FLOOR, trained.identity["confidence"])
            scorer = Scorer(
                dataset, model_results(trained, files, least), trained.identity["confidence"], least, cap, ignored
            )
        else:
            scorer = Scorer(dataset, read_results(path, dataset), confidence or 0.0, floor, cap, ignored)
        pairs, tallies = _pairs(truths, scorer.results, seen, bool(split), only_predicted)
        settings = {"name": protocol, "truth": source.name, "split": split, **scorer.results.description, **tallies}
        settings |= {"confidence": scorer.confidence, "ap_confidence": scorer.floor, "max_detections": cap}
        settings |= {"match_iou": MATCH_IOU, "resolution": "full", "ignored_classes": list(ignore_classes)}
        settings |= {"truth_notes": dict(+dataset.notes) if dataset else {}, "resamples": RESAMPLES}
        scores, worst = _score(scorer, pairs, name, progress)
        metrics = scores.report() | {"protocol": settings | {"product_version": __version__}}
        outcomes.append((Evaluation(name, metrics), scores, worst))
    if out is not None:
        with replacing_folder(out, "eval", [source, *predictions, *models]) as draft:
            for evaluation, scores, worst in outcomes:
                folder = draft / evaluation.name if len(outcomes) > 1 else draft
                write_evaluation(folder, evaluation.metrics, scores)
                for rank, one in enumerate(worst, 1):
                    write_mistakes(folder / "worst", rank, *one)
            write_comparison(draft, {evaluation.name: evaluation.metrics for evaluation, *_ in outcomes})
    return [evaluation for evaluation, *_ in outcomes]


def _paths(given: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(one).expanduser().absolute() for one in ([given] if isinstance(given, str | os.PathLike) else given)]


def _names(paths: Sequence[Path]) -> list[str]:
    """The shortest endings of the paths that tell them apart."""
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        names = [plain_file_name("-".join(path.parts[-depth:])) for path in paths]
        if len({name.casefold() for name in names}) == len(paths):
            return names
    raise UsageError("the same predictions or model are given twice")


def _class_indices(dataset: Dataset, names: Sequence[str]) -> list[int]:
    known = [name.casefold() for name in dataset.names]
    indices = [known.index(name.casefold()) for name in names if name.casefold() in known]
    if len(indices) < len(names) or (names and len(set(indices)) == len(known)):
        raise UsageError(f"the classes to ignore must be some of the truth's: {', '.join(dataset.names)}")
    return indices


def _photo_files(dataset: Dataset | None, truths: Sequence[Truth], folder: PathLike) -> list[Path]:
    if dataset is None:
        return files_of(find_photos(folder)[0])
    entries = [truth for truth in truths if isinstance(truth, Entry)]
    dataset.having(entries).require_photos()
    return [entry.photo for entry in entries if entry.photo]


def _pairs(
    truths: Sequence[Truth], results: Results, seen: set[Path], split_is_chosen: bool, only_predicted: bool
) -> tuple[list[tuple[Truth, Result | None]], dict[str, int]]:
    """The photos to score, each with its result, and a tally of the rest. `seen` were trained on."""
    paths = [path_of(truth) if isinstance(truth, Entry) else truth.name for truth in truths]
    paired = pair_photos(paths, [result.path for result in results.photos])
    if not paired:
        raise UsageError(f"no photo of the results is in the truth, whose photos are named like {truths[0].name}")
    pairs = [(truth, results.photos[paired[index]] if index in paired else None) for index, truth in enumerate(truths)]
    if not split_is_chosen:
        covered = {getattr(truth, "split", None) for truth, result in pairs if result}
        pairs = [(truth, result) for truth, result in pairs if getattr(truth, "split", None) in covered]
    missing = sum(result is None for _, result in pairs)
    pairs = [(truth, result) for truth, result in pairs if result or not only_predicted]
    unseen = [(truth, result) for truth, result in pairs if not (result and result.photo in seen)]
    tallies = {
        "photos_without_prediction_left_out" if only_predicted else "photos_without_prediction_missed": missing,
        "predictions_without_truth": len(results.photos) - len(paired),
        "training_photos_left_out" if unseen else "training_photos_scored": len(pairs) - len(unseen),
    }
    return unseen or pairs, {name: number for name, number in tallies.items() if number}


def _score(
    scorer: Scorer, pairs: Sequence[tuple[Truth, Result | None]], name: str, progress: Progress
) -> tuple[Scores, list[Scored]]:
    """The scores, and the photos with most mistakes. Only those keep their masks."""
    photos, worst = [], list[Scored]()
    for one in scorer.scored(pairs):
        photos.append(one.score)
        worst = heapq.nlargest(WORST_SHOWN, [*worst, one], key=lambda scored: scored.score.mistakes)
        progress(f"Scoring {name}", len(photos) / len(pairs), "")
    if not any(photo.counts or photo.grades for photo in photos):
        raise UsageError(f"{name} has nothing that the truth has too: neither outlines, counts nor grades")
    return Scores(photos, scorer.classes[0]), [one for one in worst if one.score.mistakes]
