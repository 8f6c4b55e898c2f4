"""Choosing the nodes by cross-validation grouped by physical sample, and fitting the SVM on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from wgmg_yolo.appearance.svm import Choice, Features, Svm, affine, kernel, squared_distances

FOLDS = 5
_PENALTY = 5.0
_LEEWAY = 1.5  # on the squared distance within which training photos have a neighbour from another sample
_MOST_COMPARED = 1500  # photos on which the choices are compared, since each costs their number squared

Split = tuple[np.ndarray, np.ndarray]
"""Indices to fit on, and to score."""


@dataclass(frozen=True)
class Examples:
    labels: np.ndarray
    groups: np.ndarray  # the physical sample
    original: np.ndarray  # False for an augmented copy, which is fitted on but never scored

    def __getitem__(self, picked: np.ndarray) -> Examples:
        return Examples(self.labels[picked], self.groups[picked], self.original[picked])

    def folds(self) -> np.ndarray:
        """A fold for each photo. Each grade's samples are dealt in turn, so every fold leaves some to learn from."""
        samples, first, sample_of = np.unique(self.groups, return_index=True, return_inverse=True)
        order = np.lexsort((np.random.default_rng(0).random(len(samples)), self.labels[first]))
        return (np.argsort(order) % FOLDS)[sample_of]

    def splits(self) -> list[Split]:
        folds = self.folds()
        return [(np.flatnonzero(folds != k), np.flatnonzero((folds == k) & self.original)) for k in np.unique(folds)]


@dataclass(frozen=True)
class Fitted:
    choice: Choice
    svm: Svm
    by_node: list[float]  # each plain node's accuracy
    by_choice: dict[str, float]  # and that of the choices that go beyond one
    scored: np.ndarray  # indices of the photos that were held out in turn,
    verdicts: np.ndarray  # and their grades by the choice that the other folds would have made


def fit(features: Features, examples: Examples, splits: Sequence[Split] | None = None) -> Fitted:
    splits = splits or examples.splits()
    grades = examples.labels.max() + 1
    few = _thinned(splits, examples.labels)
    scored = np.concatenate([test for _, test in few])
    true = examples.labels[scored]
    verdicts: dict[Choice, np.ndarray] = {}

    def accuracy(choice: Choice, among: np.ndarray | slice = slice(None)) -> float:
        if choice not in verdicts:
            verdicts[choice] = _voted(
                _held_out(_standardised(choice.vectors(features))[0], examples.labels, few), grades
            )
        return balanced_accuracy(true[among], verdicts[choice][among])

    by_node = [accuracy(Choice((node,), False)) for node in range(1, len(features) + 1)]
    # Neighbouring nodes score alike, so the smoothed curve shows the best region better than its highest point does.
    # Where they tie, the middle is the safest: early nodes follow noise, and late ones ImageNet's classes.
    off_middle = np.abs(np.linspace(-1, 1, len(features)))
    peak = 1 + int((np.convolve(np.pad(by_node, 1, "edge"), (1, 2, 1), "valid") - 1e-3 * off_middle).argmax())
    spans = {
        tuple(range(max(1, peak - back), min(len(features), peak + on) + 1)) for back, on in ((0, 0), (2, 2), (5, 1))
    }
    candidates = [Choice(nodes, spread) for nodes in sorted(spans, key=len, reverse=True) for spread in (True, False)]
    choice = max(candidates, key=accuracy)
    # The winner's own score is flattered by having won. So each fold is graded by the winner on the other folds.
    honest, parts = verdicts[choice].copy(), examples[scored].folds()
    for part in np.unique(parts) if parts.any() else ():
        honest[parts == part] = verdicts[max(candidates, key=lambda one: accuracy(one, parts != part))][parts == part]
    by_choice = {str(one): accuracy(one) for one in candidates}
    return Fitted(choice, fit_svm(choice.vectors(features), examples, splits), by_node, by_choice, scored, honest)


