"""The charts of `drift`: units over time, and the number of change points against β."""

import math
from collections.abc import Iterator, Sequence

from ..analysis.drift import UnitHistory
from ..stats.changes.drift import Sweep
from .blocks import Chart, Span, Trace

MOST_DRAWN = 3  # more histories than this cannot be told apart in a terminal
HISTORY_TITLE = "The first units in the table, over time"
REACH = 3.0  # the sweep is drawn to this many times the last β at which anything happens


def history_chart(units: Sequence[UnitHistory]) -> Chart:
    """Of the first few units."""
    has_clock = all(each.has_clock for each in units)
    return Chart(
        title=HISTORY_TITLE,
        x_label="date" if has_clock else "calibration",
        y_label="% from the cluster's curve",
        traces=tuple(trace for each in units[:MOST_DRAWN] for trace in _history(each)),
        x_scale="date" if has_clock else "linear",
    )


def _history(each: UnitHistory) -> Iterator[Trace]:
    yield Trace(name=each.unit, style="points", x=each.days, y=_percents(each.values))
    for segment in each.drift.segments:
        ends = each.days[segment.start], each.days[segment.stop - 1]
        yield Trace(name=each.unit, style="line", x=ends, y=_percents(segment.values))


def _percents(values: Sequence[float]) -> tuple[float, ...]:
    return tuple(100 * math.expm1(value) for value in values)


def sweep_chart(sweep: Sweep, beta: float) -> Chart:
    edges = (*sweep.betas, REACH * max(sweep.betas[-1], beta, 1))
    steps = [
        (edge, count) for index, count in enumerate(sweep.mean_changes) for edge in edges[index : index + 2]
    ]
    x, y = zip(*steps, strict=True)
    return Chart(
        title="How the count depends on β",
        x_label="β",
        y_label="Change points per unit",
        traces=(Trace(name="mean", style="line", x=x, y=y),),
        spans=(Span("plateau", sweep.plateau[0], min(sweep.plateau[1], edges[-1])), Span("β", beta, beta)),
        x_scale="log",
    )
