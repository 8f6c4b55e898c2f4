"""What every label reader returns: photos with their objects, and a tally of all that was skipped or altered."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import read_shape
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.core.limits import MOST_PIXELS, check_labelled

SPLITS = ("train", "val", "test")
_HELD_BYTES = 2**28  # of masks in memory; the rest of a large dataset is decoded again when it is asked for

Notes = Counter[str]
"""How often each thing was skipped or altered."""


class Marks(NamedTuple):
    """One photo's labels."""

    objects: Instances
    crowds: Instances  # regions whose objects are not outlined, so they are neither truth nor background
    boxes: np.ndarray  # (N, 4) x0, y0, x1, y1 and
    areas: np.ndarray  # (N,), as the file states them where it does, since COCO's AP is defined on those

    @classmethod
    def of(cls, objects: Instances, crowds: Instances | None = None) -> Marks:
        return cls(objects, objects[:0] if crowds is None else crowds, objects.boxes.astype(float), objects.areas)

    def taken(self, selection: np.ndarray) -> Marks:
        return Marks(self.objects[selection], self.crowds, self.boxes[selection], self.areas[selection])


@dataclass(frozen=True, eq=False)
class Entry:
    name: str  # with forward slashes; unique within its split
    photo: Path | None
    split: str | None
    frame: tuple[int, int]
    classes: np.ndarray
    diameters: np.ndarray
    load: Callable[[], Marks]
    number: object = None  # COCO's image id, by which a results file refers to it


@dataclass
class Dataset:
    source: Path
    form: str
    names: list[str] = field(default_factory=list)  # by class index
    entries: list[Entry] = field(default_factory=list)
    notes: Notes = field(default_factory=Counter)
    category_ids: dict[int, int] = field(default_factory=dict)  # the class index of each COCO category
    _held: int = 0

    def class_index(self, name: str) -> int:
        """Names that differ only in letter case or outer spaces are one class."""
        keys = [known.casefold() for known in self.names]
        if name.strip().casefold() not in keys:
            self.names.append(name.strip())
            return len(keys)
        return keys.index(name.strip().casefold())

    def add(
        self, name: str, photo: Path | None, split: str | None, read: Callable[[Notes], Marks], number: object = None
    ) -> None:
        """Reads the photo's labels now, so that a fault shows before any work is done."""
        marks = read(self.notes)
        orientation = _stored_orientation(name, photo, marks.objects.frame)
        if orientation:
            self.notes["photos whose labels ignored the EXIF rotation: labels turned upright"] += 1
            marks = _upright(marks, orientation)
        objects = marks.objects
        self._held += sum(mask.size for mask in objects.masks)
        load = (lambda: marks) if self._held < _HELD_BYTES else _again(read, orientation)
        self.entries.append(Entry(name, photo, split, objects.frame, objects.classes, objects.diameters, load, number))

    def having(self, entries: list[Entry]) -> Dataset:
        return replace(self, entries=entries, notes=self.notes.copy())

    @property
    def photos(self) -> list[tuple[str, Path | None]]:
        return [(entry.name, entry.photo) for entry in self.entries]

    def split(self, name: str | None) -> list[Entry]:
        return [entry for entry in self.entries if entry.split == name]

    def chosen(self, split: str) -> list[Entry]:
        """The split that a user names, such as `valid`, or `all`."""
        entries = self.entries if split == "all" else self.split(split_named(split) or split)
        if not entries:
            present = ", ".join([*filter(self.split, SPLITS), "all"])
            raise UsageError(f"{self.source} has no split {split!r}; choose from {present}")
        return entries

    def require_photos(self) -> None:
        if lost := [entry.name for entry in self.entries if entry.photo is None]:
            raise UsageError(f"{self.source}: {len(lost)} of its photos were not found beside it, such as {lost[0]}")


def split_named(text: str) -> str | None:
    """The split that a file or folder name speaks of: `valid_set`, `instances_train2017`."""
    found = set(re.findall(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])", text.casefold()))
    return found.pop() if len(found) == 1 else None


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Turns what a malformed file causes into an error that names `place`: the file, or the file and the object."""
    try:
        yield
    except KeyError as error:
        raise UsageError(f"{place}: {error} is missing") from error
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, RecursionError) as error:
        raise UsageError(f"{place}: {error}") from error


def checked_frame(height: object, width: object) -> tuple[int, int]:
    sides = [float(str(side)) for side in (height, width)]
    if not all(side.is_integer() and side > 0 for side in sides):
        raise ValueError(f"{width} x {height} px is not a photo's size")
    if sides[0] * sides[1] > MOST_PIXELS:
        raise ValueError(f"{width} x {height} px is over the limit of {MOST_PIXELS // 10**6} megapixels")
    return int(sides[0]), int(sides[1])


def checked_ring(values: object, frame: tuple[int, int]) -> np.ndarray:
    """A polygon as (K, 2) x, y. It may pass the frame, but not by more than the frame's own size."""
    numbers = np.asarray(values, float)
    if numbers.size % 2:
        raise ValueError(f"a polygon has {numbers.size} numbers, which are not pairs")
    ring = numbers.reshape(-1, 2)
    if not (np.abs(ring - np.divide(frame[::-1], 2)) <= 1.5 * max(frame)).all():
        raise ValueError(f"a point is not a number, or lies far outside the photo of {frame[1]} x {frame[0]} px")
    return ring


def check_rings(rings: Sequence[np.ndarray], frame: tuple[int, int]) -> None:
    """Before one photo's polygons are drawn."""
    check_labelled(len(rings), sum(np.ptp(ring.clip(0, frame[::-1]), axis=0).prod() for ring in rings))


def checked_score(value: object) -> float:
    score = 1.0 if value is None else float(str(value))
    if not 0 <= score <= 1:
        raise ValueError(f"the score {value} does not lie between 0 and 1")
    return score


def _again(read: Callable[[Notes], Marks], orientation: int | None) -> Callable[[], Marks]:
    return lambda: _upright(read(Counter()), orientation) if orientation else read(Counter())


def _stored_orientation(name: str, photo: Path | None, frame: tuple[int, int]) -> int | None:
    """The photo's EXIF orientation, if the labels were drawn on its pixels as they are stored."""
    if photo is None:
        return None
    upright, orientation = read_shape(photo)
    if upright == frame:
        return None
    if upright == frame[::-1] and orientation > 4:
        return orientation
    raise UsageError(
        f"the labels of {name} are for {frame[1]} x {frame[0]} px, but {photo} has {upright[1]} x {upright[0]}"
    )


def _upright(marks: Marks, orientation: int) -> Marks:
    """Orientations 5 to 8 are a transposition, followed by no flip, one across, both, or one down."""
    width, height = marks.objects.frame
    across, down = orientation in {6, 7}, orientation in {7, 8}

    def turned(patch: Patch) -> Patch:
        y0, x0, y1, x1 = patch.box
        mask = patch.mask.T[:: -1 if down else 1, :: -1 if across else 1].copy()
        return Patch(width - x1 if across else x0, height - y1 if down else y0, mask)

    objects, crowds = (
        Instances.from_patches((height, width), map(turned, part), part.scores, part.classes) for part in marks[:2]
    )
    return Marks.of(objects, crowds)


def note_empty(patches: Iterable[Patch], notes: Notes) -> None:
    """Tally the objects that `Instances.from_patches` leaves out."""
    notes.update("objects with no outline or no pixels: skipped" for patch in patches if not patch.mask.size)
