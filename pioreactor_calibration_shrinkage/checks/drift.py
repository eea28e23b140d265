"""What changed on each unit and when, and where its curve stops being straight."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import ClassVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .. import history as changes
from ..calibrations.choosing import select_histories
from ..calibrations.devices import Device, device_named
from ..calibrations.record import UNDATED, Calibration, Inventory
from ..history import LinearRange
from ..model import PoolFit, fit_pool
from ..options import Options
from ..pooling.faults import reason_for
from ..pooling.fitted_pool import SECONDS_PER_DAY, FittedPool, fit_pools
from ..pooling.left_alone import left_alone_findings
from ..results import Finding, Result, combined, worst_first
from ..words import counted, listed, percent

SHORTEST_INTERVAL = 1.0  # days between calibrations. Closer dates, or none, give an order but no rate
MOST_NAMED = 4  # in the verdict


class SharedChange(Struct, frozen=True, kw_only=True):
    after: str | None  # it happened between these two dates. None where the calibrations have none
    by: str | None
    percent: float


class Change(SharedChange, frozen=True, kw_only=True):
    calibration: str  # the first after it
    survives: tuple[float, float]  # the range of β
    shared: bool
    unconfirmed: bool  # one side has a single calibration, which may just be a bad one


class Timeline(Struct, frozen=True):
    """A unit's scale over time, in percent from where it began."""

    times: tuple[float, ...]  # days since 1970, or just 1, 2, 3 without a clock
    percents: tuple[float, ...]
    segments: tuple[tuple[tuple[float, float], tuple[float, ...]], ...]  # the times and percents of its ends


class UnitDrift(Struct, frozen=True, kw_only=True):
    verdict: str
    calibrations: tuple[str, ...]  # oldest first
    changes: tuple[Change, ...]
    doubtful: tuple[Change, ...]
    botched: tuple[str, ...]
    wear_percent_per_month: float | None  # where it is real, and the dates can tell
    due: bool | None
    linear_range: LinearRange | None  # None for a pump
    fault: str | None  # why the fit would leave it alone
    last_calibrated: str | None
    timeline: Timeline
    latest: Calibration

    not_in_json: ClassVar[tuple[str, ...]] = ("timeline", "latest")


class Drift(Result, frozen=True, kw_only=True):
    units: dict[str, UnitDrift] = {}
    beta: float
    sweep: changes.Sweep | None  # None where the repeats are too few to say anything
    calibration_error_percent: float
    shared_changes: tuple[SharedChange, ...]
    has_clock: bool

    not_in_json: ClassVar[tuple[str, ...]] = ("has_clock",)


def drift(inventory: Inventory, options: Options, beta: float | None = None) -> Result:
    """For one device. It follows all of a unit's like calibrations, with or without peers.

    The result is a `Drift` unless no unit has a calibration to follow.
    """
    device, selection = str(options.device), select_histories(inventory, options)
    fitted, left_alone = fit_pools(
        selection, replace(options, keep=(), drop=()), partial(fit_pool, fewest_units=1)
    )
    pools = [drift_of(each, beta) for each in fitted]
    left_alone = [each for each in left_alone if not any(each.unit in pool.units for pool in pools)]
    findings = list(left_alone_findings(left_alone, {}, (), device_named(device)))
    if pools:
        return combined(pools, left_alone, findings)
    verdict, words = "No calibration can be followed.", device_named(device)
    return Result(
        device=device,
        words=words,
        heading=device,
        verdict=verdict,
        todo=tuple(findings),
        left_alone=tuple(left_alone),
    )


def _linear_range(model: PoolFit, calibration: int) -> LinearRange:
    """Against the cluster's noise, and without the slips that the fit found."""
    readings, unit = model.readings, int(model.readings.unit[calibration])
    rows = (readings.calibration == calibration) & (model.kept | (unit not in model.units))
    x, curve = readings.x[rows], model.group_of(unit).average
    return changes.linear_range(x, readings.y[rows], np.interp(x, curve.x, np.hypot(curve.noise, curve.vial)))


def drift_of(fitted: FittedPool, beta: float | None = None, *, is_glance: bool = False) -> Drift:
    """At a glance, only what has changed is looked for: not the linear range, or who is due."""
    model, words = fitted.model, fitted.words
    series, followed = model.series, model.series_calibrations
    found = changes.find_drift(series, model.series_errors, beta)
    has_clock = series.interval >= SHORTEST_INTERVAL
    outlooks = changes.outlook(found, datetime.now(UTC).timestamp() / SECONDS_PER_DAY)
    times = series.dates if has_clock else 1.0 + np.arange(series.unit.size) - series.first[series.unit]
    has_ranges = not is_glance and words.form != "proportional"
    units = {}
    for index, (unit, own) in enumerate(
        zip(np.unique(model.readings.unit[followed]).tolist(), found.units, strict=True)
    ):
        rows = slice(series.first[index], series.last[index] + 1)
        calibrations = [fitted.gathered.calibrations[row] for row in followed[rows].tolist()]
        outlook = outlooks[index] if has_clock and not is_glance else None
        is_wearing = has_clock and own.wear and own.wear.real
        units[fitted.name(unit)] = UnitDrift(
            verdict=own.verdict,
            calibrations=tuple(each.name for each in calibrations),
            changes=tuple(_change(each, calibrations) for each in own.changes),
            doubtful=tuple(_change(each, calibrations) for each in own.doubtful),
            botched=tuple(calibrations[place].name for place in own.botched),
            wear_percent_per_month=own.wear.percent_per_month if own.wear and is_wearing else None,
            due=outlook.due if outlook else None,
            linear_range=_linear_range(model, followed[rows][-1]) if has_ranges else None,
            fault=reason_for(model.faults[unit], words) if unit in model.faults and not is_glance else None,
            last_calibrated=_date(own.last_day),
            timeline=_timeline(times[rows].tolist(), series.value[rows].tolist(), own.segments),
            latest=calibrations[-1],
        )
    shared = tuple(
        SharedChange(after=_date(each.after_day), by=_date(each.by_day), percent=100 * math.expm1(each.size))
        for each in found.shared
    )
    todo = worst_first(_findings(units, shared, fitted.pool.device, words))
    return Drift(
        device=fitted.pool.device,
        words=words,
        heading=f"{fitted.pool.title}: what changed, and when?",
        verdict=_verdict(units, shared, todo),
        todo=todo,
        units=units,
        beta=found.beta,
        sweep=found.sweep,
        calibration_error_percent=100 * found.operator_error,
        shared_changes=shared,
        has_clock=has_clock,
    )


