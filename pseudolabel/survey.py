"""A quick look at a photo, to learn how large its objects are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from pseudolabel.backend import SIDE
from pseudolabel.prompts import blob_contrast, blob_points
from pseudolabel.view import Candidates, View
from wgmg_yolo.core.images import resample
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.overlap import overlaps, survivors
from wgmg_yolo.core.segmenter import SMALLEST_OBJECT_SIZE

_SEARCHES = ((11, 8, 250), (22, 8, 350), (45, 14, 200), (90, 24, 70), (180, 40, 20), (400, 64, 4))
"""Blob diameter in frame pixels, the window in cells that holds such a thing, and the most prompts."""
_CLEAR_SIZE = 22
"""Frame pixels under which SAM misses too many objects for their vote to be trusted."""
_LEAST_EDGE = 12
_STARK_BLOB = 14
_UNCLEAR = "nothing stands out clearly as an object; if there is produce, move closer or point at one with --example"
SAME_SIZE = np.log(1.25)

Likeness = Callable[[Instances], np.ndarray]


class Survey(NamedTuple):
    sample: Instances  # clear objects of the commonest size, in the photo's pixels; none if there are no objects
    doubts: Sequence[str] = ()


def _is_clear(found: Candidates) -> np.ndarray:
    """Sure, stable, convex and uncut: a mask that is very likely one whole thing."""
    traits = found.traits
    sure = (found.masks.scores > 0.75) & (traits["stability"] > 0.8)
    return sure & (traits["solidity"] > 0.9) & (traits["aspect"] < 8) & ~traits["cut"]


def survey(view: View, photo: np.ndarray, is_wanted: Likeness | None = None) -> Survey:
    """`view` shows the whole photo. `is_wanted` limits the vote to things like the user's examples."""
    whole = view
    best, most = Survey(Instances.empty(photo.shape)), 0.0
    for _ in range(3):
        found = clear_things(view)
        if is_wanted and len(found):
            found = found[is_wanted(view.to_photo(found))]
        typical, votes = _vote(view, found)
        size = typical.masks.typical_size
        if size:
            result = _weigh(view, typical, size)
            # Votes are in the view's own pixels, so a closer view, which shows less, compares like for like.
            if (len(result.sample) > 0, votes) > (len(best.sample) > 0, most):
                best, most = result, votes
        if (size >= _CLEAR_SIZE and len(typical) >= 3) or view.scale >= (3 if size else 1):
            break
        small = 0 < size < _CLEAR_SIZE
        spots = typical.masks.box_centres if small else blob_points(view.lab, 6)[:200]
        if not len(spots):
            break
        zoom = min(4.0, 36 / size) if small else 3.0
        crowd = (np.abs(spots[:, None] - spots).max(2) < SIDE / zoom / 2).sum(1)
        view = View.around(view.sam, photo, view.points_to_photo(spots[crowd.argmax()]), view.scale * zoom)
    if not len(best.sample) and any(blob_contrast(whole.lab, size).max() > _STARK_BLOB for size in (4, 16, 64)):
        return Survey(best.sample, [_UNCLEAR])  # Not a blank surface, so "none" might be wrong.
    return best


def _weigh(view: View, typical: Candidates, size: float) -> Survey:
    """Whether these are objects at all. SAM also outlines grain, dust and grass, but it is less sure of them."""
    count, quality = len(typical), np.median(typical.masks.scores)
    stark = count >= 8 and np.median(_edge_contrast(view, typical.masks)) > 80
    speck = count < 5 and size / view.scale < 2 * SMALLEST_OBJECT_SIZE
    if (quality > 0.92 and not speck) or stark:
        marks = count <= 8 and _is_flat(view, typical.masks).all()
        return Survey(view.to_photo(typical), ["the only things found are flat, like printed marks"] * bool(marks))
    if count >= 15 and size >= _CLEAR_SIZE:
        return Survey(view.to_photo(typical), [_UNCLEAR])
    return Survey(view.to_photo(typical)[:0], [_UNCLEAR] * (count >= 5))


def clear_things(view: View) -> Candidates:
    """A sample of the distinct whole things of any size."""
    found = view.nothing()
    for diameter, window, most in _SEARCHES:
        points = blob_points(view.lab, diameter)[: 3 * most]
        # The clearest blobs may all be glints, so the fainter ones get half of the prompts.
        points = np.concatenate([points[: most // 2], points[most // 2 :: 5]])
        found += view.prompt(points, window, least_area=60)
    found = found[_is_clear(found) & (found.traits["rectangularity"] < 0.9)]
    found = found[_edge_contrast(view, found.masks) > _LEAST_EDGE]
    pairs = overlaps(found.masks, least=0.8)
    same = pairs.iou > 0.7
    distinct = survivors(found.masks.scores, pairs.first[same], pairs.second[same]) == np.arange(len(found))
    # Halves, spots and glints lie inside one convex thing. A dish holds many things, and they are not its parts.
    nested = distinct[pairs.first] & distinct[pairs.second]
    first, second = pairs.first[nested], pairs.second[nested]
    first_is_part = found.masks.areas[first] < found.masks.areas[second]
    part, whole = np.where(first_is_part, first, second), np.where(first_is_part, second, first)
    solidity = found.traits["solidity"]
    is_part = (np.bincount(whole, minlength=len(found))[whole] <= 5) & (solidity[whole] > solidity[part] - 0.03)
    distinct[part[is_part]] = False
    return found[distinct]


def _edge_contrast(view: View, things: Instances) -> np.ndarray:
    """The step in 8-bit Lab that two thirds of each outline exceed. SAM also outlines stains, which have none."""
    steps = cv2.morphologyEx(cv2.blur(view.lab, (5, 5)), cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    contrasts = []
    for patch in things:
        rings = cv2.findContours(patch.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        x, y = np.concatenate(rings)[:, 0].T
        along = np.sort(steps[y + patch.y, x + patch.x].max(1))
        contrasts.append(along[len(along) // 3])
    return np.array(contrasts)


def _is_flat(view: View, things: Instances) -> np.ndarray:
    """Of one even colour inside, as printed size discs are and produce seldom is."""
    spreads = []
    for patch in things:
        pixels, mask = (resample(part, 24, 24) for part in (view.lab[patch.window], patch.mask.view(np.uint8)))
        spreads.append(cv2.meanStdDev(pixels, mask=cv2.erode(mask, np.ones((7, 7), np.uint8), borderValue=0))[1].max())
    return np.array(spreads) < 3


def _vote(view: View, found: Candidates) -> tuple[Candidates, float]:
    """The masks near the size with most votes. A mask votes with its diameter, so that dust does not win."""
    if not len(found):
        return found, 0.0
    sizes = np.log(found.masks.diameters)
    weights = found.masks.diameters * found.masks.scores**4 * np.where(_is_flat(view, found.masks), 0.25, 1)
    votes = (np.abs(sizes[:, None] - sizes) < SAME_SIZE) @ weights
    return found[np.abs(sizes - sizes[votes.argmax()]) < 1.6 * SAME_SIZE], float(votes.max())
