"""The sheets of an .xlsx workbook, as rows of cells."""

import io
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Any

from openpyxl import load_workbook

# The public readers either drop merged cells, or build every cell that a sheet or a merge claims to span.
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from ..calibrations.archives import read_zip
from ..calibrations.limits import MAX_BYTES, MAX_CSV_ROWS, check_limit
from ..errors import ShrinkageError
from ..words import listed, quoted
from .sheets import Row, Sheet, as_cell
from .values import UNSAVED_FORMULA

MAX_CELLS = 5_000_000
# A formatted column can leave a million of these, which would take seconds to parse.
_EMPTY_ROW = re.compile(rb'<row r="[^<>]*?(?:/>|>(?:<c [^<>]*/>)*+</row>)')
_UNREADABLE = "it is not a readable workbook. Open it, and save it again as .xlsx."


class _SavedValues(WorkSheetParser):  # type: ignore[misc]
    """Gives each cell as text, and a formula as the value that was saved with it."""

    is_uncalculated = False  # by the program that wrote it, which then saves 0 for every formula
    percent_styles: set[int] = set()

    def parse_cell(self, element: Any) -> tuple[int, str]:
        cell = super().parse_cell(element)
        value = cell["value"]
        is_unsaved = cell["data_type"] != "str" if value is None else self.is_uncalculated and value == 0
        if is_unsaved and element.find(FORMULA_TAG) is not None:
            value = UNSAVED_FORMULA
        elif cell["style_id"] in self.percent_styles and isinstance(value, int | float):
            value = float(Decimal(str(value)) * 100)  # as it is shown
        elif isinstance(value, float):
            value = float(f"{value:.15g}")  # a spreadsheet's precision: 0.1 + 0.2 is the standard 0.3
        return cell["column"], as_cell(value)


def workbook_sheets(raw: bytes, wanted: str | None) -> list[Sheet]:
    """The sheet called `wanted`, or else all that are not hidden."""
    check_limit(len(raw), MAX_BYTES, "bytes in one workbook")
    if not zipfile.is_zipfile(io.BytesIO(raw)):
        raise ShrinkageError(f"{_UNREADABLE} Leave off any password.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            # Packed again from what was unpacked within the limits, since a zip can misstate its sizes.
            parts = read_zip(raw, suffixes=(".xml", ".rels"))
            is_uncalculated = b'fullCalcOnLoad="1"' in parts.get(PurePosixPath("xl/workbook.xml"), b"")
            with zipfile.ZipFile(checked := io.BytesIO(), "w") as archive:
                while parts:
                    path, content = parts.popitem()
                    archive.writestr(str(path), _EMPTY_ROW.sub(b"", content))
            book = load_workbook(checked, read_only=True, keep_links=False)
            return [_sheet(book, each, is_uncalculated) for each in _chosen(book.worksheets, wanted)]
    except ShrinkageError:
        raise
    except Exception:  # openpyxl has no error of its own for a damaged file
        raise ShrinkageError(_UNREADABLE) from None


def _chosen(sheets: list[Any], wanted: str | None) -> list[Any]:
    if wanted is None:
        return [each for each in sheets if each.sheet_state == "visible"]
    if named := [each for each in sheets if each.title.strip().casefold() == wanted.strip().casefold()]:
        return named
    names = listed([quoted(each.title) for each in sheets], 30)
    raise ShrinkageError(f"it has no sheet {quoted(wanted)}. Its sheets are {names}.")


def _sheet(book: Any, sheet: Any, is_uncalculated: bool) -> Sheet:
    formats = (book._number_formats[s.numFmtId - 164] if s.numFmtId >= 164 else "" for s in book._cell_styles)
    rows: dict[int, list[str]] = {}
    size = 0
    with sheet._get_source() as source:
        parser = _SavedValues(source, sheet._shared_strings, True, book.epoch, book._date_formats)
        parser.is_uncalculated = is_uncalculated
        parser.percent_styles = {
            index
            for index, (style, custom) in enumerate(zip(book._cell_styles, formats, strict=True))
            if style.numFmtId in (9, 10) or custom.endswith(("0%", "0 %", "#%"))
        }
        for number, cells in parser.parse():
            if filled := {column: text for column, text in cells if text}:
                size += max(filled)
                check_limit(size, MAX_CELLS, "cells in one sheet")
                rows[number] = [filled.get(column, "") for column in range(1, max(filled) + 1)]
                check_limit(len(rows), MAX_CSV_ROWS, "rows in one sheet")
    numbers = sorted(rows)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        # Only downwards: a title or a heading that spans columns stays in the first, as in a CSV file.
        column = merged.min_col - 1
        below = numbers[bisect_left(numbers, merged.min_row + 1) : bisect_right(numbers, merged.max_row)]
        for value in rows.get(merged.min_row, [])[column : column + 1]:
            for row in map(rows.__getitem__, below):
                size += 1 + max(column - len(row), 0)
                check_limit(size, 2 * MAX_CELLS, "cells in one sheet, with the merged ones")
                row += [""] * (column + 1 - len(row))
                row[column] = value
    return Sheet(sheet.title, [Row(number, tuple(rows[number])) for number in numbers])
