"""Which photos to label first when there is no time for all."""

from __future__ import annotations

import time
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from wgmg_yolo.core.errors import PhotoError
from wgmg_yolo.core.sources import Photo

_MOST_COMPARED = 500
_OTHER_FOLDER = 0.5  # as far apart as clearly different colours


def varied_first(photos: Sequence[Photo], until: float = np.inf) -> list[Photo]:
    """All the photos, each next one the least like those before it in colour and folder.

    Colours are compared for as many as can be glanced at before `time.monotonic()` reaches `until`.
    """
    by_folder: dict[Path | None, list[Photo]] = {}
    for index in np.random.default_rng(0).permutation(len(photos)):
        content = photos[index].content
        by_folder.setdefault(content.parent if isinstance(content, Path) else None, []).append(photos[index])
    folder_of = {photo: number for number, members in enumerate(by_folder.values()) for photo in members}
    in_turns = [photo for photo in chain(*zip_longest(*by_folder.values())) if photo]

    colours, unreadable = {}, []
    for photo in in_turns[:_MOST_COMPARED]:
        try:
            pixels = photo.read(at_least=128)
        except PhotoError:
            unreadable.append(photo)  # These go first, at no cost, so that each is reported.
            continue
        step = max(1, min(pixels.shape[:2]) // 128)
        bins = (pixels[::step, ::step] // 43).reshape(-1, 3) @ np.array([36, 6, 1])
        colours[photo] = np.sqrt(np.bincount(bins, minlength=216) / len(bins))
        if time.monotonic() > until:
            break
    compared = list(colours)
    features, folders = np.array(list(colours.values())), np.array([folder_of[photo] for photo in compared])
    nearest = np.full(len(compared), np.inf)
    order = []
    for _ in compared:
        pick = int(nearest.argmax())
        order.append(compared[pick])
        apart = np.linalg.norm(features - features[pick], axis=1) + _OTHER_FOLDER * (folders != folders[pick])
        nearest = np.minimum(nearest, apart)
        nearest[pick] = -1
    return list(dict.fromkeys([*unreadable, *order, *in_turns]))
