"""`wgmg grader`: appearance grades learned from a folder for each grade."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from wgmg_yolo.appearance.grader import Grader, doubt
from wgmg_yolo.appearance.pictures import augmented, background_features, framing, squared
from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.images import read_or_refuse
from wgmg_yolo.core.sources import PathLike, Photo, Sources, files_of, find_photos
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.formats.model_file import check_replaceable, write_model_file
from wgmg_yolo.report.folder import replacing_folder, report_folder
from wgmg_yolo.report.graders import write_grader_report
from wgmg_yolo.report.tables import write_rows
from wgmg_yolo.workflows.datasets import sample_groups, sample_names
from wgmg_yolo.workflows.photos import Progress, no_progress, staged

if TYPE_CHECKING:
    from wgmg_yolo.appearance.fitting import Examples

BACKBONE = "resnet50.a1_in1k"
_LEAST_SAMPLES, _MOST_PICTURES = 5, 10_000  # of each grade; in all, since the SVM's memory grows with the square
_SHOWN = 6  # photos on which the report shows where the grader looks


def train_grader(
    folder: PathLike,
    out: PathLike,
    *,
    group: str | None = None,
    samples: PathLike | None = None,
    backbone: str = BACKBONE,
    augment: int = 0,
    fine_tune: int = 0,
    mask_background: bool = False,
    device: str = "auto",
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Write a grader, and beside it a folder of plots. Returns what `summary.json` there holds.

    Args:
        folder: holds a folder of photos for each grade.
        group, samples: which photos show one physical sample, as for `convert`.
        backbone: a `timm` model's name.
        augment: turned or noisy copies to add of each photo.
        fine_tune: epochs for which the network is trained first. Only a fifth of the samples can then be scored.
        mask_background: paint out a plain background, in training and in prediction.
    """
    from wgmg_yolo.appearance import network  # These load torch and scikit-learn, which prediction does without.
    from wgmg_yolo.appearance.fitting import cross_validated_accuracy, fit

    path, device = Path(out).expanduser(), choose_device(device)
    check_replaceable(path, "grader")
    if min(augment, fine_tune) < 0:
        raise UsageError("the copies and the epochs cannot be negative")
    names, photos, originals = sorted_photos(folder, group, samples, 1 + augment)
    with replacing_folder(report_folder(path), "grader train") as draft:
        nodes = network.pretrained(backbone, device)
        pictures, examples = read_pictures(photos, nodes.side, mask_background), originals
        if augment:
            random, copied = np.random.default_rng(0), np.tile(np.arange(len(photos)), 1 + augment)
            pictures = np.stack([*pictures, *(augmented(pictures[index], random) for index in copied[len(photos) :])])
            examples = originals[copied]
            examples.original[len(photos) :] = False
        splits = examples.splits()[: 1 if fine_tune else None]
        if fine_tune:
            taught = splits[0][0][examples.original[splits[0][0]]]
            report = staged(progress, "Fine-tuning")
            head = network.fine_tune(nodes, pictures[taught], examples.labels[taught], fine_tune, device, report)
        features = network.node_features(nodes, pictures, device, staged(progress, "Describing photos"))
        fitted = fit(features, examples, splits)
        facts = {"names": names, "backbone": backbone, "side": nodes.side, "mask_background": mask_background}
        facts |= fitted.choice._asdict() | framing(pictures[: len(photos)])
        arrays = network.weights_up_to(nodes, backbone, max(fitted.choice.nodes))
        write_model_file(path, "grader", facts, arrays | {f"svm.{k}": v for k, v in fitted.svm._asdict().items()})

        true, samples_in_all = examples.labels[fitted.scored], len(np.unique(originals.groups))
        background = cross_validated_accuracy(background_features(pictures[: len(photos)]), originals)
        summary: dict[str, Any] = {
            "photos": dict(zip(names, np.bincount(originals.labels).tolist(), strict=True)),
            "samples": samples_in_all,
            "features": str(fitted.choice),
            "accuracy": round(float((fitted.verdicts == true).mean()), 4),
            "photos_scored": len(true),
            "accuracy_by_node": np.round(fitted.by_node, 4).tolist(),
            "accuracy_by_choice": {name: round(value, 4) for name, value in fitted.by_choice.items()},
            "background_accuracy": round(background, 4),
            "background_predicts_grade": _beats_chance(background, len(names), originals),
        }
        if fine_tune:
            summary["softmax_accuracy"] = round(float((head(features)[fitted.scored] == true).mean()), 4)
        grader, shown = Grader(path, device), np.linspace(0, len(photos) - 1, _SHOWN).astype(int).tolist()
        looks = [(names[originals.labels[one]], pictures[one], grader.attention(pictures[one])) for one in shown]
        write_grader_report(draft, summary, true, fitted.verdicts, looks)
    return summary


