"""The one reader of labelled datasets. It tells the format from the files themselves."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from wgmg_yolo.core.documents import read_json
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.sources import OUTPUT_MARKER, PathLike, is_photo, walk
from wgmg_yolo.formats import wgisd
from wgmg_yolo.formats.coco import Locate, add_coco, read_results
from wgmg_yolo.formats.labelme import CLASS_LIST, add_labelme
from wgmg_yolo.formats.labels import Dataset, split_named
from wgmg_yolo.formats.yolo import read_bare_yolo, read_description, read_lines, read_yolo

_CERTH_LABELS, _CERTH_PHOTOS = "annotations/mimc_*_images.json", "images/multiple-instance-multiple-class"
_YAML = {".yaml", ".yml"}


def read_dataset(source: PathLike, truth: Dataset | None = None) -> Dataset:
    """A dataset's folder or file. With `truth`, also a COCO list of results that refers to it."""
    dataset = find_dataset(source, truth)
    if dataset is None:
        raise UsageError(f"{source} holds no labels in the LabelMe, COCO, YOLO-seg, CERTH or WGISD form")
    return dataset


def find_dataset(source: PathLike, truth: Dataset | None = None) -> Dataset | None:
    """None where there are no label files."""
    path = Path(os.path.normpath(Path(source).expanduser().absolute()))
    if not path.exists():
        raise UsageError(f"{source} does not exist")
    dataset = _from_folder(path) if path.is_dir() else _from_file(path, truth)
    if dataset is not None:
        if not dataset.entries:
            raise UsageError(f"{source} lists no photos")
        (split, name), uses = Counter((entry.split, entry.name) for entry in dataset.entries).most_common(1)[0]
        if uses > 1:
            raise UsageError(f"{source}: {name} is labelled twice" + f" in {split}" * bool(split))
    return dataset


def _from_file(path: Path, truth: Dataset | None) -> Dataset | None:
    if path.suffix.lower() in _YAML:
        description = read_description(path)
        return read_yolo(path, description) if description else None
    if path.suffix.lower() != ".json":
        return None
    content = read_json(path)
    if isinstance(content, list) and truth:
        return read_results(path, content, truth)
    if _is_labelme(content):
        return _labelme(path.parent, [path], [])
    if _is_coco(content):
        root = path.parents[1] if "annotations" in path.parent.name.lower() else path.parent
        return _coco(path, root, {path: content})
    return None


def _from_folder(root: Path) -> Dataset | None:
    if certh := sorted(root.glob(_CERTH_LABELS)):
        dataset = _coco(root, root, {path: read_json(path) for path in certh})
        dataset.form = "certh"
        return dataset
    if all((root / name).is_file() for name in wgisd.LISTS.values()):
        return wgisd.read_wgisd(root)
    files = [path for path in walk(root) if not path.name.startswith(".")]
    yamls = {path: read_description(path) for path in files if path.parent == root and path.suffix.lower() in _YAML}
    if described := {path: description for path, description in yamls.items() if description}:
        if len(described) > 1 and root / "data.yaml" not in described:
            raise UsageError(f"{root} holds several dataset YAMLs; name one")
        path = root / "data.yaml" if len(described) > 1 else min(described)
        return read_yolo(path, described[path])
    is_ours = (root / OUTPUT_MARKER).exists() or (root / "summary.json").exists()  # A copy may lack hidden files.
    if is_ours and (root / "instances.json").is_file():
        return _from_file(root / "instances.json", None)

    pages, cocos = list[Path](), dict[Path, Any]()
    for path in (path for path in files if path.suffix.lower() == ".json"):
        content = read_json(path)
        pages += [path] * _is_labelme(content)
        cocos |= {path: content} if _is_coco(content) else {}
    if pages and cocos:
        raise UsageError(f"{root} holds both LabelMe files and the COCO file {min(cocos).name}; keep them apart")
    if pages:
        return _labelme(root, pages, [path for path in files if is_photo(path)])
    if cocos:
        return _coco(root, root, cocos)
    has_labels = any(path.suffix == ".txt" and root / "labels" in path.parents for path in files)
    return read_bare_yolo(root) if has_labels and (root / "images").is_dir() else None


def _is_labelme(content: object) -> bool:
    return isinstance(content, dict) and bool(content.keys() & {"shapes", "imagePath"})


def _is_coco(content: object) -> bool:
    return isinstance(content, dict) and len(content.keys() & {"images", "annotations", "categories"}) > 1


def _labelme(root: Path, pages: Sequence[Path], photos: Sequence[Path]) -> Dataset:
    dataset = Dataset(root, "labelme")
    if (root / CLASS_LIST).is_file():
        for name in read_lines(root / CLASS_LIST):
            if name not in {"__ignore__", "_background_"}:
                dataset.class_index(name)
    for path in pages:
        add_labelme(dataset, root, path, read_json(path))
    unlabelled = set(photos) - {Path(os.path.normpath(entry.photo)) for entry in dataset.entries if entry.photo}
    dataset.notes.update("photos with no label file: skipped" for _ in unlabelled)
    return dataset


def _coco(source: Path, root: Path, contents: dict[Path, Any]) -> Dataset:
    dataset = Dataset(source, "coco")
    for path, content in contents.items():
        split = split_named(path.stem) or (split_named(path.parent.name) if path.parent != source else None)
        add_coco(dataset, path, content, split, _locator(path, root))
    return dataset


def _holds_our_pictures(folder: Path) -> bool:
    return folder.name in {"overlays", "previews", "gaps"} and (folder.parent / OUTPUT_MARKER).exists()


def _locator(labels: Path, root: Path) -> Locate:
    """Looks in the usual places. Names recur across splits, so another split's folder is never one of them."""

    @cache
    def folders(split: str | None) -> list[Path]:
        patterns = (f"{_CERTH_PHOTOS}/*/", "images/", "images/*/", "*/images/", "*/")
        found = [
            labels.parent,
            labels.parent / "images",
            root,
            *(p for one in patterns for p in sorted(root.glob(one))),
        ]
        splits = {
            folder: {split_named(part) for part in folder.relative_to(root).parts} - {None}
            for folder in found
            if not any(map(_holds_our_pictures, (folder, folder.parent)))
        }
        usable = [folder for folder, named in splits.items() if not (split and named - {split})]
        return sorted(usable, key=lambda folder: split not in splits[folder])

    def locate(name: str, split: str | None) -> Path | None:
        places = (folder / part for part in (name, PurePosixPath(name).name) for folder in folders(split))
        return next((place for place in places if is_photo(place) and os.path.isfile(place)), None)  # noqa: PTH113

    return locate
