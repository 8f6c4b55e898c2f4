"""A model from the station's photos and corrections, and colour references from its lots."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import wgmg_yolo
from wgmg_yolo.formats.coco import Annotation, to_annotations, write_coco
from wgmg_yolo.grading.assess import UNCLASSIFIED
from wgmg_yolo.station.database import Database, Row
from wgmg_yolo.station.editor import stored_result
from wgmg_yolo.station.requests import Calibration, Refusal, Teaching
from wgmg_yolo.station.shelf import Shelf
from wgmg_yolo.workflows.photos import Progress

_HELD_SHARE, _MOST_COMPARED, _MOST_TAUGHT = 1 / 3, 20, 400  # of the corrected samples; photos; photos


def divide_photos(database: Database, profile: str) -> tuple[list[Row], list[Row]]:
    """Photos to learn from, and corrected photos to compare on. A doubtful photo that nobody corrected is not used.

    A sample keeps its side for good, so that no model is ever compared on a photo that any model has learned from.
    """
    photos = database(
        "SELECT *, EXISTS (SELECT 1 FROM corrections WHERE photo = photos.id AND NOT undone) AS corrected FROM photos "
        "WHERE status IN ('ok', 'check') AND json_extract(settings, '$.profile') = ? ORDER BY id",
        profile,
    )
    samples: dict[object, list[Row]] = defaultdict(list)
    first_take: dict[Any, Any] = {}
    for photo in photos:
        first_take[photo["id"]] = first_take.get(photo["retake_of"], photo["id"])
        samples[(photo["lot"], photo["sample"]) if photo["sample"] else first_take[photo["id"]]].append(photo)
    usable = {
        key: [
            one
            for one in views
            if not one["replaced"]
            and (one["corrected"] or one["status"] == "ok")
            and UNCLASSIFIED not in one["result"]["names"]
        ]
        for key, views in samples.items()
    }
    sides = {
        key: next((one["held_out"] for one in views if one["held_out"] is not None), None)
        for key, views in samples.items()
    }
    checked = [key for key, views in usable.items() if any(one["corrected"] for one in views)]
    lacking = max(1, int(_HELD_SHARE * len(checked))) - sum(sides[key] == 1 for key in checked)
    sides |= dict.fromkeys([key for key in checked[::-1] if sides[key] is None][: max(lacking, 0)], 1)
    taught = [one for key, views in usable.items() if not sides[key] for one in views]
    held = [one for key, views in usable.items() if sides[key] for one in views if one["corrected"]]
    if not (held and any(one["result"]["count"] for one in taught)):
        raise Refusal(
            409,
            f"teaching needs two samples with the profile {profile}, and a new one corrected or confirmed",
        )
    # The corrected and the newest first, where there are too many.
    taught, held = sorted(taught, key=lambda one: (one["corrected"], one["id"]))[-_MOST_TAUGHT:], held[-_MOST_COMPARED:]
    for side, members in enumerate((taught, held)):
        database(
            "UPDATE photos SET held_out = ? WHERE id IN (SELECT value FROM json_each(?))",
            side,
            [one["id"] for one in members],
        )
    return taught, held


def teach(
    database: Database, shelf: Shelf, root: Path, scratch: Path, job: int, request: Teaching, progress: Progress
) -> dict[str, Any]:
    taught, held = divide_photos(database, request.profile)
    # Photos that a model with other classes inspected cannot be mixed in.
    names = Counter(tuple(one["result"]["names"]) for one in held).most_common(1)[0][0]
    taught, held = ([one for one in side if tuple(one["result"]["names"]) == names] for side in (taught, held))

    def labels(photos: Sequence[Row]) -> Iterator[tuple[str, Sequence[int], list[Annotation]]]:
        for photo in photos:
            found = stored_result(database, photo)[0].load()
            crowds = [one | {"iscrowd": 1} for one in to_annotations(found.unexplained)]
            yield str(root / "photos" / photo["file"]), found.objects.frame, to_annotations(found.objects) + crowds

    splits = {
        str(root / "photos" / one["file"]): split for split, side in (("train", taught), ("val", held)) for one in side
    }
    write_coco(scratch / "set" / "labels.json", names, labels([*taught, *held]), splits)
    learned = wgmg_yolo.learn(
        scratch / "set", scratch / "learned", minutes=request.minutes, device=shelf.device, progress=progress
    )

    name, current = f"{request.profile}-{job}.pt", shelf.history(request.profile)[-1]
    result: dict[str, Any] = {"profile": request.profile, "taught": len(taught), "held_out": len(held), "models": []}
    for model, path in ((current, shelf.file("model", current)), (name, learned.model)):
        run, photos = scratch / f"run-{len(result['models'])}", [root / "photos" / one["file"] for one in held]
        profile = shelf.file("profile", request.profile)
        wgmg_yolo.inspect(photos, run, model=path, profile=profile, device=shelf.device, progress=progress)
        metrics = wgmg_yolo.evaluate(scratch / "set", pred=run, split="val")[0].metrics
        result["models"].append({"model": model, **{key: metrics[key] for key in ("f1", "count_mae", "count_bias")}})
    learned.model.replace(shelf.models / name)
    return result


def lot_files(database: Database, root: Path, request: Calibration) -> dict[str, list[Path]]:
    if len(set(request.classes.values())) < len(request.classes) or "" in request.classes:
        raise Refusal(400, "each class needs a name, and a lot of its own")
    files = {}
    for name, lot in request.classes.items():
        rows = database("SELECT file FROM photos WHERE lot = ? AND NOT replaced AND status != 'error'", lot)
        if not (lot and rows):
            raise Refusal(409, f"the lot {lot!r}, for the class {name}, has no photos")
        files[name] = [root / "photos" / row["file"] for row in rows]
    return files


def calibrate_from_lots(
    database: Database, shelf: Shelf, root: Path, scratch: Path, request: Calibration, progress: Progress
) -> dict[str, Any]:
    base, model = shelf.file("profile", request.profile), shelf.file("model", shelf.history(request.profile)[-1])
    files, draft = lot_files(database, root, request), scratch / f"{request.name}.yaml"
    fitted = wgmg_yolo.calibrate(files, draft, profile=base, model=model, device=shelf.device, progress=progress)
    draft.replace(shelf.profiles / draft.name)
    return {
        "profile": request.name,
        "accuracy": {name: round(float(share), 4) for name, share in fitted.accuracy.items()},
    }
