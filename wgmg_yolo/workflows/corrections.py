"""A person's corrections to one photo's result. Each is a small edit, so the machine's own result stays as it was."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypedDict

import cv2
import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.core.overlap import overlaps
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.formats.coco import Annotation, from_annotations, to_annotations
from wgmg_yolo.grading.assess import Assessor
from wgmg_yolo.report.records import Record, from_record, to_record

Pixel = tuple[int, int]


class Edit(TypedDict, total=False):
    """As JSON values. Indices are into the objects as the edits before it left them."""

    removed: list[int]
    added: list[Annotation]
    labelled: tuple[int, str]
    confirmed: bool  # A person has looked, so the segmenter's doubts are settled.


@dataclass(frozen=True)
class Corrected:
    found: Segmentation
    labels: list[str | None]  # the class or grade that a person gave each object

    @classmethod
    def replay(cls, machine: Record, edits: Sequence[Edit]) -> Corrected:
        found = from_record(machine)
        state = cls(found, [None] * len(found.objects))
        for edit in edits:
            state = state.after(edit)
        return state

    def after(self, edit: Edit) -> Corrected:
        found, labels, removed = self.found, list(self.labels), edit.get("removed", [])
        if "labelled" in edit:
            labels[edit["labelled"][0]] = edit["labelled"][1]
        added = from_annotations(edit.get("added", []), found.objects.frame)
        inherited = [labels[removed[0]] if removed else None] * len(added)  # by the halves of a split
        others = [part.without(overlaps(part, added, least=0.3).first) for part in (found.set_aside, found.unexplained)]
        found = replace(found, objects=Instances.concatenate([found.objects.without(removed), added]))
        found = replace(found, set_aside=others[0], unexplained=others[1])
        if edit.get("confirmed"):
            found = replace(found, unexplained=added[:0], doubts=[])
        return Corrected(found, [label for index, label in enumerate(labels) if index not in removed] + inherited)

    def record(self, image: np.ndarray, assessor: Assessor, names: Sequence[str]) -> Record:
        """Measured and graded anew. `names` are the segmenter's classes."""
        assessment = assessor.assess(image, self.found, names, labels=self.labels)[0]
        return to_record(self.found) | {"assessment": vars(assessment)}

    @cached_property
    def objects(self) -> Instances:
        return self.found.objects

    def at(self, point: Pixel) -> int | None:
        """The index of the smallest object on that pixel."""
        x, y = point
        boxed = ((self.objects.boxes[:, :2] <= point) & (self.objects.boxes[:, 2:] > point)).all(1)
        hits = [i for i in np.flatnonzero(boxed).tolist() if self.objects.patches[i].within((x, y, x + 1, y + 1)).any()]
        return min(hits, key=lambda index: self.objects.masks[index].size, default=None)

    def adding(self, patch: Patch) -> Edit:
        """It takes the commonest class, unless a colour rule or the person gives it another."""
        if not patch.mask.size:
            raise UsageError("SAM finds no object there; click nearer to its middle")
        return {"added": self._annotations([patch], int(np.bincount(self.objects.classes, minlength=1).argmax()))}

    def removing(self, point: Pixel) -> Edit:
        return {"removed": [self._required(point)]}

    def labelling(self, point: Pixel, label: str) -> Edit:
        return {"labelled": (self._required(point), label)}

    def splitting(self, first: Pixel, second: Pixel) -> Edit:
        """Along the line where discs that fill the mask around the two points would meet."""
        index = self._required(first)
        if first == second or self.at(second) != index:
            raise UsageError("to split an outline, click the middle of each of the two objects inside it")
        patch = self.objects.patches[index]
        depth = cv2.distanceTransform(np.pad(patch.mask, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
        rows, columns = np.indices(patch.mask.shape)
        points = np.subtract([first, second], patch[:2])
        apart = float(np.square(points[0] - points[1]).sum())
        radii = [float(depth[y, x]) for x, y in points]
        lead = np.clip(radii[0] ** 2 - radii[1] ** 2, -0.8 * apart, 0.8 * apart)
        squares = [(columns - x) ** 2 + (rows - y) ** 2 for x, y in points]
        nearer = squares[0] - squares[1] < lead
        halves = [patch._replace(mask=patch.mask & side).tight() for side in (nearer, ~nearer)]
        return {"removed": [index], "added": self._annotations(halves, int(self.objects.classes[index]))}

    def _required(self, point: Pixel) -> int:
        if (index := self.at(point)) is None:
            raise UsageError("there is no outlined object at that point")
        return index

    def _annotations(self, patches: Sequence[Patch], category: int) -> list[dict[str, Any]]:
        return to_annotations(Instances.from_patches(self.objects.frame, patches, classes=category))
