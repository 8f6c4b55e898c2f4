"""Tables that people keep in a spreadsheet, as CSV or xlsx."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from wgmg_yolo.core.errors import UsageError


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, str]  # by heading; ours are in lower case with underscores, others as written

    def whole_number(self, heading: str) -> int | None:
        """A count, which may be 0, or None for a blank."""
        text = self.cells.get(heading, "")
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise UsageError(f"{self.place}: {heading} {text!r} could be a decimal or thousands; write only its digits")
        number = self.number(heading, zero=True)
        if number is not None and not number.is_integer():
            raise UsageError(f"{self.place}: {heading} {text!r} is not a whole number")
        return None if number is None else int(number)

    def number(self, heading: str, zero: bool = False) -> float | None:
        """A positive number (or with `zero`, 0) with either decimal mark, or None for a blank."""
        text = self.cells.get(heading, "")
        if not text:
            return None
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise UsageError(f"{self.place}: {heading} {text!r} could be a decimal or thousands; write it with a point")
        if not re.fullmatch(r"\d*[.,]?\d+([eE][+-]?\d\d?)?", text) or not (zero or float(text.replace(",", "."))):
            raise UsageError(f"{self.place}: {heading} {text!r} is not a positive number")
        return float(text.replace(",", "."))


def read_sheet(path: Path, keys: Collection[str], others: Collection[str]) -> list[Row]:
    """The rows under the first line that has one of the `keys` as a heading. `others` are our optional headings."""
    if not path.is_file():
        raise UsageError(f"the sheet {path} does not exist")
    ours = {*keys, *others}
    tables = _workbook(path) if path.suffix.lower() in {".xlsx", ".xls", ".ods"} else _readings(path)
    headed = [
        (len(ours.intersection(map(plain, line))), len(line), table, number)
        for table in tables
        for number, line in enumerate(table[:20])
        if any(plain(cell) in keys for cell in line)
    ]
    if not headed:
        raise UsageError(f"{path} has no column headed {' or '.join(keys)}")
    *_, table, start = max(headed, key=lambda reading: reading[:2])
    headings = [plain(cell) if plain(cell) in ours else cell.strip() for cell in table[start]]
    if repeated := {heading for heading in headings if heading and headings.count(heading) > 1}:
        raise UsageError(f"{path}, line {start + 1}: two columns are headed {min(repeated)}")
    rows = []
    for number, line in enumerate(table[start + 1 :], start + 2):
        if any(cell.strip() for cell in line[len(headings) :]):
            raise UsageError(f"{path}, line {number}: more cells than headings; is a decimal comma unquoted?")
        if any(cell.strip() for cell in line) and plain(line[0]) not in {"total", "sum"}:
            cells = zip(headings, line + [""] * len(headings), strict=False)
            rows.append(Row(f"{path}, line {number}", {heading: cell.strip() for heading, cell in cells if heading}))
    if not rows:
        raise UsageError(f"{path} has headings but no rows")
    return rows


def plain(heading: str) -> str:
    """`Mass (g)` -> `mass_g`."""
    return "_".join(re.findall(r"[^\W_]+", heading.casefold()))


def _readings(path: Path) -> list[list[list[str]]]:
    """The file split by each separator. The one that yields our headings is right, which a title row cannot upset."""
    text = str(from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
    try:
        return [
            list(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"
        ]
    except csv.Error as error:
        raise UsageError(f"{path} is not a table: {error}") from error


def _workbook(path: Path) -> list[list[list[str]]]:
    try:
        book = CalamineWorkbook.from_path(str(path))
        pages = [book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names]
    except CalamineError as error:
        raise UsageError(f"{path} is not a readable workbook: {error}") from error
    return [
        [[f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in line] for line in page] for page in pages
    ]
