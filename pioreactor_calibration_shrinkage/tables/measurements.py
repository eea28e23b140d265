"""The rows of a table as measurements: checked, and with one spelling for each name."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from msgspec import Struct

from ..calibrations.devices import PUMP
from ..calibrations.limits import MAX_POINTS, MAX_UNITS, check_limit
from ..calibrations.names import MAX_NAME_LENGTH, NAME_RULE, calibration_name, nearest_name
from ..calibrations.settings import SETTING_KEYS, host_value
from ..errors import ShrinkageError
from ..words import listed, printable, quoted
from .values import UNSAVED_FORMULA, Column, is_missing, read_dates, read_numbers

_ALSO_CALLED = {"hz": "pwm_hz", "pwm_hz": "hz"}  # the host has two names for it, and people use either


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


def read_measurements(
    table: Mapping[str, Column], separator: str, *, is_instrument: bool
) -> tuple[list[Measurement], list[str]]:
    """`table` has a column for each role that it fills. Also returns sentences about what was respelled."""
    unit, x, y = table["unit"], table["x"], table["y"]
    # The size comes first, since reading the values takes most of the time.
    check_limit(len({_tidy(cell).casefold() for cell in set(unit.cells)}), MAX_UNITS, "units")
    labels = (column.cells for role, column in table.items() if role not in ("x", "y"))
    check_limit(max(Counter(zip(*labels, strict=True)).values()), MAX_POINTS, "points in one calibration")
    for column in table.values():
        if UNSAVED_FORMULA in column.cells:
            raise ShrinkageError(
                f"row {column.row_of(UNSAVED_FORMULA)} has a formula whose value was not saved. "
                "Open the workbook in Excel or LibreOffice, have it calculate, and save it again."
            )
    if "" in unit.cells:
        raise ShrinkageError(f"row {unit.row_of('')} names no unit. Fill in every row.")
    units = _names(unit, "unit", _in_any_script if is_instrument else nearest_name)
    absent = Column("", [""] * len(units), unit.rows)
    columns = (
        unit.rows,
        units,
        map(_device, _names(table.get("device", absent), "device", nearest_name)),
        _names(table.get("name", absent), "name", calibration_name),
        _names(table.get("run", absent), "run", calibration_name),
        _organisms(table.get("organism", absent).cells),
        read_dates(table.get("date", absent)),
        read_numbers(x, separator, [y]),
        read_numbers(y, separator, [x]),
        _settings(table, separator),
    )
    # A stray character in one cell makes a unit of its own, and any change alters the output's folder.
    names = dict(zip(unit.cells, units, strict=True)).items()
    changed = [f"{quoted(cell)} as {name}" for cell, name in names if _tidy(cell).lower() != name.lower()]
    notes = [f"to make a unit's name, it reads {listed(changed)}."] if changed else []
    return [Measurement(*values) for values in zip(*columns, strict=True)], notes


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).split()).rstrip(".")


def _device(name: str) -> str:
    """Alt-media and Alt media pump are both alt_media_pump."""
    device = name.lower().replace(" ", "_").replace("-", "_")
    return f"{device}_pump" if f"{device}_pump" in PUMP.names else device


def _in_any_script(text: str) -> str:
    """Another instrument's unit is no host and gets no folder, so its letters need not be Latin."""
    kept = (each if each in "._-" or unicodedata.category(each)[0] in "LMN" else " " for each in text)
    return " ".join("".join(kept).lstrip(" .-")[:MAX_NAME_LENGTH].split())


def _names(column: Column, role: str, make_name: Callable[[str], str]) -> list[str]:
    """Cells that differ only in case, spacing or a full stop are one name, spelled the commonest way."""
    names = {"": ""}
    spellings: dict[str, str] = {}
    owners: dict[str, str] = {}
    for cell, _ in Counter(filter(None, column.cells)).most_common():
        tidy = _tidy(cell)
        spelling = spellings.setdefault(tidy.casefold(), tidy)
        names[cell] = name = make_name(spelling)
        owner = owners.setdefault(name.lower(), spelling)
        if not name or owner != spelling:
            cause = f"cannot be told from {quoted(owner)} in a file name" if name else "cannot be a file name"
            raise ShrinkageError(
                f"row {column.row_of(cell)}: the {role} {quoted(cell)} {cause}. {NAME_RULE}."
            )
    return [names[cell] for cell in column.cells]


def _organisms(cells: list[str]) -> list[str]:
    """E. coli and e coli are one, spelled the commonest way."""
    spellings: dict[str, str] = {}
    names = {}
    for cell, _ in Counter(cells).most_common():
        letters = "".join(filter(str.isalnum, cell.casefold()))
        names[cell] = "" if is_missing(cell) else spellings.setdefault(letters, printable(_tidy(cell)))
    return [names[cell] for cell in cells]


def _settings(table: Mapping[str, Column], separator: str) -> list[dict[str, Any]]:
    rows = table["x"].rows
    settings: list[dict[str, Any]] = [{} for _ in rows]
    for key in filter(table.__contains__, SETTING_KEYS):
        values = read_numbers(table[key], separator, [table["x"], table["y"]])
        for row, own, value in zip(rows, settings, values, strict=True):
            if value is not None:
                try:
                    own[key] = host_value(key, value)
                except ShrinkageError as error:
                    raise error.after(f"row {row}: ") from None
                own.setdefault(_ALSO_CALLED.get(key, key), own[key])
    return settings
