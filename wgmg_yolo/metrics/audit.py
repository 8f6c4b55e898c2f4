"""A run's error, estimated from a few regions that a person counted."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float


def draw_regions(found: np.ndarray, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """`count` distinct regions, and the chance that each had, given how many objects were `found` in every region.

    Bare regions are drawn less often, but not never, and half-full ones as often as full ones: misses lie there.
    """
    typical = (found @ found + 1) / (found.sum() + 1)
    sizes = (2.5 * found / typical).clip(0.2, 1)
    count = min(count, len(sizes))
    chances = np.zeros(len(sizes))
    while chances.sum() < count - 1e-9:  # What a certain region cannot use goes to the others.
        open_ = chances < 1
        chances[open_] = np.minimum(1, sizes[open_] * (count - (~open_).sum()) / sizes[open_].sum())
    order = random.permutation(len(sizes))
    picked = order[
        np.searchsorted(chances[order].cumsum(), random.random() + np.arange(count)).clip(max=len(sizes) - 1)
    ]
    return picked, chances[picked]


def estimate_total(errors: np.ndarray, chances: np.ndarray) -> Estimate:
    """The sum of the errors of all regions, from those drawn (after Horvitz and Thompson).

    A few regions with no error show no scatter, yet prove little. So the variance includes that of two unseen
    errors, which makes a clean sample of n objects good to about 3 / n, as the rule of three has it.
    """
    weighted, count = errors / chances, len(errors)
    unseen = 1 - chances
    scatter = count / max(count - 1, 1) * (unseen * (weighted - weighted.mean()) ** 2).sum()
    reach = stdtrit(max(count - 1, 1), 0.975) * np.sqrt(scatter + 2 * (unseen / chances**2).mean())
    # Errors cluster, and a sample that misses the worst regions also shows too little scatter: reach further outwards.
    total = weighted.sum()
    further = 0.7 * reach * total / max(abs(total), reach, 1e-9) * min(1.0, reach / max(abs(total), 1e-9))
    return Estimate(total, total - reach + min(further, 0), total + reach + max(further, 0))


def count_error(
    found_in_all: int, found: np.ndarray, true: np.ndarray, chances: np.ndarray
) -> tuple[Estimate, Estimate]:
    """The true count, and the run's error as a share of it. `found` and `true` are each drawn region's counts."""
    missing = estimate_total(true - found, chances)
    total = Estimate(*np.maximum(found_in_all + np.array(missing), true.sum()).tolist())
    value, high, low = (found_in_all / max(count, 1) - 1 if count or found_in_all else 0.0 for count in total)
    return total, Estimate(value, low, high)


def true_shares(found_in_all: np.ndarray, found: np.ndarray, true: np.ndarray, chances: np.ndarray) -> list[Estimate]:
    """Each class's true share. `found_in_all` is (classes,); `found` and `true` are (regions, classes)."""
    missing = true - found
    totals = (found_in_all + (missing / chances[:, None]).sum(0)).clip(0)
    shares = totals / max(totals.sum(), 1)
    estimates = []
    for share, own in zip(shares.tolist(), missing.T, strict=True):
        # A ratio varies as its numerator does, less its own share of the denominator.
        spread = np.array(estimate_total(own - share * missing.sum(1), chances))
        estimates.append(Estimate(*(share + (spread - spread[0]) / max(totals.sum(), 1)).clip(0, 1).tolist()))
    return estimates
