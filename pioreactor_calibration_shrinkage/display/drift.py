"""`drift`: what changed, and when?"""

import math
from collections.abc import Iterator, Sequence

from ..analysis.drift import DriftAnalysis, PoolDrift, UnitHistory
from ..calibrations.devices import (
    device_named,
)
from ..stats.changes.drift import TOLERANCE, Change, Sweep
from ..words import NO_VALUE, counted, listed, number, percent
from .blocks import Block, Section, Table, Text
from .drift_charts import history_chart, sweep_chart
from .drift_data import date_of, drift_data
from .late_steps import repeat_advice
from .linear_range import linear_blocks, linear_clause
from .long_tables import unit_table
from .quantities import axes_of, pool_title

URGENCY = ("stepped", "wearing", "steady", "too few")
MOST_NAMED = 4  # in the verdict


def drift_sections(analysis: DriftAnalysis) -> tuple[Section, ...]:
    return tuple(map(_section, analysis.pools))


def _section(found: PoolDrift) -> Section:
    units = sorted(found.units, key=lambda each: URGENCY.index(each.drift.verdict))
    axes = axes_of(found.pool)
    return Section(
        device=found.pool.device,
        heading=f"{pool_title(found.pool)}: what changed, and when?",
        verdict=f"{'; '.join(filter(None, [*_findings(found), linear_clause(units, axes)]))}.",
        blocks=(
            *repeat_advice((each.unit, each.drift, len(each.calibrations)) for each in units),
            *(_over_time(found, units) if found.drift.sweep else ()),
            *linear_blocks(found.units, axes, with_chart=not found.drift.sweep),
            *_notes(found),
        ),
        data=drift_data(found),
    )


def _findings(found: PoolDrift) -> list[str]:
    def named(units: Sequence[UnitHistory]) -> str:
        return listed([each.unit for each in units], MOST_NAMED)

    dates = [date_of(each.by_day) for each in found.drift.shared[-1:]]
    parts = [f"The whole cluster changed {f'by {date}' if date else 'at once'}" for date in dates]
    if stepped := [each for each in found.units if any(not change.shared for change in each.drift.changes)]:
        parts.append(f"{named(stepped)} stepped")
    if wearing := [each for each in found.units if each.drift.wear and each.drift.wear.real]:
        parts.append(f"{named(wearing)} {'is' if len(wearing) == 1 else 'are'} wearing")
    if not parts:
        steady = sum(each.drift.verdict == "steady" for each in found.units)
        parts.append(
            f"No change was found on {counted(steady, 'unit')} with enough calibrations to tell"
            if steady
            else "There are too few calibrations to tell what changed"
        )
    if due := [each for each in found.units if each.outlook and each.outlook.due]:
        parts.append(f"{named(due)} {'is' if len(due) == 1 else 'are'} due for recalibration")
    return parts


def _over_time(found: PoolDrift, units: Sequence[UnitHistory]) -> Iterator[Block]:
    yield unit_table(
        ("Unit", "Calibrations", "Verdict", "Wear per month", "Last calibrated", "Due"),
        [_unit_row(each) for each in units],
        f"Changes are percentages of {axes_of(found.pool).y.label}. "
        f"A unit is due when it has probably drifted by {TOLERANCE:.0%} since its last calibration.",
    )
    for change in found.drift.shared:
        size, dates = percent(math.expm1(change.size), signed=True), (change.after_day, change.by_day)
        when = "between {} and {}".format(*map(date_of, dates)) if units[0].has_clock else "at once"
        yield Text(f"Nearly all units changed by {size} {when}. Look for a common cause, like a new medium.")
    yield history_chart(units)
    if table := _changes_table(units, found.drift.beta):
        yield table
    if found.drift.sweep:
        yield sweep_chart(found.drift.sweep, found.drift.beta)
        yield Text(_beta_sentences(found.drift.sweep, found.drift.beta))


def _beta_sentences(sweep: Sweep, beta: float) -> str:
    low, high = sweep.plateau
    plateau = f"the plateau ({_range(low, high)}), where the number of changes holds still"
    if low <= beta < high:
        meaning = f"on {plateau}. So the findings do not hang on it"
    elif beta < low:
        meaning = f"below {plateau}. So trust a change only if it survives for β above {number(low, 2)}"
    else:
        middle = number(math.sqrt(low * high), 2)
        meaning = f"above {plateau}. So small changes may be missed: look with --beta {middle}"
    return f"β is how much evidence a change needs. It is {number(beta)}, {meaning}."


def _unit_row(each: UnitHistory) -> tuple[str, ...]:
    wear = each.wear_percent_per_month
    return (
        each.unit,
        str(len(each.calibrations)),
        each.drift.verdict,
        percent(wear and wear / 100, signed=True),
        date_of(each.drift.last_day) or NO_VALUE,
        NO_VALUE if each.outlook is None else "yes" if each.outlook.due else "no",
    )


def _changes_table(units: Sequence[UnitHistory], beta: float) -> Table | None:
    rows = [_change_row(each, change, _cause(change)) for each in units for change in each.drift.changes]
    rows += [_change_row(each, change, "doubtful") for each in units for change in each.drift.doubtful]
    meanings = {
        "this unit": "A change on one unit may be new tubing or a moved part.",
        "unconfirmed": "An unconfirmed change rests on a single calibration.",
        "doubtful": f"A doubtful change shows at β = {number(beta)}, but does not survive a higher one, or "
        "slow drift explains it. It is not counted.",
    }
    caption = " ".join(text for cause, text in meanings.items() if any(row[-1] == cause for row in rows))
    columns = "Unit", "First calibration after", "Date", "Step", "Survives for β", "Seen on"
    return unit_table(columns, rows, caption) if rows else None


def _cause(change: Change) -> str:
    return "all units" if change.shared else "unconfirmed" if change.unconfirmed else "this unit"


def _change_row(each: UnitHistory, change: Change, cause: str) -> tuple[str, ...]:
    name, size = each.calibrations[change.index].name, percent(change.percent / 100, signed=True)
    return each.unit, name, date_of(change.by_day) or NO_VALUE, size, _range(*change.survives), cause


def _range(low: float, high: float) -> str:
    return f"{number(low, 2)} to {number(high, 2)}" if math.isfinite(high) else f"{number(low, 2)} and up"


def _notes(found: PoolDrift) -> Iterator[Text]:
    if botched := [
        f"{each.unit}'s {each.calibrations[i].name}" for each in found.units for i in each.drift.botched
    ]:
        yield Text(f"Passed over as one bad calibration, which the next contradicts: {listed(botched)}.")
    for each in found.units:
        if each.fault:
            yield Text(f"The fit would leave {each.unit} alone: {each.fault}", "warning")
    if not found.drift.sweep:
        yield Text(
            "To follow change over time, calibrate again. It takes three repeat calibrations in the whole "
            "cluster, or one if you give --operator-error."
        )
        return
    if not found.units[0].has_clock:
        yield Text("The dates are missing or too close to give a rate of wear, or to say who is due.")
    if device_named(found.pool.device).family == "od":
        yield Text("OD files don't record the organism or the medium, so a change of either shows as a step.")
