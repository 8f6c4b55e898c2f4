"""A grader's file at work, on photos of one thing or on the objects found in a larger photo."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from wgmg_yolo.appearance.pictures import squared
from wgmg_yolo.appearance.svm import Choice, Svm
from wgmg_yolo.core.files import file_digest
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.engine.network import load_network
from wgmg_yolo.formats.model_file import read_model_file
from wgmg_yolo.measure.subject import portrait, square_around

SURE = 0.7
"""The probability under which a grade is doubtful."""
_GRAPH_VERSION = 1  # Raise it when `nn.nodes` changes, to make cached networks again.
_BATCH = 8
_COVERS = 5  # along each side, for `attention`


class Grader:
    def __init__(self, path: Path, device: str = "cpu") -> None:
        self.facts, arrays = read_model_file(path, "grader", "svm.")
        self.names: list[str] = self.facts["names"]
        self.digest, self._svm = file_digest(path), Svm(**arrays)
        self._choice = Choice(self.facts["nodes"], self.facts["with_spread"])
        module = "wgmg_yolo.appearance.network"  # imports torch, which a cached network does not need
        version = [_GRAPH_VERSION, self.digest]
        self._network = load_network("grader", version, lambda: import_module(module).blueprint(path), device)

    def picture(self, image: np.ndarray) -> np.ndarray:
        return squared(image, self.facts["side"], self.facts["mask_background"])

    def judge(self, pictures: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """(N, grades) probabilities, and (N,) whether each picture resembles those that the grader learned from."""
        waiting, results = iter(pictures), [(np.zeros((0, len(self.names))), np.zeros(0, bool))]
        while batch := list(islice(waiting, _BATCH)):
            results.append(self._svm.judge(self._choice.vectors(self._network(np.stack(batch)))))
        chances, familiar = map(np.concatenate, zip(*results, strict=True))
        return chances, familiar

    def grade_objects(self, image: np.ndarray, objects: Instances) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Each one's grade, its probability and any doubt. Each is framed as the training photos were."""
        facts, everything = self.facts, Patch(0, 0, objects.union())

        def shown(patch: Patch) -> np.ndarray:
            box = square_around(patch, facts["fill"])
            erased = ~patch.within(box) & (facts["mask_background"] | (facts["alone"] & everything.within(box)))
            return portrait(image, box, facts["side"], erased, facts["background"])

        chances, familiar = self.judge(map(shown, objects))
        return chances.argmax(1), chances.max(1), list(map(doubt, chances.max(1), familiar))

    def attention(self, picture: np.ndarray) -> np.ndarray:
        """Where the grader looks: a map of 0 to 1, high where blurring the picture moves its grade's odds most."""
        side, blurred = len(picture), cv2.blur(picture, (len(picture) // 3,) * 2)
        covers = [cv2.resize(one.reshape(_COVERS, _COVERS), (side, side))[..., None] for one in np.eye(_COVERS**2)]
        chances = self.judge(
            [picture, *((picture * (1 - cover) + blurred * cover).astype(np.uint8) for cover in covers)]
        )[0]
        own = chances[:, chances[0].argmax()].clip(1e-9, 1 - 1e-9)
        odds = np.log(own / (1 - own))
        drops = cv2.resize(
            np.abs(odds[0] - odds[1:]).reshape(_COVERS, _COVERS), (side, side), interpolation=cv2.INTER_CUBIC
        )
        return drops.clip(0) / max(drops.max(), 1e-6)


def doubt(probability: float, familiar: bool) -> str:
    """Why a person should check this grade; empty if there is no reason."""
    if not familiar:
        return "unlike the photos that the grader learned from"
    return "between two grades" if probability < SURE else ""
