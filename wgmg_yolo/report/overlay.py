"""Pictures of a result."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import compress

import cv2
import numpy as np

from wgmg_yolo.core.assessment import Assessment
from wgmg_yolo.core.images import resample, rescale
from wgmg_yolo.core.instances import Box, Instances
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.core.stacks import pieces
from wgmg_yolo.formats.coco import from_annotations
from wgmg_yolo.measure.bunch import Bunch

_LONGEST_SIDE = 4096
_DRAWN_SIZE = 64  # px: larger objects need no more pixels to be judged
_COLOURS = [(0, 229, 255), (255, 234, 0), (118, 255, 3), (255, 255, 255), (68, 138, 255), (29, 233, 182)]
_SET_ASIDE, _UNEXPLAINED = (255, 145, 0), (255, 0, 255)
DEFECT = (255, 0, 255)
_SUBPIXEL_BITS = 4


def draw_overlay(
    image: np.ndarray, result: Segmentation, assessment: Assessment | None = None, bunches: Sequence[Bunch] = ()
) -> np.ndarray:
    """Objects are outlined, things set aside crossed out, unexplained regions boxed and holes filled.

    Objects outside the first class also get a dot, so that colour alone does not tell them apart. A caption says so.
    """
    objects, names = result.objects, assessment.names if assessment else ()
    size = objects.typical_size or np.inf
    longest = max(image.shape[:2])
    scale = min(1.0, _LONGEST_SIDE / longest, max(_DRAWN_SIZE / size, 1600 / longest))
    sheet = captioned(rescale(image, scale), _tallies(result, names, bunches))
    canvas = sheet[: max(1, round(len(image) * scale))]
    thickness = 2 if size * scale > 36 else 1
    # One class: neighbours differ in colour. Several: each class has its own.
    shades = objects.classes if len(names) > 1 else np.arange(len(objects))
    rings, shades = _rings(objects, scale), shades[objects.borders.owners] % len(_COLOURS)
    for shade, colour in enumerate(_COLOURS):
        some = list(compress(rings, (shades == shade).tolist()))
        cv2.polylines(canvas, some, True, colour, thickness, cv2.LINE_8, _SUBPIXEL_BITS)
    _outline(canvas, result.set_aside, scale, _SET_ASIDE, thickness)
    for x0, y0, x1, y1 in (result.set_aside.boxes * scale).astype(int).tolist():
        cv2.polylines(canvas, np.array([[[x0, y0], [x1, y1]], [[x0, y1], [x1, y0]]]), False, _SET_ASIDE, thickness)
    for x0, y0, x1, y1 in (result.unexplained.boxes * scale).astype(int).tolist():
        cv2.rectangle(canvas, (x0, y0), (x1, y1), _UNEXPLAINED, thickness)
    for centre in (objects.box_centres[objects.classes > 0] * scale).astype(int).tolist():
        cv2.circle(canvas, centre, 2 * thickness, (255, 255, 255), cv2.FILLED)
    for ring, berries in (hole for bunch in bunches for hole in bunch.holes):
        cv2.fillPoly(canvas, [(ring * scale).astype(np.int32)], _UNEXPLAINED)
        x, y = (ring.mean(0) * scale - (8, -8)).astype(int).tolist()
        cv2.putText(canvas, str(berries), (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    if assessment:
        _outline(canvas, from_annotations(assessment.defects, objects.frame), scale, DEFECT, thickness)
        _write_grades(canvas, objects, assessment, scale)
    return sheet


def _tallies(result: Segmentation, names: Sequence[str], bunches: Sequence[Bunch]) -> str:
    objects = result.objects
    tallies = {f"{name} (dotted)": int((objects.classes == index).sum()) for index, name in enumerate(names) if index}
    tallies |= {"set aside (crossed)": len(result.set_aside), "unexplained (boxed)": len(result.unexplained)}
    tallies["missing (holes filled)"] = sum(bunch.missing for bunch in bunches)
    return ", ".join([f"{len(objects)} counted", *(f"{count} {what}" for what, count in tallies.items() if count)])


def _write_grades(canvas: np.ndarray, objects: Instances, assessment: Assessment, scale: float) -> None:
    """Each object's grade at its top, and where there is room, the reason at its foot."""
    verdicts = (assessment.objects.get(name, ()) for name in ("grade", "grade_reason"))
    for (x0, y0, x1, y1), grade, reason in zip((objects.boxes * scale).astype(int).tolist(), *verdicts, strict=False):
        width = x1 - x0
        lines = [(str(grade or "?"), y0 + width // 4, max(0.35, width / 160))]
        if width >= 120:
            wrapped = textwrap.wrap(str(reason).replace("_", " "), width // 8)[:3]
            lines += [(line, y1 - 16 * (len(wrapped) - row), 0.45) for row, line in enumerate(wrapped)]
        for text, y, size in lines:
            (across, up), down = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
            x = (x0 + x1 - across) // 2
            canvas[max(y - up - 1, 0) : y + down, max(x - 2, 0) : x + across + 2] //= 3
            cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), 1, cv2.LINE_AA)


def captioned(canvas: np.ndarray, text: str) -> np.ndarray:
    return np.vstack([canvas, _caption(text, canvas.shape[1], max(22, canvas.shape[1] // 50))])


def draw_mistakes(
    image: np.ndarray,
    right: Instances,
    missed: Instances | np.ndarray,
    false: Instances,
    misclassed: Instances,
    caption: str = "",
) -> np.ndarray:
    """Each kind of mistake has its own mark as well as its colour. What was `missed` is outlines or (N, 2) points."""
    scale = min(1.0, 2400 / max(image.shape))
    canvas = rescale(image, scale).copy()
    _outline(canvas, right, scale, _COLOURS[0], 1)
    kinds = (
        (missed, _UNEXPLAINED, cv2.MARKER_SQUARE),
        (false, _SET_ASIDE, cv2.MARKER_TILTED_CROSS),
        (misclassed, _COLOURS[1], cv2.MARKER_TRIANGLE_UP),
    )
    for things, colour, marker in kinds:
        if isinstance(things, Instances):
            _outline(canvas, things, scale, colour, 2)
        for centre in ((things.box_centres if isinstance(things, Instances) else things) * scale).astype(int).tolist():
            cv2.drawMarker(canvas, centre, colour, marker, 12, 2)
    caption = (
        caption
        or f"{len(missed)} missed (square), {len(false)} false (cross), {len(misclassed)} in the wrong class (triangle)"
    )
    return captioned(canvas, caption)


def framed_region(image: np.ndarray, box: Box, number: int, side: int = 900) -> np.ndarray:
    """A region and its surroundings for a person to count. No outlines are drawn, since they would sway the count."""
    margin = max(box[2] - box[0], box[3] - box[1]) // 4 * np.array([-1, -1, 1, 1])
    x0, y0, x1, y1 = (box + margin).clip(0, image.shape[1::-1] * 2).tolist()
    scale = side / max(x1 - x0, y1 - y0)
    canvas = rescale(image[y0:y1, x0:x1], scale).copy()
    corners = ((np.reshape(box, (2, 2)) - (x0, y0)) * scale).round().astype(int).tolist()
    for colour, thickness in (((0, 0, 0), 4), (_COLOURS[1], 2)):
        cv2.rectangle(canvas, *corners, colour, thickness)
    return np.vstack(
        [canvas, _caption(f"Region {number}: count each whose middle is in the frame", canvas.shape[1], 28)]
    )


def draw_gaps(image: np.ndarray, bunches: Sequence[Bunch]) -> np.ndarray:
    """The photo in grey, with each bunch's local gap share from dark (none) to yellow (half or more)."""
    scale = min(1.0, 1200 / max(image.shape))
    canvas = cv2.cvtColor(cv2.cvtColor(rescale(image, scale), cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    for bunch in bunches:
        x0, y0, x1, y1 = (round(side * scale) for side in bunch.body.box)
        view = canvas[y0:y1, x0:x1]
        gaps = cv2.resize(bunch.gap_map, view.shape[1::-1])
        heat = cv2.applyColorMap(cv2.add(gaps, gaps), cv2.COLORMAP_VIRIDIS)[..., ::-1]
        view[gaps > 0] = (0.35 * view + 0.65 * heat)[gaps > 0]
    return np.vstack([canvas, _caption("gaps: dark none, yellow half", canvas.shape[1], 24)])


def contact_sheet(crops: Sequence[tuple[str, np.ndarray]], columns: int = 8) -> np.ndarray:
    """Captioned square pictures of one size, in rows."""
    cells = [np.vstack([crop, _caption(text, crop.shape[1], 22)]) for text, crop in crops]
    cells += [np.zeros_like(cells[0])] * (-len(cells) % columns)
    return np.vstack([np.hstack(cells[at : at + columns]) for at in range(0, len(cells), columns)])


def close_up(image: np.ndarray, one: Instances, side: int = 160) -> np.ndarray:
    """A square picture of one outlined object among its neighbours."""
    reach = min(2 * max(one.masks[0].shape), *image.shape[:2])
    x, y = np.clip(one.box_centres[0] - reach / 2, 0, np.subtract(image.shape[1::-1], reach)).astype(int).tolist()
    canvas = resample(image[y : y + reach, x : x + reach], side, side).copy()
    _outline(canvas, one.cropped((x, y, x + reach, y + reach)), side / reach, _COLOURS[0], 1)
    return canvas


def _rings(objects: Instances, scale: float) -> list[np.ndarray]:
    """On a canvas of that scale, in fractions of a pixel."""
    borders = objects.borders
    points = borders.points + (objects.boxes[borders.owners, :2] + np.float32(0.5)).repeat(borders.sizes, 0)
    return pieces(((points * scale - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32), borders.sizes)


def _outline(canvas: np.ndarray, objects: Instances, scale: float, colour: Sequence[int], thickness: int) -> None:
    cv2.polylines(canvas, _rings(objects, scale), True, colour, thickness, cv2.LINE_8, _SUBPIXEL_BITS)


def _caption(text: str, width: int, height: int) -> np.ndarray:
    strip = np.zeros((height, width, 3), np.uint8)
    origin = (height // 4, height * 3 // 4)
    cv2.putText(strip, text, origin, cv2.FONT_HERSHEY_SIMPLEX, height / 44, (255, 255, 255), 1 + height // 40)
    return strip
