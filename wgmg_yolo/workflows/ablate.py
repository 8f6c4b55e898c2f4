"""`wgmg ablate`: variants of WGMG-Net beside stock YOLO, all trained on the same pictures in the same way."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean, median
from typing import TYPE_CHECKING, Any

import numpy as np

from pseudolabel.dataset import MANIFEST
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import file_digest, plain_file_name, value_digest, write_json
from wgmg_yolo.core.images import read_image
from wgmg_yolo.core.sources import PathLike
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.formats.labels import Dataset
from wgmg_yolo.metrics.figures import Scores
from wgmg_yolo.report.folder import output_folder
from wgmg_yolo.report.tables import write_rows
from wgmg_yolo.runtime.files import open_network
from wgmg_yolo.runtime.model import AP_FLOOR, TrainedModel
from wgmg_yolo.workflows.datasets import open_dataset
from wgmg_yolo.workflows.photos import Progress, no_progress, staged
from wgmg_yolo.workflows.results import model_results
from wgmg_yolo.workflows.scoring import Scorer
from wgmg_yolo.workflows.training_set import TrainingSet, divide

if TYPE_CHECKING:
    from wgmg_yolo.yolo.lesson import Lesson

ROWS = (
    *("yolov8n-seg", "yolo11n-seg", "yolo26n-seg", "wgmg-n", "wavelet=none", "wavelet=db2"),
    *(f"attention={kind}" for kind in ("none", "channel", "spatial", "self", "se", "cbam")),
    *(f"counting={kind}" for kind in ("masks", "head", "literal")),
    *(f"edges={kind}" for kind in ("none", "features", "fine")),
    *("bce=0", "dice=0", "lovasz=0", "augment=none"),
)
"""A row is a model, changes to `wgmg-n`'s YAML, or both, joined by commas."""
_FIGURES = (
    "mask_ap",
    "mask_ap50",
    "mask_ap75",
    "box_ap",
    "f1",
    "area_bias",
    "count_mae",
    "count_head_mae",
    "train_minutes",
)
_TIMED_SIDE, _TIMED_ROUNDS = 640, 15


