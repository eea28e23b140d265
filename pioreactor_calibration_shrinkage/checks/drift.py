"""What changed on each unit and when, and where its curve stops being straight."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from .. import history
from ..calibrations.choosing import select_histories
from ..calibrations.dates import SECONDS_PER_DAY, date_text, is_misdated
from ..calibrations.devices import device_named
from ..calibrations.holdings import Holdings
from ..calibrations.record import Calibration, Inventory
from ..history import LinearRange, Series
from ..model import Indices, PoolFit, fit_pool
from ..options import Options
from ..pooling.faults import reason_for
from ..pooling.fitted_pool import FittedPool, fit_pools
from ..pooling.left_alone import FAR_OFF, left_alone_findings
from ..results import Finding, Result, worst_first
from .drift_findings import (
    VERDICTS,
    Change,
    SharedChange,
    Timeline,
    UnitDrift,
    date_findings,
    drift_findings,
    drift_verdict,
)

SHORTEST_INTERVAL = 1.0  # days between calibrations. Closer dates, or none, give an order but no rate


class Drift(Result, frozen=True, kw_only=True):
    units: dict[str, UnitDrift] = {}
    beta: float
    sweep: history.BetaScan | None  # None where the repeats are too few to say anything
    calibration_error_percent: float
    shared_changes: tuple[SharedChange, ...]
    has_clock: bool

    not_in_json: ClassVar[tuple[str, ...]] = ("has_clock",)


def drift(inventory: Inventory, options: Options, beta: float | None = None) -> Result:
    """For one device. It follows all of a unit's like calibrations, with or without peers.

    The result is a `Drift` unless no unit has a calibration to follow.
    """
    device, holdings = str(options.device), Holdings(inventory.calibrations, options, for_drift=True)
    selection, words = select_histories(inventory, options), device_named(device)
    lenient = partial(fit_pool, fewest_units=1)
    fitted, left_alone = fit_pools(selection, replace(options, keep=(), drop=()), lenient)
    pools = [drift_of(each, beta, holdings) for each in fitted]
    left_alone = [each for each in left_alone if not any(each.unit in pool.units for pool in pools)]
    findings = [*left_alone_findings(left_alone, {}, (), words), *date_findings(inventory, options)]
    if not pools:
        return Result(
            device=device,
            words=words,
            heading=device,
            verdict="No calibration can be followed.",
            todo=tuple(findings),
            left_alone=tuple(left_alone),
        )
    whole = replace(
        max(pools, key=lambda pool: sum(len(each.calibrations) for each in pool.units.values())),
        heading=f"{device}: what changed, and when?",
        units=_by_unit(pools, holdings.when),
        shared_changes=tuple(each for pool in pools for each in pool.shared_changes),
        left_alone=tuple(left_alone),
        pools=tuple(pools),
    )
    return _judged(whole, findings)


def drift_of(fitted: FittedPool, beta: float | None = None, holdings: Holdings | None = None) -> Drift:
    """Without `holdings` it is the preview's glance, which skips the linear range, faults and who is due."""
    model, words, everything = fitted.model, fitted.words, fitted.gathered.calibrations
    series, followed, moved = _in_case_newest(model.series, model.series_calibrations, everything)
    found = history.find_drift(series, model.series_errors, beta)
    has_clock = series.interval >= SHORTEST_INTERVAL
    due = history.due_units(found, datetime.now(UTC).timestamp() / SECONDS_PER_DAY)
    has_ranges = holdings is not None and words.form != "proportional"
    units = {}
    for index, unit in enumerate(np.unique(model.readings.unit[followed]).tolist()):
        own, rows = found.units[index], slice(series.first[index], series.last[index] + 1)
        calibrations, days = [everything[row] for row in followed[rows].tolist()], series.days[rows]
        in_use = holdings.in_use(fitted.name(unit)) if holdings else None
        is_wearing, is_dated = (
            has_clock and own.wear and own.wear.real,
            has_clock and not np.isnan(days).any(),
        )
        units[fitted.name(unit)] = UnitDrift(
            verdict=own.verdict,
            organism=calibrations[-1].organism or None,
            calibrations=tuple(each.name for each in calibrations),
            changes=tuple(_change(each, calibrations) for each in own.changes),
            doubtful=tuple(_change(each, calibrations) for each in own.doubtful),
            botched=tuple(calibrations[place].name for place in own.botched),
            wear_percent_per_month=own.wear.percent_per_month if own.wear and is_wearing else None,
            due=due[index] if has_clock and holdings else None,
            linear_range=_linear_range(model, followed[rows][-1]) if has_ranges else None,
            fault=reason_for(model.faults[unit], words) if unit in model.faults and holdings else None,
            last_calibrated=date_text(own.last_day),
            timeline=_timeline(
                tuple(days.tolist()) if is_dated else None, series.value[rows].tolist(), own.segments
            ),
            latest=calibrations[-1],
            in_use=in_use.name if in_use else None,
            perhaps_latest=tuple(everything[row].name for row in followed[rows].tolist() if row in moved),
        )
    shared = (
        SharedChange(
            after=date_text(each.after_day), by=date_text(each.by_day), percent=100 * math.expm1(each.size)
        )
        for each in found.shared
    )
    return _judged(
        Drift(
            device=fitted.pool.device,
            words=words,
            heading=f"{fitted.pool.title}: what changed, and when?",
            verdict="",
            units=units,
            beta=found.beta,
            sweep=found.sweep,
            calibration_error_percent=100 * found.operator_error,
            shared_changes=tuple(shared),
            has_clock=has_clock,
        )
    )


