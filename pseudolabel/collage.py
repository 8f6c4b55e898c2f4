"""A closer look at a few scattered places. They are cut out and laid side by side, so one encoding shows all."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pseudolabel.backend import SIDE, Sam
from pseudolabel.sweep import sweep
from pseudolabel.view import FaintView
from wgmg_yolo.core.instances import Box, Instances, Patch
from wgmg_yolo.core.segmenter import least_area
from wgmg_yolo.tiling.reconstruct import reconstruct


@dataclass(frozen=True)
class Collage:
    places: Instances  # where to prompt
    side: int  # of each cut-out, in the photo's pixels
    scale: float

    @classmethod
    def of(cls, trouble: np.ndarray, length: float, scale: float) -> Collage:
        """Each cut-out holds one region of `trouble`, and room for an object of that `length` to stick out of it."""
        places = Instances.from_label_image(cv2.connectedComponents(trouble.view(np.uint8))[1])
        return cls(places, int((places.boxes[:, 2:] - places.boxes[:, :2]).max() + 1.5 * length), scale)

    @property
    def _across(self) -> int:
        return int(SIDE / self.scale / self.side) if self.side <= min(self.places.frame) else 0

    @property
    def frames(self) -> float:
        """How many SAM would have to encode."""
        return math.ceil(len(self.places) / self._across**2) if self._across else math.inf

    def sweep(self, sam: Sam, photo: np.ndarray, diameter: float, length: float) -> Instances:
        """The things at the places, once each, in the photo's pixels."""
        side, across, size = self.side, self._across, np.array(photo.shape[1::-1])
        corners = np.clip(self.places.box_centres - side / 2, 0, size - side).astype(int).tolist()
        boxes, tiles = [(x, y, x + side, y + side) for x, y in corners], []
        cells = [(x * side, y * side, (x + 1) * side, (y + 1) * side) for y, x in np.ndindex(across, across)]
        for start in range(0, len(boxes), len(cells)):
            laid = list(zip(cells, boxes[start:], self.places.patches[start:], strict=False))
            sheet = np.full((across * side, across * side, 3), np.median(photo[::16, ::16], axis=(0, 1)), np.uint8)
            allowed = np.zeros(sheet.shape[:2], bool)
            for (x0, y0, x1, y1), box, place in laid:
                sheet[y0:y1, x0:x1], allowed[y0:y1, x0:x1] = photo[box[1] : box[3], box[0] : box[2]], place.within(box)
            view = FaintView(sam, sheet, (0, 0, len(sheet), len(sheet)), self.scale)
            found = view.to_photo(
                sweep(view, diameter * self.scale, length * self.scale, view.mask_from_photo(allowed))
            )
            tiles += [(box, _put_back(found, cell, box, self.places.frame)) for cell, box, _ in laid]
        return reconstruct(tiles, smallest=least_area(diameter)).objects


def _put_back(found: Instances, cell: Box, box: Box, frame: tuple[int, int]) -> Instances:
    """Without what reaches the cut-out's sides, except where those are the photo's."""
    found = found[np.all((found.box_centres >= cell[:2]) & (found.box_centres < cell[2:]), axis=1)].cropped(cell)
    reaches = np.abs(found.boxes - (0, 0, *found.frame[::-1])) <= 1
    found = found.without(np.flatnonzero((reaches & np.not_equal(box, (0, 0, *frame[::-1]))).any(1)))
    return Instances.from_patches(frame, [Patch(x + box[0], y + box[1], mask) for x, y, mask in found], found.scores)