def _beats_chance(accuracy: float, grades: int, examples: Examples) -> bool:
    """By a tenth, and by more than luck would give once in twenty trainings. Only whole samples are independent."""
    chance = 1 / grades
    sizes = np.array([len(np.unique(examples.groups[examples.labels == grade])) for grade in range(grades)])
    return bool(accuracy - chance > max(0.1, 1.645 * np.sqrt(chance * (1 - chance) * (1 / sizes).sum()) / grades))


def sorted_photos(
    folder: PathLike, group: str | None, samples: PathLike | None, uses: int = 1
) -> tuple[list[str], list[Photo], Examples]:
    """The grades' names, the photos, and each one's grade and sample."""
    from wgmg_yolo.appearance.fitting import Examples

    photos = find_photos(folder)[0]
    if loose := [photo.name for photo in photos if "/" not in photo.name]:
        raise UsageError(
            f"{loose[0]} has no grade: {folder} must hold a folder of photos for each grade, and no others"
        )
    if len(photos) * uses > _MOST_PICTURES:
        raise UsageError(f"{len(photos) * uses} pictures, copies included, are more than the {_MOST_PICTURES} allowed")
    grades, labels = np.unique([photo.name.partition("/")[0] for photo in photos], return_inverse=True)
    if len(grades) < 2:
        raise UsageError(f"{folder} has photos of only one grade, {grades[0]}")
    groups = sample_groups([(photo.name, Path(str(photo.content))) for photo in photos], group, samples)
    # A sample in several grades, such as a tray that was sorted afterwards, counts for the first of them.
    counts = np.bincount(labels[np.unique(groups, return_index=True)[1]], minlength=len(grades))
    if counts.min() < _LEAST_SAMPLES:
        raise UsageError(
            f"the grade {grades[counts.argmin()]} has {counts.min()} distinct samples of its own, too few to validate; "
            f"each grade needs at least {_LEAST_SAMPLES}"
        )
    return grades.tolist(), photos, Examples(labels, groups, np.ones(len(photos), bool))


def read_pictures(photos: Sequence[Photo], side: int, mask_background: bool) -> np.ndarray:
    return np.stack(
        [squared(read_or_refuse(Path(str(photo.content)), side), side, mask_background) for photo in photos]
    )


def predict_grades(
    grader: PathLike,
    sources: Sources,
    out: PathLike | None = None,
    *,
    group: str | None = None,
    samples: PathLike | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The rows of `grades.csv`, and of `samples.csv`, in which `group` or `samples` joins views into one grade."""
    photos = find_photos(sources)[0]
    sample_of = sample_names([photo.name for photo in photos], group, samples) if group or samples else {}
    model, errors = Grader(Path(grader).expanduser(), choose_device(device)), {}

    def pictures() -> Any:
        for done, photo in enumerate(photos, 1):
            try:
                yield model.picture(photo.read(model.facts["side"]))
            except PhotoError as error:
                errors[photo.name] = str(error)
            progress("Grading", done / len(photos), "")

    chances, familiar = model.judge(pictures())
    judged = dict(zip([photo.name for photo in photos if photo.name not in errors], range(len(chances)), strict=True))

    def row(key: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
        views, note = (
            [judged[name] for name in names if name in judged],
            "; ".join(errors.get(n, "") for n in names).strip("; "),
        )
        if not views:
            return key | {"grade": None, "probability": None, "status": "error", "note": note}
        # Views of one sample are not independent evidence, so their log-probabilities are averaged, not summed.
        joint = softmax(np.log(chances[views] + 1e-9).mean(0))
        note = note or doubt(joint.max(), bool(familiar[views].all()))
        verdict = {"grade": model.names[joint.argmax()], "probability": round(float(joint.max()), 4)}
        each = {f"probability_{name}": round(float(chance), 4) for name, chance in zip(model.names, joint, strict=True)}
        return key | verdict | {"status": "check" if note else "ok", "note": note} | each

    members = defaultdict(list)
    for name, sample in sample_of.items():
        members[sample].append(name)
    by_photo = [row({"image": photo.name}, [photo.name]) for photo in photos]
    by_sample = [row({"sample": sample, "views": len(names)}, names) for sample, names in members.items()]
    if out is not None:
        with replacing_folder(out, "grader predict", files_of(photos)) as draft:
            write_rows(draft / "grades.csv", by_photo)
            if by_sample:
                write_rows(draft / "samples.csv", by_sample)
    return by_photo, by_sample