def _judged(found: Drift, others: Iterable[Finding] = ()) -> Drift:
    todo = worst_first(
        [*drift_findings(found.units, found.shared_changes, found.device, found.words), *others]
    )
    return replace(found, todo=todo, verdict=drift_verdict(found.units, found.shared_changes, todo))


def _by_unit(
    pools: Sequence[Drift], when: Callable[[Calibration], tuple[int, datetime | str]]
) -> dict[str, UnitDrift]:
    """Of a unit's organisms, the one whose history tells most. Its present state is that of the newest."""
    histories: Mapping[str, list[UnitDrift]] = defaultdict(list)
    for pool in pools:
        for unit, each in pool.units.items():
            histories[unit].append(each)
    units = {}
    for unit, own in sorted(histories.items()):
        own.sort(key=lambda each: when(each.latest), reverse=True)
        present = {key: getattr(own[0], key) for key in ("due", "linear_range", "fault", "last_calibrated")}
        units[unit] = replace(min(own, key=lambda each: VERDICTS.index(each.verdict)), **present)
    return units


def _in_case_newest(
    series: Series, followed: Indices, calibrations: Sequence[Calibration]
) -> tuple[Series, Indices, set[int]]:
    """Moves a misdated calibration from the start to the end if it is unlike all the unit's dated ones.

    At the start it would pass for a slip, though it may be the only sign of a step.
    """
    undated, moves = np.isnan(series.days), np.zeros(followed.size, dtype=bool)
    for row in (row for row in np.flatnonzero(undated).tolist() if is_misdated(calibrations[followed[row]])):
        dated = np.flatnonzero(~undated & (series.unit == series.unit[row]))
        if dated.size and row < dated[0]:
            moves[row] = np.abs(series.value[dated] - series.value[row]).min() > FAR_OFF
    if not moves.any():
        return series, followed, set()
    order = np.lexsort((moves, series.unit))
    ordered = Series(series.unit, series.days[order], series.value[order], series.variance[order])
    return ordered, followed[order], set(followed[moves].tolist())


def _linear_range(model: PoolFit, calibration: int) -> LinearRange:
    """Against the cluster's noise, and without the slips that the fit found."""
    readings, unit = model.readings, int(model.readings.unit[calibration])
    rows = (readings.calibration == calibration) & (model.kept | (unit not in model.units))
    x, curve = readings.x[rows], model.group_of(unit).average
    return history.linear_range(x, readings.y[rows], np.interp(x, curve.x, np.hypot(curve.noise, curve.vial)))


def _change(change: history.ChangePoint, calibrations: Sequence[Calibration]) -> Change:
    return Change(
        calibration=calibrations[change.index].name,
        after=date_text(change.after_day),
        by=date_text(change.by_day),
        percent=change.percent,
        survives=change.survives,
        shared=change.shared,
        unconfirmed=change.unconfirmed,
    )


def _timeline(
    days: tuple[float, ...] | None, values: list[float], segments: Sequence[history.Segment]
) -> Timeline:
    start = segments[0].values[0] if segments else values[0]

    def percents(logs: Sequence[float]) -> tuple[float, ...]:
        return tuple(100 * math.expm1(each - start) for each in logs)

    lines = (((each.start, each.stop - 1), percents(each.values)) for each in segments)
    return Timeline(days, percents(values), tuple(lines))
