"""`wgmg audit`: how far to trust a run that has no labels, from a few small regions that a person counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.files import file_digest, write_json
from wgmg_yolo.core.images import read_image, write_jpeg
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.sources import PathLike
from wgmg_yolo.formats.sheet import plain, read_sheet
from wgmg_yolo.measure.shape import measure_shapes
from wgmg_yolo.metrics.audit import Estimate, count_error, draw_regions, true_shares
from wgmg_yolo.report.overlay import framed_region
from wgmg_yolo.report.records import FORMAT_VERSION, PhotoResult, photo_paths, read_record
from wgmg_yolo.report.tables import write_csv
from wgmg_yolo.tiling.plan import plan_grid
from wgmg_yolo.workflows.inspect import read_run

_REGION_SIDE = 5  # object diameters, which holds about 20 objects of a full tray


@dataclass(frozen=True)
class Audit:
    folder: Path
    regions: int
    result: dict[str, Any] | None  # what `audit.json` holds; None until the answers are there


def audit(run: PathLike, *, answers: PathLike | None = None, regions: int = 12, seed: int | None = None) -> Audit:
    """The first call writes pictures of random regions and a blank `answers.csv` into `run/audit`.

    Once that sheet is filled in, or another is given as `answers`, the next call estimates the run's error.
    """
    if regions < 4:
        raise UsageError(f"an interval needs at least 4 regions, not {regions}")
    root = Path(run).expanduser().absolute()
    records = {name: root / "records" / record for name, record in read_run(root)["records"].items()}
    photos = {name: PhotoResult.of(name, read_record(path), path) for name, path in records.items()}
    if not photos:
        raise UsageError(f"{run} has no photo that could be read")
    folder = root / "audit"
    names = max((photo.names for photo in photos.values()), key=len)
    columns = names if len(names) > 1 else ["count"]
    if not (folder / "regions.json").exists():
        if answers or (folder / "answers.csv").exists():
            raise UsageError(f"{folder} has no regions.json, so these answers belong to no regions")
        _draw(folder, photos, regions, np.random.default_rng(seed))
    plan = read_record(folder / "regions.json")
    if not (answers or (folder / "answers.csv").exists()):
        blank = ([number, *[None] * len(columns)] for number in range(1, len(plan["regions"]) + 1))
        write_csv(folder / "answers.csv", ["region", *columns], blank)
    paths = photo_paths(root)
    retaken = any(
        one["image"] in paths and file_digest(paths[one["image"]]) != one["sha256"] for one in plan["regions"]
    )
    if retaken or plan["photos"] != sorted(photos):
        raise UsageError(f"the run's photos have changed since {folder} was drawn; move that folder away to start anew")
    counts = _read_counts(
        Path(answers).expanduser() if answers else folder / "answers.csv", columns, len(plan["regions"])
    )
    if counts is None:
        return Audit(folder, len(plan["regions"]), None)
    result = _estimate(photos, names, plan["regions"], counts)
    write_json(folder / "audit.json", result, indent=2)
    return Audit(folder, len(counts), result)


def _inside(objects: Instances, boxes: np.ndarray, class_count: int) -> np.ndarray:
    """(boxes, classes): how many objects have their centroid in each box of a grid."""
    shapes = measure_shapes(objects)
    counts = np.zeros((len(boxes), class_count), int)
    lefts, tops = np.unique(boxes[:, 0]), np.unique(boxes[:, 1])
    cell = (np.searchsorted(tops, shapes.y, "right") - 1) * len(lefts) + np.searchsorted(lefts, shapes.x, "right") - 1
    np.add.at(counts, (cell, objects.classes), 1)
    return counts


def _draw(folder: Path, photos: dict[str, PhotoResult], count: int, random: np.random.Generator) -> None:
    cells, found = [], []
    for name, photo in photos.items():
        result = photo.load()
        side = round(_REGION_SIDE * result.objects.typical_size) or max(result.objects.frame) // 4 + 1
        boxes = plan_grid(result.objects.frame, side)
        cells += [{"image": name, "side": side, "cell": index, "box": box} for index, box in enumerate(boxes)]
        things = Instances.concatenate([result.objects, result.unexplained])
        found.append(_inside(things, np.array(boxes), len(photo.names)).sum(1))
    picked, chances = draw_regions(np.concatenate(found), count, random)
    drawn = [
        cells[index] | {"chance": chance}
        for index, chance in sorted(zip(picked.tolist(), chances.tolist(), strict=True))
    ]
    paths = photo_paths(folder.parent)
    for number, region in enumerate(drawn, 1):
        try:
            image = read_image(paths[str(region["image"])])
        except (KeyError, PhotoError):
            raise UsageError(f"{region['image']} is no longer where it was inspected") from None
        region["sha256"] = file_digest(paths[str(region["image"])])
        write_jpeg(folder / f"region-{number:02}.jpg", framed_region(image, region["box"], number), 92)
    plan = {"format_version": FORMAT_VERSION, "photos": sorted(photos), "regions": drawn}
    write_json(folder / "regions.json", plan, indent=2)


def _read_counts(path: Path, columns: Sequence[str], regions: int) -> np.ndarray | None:
    """(regions, classes), or None for a sheet that is still blank. A blank beside a number is 0."""
    headings = [plain(column) for column in columns]
    rows = read_sheet(path, ["region"], headings)
    if lacking := [column for column, heading in zip(columns, headings, strict=True) if heading not in rows[0].cells]:
        raise UsageError(f"{path} has no column headed {lacking[0]}")
    given: dict[int | None, list[int | None]] = {}
    for row in rows:
        number = row.whole_number("region")
        if number not in range(1, regions + 1) or number in given:
            raise UsageError(f"{row.place}: each region from 1 to {regions} has one row")
        given[number] = [row.whole_number(heading) for heading in headings]
    blank = [n for n in range(1, regions + 1) if all(count is None for count in given.get(n, ()))]
    if 0 < len(blank) < regions:  # Leaving out the hard ones would flatter the run.
        raise UsageError(f"{path}: region {blank[0]} has no answer; write 0 where there is nothing")
    return None if blank else np.array([[count or 0 for count in given[n]] for n in range(1, regions + 1)])


def _estimate(
    photos: dict[str, PhotoResult], names: Sequence[str], regions: Sequence[dict[str, Any]], true: np.ndarray
) -> dict[str, Any]:
    found = np.zeros_like(true)
    for row, region in zip(found, regions, strict=True):
        objects = photos[region["image"]].objects
        row[:] = _inside(objects, np.array(plan_grid(objects.frame, region["side"])), len(names))[region["cell"]]
    classes = [photo.record()["assessment"]["classes"] for photo in photos.values()]
    in_all = np.bincount(np.concatenate(classes).astype(int), minlength=len(names))
    chances = np.array([region["chance"] for region in regions])
    total, error = count_error(int(in_all.sum()), found.sum(1), true.sum(1), chances)
    result = {"count": int(in_all.sum()), "true_count": _plain(total, 1), "count_error": _plain(error, 4)}
    if len(names) > 1:
        shares = (in_all / max(in_all.sum(), 1)).tolist()
        result["classes"] = {
            name: {
                "share": round(share, 4),
                "true_share": _plain(estimate, 4),
                "share_error": _plain(Estimate(share - estimate.value, share - estimate.high, share - estimate.low), 4),
            }
            for name, share, estimate in zip(names, shares, true_shares(in_all, found, true, chances), strict=True)
        }
    rows = zip(regions, found.tolist(), true.tolist(), strict=True)
    return result | {"regions": [{"image": one["image"], "found": ours, "true": theirs} for one, ours, theirs in rows]}


def _plain(estimate: Estimate, digits: int) -> dict[str, float]:
    return {name: round(float(value), digits) for name, value in estimate._asdict().items()}
