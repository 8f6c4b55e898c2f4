"""From what the user names (files, folders, arrays) to a list of photos with distinct names."""

from __future__ import annotations

import glob
import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.files import file_digest
from wgmg_yolo.core.images import PHOTO_SUFFIXES, image_from_array, read_image

PathLike = str | os.PathLike[str]
Source = PathLike | np.ndarray
Sources = Source | Sequence[Source]

OUTPUT_MARKER = ".wgmg"
"""A file in each folder that we write, so that our overlays are never taken for photos."""
_LITTER = {"__macosx", "@eadir", "#recycle", "@recycle", "$recycle.bin", "system volume information", "lost+found"}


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


def files_of(photos: Iterable[Photo]) -> list[Path]:
    return [photo.content for photo in photos if isinstance(photo.content, Path)]


def listed(sources: Sources) -> Sequence[Source]:
    return [sources] if isinstance(sources, str | os.PathLike | np.ndarray) else sources


def find_photos(sources: Sources) -> tuple[list[Photo], int]:
    """The photos in the order given (sorted within a folder), and the number of other files passed over."""
    depths: dict[Path, int] = {}  # how many trailing parts of each path make its name
    contents: list[Path | np.ndarray] = []
    ignored = 0
    for source in (match for one in listed(sources) for match in _matches(one)):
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


def _matches(source: Source) -> Sequence[Source]:
    """What a pattern such as `photos/**/*.jpg` stands for, since neither Python nor a Windows shell expands one."""
    if isinstance(source, np.ndarray) or os.path.lexists(pattern := Path(source).expanduser()):
        return [source]
    above = next(folder for folder in [*pattern.parents, Path()] if os.path.isdir(folder))  # noqa: PTH112
    found = sorted(glob.glob(str(pattern.relative_to(above)), root_dir=above, recursive=True))  # noqa: PTH207
    wanted = [
        name for name in map(Path, found) if not any(_is_litter(above / part) for part in [name, *name.parents][:-1])
    ]
    return [above / name for name in wanted] or [source]


def folded(name: str) -> str:
    """The form in which two names are compared. macOS may store `å` as two characters, where a keyboard types one."""
    return unicodedata.normalize("NFKC", name).casefold()


def picture_names(names: Sequence[str]) -> dict[str, str]:
    """A JPEG name for each photo, distinct even where letter case is ignored: `a.png` beside `a.jpg` is `a.png.jpg`."""
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in names}
    uses = Counter(folded(stem) for stem in stems.values())
    pictures, taken = {}, set()
    for name, stem in stems.items():
        stem = stem if uses[folded(stem)] == 1 else name
        while folded(stem) in taken:
            stem += "_"
        taken.add(folded(stem))
        pictures[name] = f"{stem}.jpg"
    return pictures


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith(".")


def _is_litter(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name.casefold() in _LITTER or (folder / OUTPUT_MARKER).exists()


def walk(folder: Path, visited: set[Path] | None = None) -> Iterator[Path]:
    """The files in a folder and below, sorted. Hidden and system folders and our own outputs are passed over."""
    visited = set() if visited is None else visited
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            yield path
        elif not (_is_litter(path) or path.resolve() in visited):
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
