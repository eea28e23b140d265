"""A table in any layout, as one reading to a row."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

from ..calibrations.devices import OTHER, Header
from ..calibrations.limits import MAX_CSV_ROWS, check_limit
from ..errors import ShrinkageError
from ..words import listed, printable, quoted
from .finding import Block
from .headers import LABELS, SETTINGS, is_summary, measure_in, split
from .roles import free_columns
from .sheets import Row, Sheet, is_numeric
from .values import Column, Table, is_missing

MOST_LISTED = 6


def long_form(block: Block, sheet: Sheet, own_name: str) -> tuple[Table, list[str]]:
    """Also returns sentences about what was passed over. `own_name` is the unit, if the table names none."""
    layout, device = block.layout, block.layout.device or OTHER
    rows, left_out = _measured_rows(block, sheet.separator)
    check_limit(len(rows) * len(layout.series), MAX_CSV_ROWS, "readings in one table")
    labels = _labels(block, rows)
    places, xs, ys, units = [], [], [], []
    for series in layout.series:
        own_xs = [row.at(series.x) for row in rows] if isinstance(series.x, int) else [series.x] * len(rows)
        unit = _unit_in(series.unit, device.y_header) or own_name
        for place, (row, x) in enumerate(zip(rows, own_xs, strict=True)):
            if is_missing(x) or is_missing(y := row.at(series.y)):
                left_out["a value is missing or not finite"].append(row.number)
            else:
                places.append(place)
                xs.append("0" if x.lower() == "blank" else x)
                ys.append(y)
                units.append(unit)
    if not places:
        raise ShrinkageError("no row under the header has both values. Add the measurements.")
    cells = {"unit": units, "x": xs, "y": ys} | {
        role: [own[at] for at in places] for role, own in labels.items()
    }
    columns = {
        role: _column(block.heads[layout.roles[role][0]].title, (LABELS | SETTINGS)[role]) for role in labels
    }
    columns |= {"x": _column(layout.x_title, device.x_header), "y": _readings_column(block, device.y_header)}
    table = Table(sheet.separator, [rows[at].number for at in places], columns, cells)
    part = "" if len(layout.series) == 1 else "a reading in "
    notes = [
        f"{_rows(sorted(set(numbers)), part if 'value' in reason else '')} left out: {reason}."
        for reason, numbers in left_out.items()
    ]
    if unused := [
        quoted(block.heads[at].text)
        for at in free_columns(block.heads, layout.roles)
        if block.heads[at].title
    ]:
        advice = "If a column tells one unit's calibrations apart, call it name."
        notes.append(f"nothing under {listed(unused, MOST_LISTED)} is used. {advice}")
    return table, notes


def _rows(numbers: Sequence[int], part: str) -> str:
    more = f" and {len(numbers) - MOST_LISTED:,} more" if len(numbers) > MOST_LISTED else ""
    named = ", ".join(map(str, numbers[:MOST_LISTED])) + more
    return f"{part}row {named} is" if len(numbers) == 1 else f"{part}rows {named} {'is' if part else 'are'}"


def _measured_rows(block: Block, separator: str) -> tuple[list[Row], dict[str, list[int]]]:
    """Without summaries and footers, whose numbers are returned by reason."""
    roles, width = block.layout.roles, len(block.heads)
    keys = {0, *roles.get("unit", ()), *roles["x"]}
    summaries = {cell for cell in {row.at(at) for at in keys for row in block.rows} if is_summary(cell)}
    rows, left_out = [], defaultdict(list)
    for row in (row for row in block.titles if sum(map(is_numeric, row.cells)) > 1):
        left_out["above the header"].append(row.number)
    for row in block.rows:
        if summaries and any(row.at(at) in summaries for at in keys):
            left_out["a summary, not a measurement"].append(row.number)
        else:
            rows.append(row)
    while len(rows) > 1 and not any(_is_value(rows[-1].at(at)) for at in roles["x"] or roles["y"]):
        left_out["not a measurement"].append(rows.pop().number)
    if separator and (long := next((row for row in rows if any(row.cells[width:])), None)):
        raise ShrinkageError(
            f"row {long.number} has more cells than the header's {width}. "
            f"Put quotes around any value that holds {separator!r}."
        )
    return rows, left_out


def _is_value(cell: str) -> bool:
    return is_numeric(cell) or cell.lower() == "blank" or cell.startswith("=") or is_missing(cell)


def _labels(block: Block, rows: Sequence[Row]) -> dict[str, list[str]]:
    """Each role's cells. A unit that is named only on the first row of its block takes its labels down."""
    roles = {role: found for role, found in block.layout.roles.items() if found and role not in ("x", "y")}
    cells = {at: [row.at(at) for row in rows] for found in roles.values() for at in found}
    for at in roles.get("unit", ()):
        if (
            "" in cells[at]
            and block.heads[at].title
            and not any(a == b != "" for a, b in pairwise(cells[at]))
        ):
            continued = [not cell for cell in cells[at]]
            for other in cells.keys() - set(roles["unit"]) | {at}:
                pairs = zip(cells[other], continued, strict=True)
                filled = accumulate(pairs, lambda up, own: (own[0] or (up[0] if own[1] else ""), False))
                cells[other] = [cell for cell, _ in filled]
    labels = {}
    for role, found in roles.items():
        parts = zip(*map(cells.__getitem__, found), strict=True)
        if role == "unit":
            labels[role] = ["-".join(own) if all(own) else "" for own in parts]
        else:
            labels[role] = cells[found[0]] if len(found) == 1 else [" ".join(own).strip() for own in parts]
    return labels


