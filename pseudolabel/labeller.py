"""SAM as a segmenter of dense produce: survey, sweep the tiles, sort the things, and look closer where needed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pseudolabel.appearance import DESCRIBER, Describer
from pseudolabel.backend import SIDE, Sam
from pseudolabel.close_up import is_alone, lone_fruit
from pseudolabel.cropping import Cropping, explain, foreground_ratio, sharpen
from pseudolabel.examples import Examples, Point
from pseudolabel.kinds import Kind, Verdict
from pseudolabel.rims import rim_shift, shifted
from pseudolabel.selection import share_out
from pseudolabel.survey import Survey, survey
from pseudolabel.sweep import sweep_tiles
from pseudolabel.view import View
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import SMALLEST_OBJECT_SIZE, Segmentation, size_doubts
from wgmg_yolo.measure.condition import is_clump
from wgmg_yolo.measure.shape import measure_shapes
from wgmg_yolo.tiling.plan import plan_tiles

_METHOD_VERSION = 4  # Raise it when the masks would change, so that earlier records are not reused.
_WORKING_SIZE = 36.0
"""Pixels across an object in SAM's frame. Recall falls below about 30; more only adds tiles."""
_GOOD_ENOUGH = 28.0
"""The whole photo is one crop when its objects are this large in it."""


class Labeller:
    """Finds the objects with no training. `object_size` (px) overrides the survey.

    With `close_ups`, a photo may also show one large fruit. That is not the default, because a dish looks like one.
    """

    names = ("object",)

    def __init__(
        self,
        sam: Sam,
        describe: Describer,
        object_size: float | None = None,
        cropping: Cropping | None = None,
        close_ups: bool = False,
    ) -> None:
        self._sam, self._describe, self._object_size = sam, describe, object_size
        self._cropping, self._close_ups = cropping or Cropping(), close_ups
        self._examples: Examples | None = None
        self._example_identity: list[Any] = []

    def show_examples(self, photo: np.ndarray, points: Sequence[Point]) -> None:
        """From now on, in every photo, find things like those under these points."""
        self._examples = Examples.at(self._sam, self._describe, photo, points)
        self._example_identity = [[list(point) for point in points], int(photo.sum())]

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "model": self._sam.name,
            "model_sha256": self._sam.digest,
            "method": _METHOD_VERSION,
            "describer": DESCRIBER,
            "object_size": self._object_size,
            "examples": self._example_identity,
            "close_ups": self._close_ups,
            "cropping": vars(self._cropping),
        }

    def segment(self, image: np.ndarray) -> Segmentation:
        whole = View.whole(self._sam, image)
        doubts: Sequence[str] = ()
        if self._object_size:
            diameter, length = self._object_size, 1.5 * self._object_size
        else:
            sample, doubts = self._survey(whole, image)
            if self._close_ups and len(fruit := lone_fruit(whole)) and is_alone(fruit, sample):
                return Segmentation.of(fruit, object_size=round(fruit.typical_size, 2))
            if not len(sample):
                return Segmentation.of(sample, doubts)
            diameter, length = sample.typical_size, float(np.median(measure_shapes(sample).length))
        views = [whole]
        if diameter * whole.scale < _GOOD_ENOUGH:
            # The quadtree's upper levels, in which the objects are known to be too small, are skipped.
            scale = max(whole.scale, _WORKING_SIZE / max(diameter, SMALLEST_OBJECT_SIZE))
            boxes = plan_tiles(image.shape, round(SIDE / scale), round(1.5 * length), even=True)
            views = [View(self._sam, image, box, scale) for box in boxes]
        crops = [(view.box, view.scale) for view in views]
        merged = sweep_tiles(views, diameter, length)
        things = merged.objects
        look = self._examples.look if self._examples else None
        kind = Kind.learn(self._describe, image, things, diameter, look)
        if kind is None:
            unlike = [f"there are things here, but none like the objects sought, of about {diameter:.0f} px"]
            return Segmentation.of(things[:0], doubts or unlike * bool(len(things)))
        verdicts = kind.judge(things)
        objects, set_aside = things[verdicts == Verdict.OBJECT], things[verdicts == Verdict.SET_ASIDE]
        objects, unexplained, closer = explain(self._sam, kind, objects, set_aside, crops, self._cropping)
        objects = sharpen(self._sam, kind, objects, crops)
        shift = rim_shift(image, objects)
        objects = share_out(shifted(objects, shift))
        details = {
            "object_size": round(kind.diameter, 2),
            "rim_shift": round(shift, 2),
            "sorts_things": True,  # so a photo with nothing set aside has no foreign matter
            "suppression_rate": round(merged.suppression_rate, 4),
            "crops": [
                {"box": list(box), "T": foreground_ratio(objects, unexplained, box)} for box, _ in [*crops, *closer]
            ],
        }
        doubts = [*doubts, *self._doubts(objects, unexplained, kind)]
        return Segmentation(objects, set_aside, unexplained, doubts, details)

    def _survey(self, whole: View, image: np.ndarray) -> Survey:
        examples = self._examples
        if examples is None:
            return survey(whole, image)
        if not np.array_equal(image, examples.photo):
            alike = survey(whole, image, lambda things: self._describe(image, things) @ examples.look > 0.5).sample
            if len(alike) >= 3:
                return Survey(alike)
        return Survey(examples.objects)

    def _doubts(self, objects: Instances, unexplained: Instances, kind: Kind) -> list[str]:
        doubts = size_doubts(objects)
        missing = unexplained.areas.sum() / (np.pi / 4 * kind.diameter**2)
        clumps = int(is_clump(objects, kind.diameter).sum())
        if missing + clumps > 0.005 * len(objects):  # The count may be out by more than 0.5%.
            doubts += [f"{len(unexplained)} regions look like produce but got no outline"] * bool(missing)
            doubts += [f"{clumps} outlines may hold more than one object"] * bool(clumps)
        if 0 < len(objects) < 3 and not self._examples:
            doubts.append("too few objects to tell produce from other things")
        return doubts
