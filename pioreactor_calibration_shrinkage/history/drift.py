"""What changed in a cluster and when, and which units are due for recalibration."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec import Struct

from .levels import Learnt, follow
from .screening import FEWEST, SharedChange
from .segments import SURVIVAL, Path, default_beta, level_cost, trace
from .series import Array, Series

DAYS_PER_MONTH = 365.25 / 12
WEAR_SIGNIFICANCE = 2.6  # standard errors: one steady unit in a hundred passes by chance
LOWEST_BETA = 1.0  # below one noise variance, most calibrations of a steady unit would count as changes
PLATEAU_REACH = 10.0  # times the default beta: no plateau gets credit for lasting beyond that
TOLERANCE = 0.05  # expected drift that is worth a recalibration: well above a careful one's own error

Verdict = Literal["steady", "wearing", "stepped", "too few"]


class ChangePoint(Struct, frozen=True):
    """A unit's own change, beyond any that the cluster shares."""

    index: int  # in the unit's history: the first calibration after the change
    after_day: float  # it happened between these two days. Any day is NaN where the date is unknown
    by_day: float
    percent: float
    survives: tuple[float, float]  # the range of beta, as far down as the sweep goes
    shared: bool  # the cluster changed then, and this is how much more or less the unit did
    unconfirmed: bool  # one side has a single calibration, which may just be a bad one


class Segment(Struct, frozen=True):
    start: int  # it covers history[start:stop]
    stop: int
    values: tuple[float, float]  # the two ends of the fitted line


class Wear(Struct, frozen=True):
    """The rate of change in log terms per day, whether or not it can be told from zero."""

    rate: float
    standard_error: float
    real: bool

    @property
    def percent_per_month(self) -> float:
        return _percent(self.rate * DAYS_PER_MONTH)


class UnitDrift(Struct, frozen=True):
    verdict: Verdict  # a unit that both stepped and wears is "stepped", with `wear.real` set
    last_day: float
    wear: Wear | None = None  # None where there are no dates, or too few repeats, to go by
    changes: tuple[ChangePoint, ...] = ()  # the real ones
    doubtful: tuple[ChangePoint, ...] = ()  # found at this beta, but not real
    botched: tuple[int, ...] = ()  # single bad calibrations, which the segments leave out
    segments: tuple[Segment, ...] = ()


class BetaScan(Struct, frozen=True):
    """Change points per unit with repeats: `mean_changes[i]` from `betas[i]` to the next."""

    betas: tuple[float, ...]
    mean_changes: tuple[float, ...]
    plateau: tuple[float, float]  # the widest stretch of log beta with one count. It may end at infinity


class Drift(Struct, frozen=True):
    units: tuple[UnitDrift, ...]
    beta: float
    operator_error: float
    shared: tuple[SharedChange, ...] = ()
    sweep: BetaScan | None = None  # None where the repeats are too few to say anything
    walk_variance: float = 0.0  # of the aimless drift, in log terms per day


def find_drift(series: Series, operator_error: Array | float | None, beta: float | None = None) -> Drift:
    """Judge every unit's history."""
    beta = default_beta(int(series.counts.max())) if beta is None else beta
    if not 0 <= beta < math.inf:
        raise ValueError(f"beta must be finite and not negative, not {beta}.")
    histories = follow(series, operator_error)
    if (learnt := histories.learnt) is None:
        units = tuple(UnitDrift("too few", day) for day in series.days[series.last].tolist())
        return Drift(units, beta, histories.operator_error)
    units, paths = zip(
        *(_judge(series, learnt, unit, beta) for unit in range(series.counts.size)), strict=True
    )
    sweep = _sweep([path for path, count in zip(paths, series.counts, strict=True) if count > 1], series)
    walk = float(learnt.weights @ learnt.sizes.walk / series.interval) if series.interval else 0.0
    return Drift(units, beta, histories.operator_error, learnt.screened.shared, sweep, walk)


def due_units(drift: Drift, today: float) -> tuple[bool | None, ...]:
    """Whether each unit may have drifted past TOLERANCE. None without a rate of wear or a last date."""

    def of(unit: UnitDrift) -> bool | None:
        if unit.wear is None or math.isnan(unit.last_day):
            return None
        days = max(0.0, today - unit.last_day)
        wear = math.hypot(unit.wear.rate, unit.wear.standard_error) * days
        return math.sqrt(wear**2 + drift.walk_variance * days) > TOLERANCE

    return tuple(map(of, drift.units))


