"""What a crop looks like, in a few numbers that a model keeps, so that it can tell when it is shown another."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.measure.colour import skin_colours
from wgmg_yolo.measure.picture import spread_evenly
from wgmg_yolo.measure.shape import measure_forms

_KEPT, _SAMPLED = 200, 24  # objects, of the training pictures and of one photo
_BRIGHTNESS = 0.2  # its weight beside the hue and saturation, since it follows the exposure
_OTHER_COLOUR = 0.35  # from the nearest training objects, in the units of `_colours`
_OTHER_ASPECT, _LEAST_FOR_ASPECT = 1.4, 8  # a ratio of medians, and the objects that a median needs


def learn_looks(pictures: Iterable[tuple[np.ndarray, Instances]]) -> dict[str, Any] | None:
    """As JSON values; None where there are no objects."""
    samples = [(image, spread_evenly(objects, _SAMPLED)) for image, objects in pictures if len(objects)]
    if not samples:
        return None
    colours = np.concatenate([_colours(*sample) for sample in samples])
    aspects = [np.median(measure_forms(objects).aspect) for _, objects in samples]
    kept = colours[:: 1 + len(colours) // _KEPT]
    return {"colours": kept.round(2).tolist(), "aspects": np.quantile(aspects, (0.25, 0.75)).round(2).tolist()}


def strangeness(image: np.ndarray, objects: Instances, looks: dict[str, Any]) -> tuple[float, float]:
    """How far the typical object's colour and shape lie from the learned ones."""
    sample, known = spread_evenly(objects, _SAMPLED), np.array(looks["colours"])
    distances = np.linalg.norm(_colours(image, sample)[:, None] - known, axis=2)
    aspect, (low, high) = np.median(measure_forms(sample).aspect), looks["aspects"]
    shape = max(low / aspect, aspect / high) if len(sample) >= _LEAST_FOR_ASPECT else 1.0
    return float(np.median(distances.min(1))), float(shape)


def looks_doubts(image: np.ndarray, objects: Instances, looks: dict[str, Any] | None) -> list[str]:
    if not (looks and len(objects)):
        return []
    colour, shape = strangeness(image, objects, looks)
    unlike = " and ".join(["colour"] * (colour > _OTHER_COLOUR) + ["shape"] * (shape > _OTHER_ASPECT))
    return [f"the objects differ in {unlike} from those that the model learned; is it another crop?"] * bool(unlike)


def _colours(image: np.ndarray, objects: Instances) -> np.ndarray:
    """(N, 3) logarithms of linear light: red over green, blue over green, and the brightness."""
    red, green, blue = np.log(skin_colours(image, objects) + 0.01).T
    return np.column_stack([red - green, blue - green, _BRIGHTNESS * (red + green + blue) / 3])
