"""From SAM's overlapping parts, objects and groups to one mask for each thing."""

from __future__ import annotations

import numpy as np

from pseudolabel.view import Candidates
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.overlap import overlaps, survivors
from wgmg_yolo.decode.masks import tidy


def merit(found: Candidates, area: float) -> np.ndarray:
    """How much each mask looks like exactly one object, where a typical one has `area`.

    Groups lose on solidity and size; parts and glints lose on size and on SAM's own doubt.
    """
    size = np.log(found.masks.areas / area)
    off_size = np.where(size < 0, 0.22 * np.maximum(-size - 0.1, 0), np.clip(0.22 * (size - 0.35), 0, 0.15))
    sureness = 0.5 * found.masks.scores + 0.3 * found.traits["stability"]
    return sureness + 1.5 * (found.traits["solidity"] - 1) - off_size


def select(found: Candidates, area: float) -> Candidates:
    """The best masks that do not cover each other."""
    pairs = overlaps(found.masks, least=0.4)
    return found[survivors(merit(found, area), pairs.first, pairs.second) == np.arange(len(found))]


def share_out(objects: Instances) -> Instances:
    """Gives each contested pixel to the surer mask, so that no pixel is measured or taught twice."""
    patches = list(objects)
    pairs = overlaps(objects)
    for first, second in zip(pairs.first.tolist(), pairs.second.tolist(), strict=True):
        winner, loser = (first, second) if objects.scores[first] > objects.scores[second] else (second, first)
        patch = patches[loser]
        patches[loser] = patch._replace(mask=patch.mask & ~objects.patches[winner].within(patch.box))
    return Instances.from_patches(objects.frame, map(tidy, patches), objects.scores, objects.classes)
