"""How a defect model is made."""

from __future__ import annotations

import math
from dataclasses import dataclass

from wgmg_yolo.core.errors import UsageError

SIDE = 224
"""Pixels along a picture that the network sees."""


@dataclass(frozen=True)
class DefectSettings:
    minutes: float = 15.0
    encoder: str = "resnet18.a1_in1k"  # a timm model; `paper`; or `unet` for the plain U-Net
    width: int = 16  # of those two at full resolution. The paper's 64 needs a GPU.
    loss: str = "jump"
    selection: str = "entropy"
    blend: bool = True  # labelled defects onto sound skin

    def __post_init__(self) -> None:
        if not (math.isfinite(self.minutes) and self.minutes > 0):
            raise UsageError(f"the minutes must be positive, not {self.minutes:g}")
        if self.width not in range(4, 129, 4):
            raise UsageError(f"the width is a multiple of 4 up to 128, not {self.width}")
        for word, choices in ((self.loss, ("jump", "cross-entropy", "focal")), (self.selection, ("entropy", "random"))):
            if word not in choices:
                raise UsageError(f"{word!r} is not one of {', '.join(choices)}")
