"""The rows of a table as measurements: checked, and with one spelling for each name."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct

from ..calibrations.devices import PUMP
from ..calibrations.limits import MAX_POINTS, MAX_UNITS, check_limit
from ..calibrations.names import NAME_RULE, calibration_name, nearest_name
from ..calibrations.settings import SETTING_KEYS, host_value
from ..errors import ShrinkageError
from ..words import listed, printable, quoted
from .values import UNSAVED_FORMULA, Table, is_missing, read_dates, read_numbers


class Measurement(Struct, frozen=True):
    row: int
    unit: str
    device: str  # this and the next three are empty where the table does not say
    name: str
    run: str
    organism: str
    moment: datetime | None
    x: float
    y: float
    settings: dict[str, Any]


def read_measurements(table: Table) -> tuple[list[Measurement], list[str]]:
    """Also returns sentences about what was respelled."""
    _check_size(table)
    for cells in table.by_role.values():
        if UNSAVED_FORMULA in cells:
            raise ShrinkageError(
                f"row {table.rows[cells.index(UNSAVED_FORMULA)]} has a formula whose value was not saved. "
                "Open the workbook in Excel or LibreOffice, have it calculate, and save it again."
            )
    units = _names(table, "unit")
    if "" in units:
        raise ShrinkageError(f"row {table.rows[units.index('')]} names no unit. Fill in every row.")
    columns = (
        table.rows,
        units,
        [_device(name) for name in _names(table, "device")],
        _names(table, "name"),
        _names(table, "run"),
        _organisms(table),
        read_dates(table),
        read_numbers(table, "x"),
        read_numbers(table, "y"),
        _settings(table),
    )
    return [Measurement(*values) for values in zip(*columns, strict=True)], _respelled(table, units)


def _check_size(table: Table) -> None:
    """Before the values are read, which takes most of the time."""
    check_limit(len({_tidy(cell).casefold() for cell in set(table.cells("unit"))}), MAX_UNITS, "units")
    labels = (table.cells(role) for role in table.by_role if role not in ("x", "y"))
    check_limit(max(Counter(zip(*labels, strict=True)).values()), MAX_POINTS, "points in one calibration")


def _respelled(table: Table, units: Sequence[str]) -> list[str]:
    """A stray character in one cell makes a unit of its own, and any change alters the output's folder."""
    names = dict(zip(table.cells("unit"), units, strict=True))
    changed = [
        f"{quoted(cell)} as {name}" for cell, name in names.items() if _tidy(cell).lower() != name.lower()
    ]
    return [f"to make a unit's name, it reads {listed(changed)}."] if changed else []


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
            row = table.rows[cells.index(cell)]
            raise ShrinkageError(f"row {row}: the {role} {quoted(cell)} {cause}. {NAME_RULE}.")
    return [names[cell] for cell in cells]


def _organisms(table: Table) -> list[str]:
    """E. coli and e coli are one, spelled the commonest way."""
    spellings: dict[str, str] = {}
    names = {}
    for cell, _ in Counter(table.cells("organism")).most_common():
        letters = "".join(filter(str.isalnum, cell.casefold()))
        names[cell] = "" if is_missing(cell) else spellings.setdefault(letters, printable(_tidy(cell)))
    return [names[cell] for cell in table.cells("organism")]


def _settings(table: Table) -> list[dict[str, Any]]:
    settings: list[dict[str, Any]] = [{} for _ in table.rows]
    for key in (key for key in SETTING_KEYS if key in table.columns):
        for row, own, value in zip(table.rows, settings, read_numbers(table, key), strict=True):
            try:
                if value is not None:
                    own[key] = host_value(key, value)
            except ShrinkageError as error:
                raise ShrinkageError(f"row {row}: {error}") from None
    for own in settings:  # the host has two names for the PWM frequency, and people use either
        for key, other in (("hz", "pwm_hz"), ("pwm_hz", "hz")):
            if key in own:
                own.setdefault(other, own[key])
    return settings
