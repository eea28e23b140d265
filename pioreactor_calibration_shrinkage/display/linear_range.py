"""Where each unit's curve stops being straight."""

from collections.abc import Iterator, Sequence
from statistics import median_low

from ..analysis.drift import UnitHistory
from ..calibrations.devices import (
    Device,
)
from ..stats.changes.drift import LinearRange
from .blocks import Block, Chart, Span, Trace
from .long_tables import unit_table


def linear_clause(units: Sequence[UnitHistory], axes: Device) -> str:
    """For a verdict. Empty where there is nothing to say."""
    typical = _typical(units)
    if typical is None or typical.linear is None:
        return ""
    return f"a typical curve is {_in_words(typical.linear, axes)}"


def linear_blocks(units: Sequence[UnitHistory], axes: Device, *, with_chart: bool) -> Iterator[Block]:
    if rows := [
        (each.unit, _in_words(each.linear, axes)) for each in units if each.linear and not each.fault
    ]:
        caption = (
            "The linear range ends where a bend shows above the noise. A bend is no fault: the calibration "
            "holds beyond it."
        )
        yield unit_table(("Unit", "Its latest curve is"), rows, caption)
    if with_chart and (typical := _typical(units)) and typical.linear:
        yield _chart(typical, typical.linear, axes)


def _typical(units: Sequence[UnitHistory]) -> UnitHistory | None:
    """The unit with the median linear range."""
    reach = {"curved": float("-inf"), "straight": float("inf")}
    ends = [
        (reach.get(each.linear.verdict, each.linear.end), index)
        for index, each in enumerate(units)
        if each.linear and each.linear.verdict != "too few" and not each.fault
    ]
    return units[median_low(ends)[1]] if ends else None


def _in_words(linear: LinearRange, axes: Device) -> str:
    if linear.end is not None:
        return f"straight up to {axes.x(linear.end)}"
    words = {"straight": "straight throughout", "curved": "bent from the start"}
    return words.get(linear.verdict, "too sparse to tell")


def _chart(unit: UnitHistory, linear: LinearRange, axes: Device) -> Chart:
    latest = unit.calibrations[-1]
    traces = [Trace(name=unit.unit, style="points", x=latest.x, y=latest.y)]
    if linear.slope is not None and linear.intercept is not None:
        ends = min(latest.x), max(latest.x) if linear.beyond is None else linear.beyond
        line = tuple(linear.intercept + linear.slope * x for x in ends)
        traces.append(Trace(name="straight part", style="dashed", x=ends, y=line))
    spans = () if linear.end is None else (Span("end of the linear range", linear.end, linear.end),)
    return Chart(
        title="A typical curve", x_label=axes.x.label, y_label=axes.y.label, traces=tuple(traces), spans=spans
    )
