"""Finding the tables on a sheet: below their titles, and above the next."""

import itertools
import shlex
from collections.abc import Iterator, Sequence
from statistics import median

from msgspec import Struct

from ..calibrations.limits import MAX_UNITS, check_limit
from ..errors import UnknownColumns
from ..words import listed, printable, quoted
from .headers import Heading, headings, is_measures, is_numbering, is_subheader
from .layouts import Body, Layout, read_layout
from .roles import Request, column_names, find_axes, find_labels, free_columns
from .sheets import Row, Sheet, is_numeric

_HEADER_WITHIN = 50  # rows that are not empty
_MAX_COLUMNS = 10_000
_MOST_HEADERS = 30


class Block(Struct, frozen=True):
    """One header, and the rows below it."""

    titles: list[Row]  # above the header
    heads: list[Heading]
    layout: Layout
    rows: list[Row]


def find_blocks(sheet: Sheet, request: Request) -> Iterator[Block]:
    """A header that differs from the one before starts another table, as for the next bench's units."""
    rows = sheet.rows
    for count in itertools.count(1):
        if not rows:
            return
        check_limit(count, MAX_UNITS, "tables on one sheet")
        place, first, heads, layout = _find_header(rows, request)
        key = (layout.roles.get("unit") or layout.roles["x"])[0]
        top = place - (place > 0 and heads != headings(None, rows[place], _measures(rows, place)))
        header = {row.cells for row in rows[top:first]}
        opening = next((at for at in range(top, first) if rows[at].at(key) == heads[key].title != ""), None)
        end = len(rows)
        for at in range(first, end) if opening is not None else ():
            if rows[at].at(key) == heads[key].title:
                start = at - opening + top  # type: ignore[operator]
                if not layout.names_units or any(
                    row.cells not in header for row in rows[start : start + first - top]
                ):
                    end = max(start - _is_title(rows[start - 1]), first)
                    break
        body = [
            row for row in rows[first:end] if row.cells not in header and not row.cells[0].startswith("# ")
        ]
        yield Block(rows[:top], heads, layout, body)
        rows = rows[end:]


def _is_title(row: Row) -> bool:
    return sum(map(bool, row.cells)) == 1


def _measures(rows: Sequence[Row], place: int) -> Row | None:
    return next(filter(is_measures, rows[place + 1 : place + 2]), None)


def _find_header(rows: list[Row], request: Request) -> tuple[int, int, list[Heading], Layout]:
    """Its place, that of the first row below it, and what it says."""
    failures: list[tuple[Row, list[Row], Body, UnknownColumns]] = []
    for place, row in enumerate(rows[:_HEADER_WITHIN]):
        measures = _measures(rows, place)
        first = place + 1 + (measures is not None)
        is_upper = not measures and any(is_subheader(row, lower) for lower in rows[first : first + 1])
        is_repeat = any(row.cells == failure[0].cells for failure in failures)
        if is_upper or is_repeat or _is_title(row) or len(row.cells) > _MAX_COLUMNS:
            continue
        body = Body(headings(rows[place - 1] if place else None, row, measures), rows[first:])
        try:
            return place, first, list(body.heads), read_layout(body, request)
        except UnknownColumns as cause:
            failures.append((row, rows[first : first + 1], body, cause))
    widths = [
        sum(map(bool, row.cells)) for row in rows[: 4 * _HEADER_WITHIN] if any(map(is_numeric, row.cells))
    ]
    for row, below, body, cause_there in failures:
        is_wide = widths and sum(bool(head.title) for head in body.heads) >= median(widths) - 1
        if is_wide and any(is_numeric(cell) for each in below for cell in each.cells):
            raise _question(row, body, request, str(cause_there))
    raise UnknownColumns(
        "no row names the columns. Start the table with unit,x,y or Unit,OD600,Voltage "
        "or Unit,Duration,Volume or Unit,DC,RPM."
    )


def _question(row: Row, body: Body, request: Request, cause: str) -> UnknownColumns:
    names = column_names(body.heads)
    headers = [name for index, name in enumerate(names) if body.heads[index].title or any(body.sample(index))]
    guess = tuple(dict.fromkeys((role, names[at]) for role, found in _guess(body, request) for at in found))
    options = " ".join(
        f"--column {role}={shlex.quote(printable(name[:200]))}" for role, name in guess[:_MOST_HEADERS]
    )
    error = UnknownColumns(
        f"{cause}. The headers in row {row.number} are {listed(list(map(quoted, headers)), _MOST_HEADERS)}. "
        f"Say which is which. This is only a guess, so check it:\n    {options or '--column ROLE=HEADER'}\n"
        "x is what you set or knew, and y is what was read. Several y are replicates or, with no unit, units."
    )
    error.headers, error.guess = tuple(headers), guess
    return error


def _guess(body: Body, request: Request) -> list[tuple[str, list[int]]]:
    """People tend to write the unit, then what they set, then what they read."""
    _, xs, ys = find_axes(body.heads, {}, request.kind)
    try:
        roles = find_labels(body.heads, {"x": xs[:1], "y": ys[:1]}, request.kind)
    except UnknownColumns:
        roles = {"x": xs[:1], "y": ys[:1]}
    free = free_columns(body.heads, roles)
    numbers = [at for at in body.quantities(free) if not is_numbering(filter(is_numeric, body.sample(at)))]
    xs = roles["x"] or numbers[:1]
    units = roles.get("unit") or [at for at in free for x in xs if at != x and body.divides(at, (), x)]
    rest = [at for at in numbers if at not in xs + units]
    return [("unit", units), ("x", xs), ("y", roles["y"] or (rest if body.agree(rest) else rest[:1]))]
