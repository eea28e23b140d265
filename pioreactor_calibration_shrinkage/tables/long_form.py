"""A table in any layout, as one reading to a row."""

import re
from collections.abc import Sequence
from itertools import pairwise, product

from ..calibrations.devices import OTHER, Header
from ..calibrations.limits import MAX_CSV_ROWS, check_limit
from ..errors import ShrinkageError
from ..words import listed, printable, quoted
from .finding import Block
from .headers import LABELS, SETTINGS, is_summary, measure_in, split
from .roles import Roles, free_columns
from .sheets import Row, filled_down, is_numeric
from .values import UNSAVED_FORMULA, Column, is_missing

_MOST_LISTED = 6
_WORD = re.compile(r"[\s_]*(?:[(\[][^)\]]*.?|[^\s_(\[]+)")  # with the space before it; a bracket is one


def long_form(block: Block, separator: str, own_name: str) -> tuple[dict[str, Column], list[str]]:
    """A column for each role, and sentences about what was passed over.

    `own_name` is the unit, if the table names none.
    """
    layout, device = block.layout, block.layout.device or OTHER
    rows, notes = _measured_rows(block, separator)
    check_limit(len(rows) * len(layout.series), MAX_CSV_ROWS, "readings in one table")
    readings, incomplete = [], set()
    for series in layout.series:
        unit = _unit_in(series.unit, device.y_header) or own_name
        own = [row.at(series.x) for row in rows] if isinstance(series.x, int) else [series.x] * len(rows)
        for at, x in enumerate(_filled_if_blocks(own) if layout.roles.get("replicate") else own):
            if is_missing(x) or is_missing(y := rows[at].at(series.y)):
                incomplete.add(rows[at].number)
            else:
                readings.append((at, rows[at].number, unit, "0" if x.lower() == "blank" else x, y))
    if not readings:
        raise ShrinkageError("no row under the header has both values. Add the measurements.")
    places, numbers, units, xs, ys = map(list, zip(*readings, strict=True))
    table = {"unit": Column("", units, numbers), "x": _column(layout.x_title, device.x_header, xs, numbers)}
    table["y"] = _readings_column(block, device.y_header, ys, numbers)
    for role, labels in _labels(block, rows).items():
        title = block.heads[layout.roles[role][0]].title
        table[role] = _column(title, (LABELS | SETTINGS)[role], [labels[at] for at in places], numbers)
    if len(layout.series) > 1:
        notes += _note(incomplete, "incomplete: what is missing or not finite there is left out")
    else:
        notes += _note(incomplete, "left out: a value is missing or not finite")
    unused = [block.heads[at].text for at in free_columns(block.heads, layout.roles)]
    if titles := listed([quoted(text) for text in unused if text], _MOST_LISTED):
        notes.append(
            f"nothing under {titles} is used. If a column tells one unit's calibrations apart, call it name."
        )
    return table, notes


def _note(rows: set[int], fate: str) -> list[str]:
    numbers = listed(list(map(str, sorted(rows))), _MOST_LISTED)
    return [f"rows {numbers} are {fate}." if len(rows) > 1 else f"row {numbers} is {fate}."] if rows else []


def _measured_rows(block: Block, separator: str) -> tuple[list[Row], list[str]]:
    """Without summaries and footers, and the sentences that say so."""
    roles, width = block.layout.roles, len(block.heads)
    keys = {0, *roles.get("unit", ()), *roles["x"]}
    words = set(filter(is_summary, {row.at(at) for at in keys for row in block.rows}))
    summaries = {row.number for at in keys for row in block.rows if row.at(at) in words}
    rows = [row for row in block.rows if row.number not in summaries]
    outside = {row.number for row in block.titles if sum(map(is_numeric, row.cells)) > 1}
    while rows[1:] and _is_footer(rows[-1], roles):
        outside.add(rows.pop().number)
    if separator and (long := next((row for row in rows if any(row.cells[width:])), None)):
        raise ShrinkageError(
            f"row {long.number} has more cells than the header's {width}. "
            f"Put quotes around any value that holds {separator!r}."
        )
    notes = _note(summaries, "left out: a summary, not a measurement")
    return rows, notes + _note(outside, "left out: outside the table")


