"""`images/` with `masks/`: a picture for each photo, whose values or colours are classes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import read_shape, read_values
from wgmg_yolo.core.sources import is_photo, walk
from wgmg_yolo.formats.pairing import pair_photos

_MOST_CLASSES = 32
_WHITE = 0xFFFFFF

Masked = tuple[str, Path, Callable[[], np.ndarray]]
"""A photo's name, its file, and a reader of its (H, W) uint8 classes, where 0 is sound."""


def read_masked(root: Path, classes: Mapping[str, str] | None) -> tuple[list[str], list[Masked]]:
    """The class names, and the photos. `classes` gives each name's value in the masks: `3`, or a colour `0,0,255`."""
    photos, masks = ([path for path in walk(root / part) if is_photo(path)] for part in ("images", "masks"))
    names = [photo.relative_to(root / "images").as_posix() for photo in photos]
    plain_names = [
        mask.relative_to(root / "masks").with_stem(mask.stem.removesuffix("_mask")).as_posix() for mask in masks
    ]
    paired = pair_photos(names, plain_names)
    if not photos or len(paired) < len(photos):
        lone = next((name for index, name in enumerate(names) if index not in paired), "images/")
        raise UsageError(f"{lone} has no mask of the same name in {root / 'masks'}; a sound photo needs a black one")
    seen: Counter[int] = Counter()
    for index, photo in enumerate(photos):
        values, frame = _values(masks[paired[index]]), read_shape(photo)[0]
        if values.shape != frame:
            sizes = [f"{width} x {height} px" for height, width in (values.shape, frame)]
            raise UsageError(f"the mask {masks[paired[index]]} has {sizes[0]}, but its photo has {sizes[1]}")
        seen.update(dict(zip(*(part.tolist() for part in np.unique(values, return_counts=True)), strict=True)))
    by_name = {name: _parsed(value) for name, value in classes.items()} if classes else _classes(root, seen)
    if absent := [name for name, value in by_name.items() if value not in seen and len(seen) <= _MOST_CLASSES]:
        raise UsageError(f"no mask has the value of {absent[0]}; they have {_listed(seen)}")
    read = partial(_classed, list(by_name.values()), len(seen) > _MOST_CLASSES)
    return list(by_name), [
        (names[index], photo, partial(read, masks[paired[index]])) for index, photo in enumerate(photos)
    ]


def _values(path: Path) -> np.ndarray:
    """Each pixel's colour as one number. A grey value v is the colour v, v, v."""
    return read_values(path).astype(np.int32) @ (0x10000, 0x100, 1)


def _parsed(text: str) -> int:
    parts = [part.strip() for part in text.split(",")]
    if len(parts) not in {1, 3} or not all(part.isdecimal() and int(part) < 256 for part in parts):
        raise UsageError(f"{text!r} is neither a mask value like 2 nor a colour like 0,0,255")
    return int.from_bytes(map(int, parts * (3 // len(parts))))


def _listed(seen: Counter[int]) -> str:
    colours = [tuple(value.to_bytes(3)) for value, _ in seen.most_common(8)]
    return "; ".join(",".join(map(str, colour[: 1 if len(set(colour)) == 1 else 3])) for colour in colours)


def _classes(root: Path, seen: Counter[int]) -> dict[str, int]:
    """Where the masks leave no doubt: one value, white with soft edges, or small whole numbers."""
    marks = sorted(seen.keys() - {0})
    if not marks:
        raise UsageError(f"every mask in {root / 'masks'} is black, so there is no defect to learn")
    if len(marks) == 1:
        return {"defect": marks[0]}
    greys = all(value % 0x10101 == 0 for value in marks)
    if greys and marks[-1] // 0x10101 < _MOST_CLASSES:
        return {f"defect {value // 0x10101}": value for value in marks}
    stark = sum(count for value, count in seen.items() if not 32 < value >> 16 < 224)
    if greys and len(seen) > _MOST_CLASSES and stark > 0.95 * seen.total():
        return {"defect": _WHITE}
    raise UsageError(f"the masks have the values {_listed(seen)}; say which are defects, as in --class rot=0,0,255")


def _classed(wanted: Sequence[int], blurred: bool, path: Path) -> np.ndarray:
    """In masks that JPEG or smoothing has `blurred`, a pixel belongs to a class that lies within half the range."""
    values, classes = _values(path), []
    for value in wanted:
        gaps = [np.abs((values >> shift & 255) - (value >> shift & 255)) for shift in (16, 8, 0)]
        classes.append(np.max(gaps, axis=0) < (128 if blurred else 1))
    return np.select(classes, range(1, len(wanted) + 1)).astype(np.uint8)
