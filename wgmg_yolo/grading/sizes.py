"""The size and condition columns of objects and photos."""

from __future__ import annotations

import numpy as np

from wgmg_yolo.core.assessment import Assessment, Value
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.grading.profile import Size
from wgmg_yolo.measure.condition import at_frame_edge, is_clump, is_hidden, is_lopsided
from wgmg_yolo.measure.scale import Scale
from wgmg_yolo.measure.shape import Shapes, convex_hulls, hull_areas, measure_shapes, solidities

_BROKEN_BELOW = 0.75  # of the median area


def cells(values: np.ndarray, digits: int = 2) -> list[Value]:
    return values.round(digits).tolist()


def add_share(result: Assessment, name: str, marked: np.ndarray | None) -> None:
    """`marked` has an entry for each object that could have been marked; None when none could be judged."""
    tally = None if marked is None else (int(marked.sum()), len(marked))
    result.shares[name] = tally
    result.photo[f"{name}_count"] = tally[0] if tally else None
    result.photo[f"{name}_share"] = round(tally[0] / tally[1], 5) if tally and tally[1] else None


def add_sizes(result: Assessment, objects: Instances, scale: Scale | None, rules: Size) -> None:
    """Objects that are cut by the frame, partly hidden or clumped are flagged, and left out of the statistics."""
    pixels = measure_shapes(objects)
    mm = measure_shapes(objects, scale.stretches(objects.box_centres)) if scale else None
    true = mm or pixels  # free of perspective, where that is known
    hulls = convex_hulls(objects)
    cut, hidden = at_frame_edge(objects), is_hidden(objects, hulls)
    clump = is_clump(objects, objects.typical_size)
    whole = ~(cut | hidden | clump)
    relative = true.area / (np.median(true.area[whole]) if whole.any() else np.inf)
    broken = whole & (relative < _BROKEN_BELOW)
    broken[broken] = is_lopsided(objects[broken])
    small: np.ndarray | None = relative < rules.undersized_below
    if rules.undersized_below_mm:
        small = mm.width < rules.undersized_below_mm if mm else None
    undersized = whole & ~broken & (False if small is None else small)

    result.objects |= {"x": cells(pixels.x), "y": cells(pixels.y), "area_px": objects.areas.tolist()}
    result.objects |= {f"{name}_px": cells(getattr(pixels, name)) for name in ("length", "width", "perimeter")}
    units = {"area": "mm2", "length": "mm", "width": "mm", "perimeter": "mm", "volume": "mm3"}
    result.objects["volume_px3"] = cells(pixels.volume, 0)
    for name, unit in units.items():
        result.objects[f"{name}_{unit}"] = cells(getattr(mm, name), 3) if mm else [None] * len(objects)
    result.objects |= {
        "aspect": cells(true.length / true.width, 3),
        "circularity": cells(true.circularity, 3),
        "solidity": cells(solidities(objects, hull_areas(hulls)), 3),
        "flag": np.select(
            [cut, clump, hidden, broken, undersized], ["cut", "clump", "hidden", "broken", "undersized"], ""
        ).tolist(),
    }

    middle = objects.box_centres.mean(0) if len(objects) else np.divide(objects.frame[::-1], 2)
    result.photo["mm_per_px"] = float(f"{scale.mm_per_px(middle):.5g}") if scale else None
    result.photo |= {"scale_source": scale.source if scale else None, "whole_count": int(whole.sum())}
    result.photo |= _distribution(pixels, whole, "px") | _distribution(mm, whole, "mm")
    add_share(result, "undersized", None if small is None else undersized[whole])
    add_share(result, "broken", broken[whole])
    result.photo["clumps"] = int(clump.sum())


def _distribution(shapes: Shapes | None, whole: np.ndarray, unit: str) -> dict[str, Value]:
    columns: dict[str, Value] = {}
    for name in ("length", "width"):
        known = shapes is not None and whole.any()
        values = cells(np.quantile(getattr(shapes, name)[whole], (0.1, 0.5, 0.9))) if known else [None] * 3
        columns |= {
            f"{name}_{part}_{unit}": value for part, value in zip(("p10", "median", "p90"), values, strict=True)
        }
    return columns
