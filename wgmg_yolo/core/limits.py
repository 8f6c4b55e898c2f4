"""The most that we take. Each lies well above real use, and is there so that a faulty file cannot fill the memory."""

from __future__ import annotations

from wgmg_yolo.core.errors import PhotoError

MOST_PIXELS = 250_000_000
MOST_OBJECTS = 200_000  # in one photo
MOST_MASK_PIXELS = 2_000_000_000  # in the boxes of one photo's labels together
MOST_JSON_BYTES = 2_000_000_000
MOST_TEXT_BYTES = 200_000_000  # a sheet, unpacked, or a YOLO label file
MOST_SHEET_CELLS = 20_000_000
MOST_YAML_BYTES = 1_000_000
MOST_YAML_VALUES = 100_000  # with its aliases written out
MOST_YAML_DEPTH = 50


class LimitError(ValueError):
    """The reader that meets it names the file."""


def check_found(objects: int) -> None:
    if objects > MOST_OBJECTS:
        raise PhotoError(f"it has over {MOST_OBJECTS:,} objects, which is the limit; photograph it in parts")


def check_labelled(objects: int, box_pixels: float = 0) -> None:
    """Before the masks of one photo's labels are drawn."""
    if objects > MOST_OBJECTS:
        raise LimitError(f"it has {objects:,} objects, and the limit is {MOST_OBJECTS:,} in a photo")
    if box_pixels > MOST_MASK_PIXELS:
        raise LimitError(f"its objects' boxes cover {box_pixels:,.0f} px in all, and the limit is {MOST_MASK_PIXELS:,}")
