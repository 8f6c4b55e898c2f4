"""Telling the produce from background and from things of another kind."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from pseudolabel.appearance import Describer, unit
from pseudolabel.foreground import Foreground
from wgmg_yolo.core.instances import Instances, intersect
from wgmg_yolo.measure.colour import mean_colours
from wgmg_yolo.measure.condition import at_frame_edge
from wgmg_yolo.measure.shape import measure_forms, measure_shapes

_REFERENCES = 64
_PIECE = 0.35  # of a typical object's area
_SAME_KIND = 0.58
"""Likeness from which a thing of ordinary size is produce. A typical object's likeness is 1."""


class Verdict(IntEnum):
    OBJECT = 0
    SET_ASIDE = 1  # a real thing of another kind
    NOTHING = 2  # background, a shadow, a glint, a sliver


@dataclass(frozen=True)
class Kind:
    """What one photo's produce is like."""

    describe: Describer
    photo: np.ndarray
    diameter: float
    length: float
    look: np.ndarray  # the produce's mean description, scaled so that a typical object's likeness is 1
    colour: np.ndarray  # median RGB
    foreground: Foreground
    uniform: bool  # every sampled thing of ordinary size, shape and colour was produce

    @classmethod
    def learn(
        cls, describe: Describer, photo: np.ndarray, things: Instances, diameter: float, example: np.ndarray | None
    ) -> Kind | None:
        """From the well-formed things of about that diameter: those like the `example`, or else the majority."""
        formed = things[_is_well_formed(things, diameter)]
        if not len(formed):
            formed = things[(things.scores > 0.75) & (np.abs(np.log(things.diameters / diameter)) < 0.5)]
        # A few doubtful outlines of the right size are stains, unless they look like the user's example.
        if not len(formed) or (example is None and len(formed) < 15 and np.median(formed.scores) < 0.9):
            return None
        length = float(np.median(measure_shapes(formed).length))
        # With an example the produce may be a small minority, so no sample will do.
        sampled = np.arange(0, len(formed), 1 if example is not None else -(-len(formed) // _REFERENCES))
        looks = describe(photo, formed[sampled], length)
        if example is None:
            example = looks[((looks @ looks.T) > 0.55).sum(1).argmax()]
        alike = looks @ example > 0.5
        if not alike.any():
            return None
        look = unit(np.median(looks[alike], axis=0))
        look /= np.median(looks[alike] @ look)
        stray = sampled[looks @ look < _SAME_KIND]
        sure = np.setdiff1d(np.arange(len(formed)) if len(stray) < 0.1 * len(sampled) else sampled, stray)
        foreground = Foreground(photo, formed[sure], things, diameter)
        uniform = not _is_ordinary(formed[stray], diameter, foreground.under(formed[stray])).any()
        colour = np.median(mean_colours(photo, formed[sure]), axis=0)
        return cls(describe, photo, float(np.median(formed.diameters[sure])), length, look, colour, foreground, uniform)

    def judge(self, things: Instances, known: Instances | None = None) -> np.ndarray:
        """A `Verdict` for each thing. `known` are the objects found before, when this is a closer look."""
        likeness, colour = self._compare(things)
        size, score = self._sizes(things), things.scores  # size: as a share of a typical object's area
        at_frame = at_frame_edge(things)

        # A closer look is taken only where produce was expected, so less likeness will do there.
        usual = (likeness > (_SAME_KIND if known is None else 0.48)) & (colour > 0.4)
        usual |= (likeness > 0.7) & ((score > 0.95) | _is_well_formed(things, self.diameter))
        large = (likeness > 0.72) & (colour > 0.4)
        # A piece, or the visible part of a hidden object, shows less, so look, colour and SAM must all agree.
        piece = (likeness + colour > 1.6) & (likeness > 0.65) & (score > 0.75) & (size > 0.06)
        cut_off = at_frame & (colour > 0.7) & (likeness > 0.45) & (score > 0.8) & (size > 0.06) & (size < 1.5)
        wanted = np.select([size < _PIECE, size < 2], [piece, usual], large) | cut_off

        # Seen between other objects, a piece is probably a hidden one, and darker than the rest.
        dim = ~wanted & (size < _PIECE) & (size > 0.07) & (likeness > 0.68) & (colour > 0.45) & (score > 0.85)
        if dim.any():
            neighbours = Instances.concatenate([things[wanted], known]) if known else things[wanted]
            wanted[dim] = _enclosure(things[dim], neighbours.union(), self.diameter) > 0.45

        unlike_background = (score > 0.8) & (size > 0.1) & (colour > 0.2) & self.foreground.telling
        real = (unlike_background | _is_solid(things, ~wanted & (size > _PIECE))) & ~at_frame & (likeness < 0.9)
        return np.select([wanted, real], [Verdict.OBJECT, Verdict.SET_ASIDE], Verdict.NOTHING)

    def _compare(self, things: Instances) -> tuple[np.ndarray, np.ndarray]:
        """Each thing's likeness to the produce, and the chance that its colours are the produce's."""
        colour = self.foreground.under(things)
        likeness = np.ones(len(things))
        suspect = ~(self.uniform & _is_ordinary(things, self.diameter, colour))
        if suspect.any():
            likeness[suspect] = self.describe(self.photo, things[suspect], self.length) @ self.look
        if not self.foreground.telling:  # Then only the look counts.
            return likeness, np.maximum(colour, 0.9)
        # An odd colour alone never removes an object: would it pass if it had the produce's colour?
        size = self._sizes(things)
        odd = np.flatnonzero(_is_solid(things, (likeness < 0.75) & (size > _PIECE) & (size < 3)))
        if len(odd):
            recoloured = self.describe(self._in_usual_colour(things[odd]), things[odd], self.length) @ self.look
            passes = odd[recoloured > np.where(at_frame_edge(things[odd]), 0.6, 0.75)]
            likeness[passes], colour[passes] = 1, 1
        return likeness, colour

    def _sizes(self, things: Instances) -> np.ndarray:
        return (things.diameters / self.diameter) ** 2

    def _in_usual_colour(self, things: Instances) -> np.ndarray:
        """The photo with the things' mean colours moved to the produce's, and their shading kept."""
        photo = self.photo.copy()
        for patch, own in zip(things, mean_colours(photo, things), strict=True):
            pixels = photo[patch.window]
            pixels[patch.mask] = (pixels[patch.mask] + (self.colour - own)).clip(0, 255)
        return photo


def _enclosure(things: Instances, covered: np.ndarray, diameter: float) -> np.ndarray:
    """The share of a thin band around each thing that is `covered`."""
    height, width = things.frame
    band = max(2, round(diameter / 16))
    shares = []
    for patch, box in zip(things, (things.boxes + band * np.array([-1, -1, 1, 1])).tolist(), strict=True):
        x0, y0, x1, y1 = intersect(box, (0, 0, width, height))
        mask = patch.within((x0, y0, x1, y1))
        ring = cv2.dilate(mask.view(np.uint8), np.ones((2 * band + 1,) * 2, np.uint8)).view(bool) & ~mask
        shares.append((covered[y0:y1, x0:x1] & ring).sum() / ring.sum().clip(1))
    return np.array(shares)


def _is_solid(things: Instances, among: np.ndarray) -> np.ndarray:
    """Which of the things marked in `among` are convex and sure, as a gap between objects is not."""
    solid = among & (things.scores > 0.9)
    solid[solid] = measure_forms(things[solid]).solidity > 0.94
    return solid


def _is_well_formed(things: Instances, diameter: float) -> np.ndarray:
    forms, size = measure_forms(things), (things.diameters / diameter) ** 2
    shaped = (forms.solidity > 0.92) & (forms.rectangularity < 0.9) & ~at_frame_edge(things)
    return shaped & (things.scores > 0.8) & (size > 0.55) & (size < 1.7)


def _is_ordinary(things: Instances, diameter: float, colour: np.ndarray) -> np.ndarray:
    """So much like the rest that describing it, at 2 ms a thing, would tell nothing new."""
    return _is_well_formed(things, diameter) & (colour > 0.85)
