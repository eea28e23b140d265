"""What changed on each unit and when, and where its curve stops being straight."""

from datetime import datetime

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..calibrations.pools import LeftAlone, Pool, Selection
from ..calibrations.record import Calibration
from ..stats.changes.drift import Drift, LinearRange, Outlook, UnitDrift, find_drift, outlook
from ..stats.checks.fitted_units import stated_error
from ..stats.checks.own_series import linear_ranges, timeline
from ..stats.checks.refit import refit
from . import reasons
from .analyse import is_workable
from .readings import SECONDS_PER_DAY, gather
from .results import Options

SHORTEST_INTERVAL = 1.0  # days between calibrations. Closer dates, or none, give an order but no rate
NO_CURVE = "its calibrations define no curve to follow. Calibrate it with at least two different standards."


class UnitHistory(Struct, frozen=True, kw_only=True):
    unit: str
    calibrations: tuple[Calibration, ...]  # oldest first, as `drift` numbers them
    days: tuple[float, ...]  # since 1970, or just 1, 2, 3 without a clock
    has_clock: bool  # the pool's dates are far enough apart to give a rate
    values: tuple[float, ...]  # the log of each one's scale
    drift: UnitDrift
    wear_percent_per_month: float | None  # where it is real, and the pool has a clock
    outlook: Outlook | None
    linear: LinearRange | None  # None for a pump
    fault: str | None  # why the fit would leave it alone


class PoolDrift(Struct, frozen=True):
    pool: Pool
    drift: Drift
    units: tuple[UnitHistory, ...]


class DriftAnalysis(Struct, frozen=True):
    pools: tuple[PoolDrift, ...]
    left_alone: tuple[LeftAlone, ...]


def analyse_drift(
    selection: Selection, options: Options, now: datetime, beta: float | None = None
) -> DriftAnalysis:
    """`selection` comes from `select_histories`."""
    results, left_alone, today = [], list(selection.left_alone), now.timestamp() / SECONDS_PER_DAY
    for pool in selection.pools:
        workable = replace(pool, members=tuple(filter(is_workable, pool.members)))
        result = _pool_drift(workable, options, today, beta) if workable.members else None
        results += [result] if result else []
        followed = {each.unit for each in result.units} if result else set()
        left_alone += [
            LeftAlone(
                unit=member.unit,
                device=pool.device,
                reason=NO_CURVE if is_workable(member) else reasons.MAGNITUDE,
            )
            for member in pool.members
            if member.unit not in followed
        ]
    return DriftAnalysis(tuple(results), tuple(left_alone))


def _pool_drift(pool: Pool, options: Options, today: float, beta: float | None) -> PoolDrift | None:
    gathered, settings = gather(pool, options.keep, options.drop), options.settings
    if (fit := refit(gathered.readings, settings)) is None:
        return None
    line = timeline(gathered.readings, fit.whole)
    series = line.series
    drift = find_drift(series, stated_error(fit.whole, settings), beta)
    has_clock, outlooks = series.interval >= SHORTEST_INTERVAL, outlook(drift, today)
    times = series.days if has_clock else 1.0 + np.arange(series.unit.size) - series.first[series.unit]
    ranges = None if gathered.readings.form == "proportional" else linear_ranges(line, fit.whole)
    units = [
        UnitHistory(
            unit=pool.members[unit].unit,
            calibrations=tuple(gathered.calibrations[row] for row in line.rows[rows].tolist()),
            days=tuple(times[rows].tolist()),
            has_clock=has_clock,
            values=tuple(series.value[rows].tolist()),
            drift=drift.units[index],
            wear_percent_per_month=_real_wear(drift.units[index]) if has_clock else None,
            outlook=outlooks[index] if has_clock else None,
            linear=ranges[index] if ranges else None,
            fault=reasons.FAULTS[fit.faults[unit]] if unit in fit.faults else None,
        )
        for index, (unit, rows) in enumerate(
            zip(line.units.tolist(), map(slice, series.first, series.last + 1), strict=True)
        )
    ]
    return PoolDrift(pool, drift, tuple(units))


def _real_wear(drift: UnitDrift) -> float | None:
    return drift.wear.percent_per_month if drift.wear and drift.wear.real else None
