"""Numbers and dates as people spell them. What could mean two things is settled by its column, or refused."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from itertools import filterfalse
from typing import TypeVar

from msgspec import Struct

from ..calibrations.record import in_utc
from ..errors import ShrinkageError
from ..words import quoted
from .sheets import Number

Value = TypeVar("Value", float, datetime)
Meanings = dict[str, dict[str, Value]]  # cell -> convention, such as a decimal mark -> value

UNSAVED_FORMULA = "=?"

_MISSING = re.compile(
    r"|[-–—?]+|#?n/?a|n\.[ad]\.|nd|nan|null|none|[+-]?inf(inity)?|#[a-z/0]+[!?]|over|ovrflw|overflow", re.I
)
_NUMBER_AND_MEASURE = re.compile(r"(.*[\d.,]) ?([^\d.,]*)")
_PLAIN_NUMBER = re.compile(r"-?(?:\d{1,15}|0\.\d{1,30}|\d{1,15}\.(?:\d{1,2}|\d{4,30}))", re.ASCII)
_NUMBER_BY_MARK = {
    mark: re.compile(
        rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{grouping} '’]\d{{3}})+)(?:[{mark}]\d*)?(?:e[+-]?\d{{1,4}})?",
        re.ASCII,
    )
    for mark, grouping in (".,", ",.")
}
_LONGEST_VALUE = 100

_CLOCK = re.compile(r"[ t,]+(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d:?\d\d)?$")
_SURE_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_DAYS_BY_ORDER = {
    "day first": (*_SURE_DAYS, "%d %m %Y", "%d %m %y"),
    "month first": (*_SURE_DAYS, "%m %d %Y", "%m %d %y"),
}
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)


class Column(Struct, frozen=True):
    """A cell for each reading, still as text."""

    title: str
    cells: list[str]
    rows: Sequence[int]  # where each stands on its sheet
    measures: dict[str, float] = {}  # that a cell may name, each with the factor that brings it to the host's
    factor: float = 1.0  # for a cell that names none

    def row_of(self, cell: str) -> int:
        return self.rows[self.cells.index(cell)]


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def read_numbers(column: Column, separator: str, others: Iterable[Column] = ()) -> list[float | None]:
    """In the host's measure; None for an empty cell. `others` in its file may show the decimal mark."""
    meanings = _meanings(column, _numbers_in)
    marks = _proven([meanings]) or _proven(_meanings(each, _numbers_in) for each in others)
    if not marks and separator == "," and not any("," in cell for cell in meanings):
        marks = {"."}
    return _settle(
        column, meanings, marks, "Write it like 1234 or 1.2340, with no thousands mark, or leave it empty."
    )


def read_dates(column: Column) -> list[datetime | None]:
    meanings = _meanings(column, lambda cell, _: _dates_in(cell))
    return _settle(column, meanings, _proven([meanings]), "Write it like 2026-03-02.")


def _meanings(column: Column, read: Callable[[str, Column], dict[str, Value]]) -> Meanings[Value]:
    present = filterfalse(is_missing, dict.fromkeys(column.cells))
    return {cell: read(cell, column) if len(cell) <= _LONGEST_VALUE else {} for cell in present}


def _proven(columns: Iterable[Meanings[Value]]) -> set[str]:
    """The conventions without which some cell cannot be read."""
    return {min(own) for meanings in columns for own in meanings.values() if len(own) == 1}


def _settle(column: Column, meanings: Meanings[Value], proven: set[str], remedy: str) -> list[Value | None]:
    values: dict[str, Value] = {}
    for cell, own in meanings.items():
        possible = set(own.values())
        if len(possible) > 1 and len(proven) == 1:
            possible = {own[min(proven)]}
        if len(possible) != 1:
            cause = f"could be {' or '.join(map(_spelled, sorted(possible)))}" if own else "cannot be read"
            raise ShrinkageError(
                f"row {column.row_of(cell)}: {quoted(cell)} under {column.title} {cause}. {remedy}"
            )
        values[cell] = possible.pop()
    return list(map(values.get, column.cells))


def _spelled(value: float | datetime) -> str:
    return f"{value.day} {value:%B %Y}" if isinstance(value, datetime) else f"{value:g}"


def _numbers_in(cell: str, column: Column) -> dict[str, float]:
    if isinstance(cell, Number):
        return dict.fromkeys(".,", float(Decimal(cell) * Decimal(str(column.factor))))
    if column.factor == 1 and _PLAIN_NUMBER.fullmatch(cell):  # nearly every cell, at a tenth of the cost
        return dict.fromkeys("." if "." in cell else ".,", float(cell))
    text = unicodedata.normalize("NFKC", cell).casefold().replace("−", "-").lstrip("'=").strip('"')
    parts = _NUMBER_AND_MEASURE.fullmatch(text)
    if parts is None or (parts[2] and parts[2] not in column.measures):
        return {}
    factor = Decimal(str(column.measures.get(parts[2], column.factor)))  # so that 350 mV is exactly 0.35
    numbers = {}
    for mark, pattern in _NUMBER_BY_MARK.items():
        if pattern.fullmatch(parts[1]):
            with suppress(ArithmeticError):
                digits = re.sub(rf"[^\de{mark}+-]", "", parts[1]).replace(",", ".")
                numbers[mark] = float(Decimal(digits) * factor)
    return {mark: number for mark, number in numbers.items() if math.isfinite(number)}


def _dates_in(cell: str) -> dict[str, datetime]:
    text = unicodedata.normalize("NFKC", cell).lstrip("'")
    dates = {}
    for order, formats in _DAYS_BY_ORDER.items():
        with suppress(ValueError, OverflowError):
            dates[order] = in_utc(_machine_date(text) or _written_date(text.lower(), formats))
    return dates


def _machine_date(text: str) -> datetime | None:
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):  # a spreadsheet's count of days, 1982 to 2091
        return _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if re.fullmatch(r"1\d{9}(\.\d+)?", text):
        return datetime.fromtimestamp(float(text), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return None


def _written_date(text: str, formats: tuple[str, ...]) -> datetime:
    clock = _CLOCK.search(text)
    day = text[: clock.start()] if clock else text
    day = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b", "", day)
    words = " ".join(re.findall(r"[^\W_]+", day))
    for day_format in formats:
        with suppress(ValueError):
            return datetime.combine(datetime.strptime(words, day_format), _time(clock) if clock else time())
    raise ValueError(text)


def _time(clock: re.Match[str]) -> time:
    hour, minute, second, half, zone = clock.groups(default="")
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return time.fromisoformat(f"{hours:02}:{minute}:{second or '00'}{'' if zone.isalpha() else zone}")
