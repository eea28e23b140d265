"""Points, today's curves and the new curves in one picture."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..analysis.host_curves import evaluate
from ..analysis.recorded import Pair
from ..calibrations.devices import (
    Device,
)
from ..words import listed
from .blocks import Chart, Trace
from .comparison import Comparison

CURVE_POINTS = 40
REACH = 0.5  # of the new curve's range: points far past a turnover would squeeze it into a corner


def curves_chart(comparisons: Sequence[Comparison], axes: Device) -> Chart:
    """One unit alone gets its interval too."""
    traces = [trace for each in comparisons for trace in _traces(each, with_band=len(comparisons) == 1)]
    title = listed([each.result.unit for each in comparisons])
    return Chart(title=title, x_label=axes.x.label, y_label=axes.y.label, traces=tuple(traces))


def telling_units(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """The weakest, the strongest and the one that changes most. More would blur on a terminal."""
    by_scale = sorted(comparisons, key=lambda each: each.result.fit.scale)
    most_changed = max(comparisons, key=lambda each: abs(each.change or 0))
    return list({each.result.unit: each for each in (by_scale[-1], most_changed, by_scale[0])}.values())


def _traces(comparison: Comparison, with_band: bool) -> Iterator[Trace]:
    result, today = comparison.result, comparison.today
    curve, source, unit = result.fit.curve, result.member.source, result.unit
    x = np.linspace(curve.x[0], curve.x[-1], CURVE_POINTS)
    edge = curve.x[-1] + REACH * np.ptp(curve.x)
    if with_band:
        low, high = map(tuple, curve.y_interval(x))
        yield Trace(name="90% interval", style="band", x=tuple(x), y=low, upper=high, unit=unit)
    if today and today.curve:
        own = np.linspace(min(today.x), min(max(today.x), edge), CURVE_POINTS) if today.x else x
        y = evaluate(today.curve, own)
        yield Trace(name="today's curve", style="dashed", x=tuple(own), y=tuple(y), unit=unit)
    yield Trace(name="new curve", style="line", x=tuple(x), y=tuple(curve.y_at(x)), unit=unit)
    used: list[Pair] = [pair for pair in zip(source.x, source.y, strict=True) if pair not in result.dropped]
    if used:
        at, measured = zip(*used, strict=True)
        yield Trace(name="measured", style="points", x=at, y=measured, unit=unit)
    if left_out := [pair for pair in result.dropped if pair[0] <= edge]:
        at, measured = zip(*left_out, strict=True)
        yield Trace(name="left out", style="suspect", x=at, y=measured, unit=unit)
