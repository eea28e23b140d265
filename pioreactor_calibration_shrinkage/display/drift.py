"""`drift`: what changed, and when?"""

import math
from collections.abc import Iterator, Mapping

from ..calibrations.devices import Device
from ..checks.drift import Drift
from ..checks.drift_findings import VERDICTS, Change, UnitDrift
from ..history import TOLERANCE, BetaScan, LinearRange
from ..words import NO_VALUE, listed, number
from .blocks import Block, Chart, Panel, Panels, Section, Span, Text, Trace, in_percent, section_for, table_of

MOST_DRAWN = 3  # more histories than this cannot be told apart in one chart
REACH = 3.0  # the sweep is drawn to this many times the last β at which anything happens


def drift_section(found: Drift) -> Section:
    units = dict(sorted(found.units.items(), key=lambda item: _urgency(item[1])))
    blocks: list[Block] = [
        table_of((_unit_cells(*item, found.words) for item in units.items()), _caption(found))
    ]
    details: list[Block] = []
    if any(len(each.calibrations) > 1 for each in units.values()):
        moved = [item for item in units.items() if item[1].verdict in ("stepped", "wearing")]
        blocks.insert(0, _history_chart(dict((moved or list(units.items()))[:MOST_DRAWN])))
        panels = (Panel(_history_chart({unit: each}), each.verdict) for unit, each in units.items())
        details.append(Panels(tuple(panels), "Each calibration's scale. An upright line marks a change."))
    return section_for(found, blocks, [*details, *_changes(units), *_beta(found), *_notes(found)])


def _urgency(unit: UnitDrift) -> tuple[int, float, bool]:
    largest = max((abs(each.percent) for each in unit.changes), default=0)
    return VERDICTS.index(unit.verdict), -largest, not unit.due


def _unit_cells(unit: str, each: UnitDrift, words: Device) -> dict[str, str]:
    return {
        "Unit": unit,
        "Verdict": each.verdict,
        "Judged on": each.organism or NO_VALUE,
        "Wear a month": in_percent(each.wear_percent_per_month, signed=True),
        "Last calibrated": each.last_calibrated or NO_VALUE,
        "Due": NO_VALUE if each.due is None else "yes" if each.due else "no",
        "Curve": _straightness(each.linear_range, words)
        if each.linear_range and not each.fault
        else NO_VALUE,
    }


def _caption(found: Drift) -> str:
    has_due = any(each.due is not None for each in found.units.values())
    due = f"A unit is due once it has probably drifted by {TOLERANCE:.0%}. " if has_due else ""
    return due + ("" if found.words.form == "proportional" else "A bend in a curve is no fault.")


def _straightness(linear: LinearRange, words: Device) -> str:
    if linear.end is not None:
        return f"straight to {words.x(linear.end)}"
    return {"straight": "straight", "curved": "bent throughout"}.get(linear.verdict, NO_VALUE)


def _history_chart(units: Mapping[str, UnitDrift]) -> Chart:
    """Against the date, or else against the order of the calibrations."""
    is_dated = all(each.timeline.days for each in units.values())
    traces, spans, is_alone = [], [], len(units) == 1
    for unit, each in units.items():
        line, names = each.timeline, ("calibration", "fitted level") if is_alone else (unit, unit)
        times = line.days if line.days and is_dated else tuple(map(float, range(1, len(line.percents) + 1)))
        traces.append(Trace(name=names[0], style="points", x=times, y=line.percents, unit=unit))
        traces += [
            Trace(name=names[1], style="line", x=(times[first], times[last]), y=y, unit=unit)
            for (first, last), y in line.segments
        ]
        for change in each.changes if is_alone else ():
            time = times[each.calibrations.index(change.calibration)]
            spans.append(Span(in_percent(change.percent, signed=True), time, time))
    return Chart(
        title=listed(list(units)),
        x_label="Date" if is_dated else "Calibration",
        y_label="Change (%)",
        traces=tuple(traces),
        spans=tuple(spans),
        x_scale="date" if is_dated else "linear",
    )


def _changes(units: Mapping[str, UnitDrift]) -> Iterator[Block]:
    def cells(unit: str, change: Change, is_real: bool) -> dict[str, str]:
        seen = "beyond all units'" if change.shared else "unconfirmed" if change.unconfirmed else "this unit"
        return {
            "Unit": unit,
            "First calibration after": change.calibration,
            "Date": change.by or NO_VALUE,
            "Step": in_percent(change.percent, signed=True),
            "Survives for β": _range(*change.survives),
            "Seen on": seen if is_real else "doubtful",
        }

    rows = [cells(unit, change, True) for unit, each in units.items() for change in each.changes]
    rows += [cells(unit, change, False) for unit, each in units.items() for change in each.doubtful]
    if rows:
        caption = "Unconfirmed: it rests on one calibration. Doubtful: chance or slow drift may explain it."
        yield table_of(rows, caption)


def _beta(found: Drift) -> Iterator[Block]:
    if (sweep := found.sweep) is None:
        return
    edges = (*sweep.betas, REACH * max(sweep.betas[-1], found.beta, 1))
    steps = [(edge, count) for at, count in enumerate(sweep.mean_changes) for edge in edges[at : at + 2]]
    x, y = zip(*steps, strict=True)
    yield Chart(
        title="How the count depends on β",
        x_label="β",
        y_label="Change points per unit",
        traces=(Trace(name="mean", style="line", x=x, y=y),),
        spans=(
            Span("plateau", sweep.plateau[0], min(sweep.plateau[1], edges[-1])),
            Span("β", found.beta, found.beta),
        ),
        x_scale="log",
    )
    yield Text(_beta_sentences(sweep, found.beta))


def _beta_sentences(sweep: BetaScan, beta: float) -> str:
    low, high = sweep.plateau
    plateau = f"the plateau ({_range(low, high)}), where the number of changes holds still"
    if low <= beta < high:
        meaning = f"on {plateau}. So the findings do not hang on it"
    elif beta < low:
        meaning = f"below {plateau}. So trust a change only if it survives for β above {number(low, 2)}"
    else:
        meaning = (
            f"above {plateau}. So small changes may be missed (`--beta {number(math.sqrt(low * high), 2)}`)"
        )
    return f"β is how much evidence a change needs. It is {number(beta)}, {meaning}."


def _range(low: float, high: float) -> str:
    return f"{number(low, 2)} to {number(high, 2)}" if math.isfinite(high) else f"{number(low, 2)} and up"


def _notes(found: Drift) -> Iterator[Text]:
    if botched := [f"{unit}'s {name}" for unit, each in found.units.items() for name in each.botched]:
        yield Text(f"Passed over as one bad calibration, which the next contradicts: {listed(botched)}.")
    if found.sweep and not found.has_clock:
        yield Text("The dates are missing or too close to give a rate of wear, or to say who is due.")
