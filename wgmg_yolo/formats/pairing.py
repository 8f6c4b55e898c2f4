"""Which photo and which class of a result is which of the truth's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import PHOTO_SUFFIXES
from wgmg_yolo.core.sources import folded
from wgmg_yolo.formats.labels import split_named
from wgmg_yolo.formats.sheet import plain


def pair_photos(true: Sequence[str], found: Sequence[str]) -> dict[int, int]:
    """The index in `found` for each index in `true` that has one. Both are paths with forward slashes.

    File names must agree, but for their letter case and extension. Among namesakes, the folders decide.
    """
    by_stem = defaultdict(list)
    for index, path in enumerate(found):
        by_stem[_parts(path)[0]].append(index)
    likeness = {
        (index, other): _likeness(path, found[other])
        for index, path in enumerate(true)
        for other in by_stem[_parts(path)[0]]
    }
    paired: dict[int, int] = {}
    settled: dict[tuple[int, int], tuple[int, bool]] = {}  # how well each side's photo was paired
    for (index, other), alike in sorted(likeness.items(), key=lambda item: item[1], reverse=True):
        rivals = [settled[key] for key in ((0, index), (1, other)) if key in settled]
        if rivals and max(rivals) == alike:
            raise UsageError(f"several photos are named like {true[index]}; choose a split, or give their folders")
        if not rivals:
            paired[index], settled[0, index], settled[1, other] = other, alike, alike
    return paired


def _parts(path: str) -> list[str]:
    """The stem, then the folders from the innermost. macOS spells accents as separate characters."""
    pure = PurePosixPath(folded(path))
    stem = pure.stem if pure.suffix in PHOTO_SUFFIXES else pure.name
    return [stem, *(split_named(folder) or folder for folder in pure.parts[-2::-1])]


def _likeness(a: str, b: str) -> tuple[int, bool]:
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(_parts(a), _parts(b), strict=False))
    return len(list(shared)), PurePosixPath(a).suffix.lower() == PurePosixPath(b).suffix.lower()


def pair_classes(true: Sequence[str], found: Sequence[str]) -> tuple[list[str], list[int], list[int]]:
    """The classes of both sides, and each side's indices into them.

    Where no name is shared and one side has a single class, as with SAM's `object`, classes are not compared.
    """
    keys = [plain(name) or name for name in true]
    others = [plain(name) or name for name in found]
    if not set(keys) & set(others):
        if min(len(true), len(found)) > 1:
            raise UsageError(f"the truth's classes ({', '.join(true)}) are not the result's ({', '.join(found)})")
        return [true[0] if len(true) == 1 else "object"], [0] * len(true), [0] * len(found)
    extra = {key: name for key, name in zip(others, found, strict=True) if key not in keys}
    return [*true, *extra.values()], list(range(len(true))), [[*keys, *extra].index(key) for key in others]
