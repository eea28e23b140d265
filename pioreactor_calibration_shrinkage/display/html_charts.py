"""Charts as the data that templates/charts.js draws, with their colours and legends."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ..words import printable
from .blocks import OTHER_UNITS, Chart, Trace

# Okabe and Ito's colours for colour-blind readers, with a wine in place of the yellow that paper loses.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222", "#882255")
GREY = "#9aa3ab"
COLOUR_OF_NAME = {
    OTHER_UNITS: GREY,
    "not moved": GREY,
    "new curve": PALETTE[0],
    "today's curve": PALETTE[1],
    "measured": PALETTE[6],
    "calibration": PALETTE[6],
    "fitted level": PALETTE[0],
}
COLOUR_OF_STYLE = {"band": PALETTE[4], "suspect": PALETTE[5]}
DIGITS = 5  # more than a screen or a hover shows, and a third of the size


def figure_data(charts: Sequence[Chart], units: Sequence[str]) -> dict[str, Any]:
    """For charts that share their axes and their legend."""
    traces = [trace for chart in charts for trace in chart.traces]
    colours, first = _colours(traces, units), charts[0]
    places = [end for chart in charts for span in chart.spans for end in (span.start, span.end)]
    x = [*places, *(x for trace in traces for x in trace.x)]
    return {
        "xLabel": printable(first.x_label),
        "yLabel": printable(first.y_label),
        "xScale": first.x_scale,
        "xDomain": _extent(value for value in x if value > 0 or first.x_scale != "log"),
        "yDomain": _extent(y for trace in traces for y in (*trace.y, *trace.upper)),
        "legend": _legend(traces, colours),
        "charts": [_chart_data(chart, colours) for chart in charts],
    }


def _colours(traces: Sequence[Trace], units: Sequence[str]) -> dict[str, str]:
    colours = {trace.name: COLOUR_OF_STYLE[trace.style] for trace in traces if trace.style in COLOUR_OF_STYLE}
    colours = dict(zip(units, PALETTE, strict=False)) | colours | COLOUR_OF_NAME
    names = dict.fromkeys(trace.name for trace in traces)
    taken = {colours.get(name) for name in names}
    unclaimed_first = (*PALETTE[len(units) :], *PALETTE[: len(units)])
    free = (colour for colour in unclaimed_first if colour not in taken)
    return {name: colours.get(name) or next(free, GREY) for name in names}


def _legend(traces: Sequence[Trace], colours: dict[str, str]) -> list[dict[str, str]]:
    styles = {trace.name: trace.style for trace in reversed(traces)}
    names = sorted(colours, key=lambda name: name == OTHER_UNITS)
    return [{"name": printable(name), "style": styles[name], "colour": colours[name]} for name in names]


def _chart_data(chart: Chart, colours: dict[str, str]) -> dict[str, Any]:
    return {
        "title": printable(chart.title),
        "spans": [{"label": span.label, "start": span.start, "end": span.end} for span in chart.spans],
        "traces": [
            {
                "label": printable(_label(trace)),
                "style": trace.style,
                "colour": colours[trace.name],
                "isFaint": trace.name == OTHER_UNITS,
                "x": _rounded(trace.x) if chart.x_scale != "date" else trace.x,
                "y": _rounded(trace.y),
                "upper": _rounded(trace.upper),
                "intervals": list(map(_rounded, trace.intervals)),
            }
            for trace in sorted(chart.traces, key=lambda trace: trace.name != OTHER_UNITS)
        ],
    }


def _label(trace: Trace) -> str:
    if trace.unit and trace.name not in (trace.unit, OTHER_UNITS):
        return f"{trace.unit}, {trace.name}"
    return trace.unit or trace.name


def _rounded(values: Iterable[float]) -> list[float | None]:
    return [float(f"{value:.{DIGITS}g}") if math.isfinite(value) else None for value in values]


def _extent(values: Iterable[float]) -> tuple[float, float]:
    finite = [float(value) for value in values if math.isfinite(value)]
    return min(finite, default=0.0), max(finite, default=1.0)
