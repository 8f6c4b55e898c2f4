"""The figures of a set of photos, and their intervals by bootstrap over the photos."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from wgmg_yolo.metrics.average_precision import SIZES, Ranking
from wgmg_yolo.metrics.photo_score import PhotoScore

RESAMPLES = 1000
Figures = dict[str, float]
"""Shares are fractions. NaN is a figure that these photos do not define."""


class Scores:
    def __init__(self, photos: Sequence[PhotoScore], names: Sequence[str]) -> None:
        self.photos, self.names = photos, names
        self.once = np.ones(len(photos), np.int32)
        self._outlines = [photo.outlines for photo in photos if photo.outlines]
        self.rankings = {
            kind: Ranking([getattr(one, part) for one in self._outlines])
            for kind, part in (("mask", "masks"), ("box", "boxes"))
            if self._outlines
        }
        self.counts = np.array([photo.counts or (np.nan, np.nan) for photo in photos], float)
        self.confusions = np.array([one.confusion for one in self._outlines])
        self._matched = np.array([(*one.areas, one.iou_sum) for one in self._outlines])
        self._points = np.array([astuple(photo.points) for photo in photos if photo.points])
        self.grades = sorted({grade for photo in photos for grade in photo.grades or ()})
        self.grade_confusions = np.zeros((len(photos), len(self.grades), len(self.grades)), int)
        for table, photo in zip(self.grade_confusions, photos, strict=True):
            if photo.grades:
                table[tuple(map(self.grades.index, photo.grades))] = 1

    def figures(self, weights: np.ndarray) -> Figures:
        """With each photo counted `weights` times."""
        figures: Figures = {}
        for kind, ranking in self.rankings.items():
            figures |= _average_precisions(kind, ranking.precisions(weights))
        if self._outlines:
            table = np.tensordot(weights, self.confusions, 1)
            true_area, found_area, iou_sum = weights @ self._matched
            figures |= _rates(np.trace(table[:-1, :-1]), table[:-1].sum(), table[:, :-1].sum())
            figures |= {
                "mean_iou": _ratio(iou_sum, table[:-1, :-1].sum()),
                "area_bias": _ratio(found_area, true_area) - 1,
            }
            figures |= _agreement("class", table[:-1, :-1]) if len(self.names) > 1 else {}
        if len(self._points):
            true, found, matched, _ = weights @ self._points
            figures |= _rates(matched, true, found)
        counted = np.isfinite(self.counts[:, 0])
        if counted.any():
            figures |= _counting(*np.repeat(self.counts[counted], weights[counted], 0).T)
        if self.grades:
            figures |= _agreement("grade", np.tensordot(weights, self.grade_confusions, 1))
        return figures

    def report(self) -> dict[str, Any]:
        """All figures as JSON values, with None for NaN. One photo gives no intervals."""
        figures = self.figures(self.once)
        draws = np.random.default_rng(0).multinomial(len(self.once), self.once / len(self.once), RESAMPLES)
        intervals = {}
        if len(self.photos) > 1:
            resampled = np.array([list(self.figures(weights).values()) for weights in draws.astype(np.int32)])
            for name, values in zip(figures, resampled.T, strict=True):
                if np.isfinite(values).any():
                    intervals[name] = np.nanquantile(values, (0.025, 0.975)).round(5).tolist()
        for kind, ranking in self.rankings.items():
            figures |= {f"{kind}_ap_{size}": _mean(ranking.precisions(self.once, size)) for size in list(SIZES)[1:]}
        report: dict[str, Any] = _plain(figures) | {"photos": len(self.photos), "intervals": intervals}
        if self._outlines:
            report |= {"classes": self._by_class(), "confusion": self.confusions.sum(0).tolist()}
        if self.grades:
            report |= {"grades": self.grades, "grade_confusion": self.grade_confusions.sum(0).tolist()}
        return report

    def _by_class(self) -> dict[str, dict[str, float | None]]:
        table = self.confusions.sum(0)
        precisions = {kind: ranking.precisions(self.once) for kind, ranking in self.rankings.items()}
        classes = {}
        for index, name in enumerate(self.names):
            true, found = int(table[index].sum()), int(table[:, index].sum())
            figures = _rates(table[index, index], true, found)
            for kind, values in precisions.items():
                figures |= _average_precisions(kind, values[[index]])
            classes[name] = {"true": true, "found": found, **_plain(figures)}
        return classes


def _plain(figures: Figures) -> dict[str, float | None]:
    return {name: round(float(value), 5) if np.isfinite(value) else None for name, value in figures.items()}


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else np.nan


def _mean(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return _ratio(known.sum(), known.size)


def _average_precisions(kind: str, table: np.ndarray) -> Figures:
    return {f"{kind}_ap": _mean(table), f"{kind}_ap50": _mean(table[:, 0]), f"{kind}_ap75": _mean(table[:, 5])}


def _rates(hits: float, true: float, found: float) -> Figures:
    return {"precision": _ratio(hits, found), "recall": _ratio(hits, true), "f1": _ratio(2 * hits, true + found)}


def _agreement(kind: str, table: np.ndarray) -> Figures:
    """Accuracy and Cohen's kappa."""
    accuracy, chance = _ratio(np.trace(table), table.sum()), _ratio(table.sum(0) @ table.sum(1), table.sum() ** 2)
    return {f"{kind}_accuracy": accuracy, f"{kind}_kappa": _ratio(accuracy - chance, 1 - chance)}


def _counting(true: np.ndarray, found: np.ndarray) -> Figures:
    errors = np.abs(found - true)
    true_offsets, found_offsets = true - _mean(true), found - _mean(found)
    spreads = np.sqrt((true_offsets @ true_offsets) * (found_offsets @ found_offsets))
    return {
        "count_mae": _mean(errors),
        "count_rmse": np.sqrt(_mean(errors**2)),
        "count_mape": _mean(errors[true > 0] / true[true > 0]),
        "count_bias": _ratio(found.sum(), true.sum()) - 1,
        "count_acc1": _mean(errors <= 1),
        "count_acc2": _mean(errors <= 2),
        "count_pearson_r": _ratio(true_offsets @ found_offsets, spreads),
    }
