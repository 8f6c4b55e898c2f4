"""What the station has seen: search, lots, trends, and exports."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wgmg_yolo import __version__
from wgmg_yolo.core.assessment import Assessment
from wgmg_yolo.core.files import plain_file_name
from wgmg_yolo.core.images import read_image, write_jpeg
from wgmg_yolo.core.sources import picture_names
from wgmg_yolo.grading.lots import View, judge_lots
from wgmg_yolo.grading.profile import Profile
from wgmg_yolo.grading.samples import Placing
from wgmg_yolo.measure.bunch import find_bunches
from wgmg_yolo.report.overlay import draw_overlay
from wgmg_yolo.report.page import close_ups, shown_photos, write_page
from wgmg_yolo.report.records import PhotoResult, write_record
from wgmg_yolo.report.tables import write_objects_csv, write_rows
from wgmg_yolo.station.database import Database, Row
from wgmg_yolo.station.editor import stored_result
from wgmg_yolo.station.requests import Refusal, Search

PAGE, MOST_LOTS = 100, 200


def summary(photo: Row) -> dict[str, Any]:
    """A photo as clients see it."""
    shown = ("id", "name", "lot", "sample", "mass_g", "received", "status", "seconds", "machine_count", "settings")
    result = photo["result"] or {"note": "", "count": None, "set_aside": None, "columns": {}, "shares": {}}
    return {name: photo[name] for name in shown} | {"replaced": bool(photo["replaced"])} | result


class History:
    def __init__(self, database: Database, photos: Path) -> None:
        self._database, self._photos = database, photos

    def search(self, wanted: Search, most: int = PAGE) -> list[Row]:
        """The newest first. Photos that a retake replaced are left out."""
        return self._database(
            "SELECT * FROM photos WHERE NOT replaced AND instr(casefold(name || ' ' || lot || ' ' || sample), ?1) "
            + ("AND lot = ?2 " if wanted.lot is not None else "AND ?2 IS NULL ")
            + "AND status = coalesce(?3, status) AND received >= ?4 AND id < ?5 ORDER BY id DESC LIMIT ?6",
            *(wanted.text.casefold(), wanted.lot, wanted.status, wanted.since, wanted.before or 2**62, most),
        )

    def everything(self, wanted: Search) -> Iterator[Row]:
        while page := self.search(wanted, 500):
            yield from page
            wanted = wanted.model_copy(update={"before": page[-1]["id"]})

    def lots(self, text: str = "", most: int = MOST_LOTS) -> list[dict[str, Any]]:
        named = self._database(
            "SELECT lot FROM photos WHERE lot != '' AND NOT replaced AND instr(casefold(lot), ?) "
            "GROUP BY lot ORDER BY max(id) DESC LIMIT ?",
            *(text.casefold(), most),
        )
        return [self.judged(self.search(Search(lot=row["lot"]), -1)) for row in named]

    def verdict(self, photo: Row) -> dict[str, Any]:
        """Of its lot, or of the photo alone where it has none."""
        return self.judged((photo["lot"] and self.search(Search(lot=photo["lot"]), -1)) or [photo])

    def judged(self, photos: Sequence[Row]) -> dict[str, Any]:
        """A row of `lots.csv`, by the limits that its newest photo was graded with."""
        newest = self._database(
            "SELECT context FROM records WHERE photo IN (SELECT value FROM json_each(?)) ORDER BY photo DESC LIMIT 1",
            [photo["id"] for photo in photos],
        )
        profile = Profile(**newest[0]["context"]["profile"]) if newest else Profile()
        views = [
            View(
                Placing(one["lot"] or "(no lot)", one["sample"] or f"\0{one['id']}", one["mass_g"]),
                one["status"] == "ok",
                one["count"] or 0,
                one["shares"],
            )
            for one in map(summary, photos)
        ]
        row = judge_lots(views, profile.limits, profile.grades)[0]
        return row | {"profile": photos[0]["settings"]["profile"], "received": photos[0]["received"]}

    def trends(self, wanted: Search) -> list[dict[str, Any]]:
        """For each day in UTC, the mean count and the pooled shares of its photos whose status is `ok`."""
        days: dict[str, Counter[Any]] = defaultdict(Counter)
        for photo in self.everything(wanted.model_copy(update={"status": "ok"})):
            day = days[photo["received"][:10]]
            day.update(photos=1, objects=photo["result"]["count"])
            for name, tally in photo["result"]["shares"].items():
                day.update(dict(zip(((name, "marked"), (name, "all")), tally or (0, 0), strict=True)))
        return [
            {"day": name, "photos": day["photos"], "mean_count": round(day["objects"] / day["photos"], 1)}
            | {
                f"{key[0]}_share": round(day[key[0], "marked"] / total, 5)
                for key, total in day.items()
                if key[1] == "all" and total
            }
            for name, day in sorted(days.items())
        ]

    def export(self, name: str, wanted: Search, photo: Row | None, folder: Path) -> Path:
        """Writes one of a run folder's files for the photos that match, or for one `photo`."""
        photos = [photo] if photo else list(self.everything(wanted))[::-1]
        if not photos:
            raise Refusal(404, "no photo matches")
        lots = [
            self.verdict(one)
            for one in {one["lot"] or one["id"]: one for one in photos if one["lot"] or photo}.values()
        ]
        if name == "images.csv":
            write_rows(folder / name, [_row(one) for one in map(summary, photos)])
        elif name == "lots.csv":
            write_rows(folder / name, lots, first=["lot"])
        else:
            self._write_from_records(name, photos, lots, folder)
        return folder / name

    def _write_from_records(self, name: str, photos: Sequence[Row], lots: Sequence[Row], folder: Path) -> None:
        if len({photo["settings"]["profile"] for photo in photos}) > 1:
            raise Refusal(409, "these photos have different profiles; choose one lot")
        results, files, context = [], {}, None
        for photo in photos:
            image = f"{photo['id']}-{plain_file_name(photo['name'])}"
            if photo["status"] in {"queued", "error"}:
                results.append(PhotoResult(image, "error", summary(photo)["note"] or "not inspected yet"))
                continue
            result, context = stored_result(self._database, photo)
            write_record(folder / f"{photo['id']}.json", result.record() | {"close_ups": []})  # for flat memory
            columns = {"lot": photo["lot"]} | result.columns
            results.append(replace(result, image=image, columns=columns, source=folder / f"{photo['id']}.json"))
            files[image] = self._photos / photo["file"]
        if context is None:
            raise Refusal(409, "none of these photos has a result")
        if name == "objects.csv":
            return write_objects_csv(folder, results)
        pictures, rules = picture_names([result.image for result in results]), context["profile"]["bunch"]
        for result in shown_photos(results):
            record, final, pixels = result.record(), result.load(), read_image(files[result.image])
            assessment, bunches = (
                Assessment(**record["assessment"]),
                find_bunches(final.objects, rules["hole_px"]) if rules else [],
            )
            write_jpeg(
                folder / "overlays" / pictures[result.image], draw_overlay(pixels, final, assessment, bunches), 85
            )
            write_record(Path(str(result.source)), record | {"close_ups": close_ups(pixels, final, assessment)})
        write_page(folder, results, lots, context | {"product_version": __version__, "lots": None})


def _row(photo: dict[str, Any]) -> dict[str, Any]:
    columns = (
        "status",
        "note",
        "count",
        "machine_count",
        "set_aside",
        "lot",
        "sample",
        "mass_g",
        "received",
        "seconds",
    )
    first = {"id": photo["id"], "image": photo["name"], **{name: photo[name] for name in columns}}
    return first | {name: photo["settings"][name] for name in ("profile", "model")} | photo["columns"]
