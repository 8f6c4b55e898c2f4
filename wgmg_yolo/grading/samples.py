"""Which sample and which lot each photo shows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.sources import PathLike, folded
from wgmg_yolo.formats.sheet import Row, photo_named, read_sheet


@dataclass(frozen=True)
class Placing:
    lot: str | None  # None when it could not be told
    sample: str
    mass_g: float | None = None  # of the whole sample
    extras: dict[str, str] = field(default_factory=dict)  # the sheet's other columns


def read_code(image: np.ndarray) -> tuple[str | None, list[np.ndarray]]:
    """The text of the photo's QR code, and its (4, 2) corners if there is one."""
    text, corners, _ = cv2.QRCodeDetectorAruco().detectAndDecode(image)
    return (text.strip(), [corners.reshape(4, 2)]) if text.strip() else (None, [])


class Grouping:
    """`lots` is `folder`, `qr`, or a pattern such as `{lot}_{sample}_*`. With none, all photos are one lot.

    A sheet has a row for each `image` or each `sample`, and what it says comes first.
    """

    def __init__(self, lots: str | None = None, sheet: PathLike | None = None) -> None:
        self.lots, self.sheet = lots, Path(sheet).expanduser().absolute() if sheet else None
        self._pattern = None if lots in {None, "folder", "qr"} else _compile(str(lots))
        self._rows = read_sheet(self.sheet, ("image", "sample"), ("lot", "mass_g")) if self.sheet else []
        self._by_image = any("image" in row.cells for row in self._rows)
        self._index: dict[str, list[Row]] = {}
        for row in self._rows:
            key = folded(photo_named(row.cells["image" if self._by_image else "sample"]))
            row.number("mass_g")
            if not key:
                raise UsageError(f"{row.place}: the row names no photo or sample")
            if unitless := [heading for heading in row.cells if re.match(r"(mass|weight)\b", heading.casefold())]:
                raise UsageError(f"{row.place}: head the column {unitless[0]!r} `mass_g`, with the mass in grams")
            self._index.setdefault(key, []).append(row)

    def place(self, photos: Sequence[tuple[str, str | None]]) -> tuple[list[Placing], list[Placing]]:
        """From each photo's name and QR text: its placing, and the placings of the sheet's rows that have no photo."""
        placings = []
        used: dict[str, str] = {}
        for name, code in photos:
            lot, sample = self._from_name(PurePosixPath(name), code)
            row = self._row_for(PurePosixPath(name), lot, sample)
            if row and used.setdefault(row.place, name) != name and self._by_image:
                raise UsageError(f"{row.place} fits both {used[row.place]} and {name}; give the whole name")
            placings.append(_placing(row, lot, sample) if row else Placing(None if self._rows else lot, sample))
        self._check_masses(placings)
        absent = [_placing(row, "all", row.cells.get("image", "")) for row in self._rows if row.place not in used]
        return placings, absent

    def _row_for(self, path: PurePosixPath, lot: str | None, sample: str) -> Row | None:
        keys = (str(path), path.name, str(path.with_suffix("")), path.stem) if self._by_image else (sample, path.stem)
        rows = next((self._index[key] for key in map(folded, keys) if key in self._index), [])
        if not self._by_image and lot != "all":  # Two lots may each have a sample of this name.
            rows = [row for row in rows if folded(row.cells.get("lot", lot or "")) == folded(lot or "")]
        if len(rows) > 1:
            raise UsageError(f"{rows[1].place}: {path} is listed twice")
        return rows[0] if rows else None

    def _from_name(self, path: PurePosixPath, code: str | None) -> tuple[str | None, str]:
        if self.lots == "folder":
            return str(path.parent), str(path)
        if self.lots == "qr":
            lot, _, sample = (code or "").partition("/")
            return lot or None, sample or str(path)
        if self._pattern is None:
            return "all", str(path)
        stem = str(path.with_suffix("")) if "/" in str(self.lots) else path.stem
        parts = self._pattern.fullmatch(stem) or self._pattern.fullmatch(stem + path.suffix)
        return (
            (parts.groupdict().get("lot", "all"), parts.groupdict().get("sample", str(path)))
            if parts
            else (None, str(path))
        )

    @staticmethod
    def _check_masses(placings: Sequence[Placing]) -> None:
        masses: dict[tuple[str | None, str], float] = {}
        for one in placings:
            if one.mass_g and masses.setdefault((one.lot, one.sample), one.mass_g) != one.mass_g:
                raise UsageError(f"the sheet gives sample {one.sample} two masses; mass_g is that of the whole sample")


def _placing(row: Row, lot: str | None, sample: str) -> Placing:
    extras = {
        heading: cell for heading, cell in row.cells.items() if heading not in {"image", "sample", "lot", "mass_g"}
    }
    lot = row.cells["lot"] or None if "lot" in row.cells else lot
    return Placing(lot, row.cells.get("sample") or sample, row.number("mass_g"), extras)


def _compile(pattern: str) -> re.Pattern[str]:
    pieces = re.split(r"(\{lot\}|\{sample\}|\*)", pattern)
    fields = [piece for piece in pieces[1::2] if piece != "*"]
    if not fields or len(fields) != len(set(fields)):
        raise UsageError(f"lots is folder, qr, or a pattern with {{lot}} or {{sample}} once each, not {pattern!r}")
    meanings = {"{lot}": "(?P<lot>[^/]+?)", "{sample}": "(?P<sample>[^/]+?)", "*": ".*"}
    return re.compile("".join(meanings.get(piece) or re.escape(piece) for piece in pieces))
