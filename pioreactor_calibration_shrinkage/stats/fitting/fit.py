"""The fit of one pool: set aside what is broken, split it if it holds two kinds, and finish the curves."""

import numpy as np
from msgspec import Struct

from ..arrays import Indices, Mask
from ..problem import Fault, Readings, Settings, Unfittable
from ..table import Table, tabulate
from .cohort import fit_cohort
from .group import Group, UnitFit, group_of
from .health import faults_after_fit, faults_before_fit
from .posterior import as_newcomers, log_likelihood
from .subgroups import two_kinds
from .suspects import Suspect, suspects_in

MOST_WEEDINGS = 3
MOST_STRAIN = 25.0  # a chi-square: five standard deviations
CLEAR_MEMBERSHIP = np.log(100)  # log odds for a sparse unit to be given to one kind


class PoolFit(Struct, frozen=True, kw_only=True):
    whole: Group  # all sound units together
    kinds: tuple[Group, ...]  # empty, or the two subgroups
    units: dict[int, UnitFit]
    kind_of: dict[int, int]  # unit -> index into `kinds`. A unit that could be either is fitted by `whole`
    faults: dict[int, Fault]  # units that get no curve
    suspects: tuple[Suspect, ...]  # in the units' last calibrations

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.kinds or (self.whole,)

    def group_of(self, unit: int) -> Group:
        return self.kinds[self.kind_of[unit]] if unit in self.kind_of else self.whole

    def newcomers(self, raw: Table) -> list[UnitFit]:
        """Curves for calibrations that took no part in the fit, each from the kind that it clearly is."""
        fits = self.whole.newcomers(raw)
        for kind, rows in zip(self.kinds, _membership(self.kinds, raw), strict=False):
            if rows.any():
                for row, fit in zip(np.flatnonzero(rows), kind.newcomers(raw.rows(rows)), strict=True):
                    fits[row] = fit
        return fits


class _Pool(Struct, frozen=True):
    readings: Readings
    settings: Settings
    raw: Table
    trusted: Mask

    def group(self, rows: Indices) -> Group:
        readings = self.readings
        cohort = fit_cohort(self.raw.rows(rows), self.trusted[rows], readings.form, self.settings)
        return group_of(cohort, rows, readings.unit[rows], readings.days[rows], readings.form, self.settings)


@np.errstate(all="ignore")  # nonsense readings can overflow, and every curve is checked before it leaves
def fit_pool(readings: Readings, settings: Settings) -> PoolFit:
    """A unit whose last calibration has no readings gets the cluster's curve.

    Raises Unfittable where fewer than two sound units have readings.
    """
    raw, columns = tabulate(readings)
    trusted = np.zeros_like(raw.used)
    trusted[readings.calibration[readings.trusted], columns[readings.trusted]] = True
    pool = _Pool(readings, settings, raw, trusted)
    whole, faults = _sound_group(pool)
    kinds = _kinds(pool, whole)

    placed = {
        unit: (group, row, fit)
        for group in (whole, *kinds)
        for unit, row, fit in zip(group.units.tolist(), group.last.tolist(), group.members(), strict=True)
    }
    units: dict[int, UnitFit] = {}
    suspects: list[Suspect] = []
    for unit, (group, row, fit) in placed.items():
        backwards = fit.curve.sign * group.cohort.frame.y_unit < 0
        strained = fit.strain > MOST_STRAIN and group.cohort.table.sizes[row] > 3
        if backwards or strained or not fit.curve.is_sound:
            faults[unit] = "not_monotone"
        else:
            units[unit] = fit
            suspects += suspects_in(readings, raw, columns, group, row, fit.curve)
    if empty := sorted(set(readings.unit.tolist()) - placed.keys() - faults.keys()):
        nothing = raw.rows(whole.rows[:1]).without(np.array(True))
        units |= dict.fromkeys(empty, whole.newcomers(nothing)[0])
    kind_of = {unit: index for index, kind in enumerate(kinds) for unit in kind.units.tolist()}
    return PoolFit(
        whole=whole, kinds=kinds, units=units, kind_of=kind_of, faults=faults, suspects=tuple(suspects)
    )


def _sound_group(pool: _Pool) -> tuple[Group, dict[int, Fault]]:
    """An unsound earlier calibration is passed over. An unsound last one leaves its unit out."""
    unit = pool.readings.unit
    is_last = np.append(np.diff(unit) != 0, True)
    rows = np.flatnonzero(pool.raw.sizes > 0)
    found = faults_before_fit(pool.raw.rows(rows), pool.readings.form)
    faults: dict[int, Fault] = {}
    for weeding in range(MOST_WEEDINGS + 1):
        faults |= {int(unit[rows[row]]): fault for row, fault in found.items() if is_last[rows[row]]}
        rows = np.delete(rows, list(found))
        rows = rows[np.isin(unit[rows], unit[rows[is_last[rows]]])]
        if np.unique(unit[rows]).size < 2:
            raise Unfittable("fewer than two units have a sound calibration. Calibrate another unit", faults)
        group = pool.group(rows)
        found = faults_after_fit(group, pool.raw.rows(rows))
        if not found or weeding == MOST_WEEDINGS:
            break
    return group, faults


def _kinds(pool: _Pool, whole: Group) -> tuple[Group, ...]:
    split = None if whole.plain else two_kinds(whole)
    if split is None:
        return ()
    unit = pool.readings.unit[whole.rows]
    kinds = tuple(pool.group(whole.rows[np.isin(unit, whole.units[side])]) for side in split)
    sparse = ~(split[0] | split[1])
    if not sparse.any():
        return kinds
    for side, joining in zip(
        split, _membership(kinds, pool.raw.rows(whole.rows[whole.last[sparse]])), strict=True
    ):
        side[sparse] = joining
    return tuple(
        kind if side.sum() == kind.units.size else pool.group(whole.rows[np.isin(unit, whole.units[side])])
        for kind, side in zip(kinds, split, strict=True)
    )


def _membership(kinds: tuple[Group, ...], raw: Table) -> list[Mask]:
    """For each kind, the rows that clearly belong to it."""
    if not kinds:
        return []
    frames = [kind.cohort.frame for kind in kinds]
    raw = raw.without(~(frames[0].scaled(raw).used & frames[1].scaled(raw).used))
    first, second = (
        log_likelihood(table := frame.scaled(raw), as_newcomers(table, kind.cohort.solution))
        - raw.sizes * np.log(abs(frame.y_unit))
        for kind, frame in zip(kinds, frames, strict=True)
    )
    return [first - second > CLEAR_MEMBERSHIP, second - first > CLEAR_MEMBERSHIP]