def fit_svm(vectors: np.ndarray, examples: Examples, splits: Sequence[Split]) -> Svm:
    """The probabilities are calibrated on the decisions for the photos that `splits` hold out."""
    standard, centre, scale = _standardised(vectors)
    scored = np.concatenate([test for _, test in splits])
    logistic = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    logistic.fit(_held_out(standard, examples.labels, splits), examples.labels[scored])
    weights = np.vstack([logistic.coef_.T, logistic.intercept_])
    calibration = np.hstack([np.zeros_like(weights), weights]) if weights.shape[1] == 1 else weights
    distances = squared_distances(standard, standard)
    coefficients = _coefficients(kernel(distances), examples.labels, examples.labels.max() + 1)
    distances[examples.groups[:, None] == examples.groups] = np.inf
    familiar = _LEEWAY * np.quantile(distances[examples.original].min(1), [0.99])
    return Svm(centre, scale, standard.astype(np.float16), coefficients, calibration, familiar)


def cross_validated_accuracy(vectors: np.ndarray, examples: Examples) -> float:
    splits = _thinned(examples.splits(), examples.labels)
    verdicts = _voted(_held_out(_standardised(vectors)[0], examples.labels, splits), examples.labels.max() + 1)
    return balanced_accuracy(examples.labels[np.concatenate([test for _, test in splits])], verdicts)


def balanced_accuracy(true: np.ndarray, found: np.ndarray) -> float:
    """The mean over the grades, so that a rare grade counts as much as a common one."""
    return float(np.mean([(found[true == grade] == grade).mean() for grade in np.unique(true)]))


def _thinned(splits: Sequence[Split], labels: np.ndarray) -> list[Split]:
    """Only common grades are thinned."""
    chance = _MOST_COMPARED / (labels.max() + 1) / np.bincount(labels)[labels] if len(labels) > _MOST_COMPARED else 1
    kept = np.random.default_rng(0).random(len(labels)) < chance
    return [(train[kept[train]], test[kept[test]]) for train, test in splits]


def _standardised(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centre, spread = vectors.mean(0), vectors.std(0)
    # A channel that hardly varies is not blown up, nor is the rounding of bf16, which differs between back ends.
    scale = 1 / (spread + 0.1 * spread.mean() + 0.01 * np.abs(centre) + 1e-9)
    scale /= np.linalg.norm(spread * scale) + 1e-9
    return (vectors - centre) * scale, centre, scale


def _coefficients(similarities: np.ndarray, labels: np.ndarray, grades: int) -> np.ndarray:
    """A decision is positive for the later grade of its pair."""
    pairs = list(combinations(range(grades), 2))
    table = np.zeros((len(labels) + 1, len(pairs)), np.float32)
    for column, pair in zip(table.T, pairs, strict=True):
        members = np.flatnonzero(np.isin(labels, pair))
        svm = SVC(C=_PENALTY, kernel="precomputed", class_weight="balanced")
        svm.fit(similarities[np.ix_(members, members)], labels[members])
        column[members[svm.support_]], column[-1] = svm.dual_coef_[0], svm.intercept_[0]
    return table


def _held_out(standard: np.ndarray, labels: np.ndarray, splits: Sequence[Split]) -> np.ndarray:
    """(scored photos, pairs) decisions."""
    used = np.unique(np.concatenate([part for split in splits for part in split]))
    similarities, decisions = kernel(squared_distances(standard[used], standard[used])), []
    for train, test in ((np.searchsorted(used, part) for part in split) for split in splits):
        coefficients = _coefficients(similarities[np.ix_(train, train)], labels[used][train], labels.max() + 1)
        decisions.append(affine(similarities[np.ix_(test, train)], coefficients))
    return np.vstack(decisions)


def _voted(decisions: np.ndarray, grades: int) -> np.ndarray:
    signs = np.array(
        [np.eye(grades)[later] - np.eye(grades)[earlier] for earlier, later in combinations(range(grades), 2)]
    )
    return (np.tanh(3 * decisions) @ signs).argmax(1)
