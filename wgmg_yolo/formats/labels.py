"""What a label reader returns."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from wgmg_yolo.core.instances import Instances


@dataclass
class Labels:
    names: list[str] = field(default_factory=list)  # by class index
    photos: dict[str, Instances] = field(default_factory=dict)  # by file name
    skipped: Counter[str] = field(default_factory=Counter)  # how many labels were not used, by reason
