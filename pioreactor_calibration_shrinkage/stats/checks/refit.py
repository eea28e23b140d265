"""Fits of part of a pool, which may come down to a single unit."""

import numpy as np

from ..arrays import Indices
from ..fitting.cohort import fit_cohort
from ..fitting.fit import PoolFit, fit_pool
from ..fitting.group import group_of
from ..fitting.health import faults_before_fit
from ..problem import Fault, Readings, Settings, Unfittable
from ..table import tabulate


def without_units(readings: Readings, units: Indices) -> Readings:
    """They keep their numbers, and lose every reading of every calibration."""
    return readings.only(~np.isin(readings.unit[readings.calibration], units))


def refit(readings: Readings, settings: Settings) -> PoolFit | None:
    """None if the readings define no curve. With one sound unit, how units differ is left to the priors."""
    try:
        try:
            return fit_pool(readings, settings)
        except Unfittable as error:
            return _fit_alone(readings, settings, error.faults)
    except (Unfittable, np.linalg.LinAlgError):
        return None


def _fit_alone(readings: Readings, settings: Settings, faults: dict[int, Fault]) -> PoolFit | None:
    raw, _ = tabulate(readings)
    rows = np.flatnonzero(raw.sizes > 0)
    if rows.size:
        rows = np.delete(rows, list(faults_before_fit(raw.rows(rows), readings.form)))
    # Where every unit has a fault, their earlier calibrations may still define a curve.
    sound = rows[~np.isin(readings.unit[rows], list(faults))]
    rows = sound if sound.size else rows
    if not rows.size:
        return None
    cohort = fit_cohort(raw.rows(rows), np.zeros_like(raw.used[rows]), readings.form, settings)
    group = group_of(cohort, rows, readings.unit[rows], readings.days[rows], readings.form, settings)
    members = zip(group.units.tolist(), group.members(), strict=True)
    units = {unit: fit for unit, fit in members if unit not in faults and fit.curve.is_sound}
    return PoolFit(whole=group, kinds=(), units=units, kind_of={}, faults=faults, suspects=())
