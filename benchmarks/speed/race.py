"""Contenders take turns, so that a slow spell hits all alike."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.common import OUTPUT
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.formats.labels import Marks
from wgmg_yolo.metrics.figures import Scores
from wgmg_yolo.metrics.matching import tally_masks
from wgmg_yolo.metrics.photo_score import score_outlines

FOLDER = OUTPUT / "speed"
SCRATCH = FOLDER / "scratch"
STOCK = {"WGMG_HOOK": "0", "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}


@dataclass
class Contender:
    setup: str  # `module:function` in this package, which returns a `Work`
    arguments: tuple[Any, ...]
    settings: dict[str, Any]
    is_peer: bool
    seconds: list[float] = field(default_factory=list)
    peak: float = 0.0
    masks: list[Any] | None = None
    network: float | None = None


def ours(function: str, *arguments: Any, **settings: Any) -> Contender:
    return Contender(f"ours:{function}", arguments, settings, False)


def peer(function: str, *arguments: Any, **settings: Any) -> Contender:
    return Contender(f"peers:{function}", arguments, settings, True)


def command(*words: str | Path, is_peer: bool = False) -> Contender:
    return Contender("contender:command", tuple(map(str, words)), {"scratch": str(SCRATCH)}, is_peer)


def race(
    title: str, contenders: dict[str, Contender], rounds: int, truth: Instances | None = None, warm_up: int = 1
) -> None:
    """Prints each one's time, peak memory and accuracy, and for ours the ratio to the fastest peer."""
    print(f"\n{title}; median of {rounds}", flush=True)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "log.txt").open("ab") as log:
        processes = [_started(one, log) for one in contenders.values()]
        for turn in range(-warm_up, rounds):
            for one, process in zip(contenders.values(), processes, strict=True):
                time.sleep(0.25)  # Idle threads of the last contender spin for a while.
                one.seconds += [_ask(process, "run")][: turn >= 0]
        for one, process in zip(contenders.values(), processes, strict=True):
            one.peak, one.masks, one.network = _ask(process, "finish")
            process.communicate()
    peers = [one for one in contenders.values() if one.is_peer]
    fastest = min(peers, key=lambda one: median(one.seconds), default=None)
    for name, one in contenders.items():
        parts = [f"{spread(one.seconds)} s", f"peak {one.peak:,.0f} MB"]
        parts += [f"network {one.network / median(one.seconds):.0%}"] if one.network else []
        parts += [accuracy(truth, one.masks)] if truth is not None and one.masks is not None else []
        parts += [f"RATIO {ratio(fastest, one)}"] if fastest and not one.is_peer else []
        print(f"  {name}: {'; '.join(parts)}", flush=True)


def spread(values: list[float]) -> str:
    return f"{median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def ratio(over: Contender, under: Contender) -> str:
    """Round by round."""
    return spread(np.divide(over.seconds, under.seconds).tolist())


def accuracy(truth: Instances, masks: list[Any]) -> str:
    frame = (0, 0, truth.frame[1], truth.frame[0])
    patches = [Patch(x, y, np.ascontiguousarray(mask, bool)).clipped(frame) for x, y, mask, _ in masks]
    found = Instances.from_patches(truth.frame, patches, np.clip([score for *_, score in masks], 0, 1))
    true = Instances.from_patches(truth.frame, truth)
    tally, scores = (
        tally_masks(true, found),
        Scores([score_outlines("", Marks.of(true), Marks.of(found), 1)], ["object"]),
    )
    figures = scores.figures(scores.once)
    return (
        f"{tally.found} of {tally.true}, F1 {tally.f1:.4f}, recall {tally.recall:.3f}, "
        f"mask AP {figures['mask_ap']:.3f}, area bias {figures['area_bias']:+.1%}"
    )


def _started(one: Contender, log: Any) -> subprocess.Popen[bytes]:
    words, environment = [sys.executable, "-m", f"{__package__}.contender"], os.environ | (STOCK if one.is_peer else {})
    process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment)
    _ask(process, (f"{__package__}.{one.setup}", one.arguments, one.settings))
    return process


def _ask(process: Any, message: object) -> Any:
    pickle.dump(message, process.stdin)
    process.stdin.flush()
    try:
        return pickle.load(process.stdout)
    except EOFError:
        sys.exit(f"A contender failed; see {FOLDER / 'log.txt'}")
