"""A photo's colours made comparable with those of other photos."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wgmg_yolo.core.images import to_linear
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.grading.profile import Colour
from wgmg_yolo.measure.card import Card
from wgmg_yolo.measure.colour import skin_colours, tray_light

_BLOWN_OUT = float(to_linear(np.array(252)))
_MOST_EXPOSURE, _MOST_CAST = 2.0, 1.45  # ratios of linear light, beyond which it is another lamp or another tray


@dataclass(frozen=True)
class Colours:
    """Linear RGB, corrected by the card if there is a usable one, and for uneven light if the tray is read."""

    objects: np.ndarray  # (N, 3)
    background: np.ndarray | None  # None when too little shows, or it is blown out
    carded: bool

    @classmethod
    def measure(cls, image: np.ndarray, objects: Instances, card: Card | None, with_background: bool) -> Colours:
        correction = card.correction if card else np.eye(3)
        skins, tray = skin_colours(image, objects) @ correction, tray_light(image, objects) if with_background else None
        if tray is None or tray[0].max() > _BLOWN_OUT:
            return cls(skins, None, card is not None)
        return cls(skins / tray[1][:, None], tray[0] @ correction, card is not None)

    def matched(self, rule: Colour) -> tuple[np.ndarray, list[str]]:
        """The objects as they would look in the calibration photos, and any reason to doubt that."""
        if rule.background is None or (self.carded and rule.card_corrected):
            return self.objects, []
        if self.background is None:
            return self.objects, [
                "the tray is blown out or hidden, so the exposure cannot be matched to the calibration"
            ]
        gains = to_linear(np.array(rule.background)).clip(1e-3) / self.background.clip(1e-3)
        drifted = abs(np.log(gains).mean()) > np.log(_MOST_EXPOSURE) or gains.max() / gains.min() > _MOST_CAST
        return self.objects * gains, ["the tray or the light has drifted far from the calibration"] * bool(drifted)
