"""A fitted one-against-one RBF SVM with calibrated probabilities, as plain arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

Features = Sequence[np.ndarray]
"""For each node, (N, 2, C): each channel's mean and spread."""


class Choice(NamedTuple):
    """Which features the SVM sees. Nodes count from 1, as in the paper."""

    nodes: Sequence[int]
    with_spread: bool

    def vectors(self, features: Features) -> np.ndarray:
        parts = [features[node - 1][:, : 1 + self.with_spread] for node in self.nodes]
        return np.hstack([np.sign(part) * np.sqrt(np.abs(part)) for part in (p.reshape(len(p), -1) for p in parts)])

    def __str__(self) -> str:
        span = f"node {self.nodes[0]}" if len(self.nodes) == 1 else f"nodes {self.nodes[0]} to {self.nodes[-1]}"
        return span + ", with spreads" * self.with_spread


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * a @ b.T).clip(0)


def kernel(distances: np.ndarray) -> np.ndarray:
    """Vectors are scaled so that two random photos lie at a squared distance of about 2."""
    return np.exp(-0.5 * distances)


class Svm(NamedTuple):
    centre: np.ndarray  # (D,) and
    scale: np.ndarray  # (D,) standardise a vector
    examples: np.ndarray  # (M, D): the training photos' vectors
    coefficients: np.ndarray  # (M + 1, pairs of grades); the last row is the intercepts
    calibration: np.ndarray  # (pairs + 1, grades), from decisions to logits
    familiar: np.ndarray  # (1,): the squared distance within which a photo resembles some training photo

    def judge(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, grades) probabilities, for grades that are equally common, and (N,) whether each photo is familiar."""
        distances = squared_distances((vectors - self.centre) * self.scale, self.examples.astype(np.float32))
        return probabilities(affine(kernel(distances), self.coefficients), self.calibration), distances.min(
            1
        ) <= self.familiar


def affine(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values @ weights[:-1] + weights[-1]


def probabilities(decisions: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    return scipy.special.softmax(affine(decisions, calibration), axis=1)
