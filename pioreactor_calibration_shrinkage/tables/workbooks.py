"""The sheets of an .xlsx workbook, as rows of cells."""

import io
import re
import warnings
import zipfile
from bisect import bisect_right
from decimal import Decimal
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries

from ..calibrations.archives import read_zip
from ..calibrations.limits import MAX_BYTES, MAX_CSV_ROWS, check_limit
from ..errors import ShrinkageError
from ..words import listed, quoted
from .sheets import Row, Sheet, as_cell
from .values import UNSAVED_FORMULA

MAX_CELLS = 5_000_000
# Formatting can leave a million empty cells and rows, which would take seconds to parse.
_EMPTY_CELL, _EMPTY_ROW = re.compile(rb'<c r="[^<>]*/>'), re.compile(rb'<row r="[^<>]*(?:/>|></row>)')
# As it streams saved values, openpyxl does not say which are merged, or which came from formulas.
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=.([A-Z]+\d+:[A-Z]+\d+)")
_FORMULA = re.compile(rb"<(?:\w+:)?c\b(?>[^<>]*?\sr=.(\w+)[^<>]*)>\s*<(?:\w+:)?f\b")
_UNREADABLE = "it is not a readable workbook. Open it, and save it again as .xlsx."


def workbook_sheets(raw: bytes, wanted: str | None) -> list[Sheet]:
    """The sheet called `wanted`, or else all that are not hidden."""
    check_limit(len(raw), MAX_BYTES, "bytes in one workbook")
    if not zipfile.is_zipfile(io.BytesIO(raw)):
        raise ShrinkageError(f"{_UNREADABLE} Leave off any password.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            reader = ExcelReader(_repacked(raw), read_only=True, data_only=True, keep_links=False)
            reader.read()
            parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
            # A program that cannot calculate says so, and saves 0 for every formula.
            is_uncalculated = b'fullCalcOnLoad="1"' in reader.archive.read(reader.parser.workbook_part_name)
            return [
                _sheet(each, reader.archive.read(parts[each.title]), is_uncalculated)
                for each in _chosen(reader.wb.worksheets, wanted)
            ]
    except ShrinkageError:
        raise
    except Exception:  # openpyxl has no error of its own for a damaged file
        raise ShrinkageError(_UNREADABLE) from None


def _repacked(raw: bytes) -> io.BytesIO:
    """From what was unpacked within the limits, since a zip can misstate its sizes."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, content in read_zip(raw, suffixes=(".xml", ".rels")).items():
            archive.writestr(str(path), _EMPTY_ROW.sub(b"", _EMPTY_CELL.sub(b"", content)))
    return packed


def _chosen(sheets: list[Any], wanted: str | None) -> list[Any]:
    if wanted is None:
        return [each for each in sheets if each.sheet_state == "visible"]
    if named := [each for each in sheets if each.title.strip().casefold() == wanted.strip().casefold()]:
        return named
    names = listed([quoted(each.title) for each in sheets], 30)
    raise ShrinkageError(f"it has no sheet {quoted(wanted)}. Its sheets are {names}.")


def _sheet(sheet: Any, xml: bytes, is_uncalculated: bool) -> Sheet:
    formulas = set(map(bytes.decode, _FORMULA.findall(xml)))
    rows: dict[int, list[str]] = {}
    size = 0
    sheet.reset_dimensions()  # or every row is as wide as the sheet claims to be
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        size += len(cells) or 1
        check_limit(size, MAX_CELLS, "cells in one sheet")
        if any(texts := [_text(cell, formulas, is_uncalculated) for cell in cells]):
            while not texts[-1]:
                texts.pop()
            rows[number] = texts
            check_limit(len(rows), MAX_CSV_ROWS, "rows in one sheet")
    numbers = list(rows)
    for merged in _MERGED.findall(xml):
        # Only downwards: a title or a heading that spans columns stays in the first, as in a CSV file.
        column, top, _, bottom = range_boundaries(merged.decode())
        for value in rows.get(top, [])[column - 1 : column]:
            for number in numbers[bisect_right(numbers, top) : bisect_right(numbers, bottom)]:
                gap = [""] * (column - len(rows[number]))
                size += 1 + len(gap)
                check_limit(size, 2 * MAX_CELLS, "cells in one sheet, with the merged ones")
                rows[number] += gap
                rows[number][column - 1] = value
    return Sheet(sheet.title, [Row(number, tuple(cells)) for number, cells in rows.items()])


def _text(cell: Any, formulas: set[str], is_uncalculated: bool) -> str:
    value = cell.value
    is_unsaved = cell.data_type != "str" if value is None else is_uncalculated and value == 0
    if is_unsaved and getattr(cell, "coordinate", None) in formulas:  # a gap between cells has none
        return UNSAVED_FORMULA
    if isinstance(value, int | float) and cell.number_format.endswith(("0%", "0 %", "#%")):
        value = float(Decimal(str(value)) * 100)  # as it is shown
    elif isinstance(value, float):
        value = float(f"{value:.15g}")  # a spreadsheet's precision: 0.1 + 0.2 is the standard 0.3
    return as_cell(value)
