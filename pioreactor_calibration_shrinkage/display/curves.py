"""Charts of the units' curves."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from ..calibrations.devices import Device
from ..calibrations.record import Pair
from ..model import Array
from ..pooling.changes import UnitChange
from ..words import listed
from .blocks import OTHER_UNITS, Chart, Panel, Panels, Trace

CURVE_POINTS = 40
REACH = 0.5  # of the new curve's range: points far past a turnover would squeeze it into a corner
MOST_COLOURED = 8

Line = tuple[Array, Array]


def curves_chart(changes: Sequence[UnitChange], words: Device) -> Chart:
    """Points, today's curves and the new ones. One unit alone gets its interval too."""
    traces = [
        _with_intervals(trace, each) if trace.style in ("line", "points") else trace
        for each in changes
        for trace in _traces(each, with_band=len(changes) == 1)
    ]
    title = listed([each.unit for each in changes])
    return Chart(title=title, x_label=words.x.label, y_label=words.y.label, traces=tuple(traces))


def most_changed_first(changes: Sequence[UnitChange]) -> list[UnitChange]:
    return sorted(changes, key=lambda each: (-abs(each.largest_change_percent or 0), -each.interval.margin))


def telling_units(changes: Sequence[UnitChange], most: int = MOST_COLOURED) -> Sequence[UnitChange]:
    """All, if they are few. Else the strongest, the one that changes most, and the weakest."""
    if len(changes) <= most:
        return changes
    by_scale = sorted(changes, key=lambda each: each.scale)
    return list(
        {each.unit: each for each in (by_scale[-1], most_changed_first(changes)[0], by_scale[0])}.values()
    )


def common_charts(changes: Sequence[UnitChange], words: Device) -> Iterator[Chart]:
    def scaled(change: UnitChange) -> Line:
        x, y = _new_curve(change)
        return x, y / change.scale

    x, y = words.x.label, words.y.label
    curves = zip(changes, _lines(changes, _new_curve), strict=True)
    traces = tuple(_with_intervals(trace, change) for change, trace in curves)
    yield Chart(title="Each unit's new curve", x_label=x, y_label=y, traces=traces)
    title = "The same, each divided by its scale"
    yield Chart(title=title, x_label=x, y_label=f"{y} ÷ scale", traces=_lines(changes, scaled))


def changes_chart(changes: Sequence[UnitChange], words: Device) -> Chart:
    return Chart(
        title="New against today's curve",
        x_label=words.used.label,
        y_label=f"Change in {words.outputs.lower()} (%)",
        traces=_lines(changes, lambda each: (each.sweep.new, each.sweep.percent) if each.sweep else None),
    )


def scales_chart(changes: Sequence[UnitChange]) -> Chart:
    names = _legend_names(changes)
    points = [
        Trace(name=names[each.unit], style="points", x=(each.own_scale,), y=(each.scale,), unit=each.unit)
        for each in changes
        if each.own_scale is not None
    ]
    own_scales = [1.0, *(point.x[0] for point in points)]
    ends = min(own_scales), max(own_scales)
    return Chart(
        title="How far each scale was shrunk",
        x_label="Scale from its last calibration alone (1 = average)",
        y_label="Scale after pooling",
        traces=(Trace(name="not moved", style="dashed", x=ends, y=ends), *points),
    )


def unit_panels(changes: Sequence[UnitChange], words: Device) -> Panels:
    return Panels(tuple(Panel(curves_chart([each], words), f"scale {each.scale:.2f}") for each in changes))


def _new_curve(change: UnitChange) -> Line:
    curve = change.draft.curve
    x = np.linspace(*curve.range, CURVE_POINTS)
    return x, curve.signal(x)


def _with_intervals(trace: Trace, change: UnitChange) -> Trace:
    reading = change.draft.curve.read(trace.y)
    return replace(trace, intervals=tuple(zip(reading.low.tolist(), reading.high.tolist(), strict=True)))


def _traces(change: UnitChange, with_band: bool) -> Iterator[Trace]:
    draft, today, unit = change.draft, change.today, change.unit
    x, y = _new_curve(change)
    edge = x[-1] + REACH * np.ptp(x)
    if with_band:
        low, high = map(tuple, draft.fit.curve.y_interval(x))
        yield Trace(name="90% interval", style="band", x=tuple(x), y=low, upper=high, unit=unit)
    if today:
        own = (
            np.linspace(today.range[0], min(today.range[1], edge), CURVE_POINTS) if today.calibration.x else x
        )
        yield Trace(name="today's curve", style="dashed", x=tuple(own), y=tuple(today.signal(own)), unit=unit)
    yield Trace(name="new curve", style="line", x=tuple(x), y=tuple(y), unit=unit)
    left_out: list[Pair] = [point for point in draft.dropped if point[0] <= edge]
    for name, points in (("measured", draft.kept), ("left out", left_out)):
        if points:
            at, measured = zip(*points, strict=True)
            yield Trace(
                name=name, style="suspect" if points is left_out else "points", x=at, y=measured, unit=unit
            )


def _legend_names(changes: Sequence[UnitChange]) -> dict[str, str]:
    """With more units than colours, only the telling ones get a colour. A hover still names any."""
    return {each.unit: OTHER_UNITS for each in changes} | {
        each.unit: each.unit for each in telling_units(changes)
    }


def _lines(changes: Sequence[UnitChange], line: Callable[[UnitChange], Line | None]) -> tuple[Trace, ...]:
    names, lines = _legend_names(changes), {each.unit: found for each in changes if (found := line(each))}
    return tuple(
        Trace(name=names[unit], style="line", x=tuple(x), y=tuple(y), unit=unit)
        for unit, (x, y) in lines.items()
    )
