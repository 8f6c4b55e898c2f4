"""A quick look at a photo, to learn how large its objects are."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from pseudolabel.backend import SIDE
from pseudolabel.prompts import blob_points
from pseudolabel.view import Candidates, View
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.overlap import overlaps, survivors

_SEARCHES = ((11, 8, 250), (22, 8, 350), (45, 14, 200), (90, 24, 70), (180, 40, 20), (400, 64, 4))
"""Blob diameter in frame pixels, the window in cells that holds such a thing, and the most prompts."""
_CLEAR_SIZE = 22
"""Frame pixels under which SAM misses too many objects for their vote to be trusted."""
_LEAST_EDGE = 12
SAME_SIZE = np.log(1.25)

Likeness = Callable[[Instances], np.ndarray]


def _is_clear(found: Candidates) -> np.ndarray:
    """Sure, stable, convex and uncut: a mask that is very likely one whole thing."""
    traits = found.traits
    sure = (found.masks.scores > 0.75) & (traits["stability"] > 0.8)
    return sure & (traits["solidity"] > 0.9) & (traits["aspect"] < 8) & ~traits["cut"]


def survey(view: View, photo: np.ndarray, is_wanted: Likeness | None = None) -> Instances:
    """Clear objects of the commonest size, in the photo's pixels; none when nothing stands out as an object.

    `view` shows the whole photo. `is_wanted` limits the vote to things like the user's examples.
    """
    best, most = Instances.empty(photo.shape), 0.0
    for _ in range(3):
        found = clear_things(view)
        if is_wanted and len(found):
            found = found[is_wanted(view.to_photo(found))]
        typical, votes = _vote(found)
        # A closer view shows less of the photo, so its votes (which are in its own pixels) compare like for like.
        if votes > most:
            best, most = view.to_photo(typical), votes
        size = float(np.median(typical.masks.diameters)) if len(typical) else 0.0
        if (size >= _CLEAR_SIZE and len(typical) >= 3) or view.scale >= (3 if size else 1):
            break
        spots = typical.masks.box_centres if 0 < size < _CLEAR_SIZE else blob_points(view.lab, 6)[:200]
        if not len(spots):
            break
        zoom = min(4.0, 36 / size) if 0 < size < _CLEAR_SIZE else 3.0
        crowd = (np.abs(spots[:, None] - spots).max(2) < SIDE / zoom / 2).sum(1)
        view = View.around(view.sam, photo, view.points_to_photo(spots[crowd.argmax()]), view.scale * zoom)
    return best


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


def _vote(found: Candidates) -> tuple[Candidates, float]:
    """The masks near the size with most votes. A mask votes with its diameter, so that dust does not win."""
    if not len(found):
        return found, 0.0
    sizes = np.log(found.masks.diameters)
    votes = (np.abs(sizes[:, None] - sizes) < SAME_SIZE) @ (found.masks.diameters * found.masks.scores**4)
    return found[np.abs(sizes - sizes[votes.argmax()]) < 1.6 * SAME_SIZE], float(votes.max())
