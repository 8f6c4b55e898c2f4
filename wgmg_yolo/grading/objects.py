"""A grade for each object, with its reason: from a profile's rules, a defect model and a learned grader."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from wgmg_yolo.core.assessment import Assessment, Value
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.formats.coco import to_annotations
from wgmg_yolo.formats.sheet import plain
from wgmg_yolo.grading.profile import Grade, grade_column
from wgmg_yolo.grading.sizes import add_share, cells
from wgmg_yolo.measure.fruit import bodies, hue_spreads, lopsidedness
from wgmg_yolo.measure.scale import Scale
from wgmg_yolo.measure.shape import measure_shapes

_MOST_DOUBTFUL = 0.1  # of a photo's objects, before the photo itself needs a look


class LearnedGrader(Protocol):
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def digest(self) -> str: ...

    def grade_objects(self, image: np.ndarray, objects: Instances) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Each one's grade, its probability, and a doubt or empty text."""


class DefectFinder(Protocol):
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def digest(self) -> str: ...

    def defects_on(self, image: np.ndarray, objects: Instances) -> list[np.ndarray]:
        """For each object, the classes of its box's pixels, where 0 is sound."""


def grade_names(rules: Sequence[Grade], grader: LearnedGrader | None) -> list[str]:
    return [rule.name for rule in rules] or list(grader.names if grader else ())


def add_object_grades(
    result: Assessment,
    image: np.ndarray,
    objects: Instances,
    scale: Scale | None,
    rules: Sequence[Grade],
    grader: LearnedGrader | None,
    finder: DefectFinder | None,
    given: Mapping[int, str],
) -> None:
    """`given` has the labels that a person chose, by the object's index."""
    defects = finder.defects_on(image, objects) if finder else None
    result.objects["defect_share"] = [None] * len(objects)
    if finder and defects is not None:
        _add_defects(result, objects, defects, finder.names)
    if rules:
        body = bodies(objects)
        in_mm: list[Value] = (
            cells(measure_shapes(body, scale.stretches(body.box_centres)).length) if scale else [None] * len(body)
        )
        result.objects |= {"diameter_px": cells(measure_shapes(body).length), "diameter_mm": in_mm}
        result.objects["lopsidedness"] = cells(lopsidedness(body), 4)
        spreads = hue_spreads(image, objects, defects).round(1).tolist()
        result.objects["hue_spread"] = [None if np.isnan(spread) else spread for spread in spreads]
    names = grade_names(rules, grader)
    rows = [dict(zip(result.objects, values, strict=True)) for values in zip(*result.objects.values(), strict=True)]
    verdicts = [_by_rules(row, rules, scale is not None) for row in rows]
    if grader:
        indices, chances, doubts = grader.grade_objects(image, objects)
        looks = [grader.names[index] for index in indices]
        result.objects |= {"appearance": [*looks], "appearance_probability": cells(chances, 4)}
        for index, (look, chance, doubt) in enumerate(zip(looks, chances, doubts, strict=True)):
            ruled = verdicts[index][0]
            if not rules or (ruled and look in names and names.index(look) > names.index(ruled)):  # The worse stands.
                verdicts[index] = look, f"looks {look} ({chance:.0%})" + f"; check: {doubt}" * bool(doubt)
        if (
            doubtful := sum(bool(doubt) for index, doubt in enumerate(doubts) if index not in given)
        ) > _MOST_DOUBTFUL * len(objects):
            result.doubts.append(f"the grader is unsure of {doubtful} objects, or has seen none like them")
    for index, label in given.items():
        verdicts[index] = (label, "set by a person") if label in names else verdicts[index]
    if names:
        _add_verdicts(result, verdicts, names)
    if not scale and any(column.endswith("_mm") for rule in rules for column in rule.when):
        result.photo["grade_note"] = "size is left out of the grades, since there is no scale"


def _add_defects(result: Assessment, objects: Instances, defects: Sequence[np.ndarray], names: Sequence[str]) -> None:
    areas = np.array([np.bincount(one.ravel(), minlength=1 + len(names))[1:] for one in defects]).reshape(
        -1, len(names)
    )
    shares = areas / objects.areas[:, None]
    result.objects["defect_share"] = cells(shares.sum(1), 4)
    if len(names) > 1:
        result.objects |= {
            f"defect_{plain(name)}_share": cells(own, 4) for name, own in zip(names, shares.T, strict=True)
        }
    patches = [Patch(patch.x, patch.y, one > 0).tight() for patch, one in zip(objects, defects, strict=True)]
    result.defects = to_annotations(Instances.from_patches(objects.frame, patches))


def _by_rules(row: Mapping[str, Value], rules: Sequence[Grade], has_scale: bool) -> tuple[str | None, str]:
    """The first grade whose limits all hold, and what kept the object from the grade above it."""
    reason = "within every limit" + "; size left out" * (
        not has_scale and any("diameter_mm" in rule.when for rule in rules)
    )
    for rule in rules:
        limits = {name: bounds for name, bounds in rule.when.items() if has_scale or not name.endswith("_mm")}
        known = {name: value for name in limits if isinstance(value := row.get(name), int | float)}
        broken = [
            f"{name} {value:g} is {side} {limit:g}"
            for name, value in known.items()
            for side, limit, sign in (("under", limits[name].min, -1), ("over", limits[name].max, 1))
            if limit is not None and sign * (value - limit) > 0
        ]
        # What shows of a cut or covered fruit says nothing of its size and shape.
        if row["flag"] in {"cut", "clump"} and any(name.startswith(("diameter", "lopsided")) for name in limits):
            return None, "cut by the frame" if row["flag"] == "cut" else "may be several objects"
        if not broken:
            unmeasured = ", ".join(limits.keys() - known.keys())
            return (None, f"{unmeasured} was not measured") if unmeasured else (rule.name, reason)
        reason = "; ".join(broken)
    return None, reason


def _add_verdicts(result: Assessment, verdicts: Sequence[tuple[str | None, str]], names: Sequence[str]) -> None:
    result.objects |= {"grade": [grade for grade, _ in verdicts], "grade_reason": [reason for _, reason in verdicts]}
    graded = np.array([grade for grade, _ in verdicts if grade], str)
    for name in names:
        add_share(result, grade_column(name), graded == name)
    if reasons := [reason for grade, reason in verdicts if not grade]:
        result.doubts.append(f"{len(reasons)} objects have no grade: {max(set(reasons), key=reasons.count)}")
    if len(verdicts) == 1:
        result.photo |= {"grade": verdicts[0][0], "defect_share": result.objects["defect_share"][0]}
