"""`vials`: which standards should I measure next?"""

from collections.abc import Iterator
from typing import Any

from ..analysis.evidence import Subject
from ..analysis.results import Analysis
from ..analysis.vials import Vials, vials
from ..calibrations.devices import (
    Device,
)
from ..stats.checks.vials import Advice
from ..words import NO_VALUE, listed, number, percent
from .blocks import Chart, Section, Table, Text, Trace
from .evidence import subject_of
from .long_tables import unit_table
from .quantities import axes_of, pool_title

CLASS_VIALS = 2  # as many as a verdict speaks of: what the recipe for a class takes
FEWEST_TO_SHOW_SHAPE = 4  # readings on one unit


def vials_sections(analysis: Analysis) -> tuple[Section, ...]:
    return tuple(_section(subject_of(result, analysis.options)) for result in analysis.pools)


def _section(subject: Subject) -> Section:
    found, pool = vials(subject), subject.result.pool
    axes = axes_of(pool)
    return Section(
        device=pool.device,
        heading=f"{pool_title(pool)}: which standards should I measure next?",
        verdict=_verdict(found, axes),
        blocks=(
            _newcomer_table(found.newcomer, axes),
            _chart(found),
            _units_table(found, axes),
            *_caveats(found, subject),
        ),
        data={
            "new_unit": _advice_data(found.newcomer),
            "gains_most": next(iter(found.units)),
            "units": {unit: _advice_data(advice) for unit, advice in found.units.items()},
        },
    )


def _verdict(found: Vials, axes: Device) -> str:
    standards = found.newcomer.standards[:CLASS_VIALS]
    error = percent(found.newcomer.errors[len(standards)])
    which = listed([_standard(x, axes) for x in dict.fromkeys(standards)])
    which += " twice" if len(set(standards)) < len(standards) else ""
    first = f"A new unit should measure {which}, for an error of about {error}"
    unit, advice = next(iter(found.units.items()))
    if not advice.standards:
        return f"{first}."
    change = f"{percent(advice.errors[0])} to {percent(advice.errors[1])}"
    where = _standard(advice.standards[0], axes)
    return f"{first}; {unit} would gain most from one more, at {where} ({change})."


def _standard(x: float, axes: Device) -> str:
    return "the blank" if axes.reads_x and x == 0 else axes.x(x, 4)


def _newcomer_table(advice: Advice, axes: Device) -> Table:
    steps = ["nothing", *(_standard(x, axes) for x in advice.standards)]
    return Table(
        ("Standards", "A new unit measures", "Error to expect"),
        tuple(
            (str(count), step, percent(error))
            for count, (step, error) in enumerate(zip(steps, advice.errors, strict=True))
        ),
        f"In this order; stop when the error is small enough. Errors are percentages of {axes.used.label}. "
        "They are what the fit expects if there is no slip, and `validate` measures them.",
    )


def _units_table(found: Vials, axes: Device) -> Table:
    rows = [
        (
            unit,
            str(found.measured[unit]),
            percent(advice.errors[0]),
            ", ".join(number(x, 4) for x in advice.standards) or NO_VALUE,
            ", ".join(map(percent, advice.errors[1:])) or NO_VALUE,
        )
        for unit, advice in found.units.items()
    ]
    columns = "Unit", "Standards", "Error now", f"Next: {axes.x.label}", "Error after each"
    return unit_table(columns, rows, "The units that gain most from one more come first.")


def _chart(found: Vials) -> Chart:
    shown = {"a new unit": found.newcomer} | dict([next(iter(found.units.items()))])
    traces = (
        Trace(
            name=name,
            style="line",
            x=tuple(map(float, range(len(each.errors)))),
            y=tuple(100 * error for error in each.errors),
        )
        for name, each in shown.items()
    )
    return Chart(
        title="What each one gains", x_label="further standards", y_label="error, %", traces=tuple(traces)
    )


def _caveats(found: Vials, subject: Subject) -> Iterator[Text]:
    fit = subject.result.fit
    if max(found.measured.values()) < FEWEST_TO_SHOW_SHAPE and subject.readings.form != "proportional":
        yield Text(
            "No unit has enough standards to show the curve's shape. Calibrate three fully first.", "warning"
        )
    if fit.kinds:
        yield Text("This cluster has two kinds of unit, and a new one is taken to be of either.")
    if fit.whole.series.is_repeat.any():
        yield Text("These errors go by one calibration. A unit with a steady history does better.")
    if fit.whole.operator_error:
        error = percent(fit.whole.operator_error)
        yield Text(
            f"A whole calibration may be off by {error}, and more standards in it cannot take that away."
        )


def _advice_data(advice: Advice) -> dict[str, Any]:
    return {"standards": advice.standards, "error_percent": [100 * error for error in advice.errors]}
