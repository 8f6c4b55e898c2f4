"""Plots and pictures for learned graders and defect models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wgmg_yolo.core.files import write_json
from wgmg_yolo.core.images import rescale, write_jpeg
from wgmg_yolo.report.overlay import DEFECT, captioned, contact_sheet
from wgmg_yolo.report.plots import plot_confusion, plotting


def write_grader_report(
    folder: Path,
    summary: Mapping[str, Any],
    true: np.ndarray,
    found: np.ndarray,
    looks: Sequence[tuple[str, np.ndarray, np.ndarray]],
) -> None:
    """`looks` are some photos' grades, their pictures, and maps of where the grader looks in them."""
    write_json(folder / "summary.json", summary, indent=2)
    names, chosen = list(summary["photos"]), summary["features"]
    plot_nodes(
        folder / "nodes.png", summary["accuracy_by_node"], {f"chosen: {chosen}": summary["accuracy_by_choice"][chosen]}
    )
    table = np.bincount(true * len(names) + found, minlength=len(names) ** 2).reshape(len(names), -1)
    plot_confusion(folder / "confusion.png", table, names)
    lit = [("decided here", (picture * (0.2 + 0.8 * heat[..., None])).astype(np.uint8)) for _, picture, heat in looks]
    write_jpeg(folder / "looks.jpg", contact_sheet([*(look[:2] for look in looks), *lit], len(looks)), 90)


def plot_nodes(path: Path, by_node: Sequence[float], others: Mapping[str, float]) -> None:
    with plotting(path, size=5.5) as (axes,):
        axes.plot(range(1, len(by_node) + 1), by_node, "o-", label="one node")
        for (name, accuracy), style in zip(others.items(), cycle(("--", ":", "-.")), strict=False):
            axes.axhline(accuracy, linestyle=style, color="0.2", label=name)
        axes.set(xlabel="Node", ylabel="Accuracy on held-out samples", xticks=range(1, len(by_node) + 1))
        axes.legend(loc="lower center")


def draw_defects(image: np.ndarray, found: np.ndarray, true: np.ndarray | None = None) -> np.ndarray:
    """What was found has a thick outline; the truth, if there is one, has a thin white one."""
    canvas = rescale(image, float(np.clip(max(image.shape), 480, 1600)) / max(image.shape)).copy()
    for labels, colour, thickness in ((found, DEFECT, 2), (true, (255, 255, 255), 1)):
        if labels is not None:
            shown = cv2.resize(labels, canvas.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            for value in np.unique(shown[shown > 0]):
                rings = cv2.findContours((shown == value).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
                cv2.polylines(canvas, rings, True, colour, thickness)
    return captioned(canvas, "thick: found" + ", thin: labelled" * (true is not None))
