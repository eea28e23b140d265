"""The rows of a table as measurements: checked, and with one spelling for each name."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..errors import ShrinkageError
from .csv_table import Table
from .csv_values import is_missing, read_dates, read_numbers
from .limits import MAX_UNITS, check_limit
from .names import NAME_RULE, calibration_name, nearest_name, quoted
from .settings import SETTING_KEYS, host_value

_SUMMARY_WORDS = {"total", "totals", "grand total", "subtotal", "sum", "mean", "average"}
_ROWS_LISTED = 5


class Measurement(Struct, frozen=True):
    row: int
    unit: str
    device: str  # this and the next two are empty where the table does not say
    name: str
    run: str
    moment: datetime | None
    x: float
    y: float
    settings: dict[str, Any]


def read_measurements(whole: Table) -> tuple[list[Measurement], list[str]]:
    """Also returns sentences about the rows that were passed over."""
    table, notes = _complete_rows(whole)
    units = _names(table, "unit")
    check_limit(len(set(units)), MAX_UNITS, "units")
    if "" in units:
        raise ShrinkageError(f"row {table.rows[units.index('')].number} names no unit. Fill in every row.")
    columns = (
        [row.number for row in table.rows],
        units,
        [device.lower().replace(" ", "_") for device in _names(table, "device")],
        _names(table, "name"),
        _names(table, "run"),
        read_dates(table),
        read_numbers(table, "x"),
        read_numbers(table, "y"),
        _settings(table),
    )
    return [Measurement(*values) for values in zip(*columns, strict=True)], notes


def _complete_rows(table: Table) -> tuple[Table, list[str]]:
    kept, passed_over = [], defaultdict(list)
    for row, unit, x, y in zip(table.rows, *map(table.cells, ("unit", "x", "y")), strict=True):
        if unit.casefold().rstrip(":") in _SUMMARY_WORDS:
            passed_over["a summary, not a measurement"].append(row.number)
        elif is_missing(x) or is_missing(y):
            passed_over["a value is missing or not finite"].append(row.number)
        else:
            kept.append(row)
    if not kept:
        raise ShrinkageError("no row under the header has both values. Add the measurements.")
    notes = [f"{_listed(rows)} left out: {reason}." for reason, rows in passed_over.items()]
    return replace(table, rows=kept), notes


def _listed(rows: Sequence[int]) -> str:
    if len(rows) == 1:
        return f"row {rows[0]} is"
    more = f" and {len(rows) - _ROWS_LISTED:,} more" if len(rows) > _ROWS_LISTED else ""
    return f"rows {', '.join(map(str, rows[:_ROWS_LISTED]))}{more} are"


def _names(table: Table, role: str) -> list[str]:
    """Cells that differ only in case, spacing or a full stop are one name, spelled the commonest way."""
    cells = table.cells(role)
    make_name = nearest_name if role in ("unit", "device") else calibration_name
    names = {"": ""}
    spellings: dict[str, str] = {}
    owners: dict[str, str] = {}
    for cell, _ in Counter(filter(None, cells)).most_common():
        tidy = " ".join(unicodedata.normalize("NFKC", cell).split()).rstrip(".")
        spelling = spellings.setdefault(tidy.casefold(), tidy)
        names[cell] = name = make_name(spelling)
        owner = owners.setdefault(name.lower(), spelling)
        if not name or owner != spelling:
            cause = f"cannot be told from {quoted(owner)} in a file name" if name else "cannot be a file name"
            row = table.rows[cells.index(cell)].number
            raise ShrinkageError(f"row {row}: the {role} {quoted(cell)} {cause}. {NAME_RULE}.")
    return [names[cell] for cell in cells]


def _settings(table: Table) -> list[dict[str, Any]]:
    settings: list[dict[str, Any]] = [{} for _ in table.rows]
    for key in (key for key in SETTING_KEYS if key in table.layout.columns):
        for row, own, value in zip(table.rows, settings, read_numbers(table, key), strict=True):
            try:
                if value is not None:
                    own[key] = host_value(key, value)
            except ShrinkageError as error:
                raise ShrinkageError(f"row {row.number}: {error}") from None
    return settings
