"""The comparisons of the grading and defect papers, each on samples that are held out from all of its rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.sources import PathLike
from wgmg_yolo.defects.settings import DefectSettings
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.metrics.pixels import pixel_figures
from wgmg_yolo.report.folder import replacing_folder
from wgmg_yolo.report.graders import plot_nodes
from wgmg_yolo.report.tables import write_rows
from wgmg_yolo.workflows.defects import read_defect_set, train_on_fold
from wgmg_yolo.workflows.grader import BACKBONE, read_pictures, sorted_photos
from wgmg_yolo.workflows.photos import Progress, no_progress, staged

DEFECT_ROWS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {"encoder": "paper"},
    "unet": {"encoder": "unet", "loss": "cross-entropy", "selection": "random"},
    "cross-entropy": {"loss": "cross-entropy"},
    "focal": {"loss": "focal"},
    "random": {"selection": "random"},
}
"""Each row's changes to the default settings."""


def compare_graders(
    folder: PathLike,
    out: PathLike,
    *,
    group: str | None = None,
    samples: PathLike | None = None,
    backbone: str = BACKBONE,
    folds: int = 1,
    epochs: int = 3,
    mask_background: bool = False,
    device: str = "auto",
    progress: Progress = no_progress,
) -> list[dict[str, Any]]:
    """Our grader, an SVM on each node, and with `epochs` a fine-tuned network. Returns the rows of `comparison.csv`."""
    from wgmg_yolo.appearance import network
    from wgmg_yolo.appearance.fitting import fit, fit_svm
    from wgmg_yolo.appearance.svm import Choice, Features

    _check_folds(folds)
    device, (_, photos, examples) = choose_device(device), sorted_photos(folder, group, samples)
    with replacing_folder(out, "grader compare") as draft:
        nodes = network.pretrained(backbone, device)
        pictures = read_pictures(photos, nodes.side, mask_background)
        features = network.node_features(nodes, pictures, device, staged(progress, "Describing photos"))
        right: dict[str, list[bool]] = defaultdict(list)

        def graded(choice: Choice, source: Features, train: np.ndarray, test: np.ndarray) -> np.ndarray:
            vectors = choice.vectors(source)
            return fit_svm(vectors[train], examples[train], examples[train].splits()).judge(vectors[test])[0].argmax(1)

        for number, (train, test) in enumerate(examples.splits()[:folds], 1):
            choice = fit([node[train] for node in features], examples[train]).choice
            verdicts = {"grader": graded(choice, features, train, test)}
            if epochs > 0:
                tuned, report = network.pretrained(backbone, device), staged(progress, f"Fine-tuning, fold {number}")
                head = network.fine_tune(tuned, pictures[train], examples.labels[train], epochs, device, report)
                retuned = network.node_features(tuned, pictures, device, lambda _: None)
                verdicts |= {
                    "fine-tuned softmax": head(retuned)[test],
                    "fine-tuned SVM": graded(choice, retuned, train, test),
                }
            for node in range(1, len(features) + 1):
                verdicts[f"node {node}"] = graded(Choice((node,), False), features, train, test)
            for name, found in verdicts.items():
                right[name] += (found == examples.labels[test]).tolist()
        rows: list[dict[str, Any]] = [
            {"row": name, "accuracy": round(sum(hits) / len(hits), 4), "photos": len(hits)}
            for name, hits in right.items()
        ]
        write_rows(draft / "comparison.csv", rows)
        means = {name: float(np.mean(hits)) for name, hits in right.items()}
        plot_nodes(draft / "nodes.png", [means.pop(f"node {n + 1}") for n in range(len(features))], means)
    return rows


def compare_defects(
    source: PathLike,
    out: PathLike,
    *,
    rows: Sequence[str] | None = None,
    minutes: float = 5.0,
    folds: int = 1,
    width: int = DefectSettings.width,
    classes: Mapping[str, str] | None = None,
    group: str | None = None,
    samples: PathLike | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> list[dict[str, Any]]:
    """Each row trains for `minutes` on each fold. Returns the rows of `comparison.csv`.

    It starts at the second fold, so that choosing by it does not tune on the photos that `train_defects` scores.
    """
    _check_folds(folds)
    if unknown := set(rows or ()) - DEFECT_ROWS.keys():
        raise UsageError(f"the rows are {', '.join(DEFECT_ROWS)}, not {min(unknown)!r}")
    default, device = DefectSettings(minutes=minutes, width=width), choose_device(device)
    data, table = read_defect_set(source, classes, group, samples), []
    with replacing_folder(out, "defects compare") as draft:
        for row in rows or DEFECT_ROWS:
            settings = replace(default, **DEFECT_ROWS[row])
            runs = [
                train_on_fold(
                    data, (1 + fold) % 5, settings, 60 * minutes, device, staged(progress, f"{row}, fold {fold + 1}")
                )
                for fold in range(folds)
            ]
            figures = pixel_figures(np.concatenate([run.confusions for run in runs]), data.names)
            table.append(
                {
                    "row": row,
                    **{name: figures[name] for name in ("miou", "defect_iou", "photos")},
                    "steps": runs[0].steps,
                }
            )
        write_rows(draft / "comparison.csv", table)
    return table


def _check_folds(folds: int) -> None:
    if not 1 <= folds <= 5:
        raise UsageError(f"the samples lie in five folds, so 1 to 5 of them can be held out in turn, not {folds}")
