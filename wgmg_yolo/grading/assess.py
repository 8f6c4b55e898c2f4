"""One photo's objects, measured and graded by a profile."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import shapely

from wgmg_yolo.core.assessment import Assessment, Value
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.grading.colour_rule import classify, colour_features, is_familiar
from wgmg_yolo.grading.grades import add_bunches, grade
from wgmg_yolo.grading.lighting import Colours
from wgmg_yolo.grading.objects import DefectFinder, LearnedGrader, add_object_grades, grade_names
from wgmg_yolo.grading.profile import Profile, class_column
from wgmg_yolo.grading.samples import read_code
from wgmg_yolo.grading.sizes import add_share, add_sizes, cells
from wgmg_yolo.grading.wrong_use import heap_doubts, picture_doubts
from wgmg_yolo.measure.bunch import Bunch, find_bunches
from wgmg_yolo.measure.card import Card, find_card
from wgmg_yolo.measure.colour import to_lab
from wgmg_yolo.measure.scale import Ruler, Scale
from wgmg_yolo.measure.shape import measure_forms

UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class Assessor:
    profile: Profile = field(default_factory=Profile)
    ruler: Ruler = field(default_factory=Ruler)
    grader: LearnedGrader | None = None  # those that the profile names, opened
    finder: DefectFinder | None = None

    @property
    def identity(self) -> dict[str, Any]:
        digests = {
            "grader_sha256": self.grader and self.grader.digest,
            "defects_sha256": self.finder and self.finder.digest,
        }
        return {"profile": self.profile.model_dump(mode="json"), "scale": asdict(self.ruler), **digests}

    def names(self, segmenter_names: Sequence[str]) -> list[str]:
        """The colour rule's classes take the place of the segmenter's."""
        known = set(map(class_column, segmenter_names))
        if lacking := [name for name in self.profile.classes if class_column(name) not in known]:
            raise UsageError(
                f"the profile {self.profile.name} needs a model with the class {lacking[0]}, but this finds only "
                f"{', '.join(segmenter_names)}; train one on a labelled dataset with `wgmg learn`"
            )
        return list(self.profile.colour.classes if self.profile.colour else segmenter_names)

    def labels(self, segmenter_names: Sequence[str]) -> list[str]:
        """The classes and grades among which a person may choose for an object."""
        classes = self.names(segmenter_names)
        return [*(classes if len(classes) > 1 else ()), *grade_names(self.profile.object_grades, self.grader)]

    def assess(
        self,
        image: np.ndarray,
        found: Segmentation,
        names: Sequence[str],
        read_codes: bool = False,
        labels: Sequence[str | None] = (),
    ) -> tuple[Assessment, list[Bunch]]:
        """`names` are the segmenter's classes. `labels` has any class or grade that a person gave each object."""
        reading = self.ruler.read(image, found.objects)
        scale = reading if isinstance(reading, Scale) else None
        card = find_card(image) if self.profile.colour_card else None
        code, code_outlines = read_code(image) if read_codes else (None, [])
        references = [*code_outlines, *(scale.outlines if scale else ()), *([card.corners] if card else ())]
        uncounted = _inside(found.objects, references)
        objects = found.objects[~uncounted]
        counted = np.flatnonzero(~uncounted).tolist() if labels else []
        given = {place: label for place, index in enumerate(counted) if (label := labels[index])}
        result = Assessment(list(names), objects.classes.tolist(), np.flatnonzero(uncounted).tolist())
        result.doubts += [reading] if isinstance(reading, str) else []
        result.photo |= {"qr_code": code} if read_codes else {}

        add_sizes(result, objects, scale, self.profile.size)
        result.doubts += picture_doubts(image, objects)
        result.doubts += [] if self.profile.bunch else heap_doubts(result.objects["flag"])
        others = found.set_aside[~_inside(found.set_aside, references)]
        result.photo["foreign_count"] = _foreign(others, objects) if found.details.get("sorts_things") else None
        self._add_colours(result, image, objects, card, given)
        if self.profile.object_grades or self.grader or self.finder:
            add_object_grades(
                result, image, objects, scale, self.profile.object_grades, self.grader, self.finder, given
            )
        bunches = []
        if self.profile.bunch:
            bunches = find_bunches(objects, self.profile.bunch.hole_px)
            add_bunches(result, bunches, objects.frame, scale, self.profile)
        elif self.profile.grades:
            result.photo["grade"] = grade(result.photo, self.profile.grades, result.doubts) if len(objects) else None
        return result, bunches

    def _add_colours(
        self, result: Assessment, image: np.ndarray, objects: Instances, card: Card | None, given: Mapping[int, str]
    ) -> None:
        rule = self.profile.colour
        colours = Colours.measure(image, objects, card, with_background=bool(rule and rule.background))
        matched, doubts = colours.matched(rule) if rule else (colours.objects, [])
        on_background = matched is not colours.objects
        correction: Value = "card" if colours.carded else "background" if on_background else "uncalibrated"
        result.photo |= {"colour_correction": correction}
        result.photo["colour_residual"] = round(card.residual, 1) if card else None
        lab = to_lab(colours.objects if colours.carded else matched)
        result.objects |= {name: cells(values) for name, values in zip(("lab_l", "lab_a", "lab_b"), lab.T, strict=True)}

        known = True
        if rule and len(objects):
            features = colour_features(matched)
            known = is_familiar(features, rule)
            result.doubts += doubts + ["the colours fit no class; run `wgmg calibrate` on this rig"] * (not known)
            result.classes = classify(features, rule).tolist() if known else [len(rule.classes)] * len(objects)
        if rule:
            result.names = [*rule.classes, *[UNCLASSIFIED] * (not known)]
        for index, label in given.items():
            result.classes[index] = result.names.index(label) if label in result.names else result.classes[index]
        if len(result.names) > 1:
            for index, name in enumerate(rule.classes if rule else map(class_column, result.names)):
                add_share(result, name, np.array(result.classes) == index if known else None)


def _inside(things: Instances, outlines: Sequence[np.ndarray]) -> np.ndarray:
    inside = np.zeros(len(things), bool)
    for corners in outlines:
        inside |= shapely.contains_xy(shapely.Polygon(corners), *things.box_centres.T)
    return inside


def _foreign(aside: Instances, objects: Instances) -> int:
    """Stones, chaff and stalks: what was set aside, less the round, square and large things that people add."""
    forms = measure_forms(aside)
    made = (forms.rectangularity > 0.9) & (forms.aspect < 4) | (forms.aspect < 1.06) & (forms.solidity > 0.98)
    return int((~made & (aside.areas < 4 * np.median(objects.areas))).sum()) if len(objects) else 0
