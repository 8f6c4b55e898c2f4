"""The goji paper's weighted colour rule, for any classes.

The paper does not publish its similarity. Ours is W / (1 + m / 4), where W is the sum of the weights (11.5 by default)
and m the weighted mean of the five squared distances from the class's mean, each in the class's own spread. So a good
match in two features cannot make up for a wholly wrong hue.
"""

from __future__ import annotations

from collections.abc import Mapping

import cv2
import numpy as np

from wgmg_yolo.core.images import to_srgb
from wgmg_yolo.grading.profile import Colour, Features, Reference

_HUE_CIRCLE = 180
_LEAST_SPREADS = np.array([1, 2, 2, 0.01, 2])  # A camera's own noise is about this large.
_FAMILIAR = 0.5  # of the greatest similarity: about two spreads from a class in every feature


def colour_features(linear: np.ndarray) -> np.ndarray:
    """(N, 3) linear RGB -> (N, 5), in the order of `Features`."""
    if not len(linear):
        return np.zeros((0, 5))
    srgb = to_srgb(linear)
    red, green, _ = srgb.T
    hue = cv2.cvtColor(srgb.astype(np.float32)[None], cv2.COLOR_RGB2HSV)[0, :, 0] / 2
    return np.column_stack([hue, srgb.max(1), red, (red - green) / (red + green + 1e-6), srgb.mean(1)])


def _values(features: Features) -> np.ndarray:
    return np.array(list(dict(features).values()))


def _differences(features: np.ndarray, mean: np.ndarray) -> np.ndarray:
    apart = features - mean
    apart[..., 0] = (apart[..., 0] + _HUE_CIRCLE / 2) % _HUE_CIRCLE - _HUE_CIRCLE / 2  # Red lies at both ends.
    return apart


def _distances(features: np.ndarray, rule: Colour) -> tuple[np.ndarray, np.ndarray]:
    """(N, classes) weighted mean squared distances, and each class's weighted mean log variance."""
    references = np.array([(_values(one.mean), _values(one.spread)) for one in rule.classes.values()])
    means, spreads, weights = references[:, 0], references[:, 1], _values(rule.weights) / _values(rule.weights).sum()
    return (_differences(features[:, None], means) / spreads) ** 2 @ weights, 2 * np.log(spreads) @ weights


def similarities(features: np.ndarray, rule: Colour) -> np.ndarray:
    """(N, classes)."""
    return _values(rule.weights).sum() / (1 + _distances(features, rule)[0] / 4)


def classify(features: np.ndarray, rule: Colour) -> np.ndarray:
    """The likeliest class; but the first, sound class only for an object that also passes the threshold."""
    distances, breadths = _distances(features, rule)
    unlikeliness = distances + breadths  # as for a normal distribution, or the broader class would win close calls
    unlikeliness[similarities(features, rule)[:, 0] <= rule.threshold, 0] = np.inf
    return unlikeliness.argmin(1)


def is_familiar(features: np.ndarray, rule: Colour) -> bool:
    """Whether most of a photo's objects are near some class, as they are on the rig that was calibrated."""
    return bool(np.median(similarities(features, rule).max(1)) > _FAMILIAR * _values(rule.weights).sum())


def fit_rule(samples: Mapping[str, np.ndarray], weights: Features | None = None) -> Colour:
    """From each class's (N, 5) features."""
    classes = {name: _reference(features) for name, features in samples.items()}
    rule = Colour(classes=classes, weights=weights) if weights else Colour(classes=classes)
    # The lowest threshold that sorts the samples best, starting from one that only a stranger would fail.
    sound = similarities(next(iter(samples.values())), rule)[:, 0]
    tried = np.linspace(0.5 * np.quantile(sound, 0.01), np.median(sound), 30).round(2).tolist()
    rules = [rule.model_copy(update={"threshold": threshold}) for threshold in tried]
    return max(rules, key=lambda one: sum((classify(f, one) == k).mean() for k, f in enumerate(samples.values())))


def _reference(features: np.ndarray) -> Reference:
    hue = np.angle(np.exp(2j * np.pi * features[:, 0] / _HUE_CIRCLE).mean()) / (2 * np.pi) % 1 * _HUE_CIRCLE
    mean = np.array([hue, *np.median(features[:, 1:], axis=0)])
    spread = np.sqrt(np.square(_differences(features, mean)).mean(0))
    return Reference(mean=_features(mean), spread=_features(np.maximum(spread, _LEAST_SPREADS)))


def _features(values: np.ndarray) -> Features:
    return Features(**dict(zip(Features.model_fields, values.round(4).tolist(), strict=True)))
