"""What changed in a cluster, and when."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .dynamics import Dynamics, can_learn, learn
from .linear_range import LinearRange, linear_range
from .segments import Path, default_beta
from .series import Series
from .shared_changes import SharedChange
from .tracking import BOTCHED, STEPPED, event_probabilities
from .unit_drift import Change, Evidence, Segment, UnitDrift, Wear, judge

__all__ = [
    "Change",
    "Drift",
    "LinearRange",
    "Outlook",
    "Segment",
    "SharedChange",
    "Sweep",
    "UnitDrift",
    "Wear",
    "find_drift",
    "linear_range",
    "outlook",
]

LOWEST_BETA = 1.0  # below one noise variance, most calibrations of a steady unit would count as changes
PLATEAU_REACH = 10.0  # times the default beta: no plateau gets credit for lasting beyond that
TOLERANCE = 0.05  # expected drift that is worth a recalibration: well above a careful one's own error


class Sweep(Struct, frozen=True):
    """Change points per unit with repeats: `mean_changes[i]` from `betas[i]` to the next."""

    betas: tuple[float, ...]
    mean_changes: tuple[float, ...]
    plateau: tuple[float, float]  # the widest stretch of log beta with one count. It may end at infinity


class Drift(Struct, frozen=True):
    units: tuple[UnitDrift, ...]
    beta: float
    operator_error: float
    shared: tuple[SharedChange, ...] = ()
    sweep: Sweep | None = None  # None where the repeats are too few to say anything
    walk_variance: float = 0.0  # of the aimless drift, in log terms per day


class Outlook(Struct, frozen=True):
    """How far a unit will have drifted since its last calibration, short of a step."""

    days_since: float
    expected_percent: float  # signed: wear, and shared changes that came after its last calibration
    spread_percent: float  # the standard deviation about that
    due: bool


def find_drift(series: Series, operator_error: float | None, beta: float | None = None) -> Drift:
    """Judge every unit's history, against a noise level that is borrowed from the whole cluster."""
    beta = default_beta(int(series.counts.max())) if beta is None else beta
    if not 0 <= beta < math.inf:
        raise ValueError(f"beta must be finite and not negative, not {beta}.")
    if not can_learn(series, operator_error):
        units = tuple(UnitDrift("too few", day) for day in series.days[series.last].tolist())
        return Drift(units, beta, operator_error or 0.0)
    dynamics = learn(series, operator_error)
    evidence = list(_evidence(series, dynamics))
    paths = [each.path(min(beta, LOWEST_BETA)) for each in evidence]
    return Drift(
        tuple(judge(each, path, beta) for each, path in zip(evidence, paths, strict=True)),
        beta,
        dynamics.typical.operator_error.item() if operator_error is None else operator_error,
        dynamics.shared,
        _sweep([path for path, count in zip(paths, series.counts, strict=True) if count > 1], series),
        evidence[0].walk_variance,
    )


def outlook(drift: Drift, today: float, tolerance: float = TOLERANCE) -> tuple[Outlook | None, ...]:
    """Per unit, whether it is due for recalibration. None where nothing is known of how it drifts."""
    return tuple(_outlook(drift, unit, today, tolerance) for unit in drift.units)


def _outlook(drift: Drift, unit: UnitDrift, today: float, tolerance: float) -> Outlook | None:
    if unit.wear is None:
        return None
    days = max(0.0, today - unit.last_day)
    missed = [each for each in drift.shared if unit.last_day < each.by_day <= today]
    expected = unit.wear.rate * days + sum(each.size for each in missed)
    variance = (unit.wear.standard_error * days) ** 2 + drift.walk_variance * days
    variance += sum(each.standard_error**2 + each.spread**2 for each in missed)
    due = math.sqrt(expected**2 + variance) > tolerance
    # A rate from calibrations minutes apart, carried over months, would overflow.
    return Outlook(days, 100 * math.expm1(min(expected, 100.0)), 100 * math.sqrt(variance), due)


def _evidence(series: Series, dynamics: Dynamics) -> Iterator[Evidence]:
    weights, beliefs, interval = dynamics.weights, dynamics.beliefs, series.interval
    wear = weights @ beliefs.wear
    wear_error = np.sqrt(weights @ (beliefs.wear_variance + (beliefs.wear - wear) ** 2))
    # Mean squares, which lean to the high side when the noise is in doubt, and so accuse less.
    error = np.sqrt(weights @ dynamics.settings.operator_error**2)
    walk_variance = float((weights @ dynamics.settings.walk**2).item())
    setting = replace(dynamics.typical, operator_error=error[None], wear_spread=dynamics.wear_spread[None])
    events = event_probabilities(dynamics.course, setting, dynamics.mean_wear)
    shared = np.isin(np.arange(series.unit.size), [row for each in dynamics.shared for row in each.rows])
    noise = series.noise(error.item()) + walk_variance / 2  # two neighbours share one interval's walk
    detrended = series.value - wear[series.unit] * np.cumsum(series.elapsed)
    for unit, rows in enumerate(map(slice, series.first, series.last + 1)):
        yield Evidence(
            series.days[rows],
            series.value[rows],
            noise[rows],
            events[STEPPED, rows],
            events[BOTCHED, rows],
            shared[rows],
            detrended[rows],
            (float(wear[unit] / interval), float(wear_error[unit] / interval)) if interval else None,
            walk_variance / interval if interval else 0.0,
        )


def _sweep(paths: list[Path], series: Series) -> Sweep:
    # Each path adds its first count at the lowest beta, and takes away what it loses at each bound.
    betas, place = np.unique([bound for path in paths for bound in path.bounds[:-1]], return_inverse=True)
    jumps = [np.diff([len(each.changes) for each in path.segmentations], prepend=0) for path in paths]
    counts = np.cumsum(np.bincount(place, np.concatenate(jumps)))
    bounds = np.append(betas, math.inf)
    reach = PLATEAU_REACH * default_beta(int(series.counts.max()))
    widest = int(np.argmax(np.diff(np.log(np.clip(bounds, LOWEST_BETA, reach)))))
    plateau = float(bounds[widest]), float(bounds[widest + 1])
    return Sweep(tuple(betas.tolist()), tuple((counts / len(paths)).tolist()), plateau)
