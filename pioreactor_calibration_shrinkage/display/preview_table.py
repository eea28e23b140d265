"""The preview's row for each unit."""

from collections.abc import Sequence

from ..calibrations.devices import (
    Device,
)
from ..words import NO_VALUE, counted, number, percent, to_match
from .blocks import Table
from .comparison import Comparison

MOST_ROWS = 40  # a bigger cluster shows the units that change most, and then the least certain


def units_table(comparisons: Sequence[Comparison], axes: Device) -> Table:
    ranked = sorted(comparisons, key=lambda each: (-abs(each.change or 0), -each.interval.margin))
    shown = sorted(ranked[:MOST_ROWS], key=lambda each: each.result.unit)
    reference = max((each.nominal for each in shown), key=abs)
    # Where there is nothing to compare, one shared value says no more in a column than in the caption.
    with_values = any(each.actual is not None or each.nominal != reference for each in shown)
    rows = [_cells(each, axes, reference, with_values) for each in shown]
    columns = [column for column in rows[0] if any(row[column] != NO_VALUE for row in rows)]
    caption = _caption(comparisons, None if with_values else axes.used(reference))
    return Table(tuple(columns), tuple(tuple(row[column] for column in columns) for row in rows), caption)


def _caption(comparisons: Sequence[Comparison], interval_at: str | None) -> str:
    whose = " of its subgroup" if any(each.result.kind is not None for each in comparisons) else ""
    sentences = [f"Scale: against the average unit{whose}. Shrunk: how far that was pulled towards 1."]
    if interval_at:
        sentences.append(f"The interval is at {interval_at}.")
    if (hidden := len(comparisons) - MOST_ROWS) > 0:
        smaller = "changes" if any(each.change for each in comparisons) else "intervals"
        sentences.append(f"Not shown: {counted(hidden, 'unit')} with smaller {smaller}. --json lists all.")
    return " ".join(sentences)


def _cells(comparison: Comparison, axes: Device, reference: float, with_values: bool) -> dict[str, str]:
    """`reference` sets the decimals, so that they are the same down a column."""
    result = comparison.result
    return {
        "Unit": result.unit,
        "Subgroup": NO_VALUE if result.kind is None else str(result.kind + 1),
        "Scale": f"{result.fit.scale:.2f}",
        "Shrunk": f"{result.fit.shrunk:.0%}",
        **(_values(comparison, axes, reference) if with_values else {}),
        "Change": percent(comparison.change, signed=True),
        "90% interval": f"±{to_match(comparison.interval.margin, reference / 10)}",
        "Usable range": _usable_range(comparison) if axes.reads_x else NO_VALUE,
    }


def _values(comparison: Comparison, axes: Device, reference: float) -> dict[str, str]:
    name = axes.used.prefix.strip() or axes.used.suffix.strip()
    nominal, actual = (to_match(each, reference) for each in (comparison.nominal, comparison.actual))
    if not axes.reads_x:
        return {f"{name} asked": nominal, "Gives today": actual}
    if comparison.actual is None:
        return {f"{name} today": NO_VALUE, "Will read": nominal}
    return {f"{name} today": nominal, "Will read": actual}


def _usable_range(comparison: Comparison) -> str:
    ends = comparison.usable_range
    return "none" if ends is None else f"{number(ends[0], 2)} to {number(ends[1])}"
