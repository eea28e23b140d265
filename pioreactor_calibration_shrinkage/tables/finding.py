"""Finding the tables on a sheet: below their titles, and above the next."""

from collections.abc import Sequence
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from ..calibrations.limits import MAX_UNITS, check_limit
from ..errors import UnknownColumns
from ..words import listed, quoted
from .headers import LABELS, Heading, headings, is_measures, is_replicate, is_subheader, is_summary, matching
from .layouts import Body, Layout, read_layout
from .roles import Request, as_options, column_names, find_axes, free_columns
from .sheets import Row, Sheet, is_numeric

_HEADER_WITHIN = 50  # rows that are not empty
_MAX_COLUMNS = 10_000
_MOST_HEADERS = 30
_REPLICATES_WITHIN = 1.2  # times one another, on the whole


class Block(Struct, frozen=True):
    """One header, and the rows below it."""

    titles: list[Row]  # above the header
    header: list[tuple[str, ...]]  # with any row that spans it, and any row of measures
    spanning: tuple[str, ...]  # the upper row of a header that has two
    heads: Sequence[Heading]
    layout: Layout
    rows: list[Row]

    @property
    def title(self) -> str:
        return next((cell for row in self.titles[-1:] for cell in row.cells if cell), "")


def find_blocks(sheet: Sheet, request: Request) -> list[Block]:
    """A header that differs from the one before starts another table, as for the next bench's units."""
    blocks: list[Block] = []
    rows = sheet.rows
    while rows:
        check_limit(len(blocks), MAX_UNITS, "tables on one sheet")
        try:
            block = _first_header(rows, request)
        except UnknownColumns as error:
            if blocks and any(map(is_summary, error.headers)):  # such as each unit's slope, below the table
                break
            raise
        end = _length(block)
        own = [row for row in block.rows[:end] if row.cells not in block.header and row.cells[0][:2] != "# "]
        blocks.append(replace(block, rows=own))
        rows = block.rows[end:]
    return blocks


def _length(block: Block) -> int:
    """How many of its rows come before the next table. A header that is only repeated starts none."""
    rows, header, layout = block.rows, block.header, block.layout
    key = (layout.roles.get("unit") or layout.roles["x"])[0]
    # The word that heads the unit, or else x, shows where a header comes again.
    words = ((depth, cells[key]) for depth, cells in enumerate(header) if any(cells[key : key + 1]))
    depth, word = next(words, (0, None))
    for at in (at - depth for at, row in enumerate(rows) if at > depth and row.at(key) == word):
        is_titled = _is_title(rows[at - 1])
        # Over a grid, a title may say that these are other values of the same readings.
        is_other = is_titled and len(layout.series) > 1 and not is_replicate(max(rows[at - 1].cells))
        if is_other or not layout.names_units or [row.cells for row in rows[at : at + len(header)]] != header:
            return at - is_titled
    return len(rows)


def _is_title(row: Row) -> bool:
    return sum(map(bool, row.cells)) == 1


def _numeric(row: Row) -> list[int]:
    return [at for at, cell in enumerate(row.cells) if is_numeric(cell)]


def _first_header(rows: list[Row], request: Request) -> Block:
    """With all the rows below it."""
    failures: dict[tuple[str, ...], tuple[Row, Body, str]] = {}
    for place, row in enumerate(rows[:_HEADER_WITHIN]):
        below = rows[place + 1 : place + 2]
        measures = next(filter(is_measures, below), None)
        is_upper = not measures and any(is_subheader(row, lower) for lower in below)
        is_data = place > 1 and _numeric(row) == _numeric(rows[place - 1]) == _numeric(rows[place - 2]) != []
        if is_upper or is_data or row.cells in failures or _is_title(row) or len(row.cells) > _MAX_COLUMNS:
            continue
        first = place + (2 if measures else 1)
        body = Body(headings(rows[place - 1] if place else None, row, measures), rows[first:])
        try:
            layout = read_layout(body, request)
        except UnknownColumns as cause:
            failures[row.cells] = row, body, str(cause)
            continue
        top = place if body.heads == headings(None, row, measures) else place - 1
        header = [each.cells for each in rows[top:first]]
        return Block(rows[:top], header, header[0] if top < place else (), body.heads, layout, rows[first:])
    widths = [sum(map(bool, row.cells)) for row in rows[: 4 * _HEADER_WITHIN] if _numeric(row)]
    for row, body, reason in failures.values():
        is_wide = widths and sum(bool(head.title) for head in body.heads) >= median(widths) - 1
        if is_wide and any(map(_numeric, body.rows[:1])):
            raise _question(row, body, request, reason)
    raise UnknownColumns(
        "no row names the columns. Start the table with unit,x,y or Unit,OD600,Voltage "
        "or Unit,Duration,Volume or Unit,DC,RPM."
    )


def _question(row: Row, body: Body, request: Request, cause: str) -> UnknownColumns:
    names = column_names(body.heads)
    headers = [name for index, name in enumerate(names) if body.heads[index].title or any(body.sample(index))]
    guess = tuple(dict.fromkeys((role, names[at]) for role, found in _guess(body, request) for at in found))
    options = as_options(guess[: 4 * _MOST_HEADERS])
    error = UnknownColumns(
        f"{cause}. The headers in row {row.number} are {listed(list(map(quoted, headers)), _MOST_HEADERS)}. "
        f"Say which is which. This is only a guess, so check it:\n    {options or '--column ROLE=HEADER'}\n"
        "x is what you set or knew, and y is what was read. Several y are replicates or, with no unit, units."
    )
    error.headers, error.guess = tuple(headers), guess
    return error


def _guess(body: Body, request: Request) -> list[tuple[str, list[int]]]:
    """People tend to write the unit, then what they set, then what they read."""
    everything = range(len(body.heads))
    standards = [at for at in everything if is_numeric(body.heads[at].title)]
    _, xs, ys = find_axes(body.heads, {}, request.kind)
    if len(standards) > 1 and not xs and 0 not in standards:
        return [("unit", [0]), ("y", standards)]
    units = matching(LABELS["unit"], body.heads, everything)[:1]
    numbers = [at for at in body.quantities(everything) if not body.is_numbering(at)]
    xs = xs[:1] or [at for at in numbers if at not in units + ys][:1]
    free = free_columns(body.heads, {"": units + xs + ys})
    labelled = {at for header in LABELS.values() for at in matching(header, body.heads, free)}
    dividing = [at for at in free for x in xs if body.divides(at, units, x)]
    dividing = [at for at in dividing if at not in labelled] or ([] if units else dividing[:1])
    rest = [at for at in numbers if at in free and at not in dividing]
    are_alike = body.agree(rest, _REPLICATES_WITHIN) if units or dividing else body.agree(rest)
    replicates = [at for at in free if is_replicate(body.heads[at].title)]
    ys = ys[:1] or replicates or (rest if are_alike else rest[:1])
    return [("unit", units or dividing), ("name", dividing[:1] if units else []), ("x", xs), ("y", ys)]
