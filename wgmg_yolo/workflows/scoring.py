"""One set of results beside the truth, photo by photo."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.formats.answers import Answer
from wgmg_yolo.formats.labels import Dataset, Entry, Marks
from wgmg_yolo.formats.pairing import pair_classes
from wgmg_yolo.metrics.matching import tally_points
from wgmg_yolo.metrics.photo_score import PhotoScore, score_outlines
from wgmg_yolo.workflows.results import Result, Results

Truth = Entry | Answer


class Scored(NamedTuple):
    """A photo's score, with what is needed to draw it."""

    score: PhotoScore
    photo: Path | None = None
    true: Instances | np.ndarray | None = None  # outlines or points
    found: Instances | None = None


@dataclass(frozen=True)
class Scorer:
    dataset: Dataset | None  # None where the truth is a sheet
    results: Results
    confidence: float  # from which a detection is counted
    floor: float  # from which AP ranks it
    cap: int | None
    ignored: Collection[int]  # classes of the truth, whose objects become crowds

    @property
    def classes(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The names, and the index among them of each class of the truth and of the results."""
        if self.dataset is None:
            return [], np.zeros(0, np.int32), np.zeros(0, np.int32)
        kept = [index for index in range(len(self.dataset.names)) if index not in self.ignored]
        names, true, found = pair_classes([self.dataset.names[index] for index in kept], self.results.names)
        of_truth = np.zeros(len(self.dataset.names), np.int32)
        of_truth[kept] = true
        return names, of_truth, np.array(found, np.int32)

    def scored(self, pairs: Sequence[tuple[Truth, Result | None]]) -> Iterator[Scored]:
        """A photo with no result is one in which nothing was found."""
        classes = self.classes
        for truth, result in pairs:
            marks = result.load() if result and result.load else None
            marks = marks and marks.taken(marks.objects.scores >= np.float32(self.floor))
            if isinstance(truth, Entry):
                yield self._against_outlines(truth, result, marks, *classes)
            else:
                yield self._against_answer(truth, result or Result("", count=0), marks)

    def _against_outlines(
        self,
        entry: Entry,
        result: Result | None,
        found: Marks | None,
        names: Sequence[str],
        of_truth: np.ndarray,
        of_results: np.ndarray,
    ) -> Scored:
        name = f"{entry.split}/{entry.name}" if entry.split else entry.name
        true = entry.load()
        left_out = np.isin(true.objects.classes, list(self.ignored))
        if not self.results.names:  # a sheet of counts
            count = result.count if result else 0
            return Scored(PhotoScore(name, None if count is None else (int((~left_out).sum()), count)))
        found = found or Marks.of(Instances.empty(entry.frame))
        if found.objects.frame != entry.frame:
            sizes = [f"{width} x {height} px" for height, width in (entry.frame, found.objects.frame)]
            raise UsageError(f"{entry.name} has {sizes[0]} in the truth, but {sizes[1]} in the results")
        # A crowd excuses only detections of its own class, so an ignored object stands as one for each class.
        excused = [_classed(true.objects[left_out], np.full_like(of_truth, index)) for index in range(len(names))]
        crowds = Instances.concatenate([_classed(true.crowds, of_truth), *excused])
        true = true.taken(~left_out)
        true = true._replace(objects=_classed(true.objects, of_truth), crowds=crowds)
        found = found._replace(objects=_classed(found.objects, of_results))
        score = score_outlines(name, true, found, len(names), self.confidence, self.cap)
        return Scored(score, entry.photo or (result.photo if result else None), true.objects, found.objects)

    def _against_answer(self, answer: Answer, result: Result, marks: Marks | None) -> Scored:
        found = marks.objects[marks.objects.scores >= np.float32(self.confidence)] if marks else None
        count = result.count if found is None else len(found)
        points = None
        if answer.points is not None and self.results.names:
            points = tally_points(answer.points, Instances.empty((1, 1)) if found is None else found)
        score = PhotoScore(
            answer.name,
            None if answer.count is None or count is None else (answer.count, count),
            (answer.grade.casefold(), (result.grade or "(none)").casefold()) if answer.grade else None,
            points,
        )
        return Scored(score, result.photo, answer.points, found)


def _classed(objects: Instances, index_of: np.ndarray) -> Instances:
    classes = index_of[objects.classes]
    return objects if np.array_equal(classes, objects.classes) else replace(objects, classes=classes)
