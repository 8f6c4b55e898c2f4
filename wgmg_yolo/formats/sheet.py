"""Tables that people keep in a spreadsheet, as CSV or xlsx."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from wgmg_yolo.core.documents import check_size, read_within
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.limits import MOST_SHEET_CELLS, MOST_TEXT_BYTES

_SEPARATORS = ",;\t|"
_HEADING_LINES, _SNIFFED = 20, 2**16  # within which the headings must lie: lines, and characters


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
    tables = _workbook(path) if path.suffix.lower() in {".xlsx", ".xls", ".ods"} else [_table(path, ours)]
    headed = [
        (len(ours.intersection(map(plain, line))), len(line), table, number)
        for table in tables
        for number, line in enumerate(table[:_HEADING_LINES])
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
            plainly = {heading: cell.replace("\N{NO-BREAK SPACE}", " ").strip() for heading, cell in cells if heading}
            rows.append(Row(f"{path}, line {number}", plainly))
    if not rows:
        raise UsageError(f"{path} has headings but no rows")
    return rows


def plain(heading: str) -> str:
    """`Mass (g)` -> `mass_g`."""
    return "_".join(re.findall(r"[^\W_]+", heading.casefold()))


def photo_named(cell: str) -> str:
    """With forward slashes, and without the apostrophe that our own tables put before what looks like a formula."""
    return re.sub(r"^'(?=[=+\-@])", "", cell).replace("\\", "/")


def _table(path: Path, headings: Collection[str]) -> list[list[str]]:
    content = read_within(path, MOST_TEXT_BYTES)
    text = str(from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
    # The dialect is judged from the line that holds most of our headings, since a title or a decimal comma misleads.
    top = text[:_SNIFFED].splitlines()[:_HEADING_LINES] or [""]
    line = max(top, key=lambda line: sum(plain(cell) in headings for cell in re.split(f"[{_SEPARATORS}]", line)))
    try:
        mark = csv.Sniffer().sniff(line, _SEPARATORS).delimiter if set(line) & set(_SEPARATORS) else ","
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True))
    except csv.Error as error:
        raise UsageError(f"{path} is not a table: {error}") from error


def _workbook(path: Path) -> list[list[list[str]]]:
    try:
        _check_workbook(path)
        book = CalamineWorkbook.from_path(str(path))
        pages = [book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UsageError(f"{path} is not a readable workbook: {error}") from error
    return [
        [[f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in line] for line in page] for page in pages
    ]


def _check_workbook(path: Path) -> None:
    """A page is read as a whole rectangle, so one stray cell in a far corner would fill the memory."""
    check_size(path, path.stat().st_size, MOST_TEXT_BYTES)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()), MOST_TEXT_BYTES)
            for part in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
                filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>', archive.read(part))
                rows = max((int(row) for _, row in filled), default=0)
                letters = max((column for column, _ in filled), key=lambda column: (len(column), column), default=b"")
                if rows * sum((code - 64) * 26**place for place, code in enumerate(letters[::-1])) > MOST_SHEET_CELLS:
                    raise UsageError(
                        f"{path} reaches to {letters.decode()}{rows}, past the limit of {MOST_SHEET_CELLS:,} cells"
                    )
