"""The files of an evaluation: figures, plots, the worst photos, and a table of several runs."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from wgmg_yolo.core.errors import PhotoError
from wgmg_yolo.core.files import plain_file_name, write_json
from wgmg_yolo.core.images import PADDING, read_image, write_jpeg
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.metrics.average_precision import IOUS, RECALLS
from wgmg_yolo.metrics.figures import Scores
from wgmg_yolo.metrics.matching import match_points
from wgmg_yolo.metrics.photo_score import PhotoScore
from wgmg_yolo.report.overlay import draw_mistakes
from wgmg_yolo.report.plots import plot_confusion, plotting
from wgmg_yolo.report.tables import write_rows

WORST_SHOWN = 6


def write_evaluation(folder: Path, metrics: Mapping[str, Any], scores: Scores) -> None:
    write_json(folder / "metrics.json", metrics, indent=2)
    write_rows(folder / "photos.csv", [_row(photo) for photo in scores.photos])
    if scores.rankings:
        _plot_precision(folder / "precision.png", scores)
        plot_confusion(folder / "confusion.png", scores.confusions.sum(0), [*scores.names, "background"])
    if scores.grades:
        plot_confusion(folder / "grades.png", scores.grade_confusions.sum(0), scores.grades)
    if np.isfinite(scores.counts).any():
        with plotting(folder / "counts.png") as (axes,):
            axes.axline((np.nanmin(scores.counts),) * 2, slope=1, color="0.7")
            axes.scatter(*scores.counts.T, zorder=3)
            axes.set(xlabel="True count", ylabel="Found", title=f"Mean absolute error {metrics['count_mae']:.2f}")


def _row(photo: PhotoScore) -> dict[str, Any]:
    row: dict[str, Any] = {"image": photo.name}
    row |= dict(zip(("true_count", "count"), photo.counts or (), strict=False))
    row |= dict(zip(("true_grade", "grade"), photo.grades or (), strict=False))
    if photo.outlines:
        row |= {kind: len(getattr(photo.outlines, kind)) for kind in ("missed", "false", "misclassed")}
    if photo.points:
        row |= {"missed": photo.points.true - photo.points.matched, "false": photo.points.found - photo.points.matched}
    return row


def _plot_precision(path: Path, scores: Scores) -> None:
    tables = {kind: ranking.precisions(scores.once) for kind, ranking in scores.rankings.items()}
    present = np.isfinite(tables["mask"][:, 0, 0])
    with plotting(path, 2) as (by_recall, by_iou):
        for index, style in zip(np.flatnonzero(present).tolist(), cycle(("-", "--", "-.", ":")), strict=False):
            curve = tables["mask"][index, 0]
            by_recall.plot(RECALLS, curve, style, label=f"{scores.names[index]}: {curve.mean():.3f}")
        by_recall.set(xlabel="Recall", ylabel="Precision", title="Masks at IoU 0.5", xlim=(0, 1.01), ylim=(0, 1.02))
        by_iou.set(xlabel="IoU", ylabel="AP", title="AP by IoU", ylim=(0, 1.02))
        if present.any():
            for (kind, table), style in zip(tables.items(), ("o-", "s--"), strict=True):
                by_iou.plot(IOUS, table[present].mean((0, 2)), style, label=f"{kind}: {table[present].mean():.3f}")
            by_recall.legend(loc="lower left")
            by_iou.legend(loc="lower left")


def write_mistakes(
    folder: Path,
    rank: int,
    score: PhotoScore,
    photo: Path | None,
    true: Instances | np.ndarray | None,
    found: Instances | None,
) -> None:
    """On plain grey where the photo is not to be had."""
    if found is None:
        return
    try:
        image = read_image(photo) if photo else None
    except PhotoError:
        image = None
    if image is None or image.shape[:2] != found.frame:
        image = np.full((*found.frame, 3), PADDING, np.uint8)
    if isinstance(true, Instances) and score.outlines:
        wrong = score.outlines
        picture = draw_mistakes(
            image, found[wrong.right], true[wrong.missed], found[wrong.false], found[wrong.misclassed]
        )
    elif isinstance(true, np.ndarray):
        points, masks = match_points(true, found)
        picture = draw_mistakes(image, found[masks], np.delete(true, points, 0), found.without(masks), found[:0])
    else:  # Only the count is known.
        picture = draw_mistakes(
            image, found, found[:0], found[:0], found[:0], "{1} found of {0}".format(*score.counts or ())
        )
    write_jpeg(folder / f"{rank}-{plain_file_name(PurePosixPath(score.name).stem)}.jpg", picture, 85)


def write_comparison(folder: Path, runs: Mapping[str, Mapping[str, Any]]) -> None:
    """A row for each run, with every figure and its interval."""
    rows = []
    for name, metrics in runs.items():
        row: dict[str, Any] = {"run": name, "photos": metrics["photos"]}
        for figure, value in metrics.items():
            if value is None or isinstance(value, float):
                row[figure] = value
                row |= dict(
                    zip((f"{figure}_low", f"{figure}_high"), metrics["intervals"].get(figure, ()), strict=False)
                )
        rows.append(row)
    write_rows(folder / "comparison.csv", rows)
