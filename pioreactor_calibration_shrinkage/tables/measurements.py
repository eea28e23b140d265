"""The rows of a table as measurements: checked, and with one spelling for each name."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..calibrations.devices import (
    PUMP,
)
from ..calibrations.limits import MAX_POINTS, MAX_UNITS, check_limit
from ..calibrations.names import NAME_RULE, calibration_name, nearest_name
from ..calibrations.settings import SETTING_KEYS, host_value
from ..errors import ShrinkageError
from ..words import quoted
from .grid import Table
from .values import is_missing, read_dates, read_numbers

_SUMMARY_WORDS = {"total", "totals", "grand total", "subtotal", "sum", "mean", "average"}
_MOST_LISTED = 5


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
    """Also returns sentences about what was passed over or respelled."""
    table, notes = _complete_rows(whole)
    _check_size(table)
    units = _names(table, "unit")
    if "" in units:
        raise ShrinkageError(f"row {table.rows[units.index('')].number} names no unit. Fill in every row.")
    columns = (
        [row.number for row in table.rows],
        units,
        [_device(name) for name in _names(table, "device")],
        _names(table, "name"),
        _names(table, "run"),
        read_dates(table),
        read_numbers(table, "x"),
        read_numbers(table, "y"),
        _settings(table),
    )
    notes += _respelled(table, units) + _unused(table)
    return [Measurement(*values) for values in zip(*columns, strict=True)], notes


def _check_size(table: Table) -> None:
    """Before the values are read, which takes most of the time."""
    check_limit(len({_tidy(cell).casefold() for cell in set(table.cells("unit"))}), MAX_UNITS, "units")
    labels = (table.cells(role) for role in table.layout.columns if role not in ("x", "y"))
    check_limit(max(Counter(zip(*labels, strict=True)).values()), MAX_POINTS, "points in one calibration")


def _respelled(table: Table, units: Sequence[str]) -> list[str]:
    """A stray character in one cell makes a unit of its own, and any change alters the output's folder."""
    names = dict(zip(table.cells("unit"), units, strict=True))
    changed = [
        f"{quoted(cell)} as {name}" for cell, name in names.items() if _tidy(cell).lower() != name.lower()
    ]
    return [f"to make a unit's name, it reads {_first_few(changed)}."] if changed else []


def _unused(table: Table) -> list[str]:
    """One of them may tell calibrations apart, under a header that is not known here."""
    titles = [quoted(title) for title in table.layout.unused]
    advice = "If a column tells one unit's calibrations apart, call it name."
    return [f"nothing under {_first_few(titles)} is used. {advice}"] if titles else []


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
    return f"row {rows[0]} is" if len(rows) == 1 else f"rows {_first_few(rows)} are"


def _first_few(items: Sequence[object]) -> str:
    more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(map(str, items[:_MOST_LISTED])) + more


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).split()).rstrip(".")


def _device(name: str) -> str:
    """Alt-media and Alt media pump are both alt_media_pump."""
    device = name.lower().replace(" ", "_").replace("-", "_")
    return f"{device}_pump" if f"{device}_pump" in PUMP.names else device


def _names(table: Table, role: str) -> list[str]:
    """Cells that differ only in case, spacing or a full stop are one name, spelled the commonest way."""
    cells = table.cells(role)
    make_name = nearest_name if role in ("unit", "device") else calibration_name
    names = {"": ""}
    spellings: dict[str, str] = {}
    owners: dict[str, str] = {}
    for cell, _ in Counter(filter(None, cells)).most_common():
        tidy = _tidy(cell)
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
    for own in settings:  # the host has two names for the PWM frequency, and people use either
        for key, other in (("hz", "pwm_hz"), ("pwm_hz", "hz")):
            if key in own:
                own.setdefault(other, own[key])
    return settings
