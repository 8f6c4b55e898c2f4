"""Writing labelled photos as a YOLO-seg dataset."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import file_digest, write_json
from wgmg_yolo.core.images import PADDING, PHOTO_SUFFIXES
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.core.sources import Photo, picture_names
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample

MANIFEST = ".written.json"  # in labels/: the digest of each label file as we wrote it

T = TypeVar("T")


@dataclass(frozen=True)
class LabelledPhoto:
    photo: Photo
    count: int
    load: Callable[[], Segmentation]

    def read(self) -> tuple[np.ndarray, Segmentation]:
        """The labels, and the photo with unexplained foreground greyed out, so that it is not taught as background."""
        image, labels = self.photo.read(), self.load()
        return _greyed(image, labels.unexplained, labels.objects), labels


def _greyed(image: np.ndarray, regions: Instances, spared: Instances) -> np.ndarray:
    if not len(regions):
        return image
    margin = int(regions.typical_size / 4) | 1  # A region's rim was opened away when it was found.
    covered = cv2.dilate(regions.union().view(np.uint8), np.ones((margin, margin), np.uint8)).view(bool)
    return np.where((covered & ~spared.union())[..., None], np.array(PADDING, np.uint8), image)


def hold_out(photos: Sequence[T], has_objects: Sequence[bool]) -> tuple[list[T], list[T]]:
    """Training and held-out photos. A fifth of those with objects is held out, from the end; none of a single one."""
    candidates = np.flatnonzero(has_objects)
    held = set(candidates[::-1][: max(1, round(len(candidates) / 5))].tolist() if len(candidates) > 1 else [])
    return [p for i, p in enumerate(photos) if i not in held], [p for i, p in enumerate(photos) if i in held]


def write_photos(root: Path, labelled: Sequence[LabelledPhoto], names: Sequence[str]) -> Path:
    """Whole upright photos. With only one that has objects, the validation split is the training split."""
    files = picture_names([one.photo.name for one in labelled])
    shuffled = [labelled[index] for index in np.random.default_rng(0).permutation(len(labelled))]
    training, held_out = hold_out(shuffled, [one.count > 0 for one in shuffled])
    with replacing_dataset(root) as draft:
        for split, members in (("train", training), ("val", held_out)):
            for one in members:
                image, labels = one.read()
                write_sample(draft, split, files[one.photo.name].removesuffix(".jpg"), image, labels.objects)
    return write_data_yaml(root, names, "val" if held_out else "train")


def check_unedited(root: Path) -> None:
    """Refuses to go on where that would replace labels that a person has corrected, added or removed."""
    manifest = root / "labels" / MANIFEST
    if manifest.exists():
        changed = _digests(root).items() ^ json.loads(manifest.read_bytes()).items()
        if changed:
            raise UsageError(f"{root / min(changed)[0]} was changed after labelling; to keep it, choose another folder")


@contextmanager
def replacing_dataset(root: Path) -> Iterator[Path]:
    """A draft folder, whose `images` and `labels` replace the dataset's once they are complete."""
    draft = root / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    yield draft
    write_json(draft / "labels" / MANIFEST, _digests(draft))
    check_unedited(root)
    (root / "data.yaml").unlink(missing_ok=True)
    for part in ("labels", "images"):
        if (root / part).exists():
            (root / part).rename(draft / f"old-{part}")
    for part in ("images", "labels"):
        (draft / part).rename(root / part)
    shutil.rmtree(draft)


def _digests(root: Path) -> dict[str, str]:
    """Label files by content, and pictures by name."""
    labels = {path: file_digest(path) for path in (root / "labels").rglob("*.txt")}
    pictures = dict.fromkeys(
        (path for path in (root / "images").rglob("*") if path.suffix.lower() in PHOTO_SUFFIXES), ""
    )
    return {path.relative_to(root).as_posix(): digest for path, digest in (labels | pictures).items()}
