"""Finding every thing in one view, with as few prompts as will do."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pseudolabel.backend import CELL, CELLS
from pseudolabel.foreground import Foreground
from pseudolabel.prompts import blob_points, busy_pixels, open_points
from pseudolabel.selection import select
from pseudolabel.view import Candidates, View
from wgmg_yolo.core.limits import check_found
from wgmg_yolo.core.segmenter import least_area
from wgmg_yolo.tiling.reconstruct import Reconstruction, reconstruct

_CONFUSED_AT_FIRST = 0.15


def sweep_tiles(
    views: Sequence[View], diameter: float, length: float, only: np.ndarray | None = None
) -> Reconstruction:
    """Every thing in the views, once, in the photo's pixels. `only` is a photo-sized mask of where to prompt."""
    tiles = []
    for view in views:
        allowed = None if only is None else view.mask_from_photo(only)
        tiles.append((view.box, view.to_photo(sweep(view, diameter * view.scale, length * view.scale, allowed))))
        view.forget()
        check_found(sum(len(found) for _, found in tiles))
    return reconstruct(tiles, reach=max(1.0, 2 / views[0].scale), smallest=least_area(diameter))


def sweep(view: View, diameter: float, length: float, allowed: np.ndarray | None = None) -> Candidates:
    """One mask for each thing, given a typical object's diameter and length in the view's pixels.

    Each round prompts more finely, and only where no sure object lies yet.
    """
    area = math.pi / 4 * diameter**2
    window = window_for(length)
    is_open = busy_pixels(view.lab, diameter) if allowed is None else allowed
    found = view.nothing()
    near = np.full_like(is_open, allowed is not None)  # within reach of a likely object, where half-hidden ones lie
    unlike_background = np.ones_like(is_open)
    reach, finest, telling = round(diameter), diameter * 0.35, False
    for spacing in (None, 2 * finest, finest):
        if spacing:
            points = open_points(is_open & near & unlike_background, spacing, diameter / 14)
        else:
            points = _where(is_open, blob_points(view.lab, 0.8 * diameter))
        found += view.prompt(points, window, least_area(diameter))
        chosen = select(found, area)
        settled = chosen.masks[_is_settled(chosen, area)]
        is_open &= ~settled.union()
        if allowed is None and len(settled) >= 20 and not telling and spacing != finest:
            foreground = Foreground(view.pixels, settled, chosen.masks, diameter)
            # After the first round, the objects that are still to be found pass for background.
            telling, usable = foreground.telling, spacing is None and foreground.confusion < _CONFUSED_AT_FIRST
            unlike_background = foreground.chances() > 0.08 * 255 if telling or usable else np.ones_like(is_open)
        for x0, y0, x1, y1 in chosen.masks.boxes[chosen.masks.scores > 0.6].tolist():
            near[max(0, y0 - reach) : y1 + reach, max(0, x0 - reach) : x1 + reach] = True
    if window < CELLS and allowed is None:  # Coins, discs and the largest fruit need a wider window.
        points = _where(is_open, blob_points(view.lab, 2.2 * diameter))
        found += view.prompt(points, min(2 * window, CELLS), 1.5 * area)
    return select(found, area)


def window_for(length: float) -> int:
    """Cells along a window that holds an object of that length, wherever on it the prompt lies."""
    return int(np.clip(math.ceil(2.3 * length / CELL) + 1, 6, CELLS))


def _where(allowed: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points[allowed[points[:, 1].astype(int), points[:, 0].astype(int)]]


def _is_settled(found: Candidates, area: float) -> np.ndarray:
    """Masks that further prompts inside them would not split or improve."""
    ratio = found.masks.areas / area
    return (found.masks.scores > 0.8) & (found.traits["solidity"] > 0.93) & (ratio > 0.45) & (ratio < 1.45)
