"""Where a table keeps its readings: in one column, or across by replicate, unit or standard.

Whatever could be read in two ways raises UnknownColumns, with the cause alone.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from statistics import StatisticsError, correlation
from unicodedata import normalize

from msgspec import Struct

from ..calibrations.devices import INSTRUMENT, OTHER, Device
from ..errors import UnknownColumns
from ..words import quoted
from .headers import MAYBE_UNIT, Heading, is_aside, is_numbering, is_replicate, matching, measure_in
from .roles import Request, Roles, find_axes, find_labels, free_columns, given_roles, require_one
from .sheets import Row, filled_down, is_numeric
from .values import is_missing

_SAMPLE_ROWS = 200
_LEAST_CORRELATION = 0.8  # between two units' readings of the same standards
_STANDARD = re.compile(
    r"(?:(.*?)(?:[\s_=:]+|(?<=[a-z])(?=\d(?:[.,]|$))))??(\d[\d.,]*(?:e-?\d+)?) ?(\D*)", re.I
)
_NUMBERED = re.compile(r"(.*?)[\s_.#-]*(\d+|(?<![a-z])[a-z])(?: ?[(\[].*)?", re.I)
_UNIT_NAME = re.compile(r".*\d.*|(?:.*[\s_-])?[a-z]|.*leader", re.I)


class ReadingColumn(Struct, frozen=True):
    """One column of readings."""

    y: int
    x: int | str  # a column, or the standard that heads this one
    unit: str = ""  # where it heads this column


class Layout(Struct, frozen=True):
    device: Device | None  # None where neither the headers nor the user say
    roles: Roles
    series: list[ReadingColumn]
    x_title: str

    @property
    def names_units(self) -> bool:
        return bool(self.roles.get("unit") or self.series[0].unit)


class Body(Struct, frozen=True):
    """The rows under a header, as evidence of what each column is."""

    heads: Sequence[Heading]
    rows: Sequence[Row]

    def sample(self, index: int) -> list[str]:
        return [row.at(index) for row in self.rows[:_SAMPLE_ROWS]]

    def is_numeric(self, index: int) -> bool:
        cells = [cell for cell in self.sample(index) if not is_missing(cell)]
        return 2 * sum(map(is_numeric, cells)) > len(cells)

    def is_numbering(self, index: int) -> bool:
        """Whether its numbers only count the rows, whatever words stand among them."""
        return is_numbering(filter(is_numeric, self.sample(index)))

    def quantities(self, among: Sequence[int]) -> list[int]:
        return [index for index in among if not is_aside(self.heads[index]) and self.is_numeric(index)]

    def divides(self, index: int, units: Sequence[int], x: int | None) -> bool:
        """Whether the column cuts a unit's rows into whole calibrations, as a column of units would."""
        keys = zip(*(filled_down(row.at(at) for row in self.rows) for at in (*units, index)), strict=True)
        standards = defaultdict(set)
        for key, row in zip(keys, self.rows, strict=True):
            if x is None or is_numeric(row.at(x)):
                standards[key].add("" if x is None else row.at(x))
        seen = [(key[:-1], each) for key, own in standards.items() for each in own]
        # Half will do: a row of totals, or a unit with only its blank, must not hide the units.
        are_whole = 2 * sum(len(own) > 1 for own in standards.values()) >= len(standards)
        return len(set(seen)) < len(seen) and (x is None or are_whole)

    def agree(self, columns: Sequence[int], within: float = 10) -> bool:
        """Whether the columns rise and fall together, and are `within` so many times one another."""
        rows = [row for row in zip(*map(self.sample, columns), strict=True) if all(map(is_numeric, row))]
        with suppress(ValueError, StatisticsError):
            first, *rest = zip(
                *([float(cell.replace(",", ".")) for cell in row] for row in rows), strict=True
            )
            sizes = [sum(map(abs, column)) for column in (first, *rest)]
            are_close = max(sizes) <= within * min(sizes)
            return are_close and all(correlation(first, other) > _LEAST_CORRELATION for other in rest)
        return False


def read_layout(body: Body, request: Request) -> Layout:
    heads = body.heads
    given = given_roles(heads, request)
    device, xs, ys = find_axes(heads, given, request.kind)
    roles = find_labels(heads, given | {"x": xs, "y": ys}, device)
    if not (xs and roles.get("unit")) and (across := _standards_across(body, roles, given, request)):
        return across
    if not xs and not ys and device is INSTRUMENT and not roles.get("unit"):
        xs = roles["x"] = _beside_units(body, roles)
    if not xs:
        raise UnknownColumns("no header says which column is x, such as the standards")
    if roles.get("unit") or not ("x" in given or all(heads[index].group for index in xs)):
        require_one(heads, xs, "x")
    roles = _with_unit(body, roles, given, device, xs[0])
    ys = given.get("y") or _readings(body, roles, device)
    are_units = not roles.get("unit") and len(ys) > 1
    series = []
    for y in ys:
        unit = heads[y].group or ("" if is_replicate(heads[y].title) else heads[y].title)
        series.append(
            ReadingColumn(y, max((x for x in xs if x < y), default=xs[0]), unit if are_units else "")
        )
    return Layout(device, roles | {"y": ys}, series, heads[xs[0]].title)


