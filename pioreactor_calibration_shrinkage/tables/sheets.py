"""Rows of cells, from a CSV file or from a table in memory. Nothing here knows what they mean."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from numbers import Real
from typing import Any

from msgspec import Struct

from ..calibrations.limits import MAX_BYTES, MAX_CSV_ROWS, check_limit
from ..errors import ShrinkageError

SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 200
_UNDIVIDED = re.compile(r"[;\t|]|,[^,]*,|\D,|,\D")  # any separator but a decimal comma
_NUMERIC = re.compile(r"""['="]*[-+−]?[.,]?\d[\d.,'’\s]*(?:e[-+]?\d+)?[^\d,;|\t]{0,8}""", re.I)


class Number(str):
    """A cell that was stored as a number, so that a point in it can only be a decimal point."""

    __slots__ = ()


class Row(Struct, frozen=True, gc=False):
    number: int  # as a spreadsheet counts
    cells: tuple[str, ...]

    def at(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


class Sheet(Struct, frozen=True):
    name: str
    rows: list[Row]  # none is empty
    separator: str = ""  # of a CSV file


def is_numeric(cell: str) -> bool:
    """Whether it looks like a number, with or without a measure. `read_numbers` says which number."""
    return len(cell) < 100 and _NUMERIC.fullmatch(cell) is not None


def filled_down(cells: Iterable[str]) -> list[str]:
    above = ""
    return [above := cell or above for cell in cells]


def as_cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, Real) and not isinstance(value, bool):
        return Number(str(value).removesuffix(".0")) if value == value else ""
    return "" if (text := str(value).strip()) in ("NaT", "<NA>") else text


def csv_sheet(raw: bytes, name: str) -> Sheet:
    check_limit(len(raw), MAX_BYTES, "bytes in one CSV file")
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ShrinkageError('it is not UTF-8 text. Save it as "CSV UTF-8".') from None
    check_limit(max(text.count("\n"), text.count("\r")), MAX_CSV_ROWS, "rows in one CSV file")
    separator = max(SEPARATORS, key=lambda each: _share_of_whole_cells(_csv_rows(text, each)))
    rows = list(_csv_rows(text, separator))
    for row in rows if '"' in text else ():
        if "\n" in "".join(row.cells) and any("\n" in c and c.count(separator) > 1 for c in row.cells):
            raise ShrinkageError(f"a quote in row {row.number} takes in the rows below it. Close the quote.")
    return Sheet(name, rows, separator)


def _csv_rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, start=1):
            stripped = tuple(map(str.strip, cells))
            if any(stripped):
                yield Row(number, stripped)
    except csv.Error as error:
        raise ShrinkageError(f"line {reader.line_num} is not CSV ({error}). Check its quotes.") from None


def _share_of_whole_cells(rows: Iterator[Row]) -> float:
    """The wrong separator leaves the right one inside the cells."""
    cells = [cell for row in islice(rows, _SAMPLE_ROWS) for cell in row.cells if cell]
    return sum(_UNDIVIDED.search(cell) is None for cell in cells) / (len(cells) + 1)


def memory_sheet(table: Any) -> Sheet:
    """From a DataFrame or a dict of columns. Rows are numbered as they would be in its CSV file."""
    if not isinstance(table, Mapping) and not hasattr(table, "columns"):
        raise ShrinkageError("it is not a path, a DataFrame or a dict of columns. Pass one of those.")
    if any(name is not None for name in getattr(getattr(table, "index", None), "names", ())):
        table = table.reset_index(allow_duplicates=True)
    pairs = table.items() if hasattr(table, "items") else ((name, table[name]) for name in table.columns)
    columns = []
    for title, values in pairs:
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise ShrinkageError(f"its column {title!r} is not a list of values. Give one for each row.")
        cells = [*(title if isinstance(title, tuple) else (title,)), *islice(values, MAX_CSV_ROWS + 1)]
        check_limit(len(cells), MAX_CSV_ROWS, "rows in one table")
        columns.append(list(map(as_cell, cells)))
    if len(set(map(len, columns))) > 1:
        raise ShrinkageError("its columns differ in length. Put None where a value is missing.")
    rows = enumerate(zip(*columns, strict=True), start=1)
    return Sheet("", [Row(number, cells) for number, cells in rows if any(cells)])
