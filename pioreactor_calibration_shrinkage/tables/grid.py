"""Finding the table in a CSV file: its separator, its header and its rows."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from ..calibrations.limits import MAX_BYTES, MAX_CSV_ROWS, check_limit
from ..errors import ShrinkageError
from .columns import Layout, is_header, read_layout

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # rows that are not empty
_MAX_COLUMNS = 1_000


class Row(Struct, frozen=True, gc=False):
    number: int  # as a spreadsheet counts
    cells: tuple[str, ...]


class Table(Struct, frozen=True):
    separator: str
    layout: Layout
    rows: list[Row]

    def cells(self, role: str) -> list[str]:
        """Empty where the table has no such column."""
        column = self.layout.columns.get(role)
        return [row.cells[column.index] if column else "" for row in self.rows]


def read_table(raw: bytes) -> Table:
    check_limit(len(raw), MAX_BYTES, "bytes in one CSV file")
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ShrinkageError('it is not UTF-8 text. Save it as "CSV UTF-8".') from None
    check_limit(max(text.count("\n"), text.count("\r")), MAX_CSV_ROWS, "rows in one CSV file")
    for separator in _SEPARATORS:
        rows = _rows(text, separator)
        for row in islice(rows, _HEADER_WITHIN):
            if len(row.cells) <= _MAX_COLUMNS and is_header(row.cells):
                return Table(separator, read_layout(row.cells), list(_body(row, rows, separator)))
    raise ShrinkageError(
        "no row names the columns. Start the table with unit,x,y or Unit,OD600,Voltage "
        "or Unit,Duration,Volume or Unit,DC,RPM."
    )


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, start=1):
            stripped = tuple(map(str.strip, cells))
            if any(stripped):
                yield Row(number, stripped)
    except csv.Error as error:
        raise ShrinkageError(f"line {reader.line_num} is not CSV ({error}). Check its quotes.") from None


def _body(header: Row, rows: Iterator[Row], separator: str) -> Iterator[Row]:
    width = len(header.cells)
    for row in rows:
        if row.cells == header.cells or row.cells[0].startswith("# "):  # joined files; comments
            continue
        if any(row.cells[width:]):
            raise ShrinkageError(
                f"row {row.number} has more cells than the header's {width}. "
                f"Put quotes around any value that holds {separator!r}."
            )
        if "\n" in "".join(row.cells) and any(_holds_rows(cell, separator) for cell in row.cells):
            raise ShrinkageError(f"a quote in row {row.number} takes in the rows below it. Close the quote.")
        yield row if len(row.cells) == width else Row(row.number, (row.cells + ("",) * width)[:width])


def _holds_rows(cell: str, separator: str) -> bool:
    return "\n" in cell and cell.count(separator) > 1
