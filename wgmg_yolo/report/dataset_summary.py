"""A dataset's counts, classes and object sizes, as JSON and as a plot."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wgmg_yolo.core.files import write_json
from wgmg_yolo.formats.labels import SPLITS, Dataset, Entry
from wgmg_yolo.report.plots import plotting


def write_summary(folder: Path, dataset: Dataset, leaks: Sequence[Sequence[Entry]]) -> dict[str, Any]:
    """`leaks` are the photos of each sample that lies in several splits."""
    parts = {split or "no split": entries for split in (*SPLITS, None) if (entries := dataset.split(split))}
    summary = {
        "format": dataset.form,
        **_counts(dataset.entries, dataset.names),
        "splits": {split: _counts(entries, dataset.names) for split, entries in parts.items()},
        "notes": dict(+dataset.notes),
        "in_several_splits": [[f"{entry.split}/{entry.name}" for entry in members] for members in leaks],
    }
    write_json(folder / "summary.json", summary, indent=2)
    with plotting(folder / "summary.svg", 3) as (by_class, by_size, by_photo):
        left = np.zeros(len(dataset.names))
        for (split, entries), hatch in zip(parts.items(), ("", "//", "..", "xx"), strict=False):
            counts = list(_counts(entries, dataset.names)["classes"].values())
            by_class.barh(dataset.names, counts, left=left, label=f"{split}: {len(entries)} photos", hatch=hatch)
            left += counts
        by_class.set(xlabel="Objects", title="Classes", ylim=(len(dataset.names) - 0.5, -1.3))
        by_class.legend(loc="upper left", ncols=2, fontsize="small")
        by_size.hist(np.concatenate([entry.diameters for entry in dataset.entries]), 30)
        by_size.set(xlabel="Diameter, px", ylabel="Objects", title="Sizes")
        by_photo.hist([len(entry.classes) for entry in dataset.entries], 20)
        by_photo.set(xlabel="Objects in a photo", ylabel="Photos", title="Counts")
    return summary


def _counts(entries: Sequence[Entry], names: Sequence[str]) -> dict[str, Any]:
    classes, diameters = (np.concatenate([getattr(one, part) for one in entries]) for part in ("classes", "diameters"))
    return {
        "photos": len(entries),
        "objects": len(classes),
        "classes": dict(zip(names, np.bincount(classes, minlength=len(names)).tolist(), strict=True)),
        "objects_per_photo": _spread(np.array([len(entry.classes) for entry in entries])),
        "diameter_px": _spread(diameters),
    }


def _spread(values: np.ndarray) -> dict[str, float] | None:
    shares = {"min": 0, "p10": 0.1, "median": 0.5, "p90": 0.9, "max": 1}
    return (
        {name: round(float(np.quantile(values, share)), 1) for name, share in shares.items()} if len(values) else None
    )