def _judge(series: Series, learnt: Learnt, unit: int, beta: float) -> tuple[UnitDrift, Path]:
    """Segment the unit's values, less its wear and the shared changes, by SSE + beta * k."""
    first, shift = int(series.first[unit]), learnt.screened.shift
    botched = [row for row in sorted(learnt.screened.botched.tolist()) if series.unit[row] == unit]
    rows = np.delete(np.arange(first, series.last[unit] + 1), [row - first for row in botched])
    rate, error, wearing = _wear(learnt, unit)
    time, value, days = series.time[rows], series.value[rows], series.days[rows].tolist()
    # Two neighbours share one interval's walk.
    weights = 1 / (learnt.noise[rows] + learnt.weights @ learnt.sizes.walk / 2)
    flat = value - shift[rows] - rate * time
    path = trace(level_cost(flat, weights), min(beta, LOWEST_BETA))
    found, shared = path.at(beta).changes, (np.flatnonzero(np.diff(shift[rows])) + 1).tolist()
    real = [
        each
        for each in found
        if path.survival(each, beta)[1] >= SURVIVAL * beta and learnt.stepped[rows[each - 1 : each + 2]].any()
    ]

    def parts(among: list[int]) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *among, rows.size])]

    def change(among: list[int], at: int) -> ChangePoint:
        sides = parts(among)[among.index(at) :][:2]
        before, after = (np.average(flat[each], weights=weights[each]) for each in sides)
        alone = min(each.stop - each.start for each in sides) == 1 and at not in shared
        index, survives = int(rows[at]) - first, path.survival(at, beta)
        return ChangePoint(
            index, days[at - 1], days[at], _percent(after - before), survives, at in shared, alone
        )

    def line(part: slice) -> Segment:
        slope = rate * wearing * time[part]
        ends = np.average(value[part] - slope, weights=weights[part]) + slope[[0, -1]]
        return Segment(int(rows[part][0]) - first, int(rows[part][-1]) + 1 - first, tuple(ends.tolist()))

    verdict: Verdict = "too few" if rows.size < FEWEST else "wearing" if wearing else "steady"
    return UnitDrift(
        "stepped" if set(real) - set(shared) else verdict,
        days[-1],
        Wear(rate / series.interval, error / series.interval, wearing) if series.interval else None,
        tuple(change(real, each) for each in real),
        tuple(change(list(found), each) for each in found if each not in real),
        tuple(row - first for row in botched),
        tuple(map(line, parts(sorted({*real, *shared})))),
    ), path


def _wear(learnt: Learnt, unit: int) -> tuple[float, float, bool]:
    """The unit's wear per interval, its standard error, and whether it is real."""
    weights, smoothed = learnt.weights, learnt.smoothed
    rate, own = float(weights @ smoothed.wear[unit]), float(weights @ smoothed.own_wear[unit])
    error = math.sqrt(weights @ (smoothed.wear_variance[unit] + (smoothed.wear[unit] - rate) ** 2))
    own_error = math.sqrt(weights @ (1 / smoothed.own_information[unit]))
    # The pooled rate borrows from other units, so it cannot convict a unit that shows nothing itself.
    if abs(rate) > WEAR_SIGNIFICANCE * error and math.copysign(1, rate) * own > own_error:
        return rate, error, True
    return (own, own_error, True) if abs(own) > WEAR_SIGNIFICANCE * own_error else (rate, error, False)


def _percent(log_change: float) -> float:
    # A rate from calibrations minutes apart, carried over months, would overflow.
    return 100 * math.expm1(min(log_change, 100.0))


def _sweep(paths: list[Path], series: Series) -> BetaScan:
    # Each path adds its first count at the lowest beta, and takes away what it loses at each bound.
    betas, place = np.unique([bound for path in paths for bound in path.bounds[:-1]], return_inverse=True)
    jumps = [np.diff([len(each.changes) for each in path.segmentations], prepend=0) for path in paths]
    counts = np.cumsum(np.bincount(place, np.concatenate(jumps)))
    bounds = np.append(betas, math.inf)
    reach = PLATEAU_REACH * default_beta(int(series.counts.max()))
    widest = int(np.argmax(np.diff(np.log(np.clip(bounds, LOWEST_BETA, reach)))))
    plateau = float(bounds[widest]), float(bounds[widest + 1])
    return BetaScan(tuple(betas.tolist()), tuple((counts / len(paths)).tolist()), plateau)