def _date(day: float) -> str | None:
    """None for a calibration from a table without dates."""
    if math.isnan(day):
        return None
    date = datetime.fromtimestamp(round(day * SECONDS_PER_DAY), UTC).date()
    return None if date == UNDATED.date() else date.isoformat()


def _change(change: changes.Change, calibrations: Sequence[Calibration]) -> Change:
    return Change(
        calibration=calibrations[change.index].name,
        after=_date(change.after_day),
        by=_date(change.by_day),
        percent=change.percent,
        survives=change.survives,
        shared=change.shared,
        unconfirmed=change.unconfirmed,
    )


def _timeline(times: list[float], values: list[float], segments: Sequence[changes.Segment]) -> Timeline:
    start = segments[0].values[0] if segments else values[0]

    def percents(logs: Sequence[float]) -> tuple[float, ...]:
        return tuple(100 * math.expm1(each - start) for each in logs)

    lines = (((times[each.start], times[each.stop - 1]), percents(each.values)) for each in segments)
    return Timeline(tuple(times), percents(values), tuple(lines))


def _findings(
    units: dict[str, UnitDrift], shared: Sequence[SharedChange], device: str, words: Device
) -> Iterator[Finding]:
    noun = device.replace("_", " ") if words.noun in device else words.noun
    for unit, each in units.items():
        if own := [change for change in each.changes if not change.shared]:
            last = own[-1]
            amount = f"{percent(abs(last.percent) / 100)} {'less' if last.percent < 0 else 'more'}"
            problem = f"{unit}'s {noun} has {words.gave.format(amount)} since {last.by or last.calibration}."
            remedy = f"{words.repair}, unless you know why."
            if last.calibration == each.calibrations[-1]:
                remedy = f"{words.repair}, and calibrate again: the last calibration may be a slip."
            yield Finding(unit, "check", problem, remedy, abs(last.percent) / 100)
        if each.fault:
            problem, _, remedy = each.fault.rpartition(". ")
            yield Finding(unit, "urgent", f"{unit} cannot be pooled: {problem}.", remedy)
    if due := [unit for unit, each in units.items() if each.due]:
        problem = f"{listed(due)} may have drifted by {changes.TOLERANCE:.0%} since the last calibration."
        yield Finding(due[0] if len(due) == 1 else None, "check", problem, "Recalibrate.")
    if wearing := {unit: rate for unit, each in units.items() if (rate := each.wear_percent_per_month)}:
        fastest = max(wearing, key=lambda unit: abs(wearing[unit]))
        problem = (
            f"Steady wear on {listed(list(wearing))}: up to {percent(abs(wearing[fastest]) / 100)} a month."
        )
        yield Finding(fastest if len(wearing) == 1 else None, "note", problem, "Recalibrate regularly.")
    for change in shared:
        when = f"between {change.after} and {change.by}" if change.by else "at once"
        problem = f"Nearly all units changed by {percent(change.percent / 100, signed=True)} {when}."
        yield Finding(
            None, "check", problem, "Look for a common cause, such as new standards or a new medium."
        )


def _verdict(units: dict[str, UnitDrift], shared: Sequence[SharedChange], todo: Sequence[Finding]) -> str:
    named = [each.unit for each in todo if each.unit and each.severity != "note"]
    if needy := list(dict.fromkeys([*named, *(unit for unit, each in units.items() if each.due)])):
        verb = "needs" if len(needy) == 1 else "need"
        return f"{len(needy)} of {counted(len(units), 'unit')} {verb} a look: {listed(needy, MOST_NAMED)}."
    if shared:
        return "The whole cluster changed together, and no single unit needs a look."
    if wearing := [unit for unit, each in units.items() if each.verdict == "wearing"]:
        return f"Nothing needs doing yet, but there is slow wear on {listed(wearing, MOST_NAMED)}."
    if steady := sum(each.verdict == "steady" for each in units.values()):
        return (
            f"Nothing to do: no change was found on {counted(steady, 'unit')} with enough "
            "calibrations to tell."
        )
    return "There are too few calibrations to tell what changed: that takes three repeats in the cluster."
