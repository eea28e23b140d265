"""What changed on each unit and when, and where its curve stops being straight."""

from datetime import datetime

import numpy as np
from msgspec import Struct

from ..calibrations.pools import LeftAlone, Pool, Selection
from ..calibrations.record import Calibration
from ..stats.drift import Drift, LinearRange, Outlook, UnitDrift, find_drift, outlook
from ..stats.fitted_units import stated_error
from ..stats.own_series import linear_ranges, timeline
from ..stats.problem import Settings
from ..stats.refit import refit
from . import reasons
from .readings import SECONDS_PER_DAY, gather

NO_CURVE = "its calibrations define no curve to follow. Calibrate it with at least two different standards."


class UnitHistory(Struct, frozen=True, kw_only=True):
    unit: str
    calibrations: tuple[Calibration, ...]  # oldest first, as `drift` numbers them
    days: tuple[float, ...]
    values: tuple[float, ...]  # the log of each one's scale
    drift: UnitDrift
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
    selection: Selection, settings: Settings, now: datetime, beta: float | None = None
) -> DriftAnalysis:
    """`selection` comes from `select_histories`."""
    results, left_alone = [], list(selection.left_alone)
    for pool in selection.pools:
        with np.errstate(all="ignore"):
            result = _pool_drift(pool, settings, now.timestamp() / SECONDS_PER_DAY, beta)
        results += [result] if result else []
        followed = {each.unit for each in result.units} if result else set()
        left_alone += [
            LeftAlone(unit=member.unit, device=pool.device, reason=NO_CURVE)
            for member in pool.members
            if member.unit not in followed
        ]
    return DriftAnalysis(tuple(results), tuple(left_alone))


def _pool_drift(pool: Pool, settings: Settings, today: float, beta: float | None) -> PoolDrift | None:
    gathered = gather(pool)
    if (fit := refit(gathered.readings, settings)) is None:
        return None
    line = timeline(gathered.readings, fit.whole)
    series = line.series
    drift = find_drift(series, stated_error(fit.whole, settings), beta)
    outlooks = outlook(drift, today)
    ranges = None if gathered.readings.form == "proportional" else linear_ranges(line, fit.whole)
    units = [
        UnitHistory(
            unit=pool.members[unit].unit,
            calibrations=tuple(gathered.calibrations[row] for row in line.rows[rows].tolist()),
            days=tuple(series.days[rows].tolist()),
            values=tuple(series.value[rows].tolist()),
            drift=drift.units[index],
            outlook=outlooks[index],
            linear=ranges[index] if ranges else None,
            fault=reasons.FAULTS[fit.faults[unit]] if unit in fit.faults else None,
        )
        for index, (unit, rows) in enumerate(
            zip(line.units.tolist(), map(slice, series.first, series.last + 1), strict=True)
        )
    ]
    return PoolDrift(pool, drift, tuple(units))
