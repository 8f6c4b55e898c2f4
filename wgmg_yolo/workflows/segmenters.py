"""Choosing what finds the objects."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from pathlib import Path

from pseudolabel import DEFAULT_SAM, Describer, Labeller, Point, WindowedSam
from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.segmenter import Segmenter
from wgmg_yolo.core.sources import PathLike, Photo
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.runtime.model import TrainedModel

Model = PathLike | Segmenter | None


def load_segmenter(
    model: PathLike | None = None,
    *,
    sam: PathLike | None = None,
    object_size: float | None = None,
    close_ups: bool = False,
    device: str = "auto",
) -> Labeller | TrainedModel:
    """SAM, or the trained model in that file. Pass the result as `model=` to load once for many calls.

    `sam` is a name on the Hugging Face hub, a folder, or one of Meta's `.pth` files. With `close_ups`, as the
    `apple` profile sets it, SAM allows that one fruit fills a photo.
    """
    if model is not None and sam is not None:
        raise UsageError("a trained model takes SAM's place, so give either --model or --sam")
    if object_size is not None and not (math.isfinite(object_size) and object_size >= 2):
        raise UsageError(f"the object size is a diameter in pixels, of 2 or more, not {object_size}")
    device = choose_device(device)
    if model is not None:
        return TrainedModel(Path(model).expanduser(), device, object_size)
    return Labeller(WindowedSam(str(sam or DEFAULT_SAM), device), Describer(device), object_size, close_ups=close_ups)


def segmenter_for(
    first: Photo,
    model: Model,
    object_size: float | None,
    examples: Sequence[Point],
    device: str,
    sam: PathLike | None = None,
    close_ups: bool = False,
) -> Segmenter:
    """The segmenter that a job's arguments ask for. `examples` are points in the `first` photo."""
    if model is not None and examples:
        raise UsageError("examples tell SAM what to look for, so they cannot be combined with a model")
    if not (model is None or isinstance(model, str | os.PathLike)):
        if object_size is not None or sam is not None:
            raise UsageError("give the object size and SAM to load_segmenter, since this segmenter is already loaded")
        return model
    segmenter = load_segmenter(model, sam=sam, object_size=object_size, close_ups=close_ups, device=device)
    if examples and isinstance(segmenter, Labeller):
        try:
            segmenter.show_examples(first.read(), examples)
        except PhotoError as error:
            raise UsageError(f"the examples lie in the first photo, {first.name}: {error}") from error
    return segmenter
