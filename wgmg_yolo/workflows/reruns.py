"""Running into a folder that holds an earlier run, without losing it or a person's changes to it."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.files import file_digest, keep_earlier, write_json
from wgmg_yolo.core.sources import Photo, files_of
from wgmg_yolo.report.records import record_name, usable_record

logger = logging.getLogger(__name__)
_TABLES = ("images.csv", "objects.csv", "bunches.csv", "lots.csv")


def begin_run(folder: Path, photos: Sequence[Photo]) -> None:
    """Removes the earlier run's tables, which must not pass for this one's if it stops. Its records stay."""
    before = usable_record(folder / "run.json")
    if earlier := before.get("records"):
        if not _shares_a_photo(before, photos):
            raise UsageError(
                f"{folder} holds the results of other photos, such as {min(earlier)}; choose another folder"
            )
        if dropped := earlier.keys() - {photo.name for photo in photos}:
            logger.info(
                "The new tables leave out %d of the earlier run's photos, such as %s", len(dropped), min(dropped)
            )
    keep_edited_tables(folder)
    for name in (*_TABLES, "instances.json", "report.html"):
        (folder / name).unlink(missing_ok=True)
    if before:
        write_json(folder / "run.json", before | {"finished": False, "tables": {}}, indent=2)


def keep_edited_tables(folder: Path) -> None:
    for name, digest in usable_record(folder / "run.json").get("tables", {}).items():
        if name in _TABLES and (folder / name).exists() and file_digest(folder / name) != digest:
            logger.info("%s was edited, so it is kept as %s", name, keep_earlier(folder / name))


def end_run(folder: Path, description: dict[str, Any]) -> None:
    """The last thing written."""
    tables = {name: file_digest(folder / name) for name in _TABLES if (folder / name).exists()}
    write_json(folder / "run.json", description | {"finished": True, "tables": tables}, indent=2)


def _shares_a_photo(run: dict[str, Any], photos: Sequence[Photo]) -> bool:
    """By its place, or if it has been moved, by its content."""
    if not set(run["photos"].values()).isdisjoint(map(str, files_of(photos))):
        return True
    records = set(run["records"].values())
    for photo in photos:
        with suppress(PhotoError):
            if record_name(photo, run["segmenter"]) in records:
                return True
    return False
