"""An experiment that was read again: a row and a growth curve for each photodiode."""

from collections.abc import Sequence

from ..rereading.growth import STEP_HOURS, thinned
from ..rereading.reread import Photodiode, Reread
from ..words import NO_VALUE, counted, number, percent
from .blocks import Chart, Panel, Panels, Section, Trace, in_percent, table_of

POINTS = 300  # in a small chart


def reread_section(result: Reread) -> Section:
    rows, read = (sum(getattr(each, name) for each in result.series) for name in ("rows", "rows_read"))
    largest_first = sorted(result.series, key=lambda each: -abs(each.growth_rate_change_percent or 0))
    table = table_of(
        (
            {
                "Unit": _name(each, result.series),
                "Rows read": f"{each.rows_read:,}",
                "Out of range": percent(each.rows_out_of_range / each.rows) if each.device else NO_VALUE,
                "Growth before": number(each.growth_rate_before),
                "Growth after": number(each.growth_rate_after),
                "Change": in_percent(each.growth_rate_change_percent, signed=True),
            }
            for each in largest_first
        ),
        "Growth is the fastest rate, per hour." * any(each.growth_rate_after for each in result.series),
    )
    panels = tuple(_panel(each, result.series) for each in result.series if each.course.size)
    caption = "Before is what the Pioreactor recorded: volts, wherever no calibration was active."
    return Section(
        heading=f"{result.source}, read again",
        verdict=f"Wrote {counted(rows, 'row')} to {result.to}. Of those, {read:,} have a new OD.",
        todo=result.todo,
        blocks=(table, Panels(panels, caption)) if panels else (table,),
    )


def _name(series: Photodiode, among: Sequence[Photodiode]) -> str:
    """With only as much as tells it from the others."""
    has_others = any(each.unit == series.unit and each.channel != series.channel for each in among)
    parts = [
        series.experiment * any(each.unit and each.experiment != series.experiment for each in among),
        series.unit or "no unit",
        (series.device or f"channel {series.channel}") * has_others,
    ]
    return ", ".join(filter(None, parts))


def _panel(series: Photodiode, among: Sequence[Photodiode]) -> Panel:
    start = min(
        each.course[0, 0] for each in among if each.experiment == series.experiment and each.course.size
    )
    step = max((series.course[-1, 0] - start) / POINTS, STEP_HOURS)
    course = thinned(series.course, step)
    course[:, 0] -= start
    hours, before, after, low, high, _ = map(tuple, course.T.tolist())
    outside = course[course[:, -1] < 1]
    traces = (
        Trace(name="90% interval", style="band", x=hours, y=low, upper=high),
        Trace(name="before", style="dashed", x=hours, y=before),
        Trace(name="after", style="line", x=hours, y=after),
        Trace(name="out of range", style="suspect", x=tuple(outside[:, 0]), y=tuple(outside[:, 2])),
    )
    change = series.growth_rate_change_percent
    return Panel(
        Chart(
            title=_name(series, among), x_label="Hours", y_label="OD", traces=tuple(t for t in traces if t.x)
        ),
        "" if change is None else f"Fastest growth: {in_percent(change, signed=True)}",
    )
