"""Compactness types, and grades by a profile's rules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from wgmg_yolo.core.assessment import Assessment, Value
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.grading.profile import BunchRules, Grade, Profile
from wgmg_yolo.measure.bunch import Bunch
from wgmg_yolo.measure.scale import Scale
from wgmg_yolo.measure.shape import measure_shapes


def grade(columns: Mapping[str, Value], grades: Sequence[Grade], doubts: list[str]) -> str | None:
    """The first grade whose conditions hold. None if there is none, or if that rests on an unmeasured value."""
    for candidate in grades:
        values = {name: value for name in candidate.when if isinstance(value := columns.get(name), int | float)}
        bounds = [(value, candidate.when[name]) for name, value in values.items()]
        if all((b.min is None or value >= b.min) and (b.max is None or value <= b.max) for value, b in bounds):
            if unmeasured := candidate.when.keys() - values.keys():
                doubts.append(f"no grade, since {', '.join(sorted(unmeasured))} was not measured")
                return None
            return candidate.name
    return None


def compactness_type(bunch: Bunch, rules: BunchRules) -> int:
    """The paper's 1 (no berry missing), 2 (one or two) or 3. A loose bunch's gaps open outwards, so they count too."""
    by_holes = 1 if not bunch.missing else 2 if bunch.missing <= 2 else 3
    return max(
        by_holes, 1 + int(bunch.gap_ratio >= rules.loose_gap_ratio) + int(bunch.gap_ratio >= rules.very_loose_gap_ratio)
    )


def add_bunches(
    result: Assessment, bunches: Sequence[Bunch], frame: tuple[int, int], scale: Scale | None, profile: Profile
) -> None:
    rules = profile.bunch or BunchRules()
    membership: list[Value] = [None] * len(result.classes)
    for number, bunch in enumerate(bunches, 1):
        for index in bunch.members.tolist():
            membership[index] = number
        row = _row(bunch, Instances.from_patches(frame, [bunch.body]), scale, rules)
        result.bunches.append(
            {"bunch": number, **row, "grade": grade(result.photo | row, profile.grades, result.doubts)}
        )
        if row["compactness_type"] == 1 and bunch.fill < rules.doubtful_fill:
            result.doubts.append(f"bunch {number} has no holes but fills only {bunch.fill:.0%} of its hull")
        if any(result.objects["flag"][index] == "cut" for index in bunch.members.tolist()):
            result.doubts.append(f"bunch {number} is cut by the frame")
    result.objects["bunch"] = membership
    result.photo["bunches"] = len(bunches)
    if len(bunches) == 1:
        result.photo |= {name: value for name, value in result.bunches[0].items() if name != "bunch"}
    elif not bunches:
        result.doubts.append("no bunch was found")


def _row(bunch: Bunch, body: Instances, scale: Scale | None, rules: BunchRules) -> dict[str, Value]:
    visible = len(bunch.members)
    row: dict[str, Value] = {
        "berry_count": visible,
        "estimated_berries": round(visible * rules.berries_per_visible) if rules.berries_per_visible else None,
        "holes": len(bunch.holes),
        "missing_berries": bunch.missing,
        "compactness_type": compactness_type(bunch, rules),
        "fill": round(float(bunch.fill), 3),
        "gap_ratio": round(float(bunch.gap_ratio), 3),
    }
    row |= dict(zip(("roi_x0", "roi_y0", "roi_x1", "roi_y1"), bunch.body.box, strict=True))
    for unit, ruler in (("px", Scale.even(1, "")), ("mm", scale)):
        sizes: list[Value] = [None] * 3
        if ruler:
            shape = measure_shapes(body, ruler.stretches(body.box_centres), least_part=0)
            gap = bunch.mean_gap * ruler.mm_per_px(body.box_centres[0])
            sizes = np.round([gap, shape.length[0], shape.width[0]], 2).tolist()
        row |= {
            f"{name}_{unit}": size
            for name, size in zip(("mean_gap", "bunch_length", "bunch_width"), sizes, strict=True)
        }
    return row
