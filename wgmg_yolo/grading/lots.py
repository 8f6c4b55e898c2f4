"""Pooled shares with intervals, and a decision on each lot."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from wgmg_yolo.core.assessment import Value
from wgmg_yolo.grading.grades import grade
from wgmg_yolo.grading.profile import Grade
from wgmg_yolo.grading.samples import Placing

_Z = 1.959964
_MOST_MORE = 100  # samples; a lot that would need more lies on its limit


class View(NamedTuple):
    """One photo, or one row of the sheet for which there is no photo."""

    placing: Placing
    usable: bool  # its status is ok
    objects: int = 0
    shares: Mapping[str, Sequence[int] | None] = {}  # so many out of so many


def _wilson(share: float, size: float) -> tuple[float, float]:
    middle = (share + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    reach = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return max(0.0, middle - reach), min(1.0, middle + reach)


def share_interval(marked: np.ndarray, totals: np.ndarray, samples: int | None = None) -> tuple[float, float, float]:
    """The pooled share of some samples and its 95% interval; or the interval that `samples` such samples would give.

    Samples of one lot differ by more than chance, so Wilson's interval is taken at the effective number of objects
    that their scatter shows (after Korn and Graubard). One sample shows no scatter, and gets the plain interval.
    """
    share, taken = float(marked.sum() / totals.sum()), len(totals)
    samples = samples or taken
    size = float(totals.sum())
    if taken > 1:
        variance = taken / (taken - 1) * np.square(marked - share * totals).sum() / totals.sum() ** 2
        if variance > 0:
            size = min(size, share * (1 - share) / variance * (_Z / scipy.special.stdtrit(samples - 1, 0.975)) ** 2)
    return share, *_wilson(share, size * samples / taken)


def judge_lots(
    views: Sequence[View], limits: Mapping[str, float], grades: Sequence[Grade] = ()
) -> list[dict[str, Value]]:
    """The rows of `lots.csv`. Photos whose lot is unknown form a row with no name.

    Grades that rest on shares alone, such as harvest readiness, are also given to each lot, from its pooled shares.
    """
    lots: dict[str | None, list[View]] = defaultdict(list)
    for view in views:
        lots[view.placing.lot].append(view)
    by_shares = all(column.endswith("_share") for one in grades for column in one.when)
    strays = len(lots.get(None, []))
    return [{"lot": name} | _judge(some, limits, grades if by_shares else (), strays) for name, some in lots.items()]


def _judge(
    views: Sequence[View], limits: Mapping[str, float], grades: Sequence[Grade], strays: int
) -> dict[str, Value]:
    samples: dict[str, list[View]] = defaultdict(list)
    for view in views:
        if view.usable:
            samples[view.placing.sample].append(view)
    masses = {view.placing.sample: view.placing.mass_g for view in views if view.placing.mass_g}
    # Several views show the same objects, so they are averaged.
    counts = {name: float(np.mean([view.objects for view in seen])) for name, seen in samples.items()}
    mass = sum(masses[name] for name in counts if name in masses)
    weighed = sum(count for name, count in counts.items() if name in masses)
    left_out = sum(not view.usable for view in views)
    row: dict[str, Value] = {
        "verdict": None,
        "reason": None,
        "samples": len(samples),
        "photos": len(views),
        "photos_left_out": left_out,
        "count": round(sum(counts.values()), 1) if counts else None,
        "mass_g": round(mass, 4) or None,
        "count_per_50_g": round(50 * weighed / mass, 1) if weighed else None,
        "thousand_weight_g": round(1000 * mass / weighed, 2) if weighed else None,
    }
    tallies = {}
    for name in dict.fromkeys(name for view in views for name in view.shares):
        known = [[tally for view in seen if (tally := view.shares.get(name))] for seen in samples.values()]
        means = np.array([np.mean(seen, axis=0) for seen in known if seen]).reshape(-1, 2)
        bounds: Sequence[Value] = [None] * 3
        if means[:, 1].any():
            tallies[f"{name}_share"] = means[means[:, 1] > 0].T
            bounds = np.round(share_interval(*tallies[f"{name}_share"]), 5).tolist()
        row |= {f"{name}_share{end}": bound for end, bound in zip(("", "_low", "_high"), bounds, strict=True)}
    if grades:
        row["grade"] = None if strays or left_out else grade(row, grades, [])
    if strays:
        row |= {"verdict": "check", "reason": f"{strays} photos belong to no known lot"}
    elif left_out:
        row |= {"verdict": "check", "reason": f"{left_out} photos are doubtful, failed or missing; see images.csv"}
    elif limits:
        row["verdict"], row["reason"] = _verdict(tallies, limits)
    extras = {heading: {view.placing.extras.get(heading) for view in views} for heading in views[0].placing.extras}
    return row | {own(heading, row): cells.pop() for heading, cells in extras.items() if len(cells) == 1}


def own(heading: str, ours: Mapping[str, object]) -> str:
    """A sheet's heading, renamed only if one of our columns has it."""
    return f"sheet_{heading}" if heading in ours else heading


def _verdict(tallies: Mapping[str, np.ndarray], limits: Mapping[str, float]) -> tuple[str, str]:
    if unmeasured := limits.keys() - tallies.keys():
        return "check", f"{', '.join(sorted(unmeasured))} was not measured"
    more: dict[str, int] = {}
    for name, limit in limits.items():
        marked, totals = tallies[name]
        if share_interval(marked, totals)[1] > limit:
            return "reject", f"{name} is above {limit:.2%}"
        intervals = (share_interval(marked, totals, len(totals) + extra) for extra in range(_MOST_MORE))
        decided = (extra for extra, (_, low, high) in enumerate(intervals) if high <= limit or low > limit)
        more[name] = next(decided, _MOST_MORE)
    nearest = max(more, key=lambda name: more[name])
    if not more[nearest]:
        return "accept", "every share is within its limit"
    return f"sample {more[nearest]} more", f"{nearest} is too near its limit of {limits[nearest]:.2%} to tell"
