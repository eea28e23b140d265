"""A chart in plain ASCII, where the marker and not the colour tells the traces apart."""

import math
import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import plotext

from ..words import listed, number, printable
from .blocks import Chart, Span, Trace
from .wrapping import WIDTH, wrap

HEIGHT = 11  # it shares one screen with the verdict and a table
MOST_TRACES = 50  # of one style: more only blacken the picture
MOST_TICKS = 6
# In the order of drawing, so that points stay visible on top of curves.
MARKERS = {"band": ":", "dashed": ".~", "line": "*#+=@", "points": "o%&", "suspect": "X"}
_FRAME_TO_ASCII = str.maketrans("─│┌┐└┘├┤┬┴┼", "-|+++++++++")
_EPOCH = date(1970, 1, 1)

_Points = list[tuple[float, float]]


def chart_text(chart: Chart) -> str:
    markers = _markers(chart.traces)
    drawn = [(trace, points) for trace in _sample(chart.traces) for points in _edges(trace, chart) if points]
    title = wrap(printable(f"{chart.title} ({chart.y_label} against {chart.x_label})"))
    if not drawn:
        return f"{title}\n  There is nothing to draw."
    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plot_size(WIDTH - 1, HEIGHT)
    ends = [x for span in chart.spans for x in {span.start, span.end} if _is_drawable(x, chart)]
    _set_axes(chart, [point for _, points in drawn for point in points], [_placed(x, chart) for x in ends])
    for trace, points in drawn:
        draw = plotext.scatter if trace.style in ("points", "suspect") else plotext.plot
        draw(*map(list, zip(*points, strict=True)), marker=markers[trace.style, trace.name])
    picture = plotext.uncolorize(plotext.build()).translate(_FRAME_TO_ASCII)
    lines = [line.rstrip() for line in picture.splitlines() if line.strip()]
    return "\n".join([title, *lines, *map(wrap, _legend(chart, markers))])


def _markers(traces: Sequence[Trace]) -> dict[tuple[str, str], str]:
    """Letters take over where a style has too few markers. Beyond those, its traces share one."""
    markers: dict[tuple[str, str], str] = {}
    for style, own in MARKERS.items():
        names = list(dict.fromkeys(trace.name for trace in traces if trace.style == style))
        letters = string.ascii_uppercase if style == "line" else string.ascii_lowercase
        choices = next((each for each in (own, letters) if len(names) <= len(each)), own[0] * len(names))
        markers |= {(style, name): marker for name, marker in zip(names, choices, strict=False)}
    return markers


def _sample(traces: Sequence[Trace]) -> Iterator[Trace]:
    for style in MARKERS:
        alike = [trace for trace in traces if trace.style == style]
        yield from alike[:: math.ceil(len(alike) / MOST_TRACES) or 1]


def _edges(trace: Trace, chart: Chart) -> Iterator[_Points]:
    for edge in filter(None, (trace.y, trace.upper)):
        pairs = zip(trace.x, edge, strict=True)
        yield [(_placed(x, chart), y) for x, y in pairs if _is_drawable(x, chart) and math.isfinite(y)]


def _is_drawable(x: float, chart: Chart) -> bool:
    return math.isfinite(x) and (x > 0 or chart.x_scale != "log")


def _placed(x: float, chart: Chart) -> float:
    return math.log10(x) if chart.x_scale == "log" else x


def _set_axes(chart: Chart, points: _Points, marks: list[float]) -> None:
    x_range, y_range = _range([*(x for x, _ in points), *marks]), _range([y for _, y in points])
    plotext.xlim(*x_range)
    plotext.ylim(*y_range)
    is_whole = chart.x_scale != "linear" or all(x % 1 == 0 for x, _ in points)
    ticks = _ticks(*x_range, least_step=int(is_whole)) or list(x_range)
    plotext.xticks(ticks, [_x_text(10**x if chart.x_scale == "log" else x, chart) for x in ticks])
    ticks = _ticks(*y_range, least_step=0)
    plotext.yticks(ticks, [number(y, 6) for y in ticks])
    for x in marks:
        plotext.vertical_line(x)


def _range(values: list[float]) -> tuple[float, float]:
    low, high = min(values), max(values)
    margin = (abs(low) / 10 or 1) if math.isclose(low, high, rel_tol=1e-5, abs_tol=1e-12) else 0
    return low - margin, high + margin


def _ticks(low: float, high: float, least_step: float) -> list[float]:
    """Round numbers, where plotext would divide the range evenly."""
    rough = max((high - low) / MOST_TICKS, least_step)
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
    return [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _x_text(x: float, chart: Chart) -> str:
    return str(_EPOCH + timedelta(days=x)) if chart.x_scale == "date" else number(x, 4)


def _legend(chart: Chart, markers: dict[tuple[str, str], str]) -> list[str]:
    of_name: dict[str, str] = defaultdict(str)
    for (_, name), marker in markers.items():
        of_name[name] += marker
    names = defaultdict(list)
    for name, own in of_name.items():
        names[own].append(printable(name))
    lines = ["   ".join(f"{marker} {listed(each, most=3)}" for marker, each in names.items())]
    if chart.spans:
        lines.append(f"| {listed([_span_text(span, chart) for span in chart.spans])}")
    if len(list(_sample(chart.traces))) < len(chart.traces):
        lines.append("Only an even sample of the traces is drawn.")
    return lines


def _span_text(span: Span, chart: Chart) -> str:
    ends = dict.fromkeys(_x_text(x, chart) for x in (span.start, span.end))
    return f"{printable(span.label)}: {' to '.join(ends)}"
