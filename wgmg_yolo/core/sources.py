"""From what the user names (files, folders, arrays) to a list of photos with distinct names."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.files import file_digest
from wgmg_yolo.core.images import PHOTO_SUFFIXES, image_from_array, read_image

Source = str | os.PathLike[str] | np.ndarray
Sources = Source | Sequence[Source]

OUTPUT_MARKER = ".wgmg"
"""A file in each folder that we write, so that our overlays are never taken for photos."""


@dataclass(frozen=True, eq=False)
class Photo:
    name: str  # with forward slashes; unique within a run
    content: Path | np.ndarray

    def read(self, at_least: int | None = None) -> np.ndarray:
        return read_image(self.content, at_least) if isinstance(self.content, Path) else image_from_array(self.content)

    def digest(self) -> str:
        if not isinstance(self.content, Path):
            return f"{self.content.shape}{hashlib.sha256(self.content.tobytes()).hexdigest()}"
        try:
            return file_digest(self.content)
        except OSError as error:
            raise PhotoError(f"cannot read the photo: {error.strerror}") from error


def listed(sources: Sources) -> Sequence[Source]:
    return [sources] if isinstance(sources, str | os.PathLike | np.ndarray) else sources


def find_photos(sources: Sources) -> tuple[list[Photo], int]:
    """The photos in the order given (sorted within a folder), and the number of other files passed over."""
    depths: dict[Path, int] = {}  # how many trailing parts of each path make its name
    contents: list[Path | np.ndarray] = []
    ignored = 0
    for source in listed(sources):
        if isinstance(source, np.ndarray):
            contents.append(source)
            continue
        root = Path(os.path.normpath(Path(source).expanduser().absolute()))
        if not root.exists():
            raise UsageError(f"{source} does not exist")
        for path in walk(root) if root.is_dir() else [root]:
            if not is_photo(path):
                ignored += 1
            elif path not in depths:
                depths[path] = max(1, len(path.parts) - len(root.parts))
                contents.append(path)
    if not contents:
        kinds = ", ".join(sorted(PHOTO_SUFFIXES))
        raise UsageError(f"no photos found ({ignored} other files); photos end in {kinds}")
    names = _distinct_names(depths)
    return [
        Photo(names[content] if isinstance(content, Path) else f"array-{index}", content)
        for index, content in enumerate(contents)
    ], ignored


def picture_names(names: Sequence[str]) -> dict[str, str]:
    """A JPEG name for each photo, distinct even where letter case is ignored: `a.png` beside `a.jpg` is `a.png.jpg`."""
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    pictures, taken = {}, set()
    for name, stem in stems.items():
        stem = stem if uses[stem.casefold()] == 1 else name
        while stem.casefold() in taken:
            stem += "_"
        taken.add(stem.casefold())
        pictures[name] = f"{stem}.jpg"
    return pictures


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith("._")


def walk(folder: Path, visited: set[Path] | None = None) -> Iterator[Path]:
    """The files in a folder and below, sorted. Hidden folders and our own outputs are passed over."""
    visited = set() if visited is None else visited
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            yield path
        elif not (path.name.startswith(".") or (path / OUTPUT_MARKER).exists() or path.resolve() in visited):
            yield from walk(path, visited)


def _distinct_names(depths: dict[Path, int]) -> dict[Path, str]:
    """Adds parent folders, one at a time, only to the names that collide."""
    while True:
        names = {path: "/".join(path.parts[1:][-depth:]) for path, depth in depths.items()}
        uses = Counter(names.values())
        growing = [path for path, name in names.items() if uses[name] > 1 and depths[path] < len(path.parts)]
        if not growing:
            break
        depths = depths | {path: depths[path] + 1 for path in growing}
    if max(uses.values(), default=1) > 1:
        raise UsageError(f"two drives both hold {uses.most_common(1)[0][0]}; run them separately")
    return names
