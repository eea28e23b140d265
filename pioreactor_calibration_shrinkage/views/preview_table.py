"""The preview's row for each unit."""

from collections.abc import Sequence

from .blocks import Table
from .comparison import Comparison
from .quantities import NO_VALUE, Axes, counted, number, percent, to_match

MOST_ROWS = 40  # a bigger cluster shows the units that change most


def units_table(comparisons: Sequence[Comparison], axes: Axes) -> Table:
    shown = sorted(comparisons, key=lambda each: -abs(each.change or 0))[:MOST_ROWS]
    rows = [_cells(each, axes) for each in sorted(shown, key=lambda each: each.result.unit)]
    columns = [column for column in rows[0] if any(row[column] != NO_VALUE for row in rows)]
    caption = "Scale: against the average unit. Shrunk: how far that was pulled towards 1."
    if hidden := len(comparisons) - len(shown):
        caption += f" Not shown: {counted(hidden, 'unit')} with smaller changes. --json lists all."
    return Table(tuple(columns), tuple(tuple(row[column] for column in columns) for row in rows), caption)


def _cells(comparison: Comparison, axes: Axes) -> dict[str, str]:
    fit, nominal = comparison.result.fit, comparison.nominal
    name = axes.used.prefix.strip() or axes.used.suffix.strip()
    before, after = (f"{name} today", "Will read") if axes.reads_x else (f"{name} asked", "Gives today")
    if comparison.actual is None and axes.reads_x:
        shown = {before: NO_VALUE, after: to_match(nominal, nominal)}
    else:
        shown = {before: to_match(nominal, nominal), after: to_match(comparison.actual, nominal)}
    return {
        "Unit": comparison.result.unit,
        "Scale": f"{fit.scale:.2f}",
        "Shrunk": f"{fit.shrunk:.0%}",
        **shown,
        "Change": percent(comparison.change, signed=True),
        "90% interval": f"±{to_match(comparison.interval.margin, nominal / 10)}",
        "Usable range": _usable_range(comparison) if axes.reads_x else NO_VALUE,
    }


def _usable_range(comparison: Comparison) -> str:
    curve = comparison.result.fit.curve
    floor, top = curve.detection_floor, curve.usable_top
    return "none" if top is None or top <= floor else f"{number(floor, 2)} to {number(top)}"