def ablate(
    source: PathLike,
    out: PathLike,
    *,
    rows: Sequence[str] | None = None,
    epochs: int = 30,
    seeds: int = 2,
    tiles: int = 1200,
    group: str | None = None,
    samples: PathLike | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> list[dict[str, Any]]:
    """Train each row with each seed, and score it on the test split, or else on `val`. Run it again to resume.

    Returns the rows of `out/ablation.csv`. `tiles` is the number in an epoch, where the objects call for tiles.
    """
    if min(epochs, seeds, tiles) < 1:
        raise UsageError("an ablation needs at least one epoch, seed and tile")
    from wgmg_yolo.yolo.lesson import NO_AUGMENTATION, Lesson, read_graph  # Loads torch, which other jobs do without.

    device, plans = choose_device(device), {row: _parsed(row) for row in rows or ROWS}
    for graph, changes, _ in plans.values():
        read_graph(graph, changes)
    divided = divide(open_dataset(source), group, samples)
    dataset = divided.dataset.having(divided.dataset.split("test") or divided.dataset.split("val"))
    if not dataset.entries:
        raise UsageError(f"{source} has too few samples to hold one out")
    with output_folder(out, "ablate") as folder:
        sets: dict[bool, TrainingSet] = {}
        outcomes: dict[str, list[dict[str, Any]]] = {row: [] for row in plans}
        for seed in range(seeds):
            for row, (graph, changes, augment) in plans.items():
                if augment not in sets:
                    root, held_out = folder / ("dataset" if augment else "plain-dataset"), divided.held_out
                    sets[augment] = TrainingSet.write(
                        root, divided.training, held_out, dataset.names, tiles, divided.frame_side, augment
                    )
                place, name = folder / plain_file_name(row) / f"seed-{seed}", f"{row}, seed {seed}"
                settings = {"seed": seed} | ({} if augment else NO_AUGMENTATION)
                lesson = Lesson(graph, sets[augment], len(dataset.names) > 1, device, changes, settings)
                minutes = _train_once(lesson, sets[augment], epochs, place, staged(progress, f"Training {name}"))
                metrics = _score(TrainedModel(place / "model.pt", device), dataset) | {"train_minutes": minutes}
                write_json(place / "metrics.json", metrics, indent=2)
                outcomes[row].append(metrics)
                done = sum(map(len, outcomes.values())) / seeds / len(plans)
                progress("Rows", done, f"{name}: mask AP {metrics['mask_ap']}")
        latencies = _latencies([folder / plain_file_name(row) / "seed-0" / "model.pt" for row in outcomes], device)
        table = [_summary(row, outcomes[row]) | {"latency_ms": ms} for row, ms in zip(outcomes, latencies, strict=True)]
        write_rows(folder / "ablation.csv", table)
    return table


def _train_once(
    lesson: Lesson, pictures: TrainingSet, epochs: int, place: Path, report: Callable[[float], None]
) -> float:
    """Writes `place/model.pt`, unless it is there from the same graph and pictures. Returns the minutes taken."""
    from wgmg_yolo.yolo.checkpoint import save_model
    from wgmg_yolo.yolo.lesson import read_graph

    labels = file_digest(pictures.data.parent / "labels" / MANIFEST)
    stamp, note = (
        value_digest([read_graph(lesson.graph, lesson.changes), epochs, labels, pictures.facts]),
        place / "trained.json",
    )
    if not note.exists() or json.loads(note.read_bytes())["stamp"] != stamp:
        started = time.monotonic()
        trained, _ = lesson.train(place / "training", report, epochs=epochs)
        save_model(trained, place / "model.pt", pictures.facts)
        write_json(note, {"stamp": stamp, "minutes": (time.monotonic() - started) / 60})
    return json.loads(note.read_bytes())["minutes"]


def _parsed(row: str) -> tuple[str, dict[str, str], bool]:
    """The graph, its changes, and whether to augment."""
    words = [word.strip() for word in row.split(",")]
    graph = next((word for word in words if "=" not in word), "wgmg-n")
    changes = dict(word.split("=", 1) for word in words if "=" in word)
    if changes.get("augment", "none") != "none":
        raise UsageError(f"{row}: augmentation can only be turned off, with augment=none")
    augment = changes.pop("augment", None) is None
    return graph if graph.endswith((".yaml", ".yml")) else f"{graph}.yaml", changes, augment


def _score(model: TrainedModel, dataset: Dataset) -> dict[str, Any]:
    """As `wgmg eval` scores a model, with the count head's error beside that of the masks."""
    photos = [entry.photo for entry in dataset.entries if entry.photo]
    results = model_results(model, photos, AP_FLOOR)
    scorer = Scorer(dataset, results, model.identity["confidence"], AP_FLOOR, None, ())
    scored = [one.score for one in scorer.scored(list(zip(dataset.entries, results.photos, strict=True)))]
    heads = [model.segment(read_image(photo)).details["head_count"] for photo in photos]
    errors = [
        abs(head - len(entry.classes)) for head, entry in zip(heads, dataset.entries, strict=True) if head is not None
    ]
    return Scores(scored, scorer.classes[0]).report() | {"count_head_mae": mean(errors) if errors else None}


def _latencies(models: Sequence[Path], device: str) -> list[float]:
    """Median milliseconds of each network for one tile. They take turns, so that a slow spell hits all alike."""
    networks = [open_network(model, device)[0] for model in models]
    tile = np.random.default_rng(0).integers(0, 256, (1, _TIMED_SIDE, _TIMED_SIDE, 3), np.uint8)
    times: list[list[float]] = [[] for _ in models]
    for _ in range(_TIMED_ROUNDS):
        for network, own in zip(networks, times, strict=True):
            started = time.perf_counter()
            network(tile)
            own.append(1000 * (time.perf_counter() - started))
    return [round(median(own), 1) for own in times]


def _summary(row: str, seeds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Means over the seeds, and the range of mask AP: a difference smaller than that is noise."""
    values = {name: [seed[name] for seed in seeds if seed[name] is not None] for name in _FIGURES}
    means = {name: round(mean(known), 4) if known else None for name, known in values.items()}
    low, high = min(values["mask_ap"], default=None), max(values["mask_ap"], default=None)
    return {"row": row, "seeds": len(seeds), "mask_ap": None, "mask_ap_min": low, "mask_ap_max": high} | means
