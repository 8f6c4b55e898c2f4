"""`report.html`: one page that needs no other file. Its pictures are capped, so 1,000 photos make a small page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from wgmg_yolo.core.assessment import Assessment, Value
from wgmg_yolo.core.cores import alongside, core_count
from wgmg_yolo.core.files import atomic
from wgmg_yolo.core.images import jpeg_address, read_image, rescale
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.core.sources import picture_names
from wgmg_yolo.report.overlay import close_up
from wgmg_yolo.report.records import PhotoResult

_MOST_OVERLAYS, _OVERLAY_SIDE = 12, 1100
_MOST_CLOSE_UPS, _CLOSE_UPS_A_PHOTO = 96, 24
DOUBTFUL_SCORE = 0.6
_BINS = 30
_SHOWN_COLUMNS = (
    "lot",
    "grade",
    "grade_note",
    "compactness_type",
    "missing_berries",
    "length_median_mm",
    "width_median_mm",
)


def close_ups(image: np.ndarray, found: Segmentation, assessment: Assessment) -> list[dict[str, Any]]:
    """Pictures of some of a photo's graded, rejected and doubtful objects, spread evenly over them."""
    objects = found.objects
    flags = np.array(assessment.objects["flag"], str)
    reasons = np.select(
        [objects.classes > 0, np.isin(flags, ("broken", "undersized", "clump")), objects.scores < DOUBTFUL_SCORE],
        [np.array(assessment.names)[objects.classes], flags, "doubtful"],
        "",
    )
    if "grade" in assessment.objects:
        verdicts = zip(assessment.objects["grade"], assessment.objects["grade_reason"], strict=True)
        reasons = np.array([f"{grade or 'no grade'}: {reason}".replace("_", " ") for grade, reason in verdicts], str)
    marked = np.flatnonzero(reasons != "")
    return [
        {"id": index + 1, "reason": str(reasons[index]), "picture": jpeg_address(close_up(image, objects[[index]], 96))}
        for index in marked[:: -(-len(marked) // _CLOSE_UPS_A_PHOTO) or 1].tolist()
    ]


def shown_photos(photos: Sequence[PhotoResult]) -> list[PhotoResult]:
    """Those whose overlays the page has room for, the doubtful first."""
    return sorted((photo for photo in photos if photo.source), key=lambda photo: photo.status == "ok")[:_MOST_OVERLAYS]


def write_page(
    folder: Path, photos: Sequence[PhotoResult], lots: Sequence[Mapping[str, Value]], description: Mapping[str, Any]
) -> None:
    readable = [photo for photo in photos if photo.source]
    unit = "mm" if any(photo.columns["mm_per_px"] for photo in readable) else "px"
    tallies: dict[str, Counter[float]] = {name: Counter() for name in (f"length_{unit}", f"width_{unit}", "lab_l")}
    pictures: list[dict[str, Any]] = []
    for photo in readable:
        record = photo.record()
        traits = record["assessment"]["objects"]
        whole = [flag not in {"cut", "hidden", "clump"} for flag in traits["flag"]]
        for name, tally in tallies.items():  # By value, so that memory does not grow with the photos.
            tally.update(compress(traits[name], whole))
            del tally[None]
        room = min(_MOST_CLOSE_UPS - len(pictures), max(1, _MOST_CLOSE_UPS // len(readable)))
        pictures += [one | {"image": photo.image} for one in record["close_ups"][:room]]

    files = picture_names([photo.image for photo in photos])
    shown = shown_photos(photos)
    thumbnails = alongside(_thumbnail, (folder / "overlays" / files[photo.image] for photo in shown), core_count())
    titles = dict(zip(tallies, (f"Length, {unit}", f"Width, {unit}", "Lightness, L*"), strict=True))
    shares = list(dict.fromkeys(f"{name}_share" for photo in readable for name in photo.shares))
    settings = {key: description[key] for key in ("product_version", "segmenter", "scale", "lots", "profile")}
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("report.html.jinja").render(
        photos=photos,
        troubled=[photo for photo in photos if photo.status != "ok"],
        lots=lots,
        profile=description["profile"],
        shares=shares,
        grades=sorted(Counter(str(row["grade"]) for row in _graded(readable) if row.get("grade")).items()),
        columns=[name for name in _SHOWN_COLUMNS if any(p.columns.get(name) is not None for p in readable)],
        overlays=list(zip(shown, thumbnails, strict=True)),
        histograms=[_histogram(titles[name], tally) for name, tally in tallies.items() if tally],
        close_ups=pictures,
        settings=yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110),
    )
    with atomic(folder / "report.html") as partial:
        partial.write_text(page, encoding="utf-8", errors="backslashreplace")


def _graded(photos: Sequence[PhotoResult]) -> list[dict[str, Value]]:
    """The bunches, or where there are none, the photos."""
    return [row for photo in photos for row in photo.bunches or [photo.columns]]


def _thumbnail(path: Path) -> str:
    image = read_image(path, at_least=_OVERLAY_SIDE // 2)
    return jpeg_address(rescale(image, min(1.0, _OVERLAY_SIDE / max(image.shape))))


def _histogram(title: str, tally: Counter[float]) -> dict[str, Any]:
    counts, edges = np.histogram(list(tally), _BINS, weights=list(tally.values()))
    ticks = [f"{edge:.3g}" for edge in edges[:: _BINS // 2]]
    return {
        "title": title,
        "heights": (100 * counts / counts.max()).round(1).tolist(),
        "ticks": ticks,
        "total": tally.total(),
    }
