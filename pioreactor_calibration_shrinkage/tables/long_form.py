"""A table in any layout, as one reading to a row."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from ..calibrations.devices import OTHER, Header
from ..calibrations.limits import MAX_CSV_ROWS, check_limit
from ..errors import ShrinkageError
from ..words import listed, printable, quoted
from .finding import Block
from .headers import LABELS, SETTINGS, is_summary, measure_in, split
from .roles import free_columns
from .sheets import Row, is_numeric
from .values import UNSAVED_FORMULA, Column, Table, is_missing

_MOST_LISTED = 6
_WORD = re.compile(r"[\s_]*(?:[(\[][^)\]]*.?|[^\s_(\[]+)")  # with the space before it; a bracket is one


def long_form(block: Block, separator: str, own_name: str) -> tuple[Table, list[str]]:
    """Also returns sentences about what was passed over. `own_name` is the unit, if the table names none."""
    layout, device = block.layout, block.layout.device or OTHER
    rows, left_out = _measured_rows(block, separator)
    check_limit(len(rows) * len(layout.series), MAX_CSV_ROWS, "readings in one table")
    missing = "{} left out: a value is missing or not finite."
    if len(layout.series) > 1:
        missing = "{} incomplete: what is missing or not finite there is left out."
    places: list[int] = []
    cells: dict[str, list[str]] = {"unit": [], "x": [], "y": []}
    for series in layout.series:
        xs = [row.at(series.x) for row in rows] if isinstance(series.x, int) else [series.x] * len(rows)
        xs = _filled_down(xs) if layout.roles.get("replicate") else xs
        ys = [row.at(series.y) for row in rows]
        gaps = set(filter(is_missing, {*xs, *ys}))
        kept = [at for at, (x, y) in enumerate(zip(xs, ys, strict=True)) if x not in gaps and y not in gaps]
        left_out[missing] |= (
            {row.number for row in rows} - {rows[at].number for at in kept} if gaps else set()
        )
        places += kept
        cells["unit"] += [_unit_in(series.unit, device.y_header) or own_name] * len(kept)
        cells["x"] += ["0" if xs[at].lower() == "blank" else xs[at] for at in kept]
        cells["y"] += [ys[at] for at in kept]
    if not places:
        raise ShrinkageError("no row under the header has both values. Add the measurements.")
    columns = {"x": _column(layout.x_title, device.x_header), "y": _readings_column(block, device.y_header)}
    for role, labels in _labels(block, rows).items():
        cells[role] = [labels[at] for at in places]
        columns[role] = _column(block.heads[layout.roles[role][0]].title, (LABELS | SETTINGS)[role])
    notes = [note.format(_rows_are(sorted(numbers))) for note, numbers in left_out.items() if numbers]
    unused = [block.heads[at].text for at in free_columns(block.heads, layout.roles)]
    if titles := listed([quoted(text) for text in unused if text], _MOST_LISTED):
        notes.append(
            f"nothing under {titles} is used. If a column tells one unit's calibrations apart, call it name."
        )
    return Table(separator, [rows[at].number for at in places], columns, cells), notes


def _rows_are(numbers: Sequence[int]) -> str:
    return (
        f"rows {listed(list(map(str, numbers)), _MOST_LISTED)} are" if numbers[1:] else f"row {numbers[0]} is"
    )


def _measured_rows(block: Block, separator: str) -> tuple[list[Row], dict[str, set[int]]]:
    """Without summaries and footers. Also returns the numbers of the rows that each note is about."""
    roles, width = block.layout.roles, len(block.heads)
    summaries = set()
    for at in {0, *roles.get("unit", ()), *roles["x"]}:
        if words := set(filter(is_summary, {row.at(at) for row in block.rows})):
            summaries |= {row.number for row in block.rows if row.at(at) in words}
    rows = [row for row in block.rows if row.number not in summaries]
    others = {row.number for row in block.titles if sum(map(is_numeric, row.cells)) > 1}
    while rows[1:] and not any(_is_value(rows[-1].at(at)) for at in roles["x"] or roles["y"]):
        others.add(rows.pop().number)
    if separator and (long := next((row for row in rows if any(row.cells[width:])), None)):
        raise ShrinkageError(
            f"row {long.number} has more cells than the header's {width}. "
            f"Put quotes around any value that holds {separator!r}."
        )
    notes = {
        "{} left out: a summary, not a measurement.": summaries,
        "{} left out: outside the table.": others,
    }
    return rows, defaultdict(set, notes)


def _is_value(cell: str) -> bool:
    return is_numeric(cell) or cell.lower() == "blank" or cell == UNSAVED_FORMULA or is_missing(cell)


def _filled_down(cells: list[str], where: Sequence[bool] | None = None) -> list[str]:
    """Empty cells repeat the one above: at the rows `where`, or else if values only ever open a block."""
    below = [(cell, lower) for cell, lower in pairwise(cells) if cell] if "" in cells else []
    are_blocks = 2 * sum(not lower for _, lower in below) >= len(below) > 0 and all(a != b for a, b in below)
    filled = list(cells)
    for at in range(1, len(cells)) if where or are_blocks else ():
        if not cells[at] and (where is None or where[at]):
            filled[at] = filled[at - 1]
    return filled


def _labels(block: Block, rows: Sequence[Row]) -> dict[str, list[str]]:
    """Each role's cells. A unit that is named only on the first row of its block takes its labels down."""
    roles = {role: found for role, found in block.layout.roles.items() if found and role not in ("x", "y")}
    cells = {at: [row.at(at) for row in rows] for found in roles.values() for at in found}
    units = roles.pop("unit", [])
    named = [_filled_down(cells[at]) if block.heads[at].title else cells[at] for at in units]
    labels = (
        {"unit": ["-".join(own) if all(own) else "" for own in zip(*named, strict=True)]} if units else {}
    )
    continued = [not cell for cell in cells[units[-1]]] if units else [False]
    for role, found in roles.items():
        parts = [_filled_down(cells[at], continued) if any(continued) else cells[at] for at in found]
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


def _readings_column(block: Block, header: Header) -> Column:
    """Where its columns are headed by units or standards, a title above them may give the measure."""
    heads = [block.heads[series.y] for series in block.layout.series]
    if len(heads) == 1:
        return _column(heads[0].text, header)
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
    return Column(printable(title), header.measures, factors.pop())


def _column(title: str, header: Header) -> Column:
    measure = measure_in(title, header) or split(title)[1] or max(_measures_in(title, header), default="")
    if measure and header.measures and measure not in header.measures:
        raise ShrinkageError(f"{quoted(title)} is in an unknown measure. Use {', '.join(header.measures)}.")
    measures = header.measures or ({measure: 1.0} if measure else {})
    return Column(printable(title), measures, measures.get(measure, 1.0))
