"""One crop of a photo as SAM sees it, and the masks that points in it give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pseudolabel.backend import CELL, CELLS, MASK_STEP, SIDE, Sam
from wgmg_yolo.core.images import resample
from wgmg_yolo.core.instances import Box, Instances
from wgmg_yolo.decode.masks import Array, draw_windows
from wgmg_yolo.measure.shape import measure_forms


@dataclass(frozen=True)
class Candidates:
    """Masks that SAM proposed, in the view's pixels, with SAM's own quality estimate as their score."""

    masks: Instances
    traits: np.ndarray  # a record for each mask, see `TRAITS`
    logits: Sequence[np.ndarray]  # each mask's window, from which it is drawn again at the photo's resolution

    TRAITS = np.dtype(
        [
            ("stability", "f4"),  # the mask's area at logit +1 over its area at -1
            ("solidity", "f4"),
            ("rectangularity", "f4"),
            ("aspect", "f4"),
            ("cut", "?"),  # touches the view's edge
            ("corner", "i4", 2),  # of the window, in the view's pixels
        ]
    )

    def __len__(self) -> int:
        return len(self.masks)

    def __getitem__(self, selection: np.ndarray) -> Candidates:
        picked = np.arange(len(self))[selection]
        return Candidates(self.masks[picked], self.traits[picked], [self.logits[index] for index in picked])

    def __add__(self, other: Candidates) -> Candidates:
        masks = Instances.concatenate([self.masks, other.masks])
        return Candidates(masks, np.concatenate([self.traits, other.traits]), [*self.logits, *other.logits])


class View:
    """`box` of the photo, enlarged by `scale`, in the top left of SAM's frame. It is encoded on first use."""

    least_quality, least_stability = 0.45, 0.55

    def __init__(self, sam: Sam, photo: np.ndarray, box: Box, scale: float) -> None:
        x0, y0, x1, y1 = box
        self.sam, self.box, self.scale = sam, box, min(scale, SIDE / max(x1 - x0, y1 - y0))
        self.width, self.height = (max(1, round(side * self.scale)) for side in (x1 - x0, y1 - y0))
        self._crop = photo[y0:y1, x0:x1]
        self._photo_frame = photo.shape[:2]
        self._step = np.array([(x1 - x0) / self.width, (y1 - y0) / self.height])  # photo pixels per view pixel

    @classmethod
    def whole(cls, sam: Sam, photo: np.ndarray) -> View:
        height, width = photo.shape[:2]
        return cls(sam, photo, (0, 0, width, height), SIDE / max(height, width))

    @classmethod
    def around(cls, sam: Sam, photo: np.ndarray, centre: Sequence[float] | np.ndarray, scale: float) -> View:
        """The full frame at `scale` that lies nearest to being centred on a point of the photo."""
        size = np.array(photo.shape[1::-1])
        sides = np.minimum(int(SIDE / scale), size)
        x, y = np.clip(np.asarray(centre) - sides / 2, 0, size - sides).astype(int).tolist()
        return cls(sam, photo, (x, y, x + int(sides[0]), y + int(sides[1])), scale)

    @cached_property
    def pixels(self) -> np.ndarray:
        return resample(self._crop, self.width, self.height)

    @cached_property
    def lab(self) -> np.ndarray:
        """The pixels in OpenCV's 8-bit Lab."""
        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2Lab)

    @cached_property
    def embedding(self) -> list[Array]:
        frame = np.empty((SIDE, SIDE, 3), np.uint8)
        frame[:] = np.median(self.pixels[::8, ::8], axis=(0, 1))
        frame[: self.height, : self.width] = self.pixels
        return self.sam.encode(frame)

    def forget(self) -> None:
        """Frees the 23 MB of pixels and embedding, so that memory does not grow with the number of views."""
        for name in ("pixels", "lab", "embedding"):
            vars(self).pop(name, None)

    def mask_from_photo(self, mask: np.ndarray) -> np.ndarray:
        x0, y0, x1, y1 = self.box
        part = mask[y0:y1, x0:x1].view(np.uint8)
        return cv2.resize(part, (self.width, self.height), interpolation=cv2.INTER_NEAREST_EXACT).view(bool)

    def points_to_photo(self, points: np.ndarray) -> np.ndarray:
        return points * self._step + self.box[:2]

    def points_from_photo(self, points: np.ndarray) -> np.ndarray:
        return (points - self.box[:2]) / self._step

    def nothing(self) -> Candidates:
        return Candidates(Instances.empty((self.height, self.width)), np.zeros(0, Candidates.TRAITS), [])

    def prompt(self, points: np.ndarray, window: int, least_area: float, lenient: bool = False) -> Candidates:
        """The masks at (N, 2) points that fit in a window of `window` cells. `lenient` keeps those that SAM doubts."""
        if not len(points):
            return self.nothing()
        corners = np.round(points / CELL - window / 2).clip(0, CELLS - window).astype(int)
        logits, quality = self.sam.decode(self.embedding, points, corners, window)
        inside = logits > 0
        rows, columns = inside.max(3), inside.max(2)
        side = inside.shape[-1]
        low = np.stack([columns.argmax(2), rows.argmax(2)], 2)
        high = side - np.stack([columns[..., ::-1].argmax(2), rows[..., ::-1].argmax(2)], 2)
        origins = corners[:, None] * CELL
        # A window's side that lies on the view's own edge cuts nothing off that a wider window would show.
        spills = ((low == 0) & (origins > 0)).any(2)
        spills |= ((high == side) & (origins + window * CELL < (self.width, self.height))).any(2)
        area = np.count_nonzero(inside, axis=(2, 3))
        stability = np.count_nonzero(logits > 1, axis=(2, 3)) / np.count_nonzero(logits > -1, axis=(2, 3)).clip(1)
        least_quality, least_stability = (0.1, 0.2) if lenient else (self.least_quality, self.least_stability)
        usable = (quality > least_quality) & (stability > least_stability)
        usable &= area * MASK_STEP**2 >= least_area

        point, reading = np.nonzero(usable & ~spills)
        boxes = np.hstack([low[point, reading] * MASK_STEP, high[point, reading] * MASK_STEP])
        boxes += np.tile(origins[point, 0], 2)
        # Masks with the same coarse box and area are the same mask; only the surest is worth drawing.
        order = np.argsort(-quality[point, reading], kind="stable")
        keys = np.column_stack([boxes, np.round(10 * np.log(area[point, reading]))])[order]
        distinct = order[np.unique(keys, axis=0, return_index=True)[1]]
        point, reading, boxes = point[distinct], reading[distinct], boxes[distinct]

        windows = logits[point, reading]
        limits = (0, 0, self.width, self.height)
        wider = boxes + np.array([-2, -2, 2, 2])
        patches = draw_windows(list(windows), origins[point, 0], (MASK_STEP, MASK_STEP), wider, limits)
        drawn = np.array([patch.mask.size > 0 for patch in patches], bool)
        masks = Instances.from_patches((self.height, self.width), patches, quality[point, reading].clip(0, 1))
        traits = np.zeros(len(masks), Candidates.TRAITS)
        traits["stability"], traits["corner"] = stability[point, reading][drawn], origins[point, 0][drawn]
        traits["solidity"], traits["rectangularity"], traits["aspect"] = measure_forms(masks)
        traits["cut"] = (np.abs(masks.boxes - limits) <= 1).any(1)
        found = Candidates(masks, traits, list(windows[drawn]))
        return found[masks.areas >= least_area]

    def to_photo(self, found: Candidates) -> Instances:
        """The masks drawn from their logits at the photo's full resolution."""
        steps = (self._step * MASK_STEP).tolist()
        corners = self.points_to_photo(found.traits["corner"])
        boxes = self.points_to_photo((found.masks.boxes + np.array([-1, -1, 1, 1])).reshape(-1, 2, 2)).reshape(-1, 4)
        patches = draw_windows(found.logits, corners, steps, boxes, self.box)
        return Instances.from_patches(self._photo_frame, patches, found.masks.scores)


class FaintView(View):
    """For what a plain view missed, such as berries in deep shade: local contrast is raised, and SAM may be unsure."""

    least_quality, least_stability = 0.3, 0.4

    @cached_property
    def pixels(self) -> np.ndarray:
        lab = cv2.cvtColor(resample(self._crop, self.width, self.height), cv2.COLOR_RGB2Lab)
        lab[..., 0] = cv2.createCLAHE(clipLimit=3.5, tileGridSize=(5, 5)).apply(lab[..., 0])
        return cv2.cvtColor(lab, cv2.COLOR_Lab2RGB)
