"""The charts that only the report has room for."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from ..analysis.drift import PoolDrift, UnitHistory
from ..analysis.host_curves import evaluate
from ..calibrations.devices import (
    Device,
)
from ..stats.arrays import Array
from ..words import percent
from .blocks import Chart, Span, Trace
from .comparison import Comparison
from .drift_charts import history_chart
from .html_charts import OTHER_UNITS, PALETTE
from .html_page import Panel, Panels
from .preview_chart import CURVE_POINTS, curves_chart, telling_units

LOWEST_COMPARED = 0.1  # of the range. Nearer to zero, a trifle is a large percentage

Line = tuple[Array, Array]


def raw_curves(comparisons: Sequence[Comparison], axes: Device) -> Chart:
    traces = _lines(comparisons, _new_curve)
    return Chart(title="Each unit's new curve", x_label=axes.x.label, y_label=axes.y.label, traces=traces)


def scaled_curves(comparisons: Sequence[Comparison], axes: Device) -> Chart:
    def scaled(comparison: Comparison) -> Line:
        x, y = _new_curve(comparison)
        return x, y / comparison.result.fit.scale

    return Chart(
        title="The same, each divided by its scale",
        x_label=axes.x.label,
        y_label=f"{axes.y.label} ÷ scale",
        traces=_lines(comparisons, scaled),
    )


def changes_chart(comparisons: Sequence[Comparison], axes: Device) -> Chart:
    return Chart(
        title="New against today's curve",
        x_label=f"{axes.used.label}, {'as read today' if axes.reads_x else 'as asked for'}",
        y_label=f"Change in {'the reading' if axes.reads_x else 'what is delivered'} (%)",
        traces=_lines(comparisons, lambda each: _change(each, axes.reads_x)),
    )


def scales_chart(comparisons: Sequence[Comparison]) -> Chart:
    names, points = _legend_names(comparisons), []
    for result in (each.result for each in comparisons):
        if (own := result.fit.own_scale) is not None:
            name = names[result.unit]
            points.append(Trace(name=name, style="points", x=(own,), y=(result.fit.scale,), unit=result.unit))
    own_scales = [1.0, *(point.x[0] for point in points)]
    ends = min(own_scales), max(own_scales)
    return Chart(
        title="How far each scale was shrunk",
        x_label="Scale from its last calibration alone (1 = average)",
        y_label="Scale after pooling",
        traces=(Trace(name="not moved", style="dashed", x=ends, y=ends), *points),
    )


def unit_panels(comparisons: Sequence[Comparison], axes: Device) -> Panels:
    return Panels(
        tuple(Panel(curves_chart([each], axes), f"scale {each.result.fit.scale:.2f}") for each in comparisons)
    )


def history_panels(found: PoolDrift) -> Panels:
    caption = "Each calibration's scale, against where that unit began. An upright line marks a change point."
    return Panels(tuple(Panel(_history(each), each.drift.verdict) for each in found.units), caption)


def _history(history: UnitHistory) -> Chart:
    chart, names = history_chart([history]), {"points": "calibration", "line": "fitted level"}
    start = next((trace for trace in chart.traces if trace.style == "line"), chart.traces[0]).y[0]

    def from_start(trace: Trace) -> Trace:
        y = tuple(100 * (value - start) / (100 + start) for value in trace.y)
        return replace(trace, name=names[trace.style], y=y, unit=history.unit)

    return replace(
        chart,
        title=history.unit,
        x_label=chart.x_label.capitalize(),
        y_label="Change (%)",
        traces=tuple(map(from_start, chart.traces)),
        spans=tuple(
            Span(percent(change.percent / 100, signed=True), *[history.days[change.index]] * 2)
            for change in history.drift.changes
        ),
    )


def coloured_units(comparisons: Sequence[Comparison]) -> list[str]:
    """With more units than colours, only the telling ones get a colour. A hover still names any."""
    named = comparisons if len(comparisons) <= len(PALETTE) else telling_units(comparisons)
    return [each.result.unit for each in named]


def _legend_names(comparisons: Sequence[Comparison]) -> dict[str, str]:
    return {each.result.unit: OTHER_UNITS for each in comparisons} | {
        unit: unit for unit in coloured_units(comparisons)
    }


def _lines(comparisons: Sequence[Comparison], line: Callable[[Comparison], Line | None]) -> tuple[Trace, ...]:
    names = _legend_names(comparisons)
    lines = {each.result.unit: found for each in comparisons if (found := line(each))}
    return tuple(
        Trace(name=names[unit], style="line", x=tuple(x), y=tuple(y), unit=unit)
        for unit, (x, y) in lines.items()
    )


def _new_curve(comparison: Comparison) -> Line:
    curve = comparison.result.fit.curve
    x = np.linspace(curve.x[0], curve.x[-1], CURVE_POINTS)
    return x, curve.y_at(x)


def _change(comparison: Comparison, reads_x: bool) -> Line | None:
    """The table's change, all along the range that both curves cover."""
    today, curve = comparison.today, comparison.result.fit.curve
    if today is None or today.curve is None:
        return None
    known = today.x if reads_x and today.x else curve.x
    low, high = max(min(known), curve.x[0]), min(max(known), curve.x[-1])
    x = np.linspace(low + LOWEST_COMPARED * (high - low), high, CURVE_POINTS)
    y = evaluate(today.curve, x)
    if reads_x:
        return x, 100 * (np.clip(curve.x_at(y), curve.x[0], curve.x[-1]) / x - 1)
    return y, 100 * (y / curve.y_at(x) - 1)
