"""Figures for masks that give each pixel a class, where 0 is sound."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wgmg_yolo.metrics.figures import RESAMPLES


def pixel_confusion(true: np.ndarray, found: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount((true.astype(np.int32) * classes + found).ravel(), minlength=classes**2).reshape(
        classes, classes
    )


def pixel_figures(confusions: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
    """From each photo's confusion. IoUs are of the pooled pixels; the interval is by bootstrap over the photos."""
    table = confusions.sum(0)
    draws = np.random.default_rng(0).integers(len(confusions), size=(RESAMPLES, len(confusions)))
    low, high = np.quantile([np.nanmean(_ious(confusions[draw].sum(0))) for draw in draws], (0.025, 0.975)).tolist()
    either = table.sum() - table[0, 0]
    by_class = zip(("sound", *names), _ious(table).tolist(), strict=True)
    return {
        "photos": len(confusions),
        "miou": round(float(np.nanmean(_ious(table))), 4),
        "miou_interval": [round(low, 4), round(high, 4)],
        "defect_iou": round(float(table[1:, 1:].sum() / either), 4) if either else None,
        "iou": {name: None if np.isnan(iou) else round(iou, 4) for name, iou in by_class},
    }


def _ious(table: np.ndarray) -> np.ndarray:
    unions = table.sum(0) + table.sum(1) - table.diagonal()
    return np.divide(table.diagonal(), unions, out=np.full(len(table), np.nan), where=unions > 0)