def _with_unit(body: Body, roles: Roles, given: Roles, device: Device | None, x: int | None) -> Roles:
    """Settles a header such as Vial, and makes sure that no other column tells units apart."""
    if "unit" in given or ("unit" in roles and device is not INSTRUMENT):
        return roles
    if "unit" not in roles:
        among = free_columns(body.heads, roles if "device" in given else roles | {"device": []})
        maybe = [at for at in matching(MAYBE_UNIT, body.heads, among) if x is None or body.divides(at, (), x)]
        require_one(body.heads, maybe, "unit")
        roles = roles | {"unit": maybe} | ({"device": []} if roles.get("device") == maybe else {})
    for at in free_columns(body.heads, roles):
        head, cells = body.heads[at], body.sample(at)
        is_label = not body.is_numeric(at) or at < (x or 0) or len(set(cells)) <= len(cells) / 2
        if is_label and not is_aside(head) and body.divides(at, roles["unit"], x):
            raise UnknownColumns(f"{quoted(head.text)} could be part of the unit, a run or a replicate")
    return roles


def _readings(body: Body, roles: Roles, device: Device | None) -> list[int]:
    """The columns of y, where the user has not named them."""
    heads = body.heads
    rest = body.quantities(free_columns(heads, roles))
    rest = [at for at in rest if at > roles["x"][0]] or rest
    ys = roles["y"] or [at for at in rest if heads[at].group or is_replicate(heads[at].title)]
    is_grouped = len({heads[at].group for at in ys}) > 1
    if not roles.get("unit") and not ys:
        return _units_across(body, rest)
    if not roles.get("unit") and is_grouped:
        return ys
    if not roles.get("unit") and set(rest) - set(ys):
        raise UnknownColumns("no header says which column is the unit")
    if roles["y"] or is_grouped:
        require_one(heads, ys, "y")
    only = rest if device is INSTRUMENT and len(rest) == 1 else []
    if not (ys := ys or _numbered(heads, rest, device or OTHER) or only):
        raise UnknownColumns("no header says which column is y, the readings")
    return ys


def _beside_units(body: Body, roles: Roles) -> list[int]:
    """The one quantity that stands before Group 1, Group 2 and so on is x, whatever it is called."""
    columns = body.quantities(free_columns(body.heads, roles))
    stems = [(parts := _NUMBERED.fullmatch(body.heads[at].title[:100])) and parts[1] for at in columns]
    are_words = not any(is_numeric(body.heads[at].title) for at in columns)
    are_units = are_words and len(columns) > 3 and all(stems[1:]) and stems.count(stems[-1]) == len(stems) - 1
    return columns[:1] if are_units and not body.is_numbering(columns[0]) else []


def _units_across(body: Body, columns: list[int]) -> list[int]:
    """Columns are units if all are numbered, as pio01 or Vial A are, or if none is and they agree."""
    titles = Counter(body.heads[at].title for at in columns)
    numbered = [_UNIT_NAME.fullmatch(re.split(r" ?[(\[]", title)[0]) for title in titles]
    are_alike = all(numbered) or (not any(numbered) and len(titles) > 2 and body.agree(columns))
    if not are_alike or "" in titles or len(titles) < 2 or len(set(titles.values())) > 1:
        raise UnknownColumns("no header says which column is the unit, or that each column is one")
    return columns


def _numbered(heads: Sequence[Heading], among: Sequence[int], device: Device) -> list[int]:
    """Replicates that are headed 1, 2, 3 or R1, R2 or Voltage A, Voltage B."""
    marks = {}
    for index in among:
        parts = _NUMBERED.fullmatch(heads[index].title[:100])
        if parts and (parts[1].lower() in ("", "r") or measure_in(parts[1], device.y_header) is not None):
            marks[index] = parts[2]
    return list(marks) if is_numbering(marks.values()) else []


def _standards_across(body: Body, roles: Roles, given: Roles, request: Request) -> Layout | None:
    """A row for each unit, and a column for each standard, headed 0.5, OD 0.5 or 0.5 g/L."""
    found = {}
    columns = given.get("y") or body.quantities(free_columns(body.heads, roles | {"y": []}))
    for at in columns:
        text = body.heads[at].group or body.heads[at].title
        if parts := _STANDARD.fullmatch("0" if text.lower() == "blank" else normalize("NFKC", text[:100])):
            found[at] = (parts[1], type(text)(parts[2]), parts[3])  # a Number stays one
    words, values, measures = ({parts[at] for parts in found.values() if parts[at]} for at in range(3))
    if given.get("x") or len(values) < 2 or len(words) > 1 or len(measures) > 1:
        return None
    corner = re.split(r"\s*[\\/]\s*(?![^(]*\))", body.heads[0].title)  # as in Vial \ OD600
    word = next(iter(words), corner[-1])
    device, is_x, _ = find_axes([Heading(word)], {}, request.kind)
    are_whole = all(value.isdigit() for value in values)
    if any(body.is_numeric(x) and (are_whole or not body.is_numbering(x)) for x in roles["x"]):
        return None  # x has a column, so these are the units' numbers
    may_be_names = not is_x if words else is_numbering(values) and not measures
    if (may_be_names and "y" not in given) or any(at > min(found) and at not in found for at in columns):
        return None
    is_corner = len(corner) > 1 or not corner[0] or roles["x"] == [0]
    roles = roles | {"x": [], "y": list(found)}
    if is_corner and "unit" not in roles and 0 not in found and any(body.sample(0)[:1]):
        roles["unit"] = [0]
    roles = _with_unit(body, roles, given, device, None)
    title = (word if is_x or words else "x") + "".join(f" ({measure})" for measure in measures)
    series = [ReadingColumn(at, parts[1]) for at, parts in found.items()]
    return Layout(device, roles, series, title) if roles["unit"] else None
