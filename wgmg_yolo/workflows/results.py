"""What `wgmg eval` scores: a run, a file of predictions or a sheet, or a model that is run on the truth's photos."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from wgmg_yolo.core.images import read_or_refuse
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.formats.answers import SHEET_SUFFIXES, read_answers
from wgmg_yolo.formats.labels import Dataset, Entry, Marks
from wgmg_yolo.runtime.model import TrainedModel
from wgmg_yolo.workflows.datasets import open_dataset


@dataclass(frozen=True)
class Result:
    """For one photo."""

    path: str  # as much of the photo's path as is known
    photo: Path | None = None
    load: Callable[[], Marks] | None = None
    count: int | None = None  # where there are no masks to count
    grade: str | None = None


@dataclass(frozen=True)
class Results:
    names: Sequence[str]  # of the classes
    photos: Sequence[Result]
    description: dict[str, Any] = field(default_factory=dict)


def path_of(entry: Entry) -> str:
    return entry.photo.as_posix() if entry.photo else "/".join(filter(None, [entry.split, entry.name]))


def read_results(path: Path, truth: Dataset | None) -> Results:
    """Masks from any dataset or run; counts and grades from a sheet, or from a run's own table."""
    tables = [path] if path.suffix.lower() in SHEET_SUFFIXES else [path / "images.csv", path / "grades.csv"]
    table = next(filter(Path.is_file, tables), None)
    answers = {answer.name: answer for answer in read_answers(table)} if table else {}
    description = {"predictions": path.name}
    if table in {path, path / "grades.csv"}:
        photos = [Result(one.name, count=one.count, grade=one.grade) for one in answers.values()]
        return Results([], photos, description)
    dataset = open_dataset(path, truth)
    grades = {name: answer.grade for name, answer in answers.items()}
    photos = [Result(path_of(one), one.photo, one.load, grade=grades.get(one.name)) for one in dataset.entries]
    return Results(dataset.names, photos, description | {"prediction_notes": dict(+dataset.notes)})


def model_results(model: TrainedModel, photos: Sequence[Path], floor: float) -> Results:
    """Each photo is run when its result is asked for, exactly as `wgmg inspect` would run it."""
    results = [Result(photo.as_posix(), photo, partial(_predict, model, photo, floor)) for photo in photos]
    return Results(model.names, results, model.identity)


def _predict(model: TrainedModel, photo: Path, floor: float) -> Marks:
    found, unsure = model.segment_with_unsure(read_or_refuse(photo), floor)
    return Marks.of(Instances.concatenate([found.objects, unsure]))
