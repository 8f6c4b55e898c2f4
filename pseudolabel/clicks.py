"""The object under a person's click. A region is encoded once, so further clicks in it cost only a windowed decode."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable

import numpy as np

from pseudolabel.backend import SIDE, Sam
from pseudolabel.selection import merit
from pseudolabel.sweep import window_for
from pseudolabel.view import View
from wgmg_yolo.core.instances import NO_PATCH, Instances, Patch
from wgmg_yolo.core.segmenter import least_area
from wgmg_yolo.decode.masks import tidy

_WORKING_SIZE = 44.0  # px across an object in SAM's frame
_KEPT_VIEWS = 4


class Outliner:
    def __init__(self, sam: Sam) -> None:
        self._sam = sam
        self._views: deque[tuple[Hashable, View]] = deque(maxlen=_KEPT_VIEWS)

    def outline(self, key: Hashable, photo: np.ndarray, point: tuple[int, int], known: Instances) -> Patch:
        """The object at `point`, less the pixels of `known` ones; empty if there is none. `key` names the photo."""
        size = known.typical_size or max(photo.shape) / 12
        view = self._view(key, photo, np.add(point, 0.5), size)
        seen = size * view.scale
        # A person has said that there is an object, so SAM's doubts do not rule a mask out.
        place = view.points_from_photo(np.add([point], 0.5))
        found = view.prompt(place, window_for(2 * seen), least_area(seen), lenient=True)
        x, y = point
        for index in np.argsort(-merit(found, np.pi / 4 * seen**2)):
            for patch in view.to_photo(found[np.array([index])]):
                near = ((known.boxes[:, :2] < patch.box[2:]) & (known.boxes[:, 2:] > patch.box[:2])).all(1)
                free = tidy(
                    patch._replace(mask=patch.mask & ~Patch.union(known[np.flatnonzero(near)]).within(patch.box))
                )
                # A mask that lies mostly on known objects is their group, not the missed one.
                if free.within((x, y, x + 1, y + 1)).any() and free.mask.sum() > 0.5 * patch.mask.sum():
                    return free
        return NO_PATCH

    def _view(self, key: Hashable, photo: np.ndarray, point: np.ndarray, size: float) -> View:
        low, high = (point - 1.5 * size).clip(0), np.minimum(point + 1.5 * size, photo.shape[1::-1])
        for owner, view in self._views:
            if owner == key and (low >= view.box[:2]).all() and (high <= view.box[2:]).all():
                return view
        view = View.around(self._sam, photo, point.tolist(), max(_WORKING_SIZE / size, SIDE / max(photo.shape)))
        self._views.append((key, view))
        return view
