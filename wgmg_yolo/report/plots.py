"""Plots as files, with no window and no change to a caller's Matplotlib settings."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from wgmg_yolo.core.files import atomic

# Class names are the user's text: a `$` in one is no formula.
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "hatch.color": "white"}


@contextmanager
def plotting(path: Path, panels: int = 1, size: float = 4.4) -> Iterator[list[Any]]:
    """Axes side by side, each `size` inches wide."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((size * panels, 0.9 * size), layout="constrained")
        yield list(figure.subplots(1, panels, squeeze=False)[0])
        with atomic(path) as partial:
            figure.savefig(partial, dpi=110)


def plot_confusion(path: Path, table: np.ndarray, names: Sequence[str]) -> None:
    """Rows are true and columns found. Each row is shaded by its own shares."""
    with plotting(path, size=max(4.8, 0.55 * len(names))) as (axes,):
        shares = table / table.sum(1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(table):
            if count:
                axes.text(column, row, count, ha="center", va="center", color="wk"[int(shares[row, column] < 0.55)])
        axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Found", ylabel="True")
