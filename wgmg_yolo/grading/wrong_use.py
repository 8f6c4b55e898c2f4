"""Photos that cannot give a right result, whatever found their objects."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wgmg_yolo.core.assessment import Value
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.measure.picture import measure_picture

_DARK = 65  # of 255
_BLOWN = 0.3
_BLUR_PX, _BLUR_SHARE = 1.6, 0.045  # The edges must be wider than both; the share is of the object size.
_HEAP_OBJECTS, _HEAP_SHARE = 150, 0.45  # A bunch has half-hidden berries too, but fewer.


def picture_doubts(image: np.ndarray, objects: Instances) -> list[str]:
    picture = measure_picture(image, objects)
    if picture.brightest < _DARK:
        return ["the photo is too dark; add light or expose for longer"]
    if picture.blown > _BLOWN:
        return ["the photo is blown out, which spoils colours and outlines; expose for less"]
    blurred = picture.blur > max(_BLUR_PX, _BLUR_SHARE * objects.typical_size)
    return ["the photo is blurred; focus on the produce and steady the camera"] * blurred


def heap_doubts(flags: Sequence[Value]) -> list[str]:
    """From each object's `flag`."""
    hidden = float(np.mean([flag == "hidden" for flag in flags])) if len(flags) >= _HEAP_OBJECTS else 0.0
    reason = f"{hidden:.0%} of the objects are partly covered, as in a heap; spread them out, or use a bunch profile"
    return [reason] * (hidden > _HEAP_SHARE)