def _is_footer(row: Row, roles: Roles) -> bool:
    """Whether it has words in the place of x, or has neither x nor a reading."""
    cells = [cell for at in roles["x"] if (cell := row.at(at))] or [row.at(at) for at in roles["y"]]
    return not any(
        is_numeric(cell) or is_missing(cell) or cell.lower() in ("blank", UNSAVED_FORMULA)
        for cell in filter(None, cells)
    )


def _filled_if_blocks(cells: list[str]) -> list[str]:
    """Empty cells repeat the one above, but only if values open blocks. Otherwise they are missing."""
    below = [(cell, lower) for cell, lower in pairwise(cells) if cell]
    are_blocks = 2 * sum(not lower for _, lower in below) >= len(below) and all(a != b for a, b in below)
    return filled_down(cells) if are_blocks else cells


def _labels(block: Block, rows: Sequence[Row]) -> dict[str, list[str]]:
    """Each role's cells. A unit that is named only on the first row of its block takes its labels down."""
    roles = {role: found for role, found in block.layout.roles.items() if found and role not in ("x", "y")}
    cells = {at: [row.at(at) for row in rows] for found in roles.values() for at in found}
    labels = {}
    if units := roles.pop("unit", []):
        named = [_filled_if_blocks(cells[at]) if block.heads[at].title else cells[at] for at in units]
        labels["unit"] = ["-".join(own) if all(own) else "" for own in zip(*named, strict=True)]
        continued = [place for place, cell in enumerate(cells[units[-1]]) if place and not cell]
        for place, column in product(continued, cells.values()):
            column[place] = column[place] or column[place - 1]
    for role, found in roles.items():
        parts = [cells[at] for at in found]  # one alone is not joined, so that a Number stays one
        labels[role] = [" ".join(own).strip() for own in zip(*parts, strict=True)] if parts[1:] else parts[0]
    return labels


def _unit_in(title: str, header: Header) -> str:
    """pio01, from "pio01 voltage" or "pio01 (mV)"."""
    words = [word for word in _WORD.findall(title) if measure_in(word, header) is None or len(word) < 3]
    return "".join(word for word in words if not _measures_in(word, header)).strip(" _") or title


def _measures_in(text: str, header: Header) -> set[str]:
    """A letter on its own is a measure only in brackets, since Pump L is the left one."""
    words = (word for word in _WORD.findall(text) if len(word.strip(" _")) > 1)
    return {"".join(split(word)) for word in words} & header.measures.keys()


def _readings_column(block: Block, header: Header, cells: list[str], rows: list[int]) -> Column:
    """Where its columns are headed by units or standards, a title above them may give the measure."""
    heads = [block.heads[series.y] for series in block.layout.series]
    if len(heads) == 1:
        return _column(heads[0].text, header, cells, rows)
    titles = [*(cell for row in block.titles for cell in row.cells), *block.spanning]
    stated = [_measures_in(head.text, header) for head in heads]
    if not any(stated):
        phrases = re.findall(r"[(\[]\w+[)\]]|(?<=\bin )\w+", " ".join(titles))
        phrases += [title for title in titles if measure_in(title, header)]
        stated = [{measure for phrase in phrases for measure in _measures_in(phrase, header)}]
    factors = {header.measures.get(measure, 1.0) for own in stated for measure in own or [""]}
    if len(factors) > 1:
        raise ShrinkageError("its readings are not all in one measure. Put the measure in each header.")
    names = (*titles, heads[0].group, heads[0].title)
    title = next((name for name in names if measure_in(name, header) is not None), "Reading")
    return Column(printable(title), cells, rows, header.measures, factors.pop())


def _column(title: str, header: Header, cells: list[str], rows: list[int]) -> Column:
    measure = measure_in(title, header) or split(title)[1] or max(_measures_in(title, header), default="")
    if measure and header.measures and measure not in header.measures:
        raise ShrinkageError(f"{quoted(title)} is in an unknown measure. Use {', '.join(header.measures)}.")
    measures = header.measures or ({measure: 1.0} if measure else {})
    return Column(printable(title), cells, rows, measures, measures.get(measure, 1.0))