def _unit_in(title: str, header: Header) -> str:
    """pio01, from "pio01 voltage" or "pio01 (mV)"."""
    words = re.findall(r"[\s_]*(?:[(\[].*|[^\s_(\[]+)", title)
    kept = [word for word in words if not (len(word.strip(" _")) > 1 and _is_about_y(word, header))]
    return "".join(kept).strip(" _") or title


def _is_about_y(word: str, header: Header) -> bool:
    return measure_in(word, header) is not None or "".join(split(word)) in header.measures


def _readings_column(block: Block, header: Header) -> Column:
    """Where its columns are headed by units or standards, a title above them may give the measure."""
    heads = [block.heads[series.y] for series in block.layout.series]
    texts = [head.text for head in heads]
    if len(heads) == 1:
        return _column(texts[0], header)
    lines = [cell for row in block.titles for cell in row.cells if cell]
    above = {split(f"({word}")[1] for line in lines for word in re.findall(r"(?:[(\[]|\bin )(\w+)", line)}
    stated = [
        next(
            (
                m
                for word in re.findall(r"[(\[]\w+|[^\W_]{2,}", text)
                if (m := "".join(split(word))) in header.measures
            ),
            "",
        )
        for text in texts
    ]
    measures = set(filter(None, stated)) or above & header.measures.keys()
    factors = {header.measures[each] for each in measures}
    if len(factors) > 1 or (factors - {1.0} and any(stated) and not all(stated)):
        raise ShrinkageError(
            "its readings are not all in one measure. Put the measure in each column's header."
        )
    words = [
        text
        for text in (*lines, *(head.group for head in heads), *(head.title for head in heads))
        if measure_in(text, header) is not None
    ]
    return Column(printable(next(iter(words), "Reading")), header.measures, next(iter(factors), 1.0))


def _column(title: str, header: Header) -> Column:
    measure = measure_in(title, header) or split(title)[1]
    measure = measure or next(
        (word for word in map(str.casefold, re.split(r"[\s_]", title)[1:][-1:]) if word in header.measures),
        "",
    )
    if measure and header.measures and measure not in header.measures:
        raise ShrinkageError(f"{quoted(title)} is in an unknown measure. Use {', '.join(header.measures)}.")
    measures = header.measures or ({measure: 1.0} if measure else {})
    return Column(printable(title), measures, measures.get(measure, 1.0))
