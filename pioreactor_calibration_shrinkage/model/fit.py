"""The fit of one pool, and all that can be asked of it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..history import Series
from .belief import Belief, in_users_units
from .group import Group, Subgroup, UnitFit, stated_errors
from .pool import GroupFitter
from .problem import Array, Fault, Indices, Mask, Readings, Settings, Unfittable
from .scales import UNKNOWN, scales_of
from .subgroups import EITHER, kinds_of
from .suspects import Suspect, suspects_in
from .table import ReadingTable

Points = tuple[Array, Array]  # the x and y of one calibration


class PoolFit(Struct, frozen=True, kw_only=True, dict=True):
    readings: Readings
    settings: Settings
    offered: Mask  # the readings that were let in: all, unless this is a refit
    units: dict[int, UnitFit]
    faults: dict[int, Fault]  # units that get no curve
    kind_of: dict[int, int]  # unit -> index into `kinds`. A unit that could be either is fitted by `whole`
    _pool: GroupFitter
    _groups: tuple[Group, ...]  # the two kinds if there are two, and last the whole

    @property
    def whole(self) -> Subgroup:
        """All sound units together."""
        return self._groups[-1].facts

    @property
    def kinds(self) -> tuple[Subgroup, ...]:
        """Empty, or the two subgroups."""
        return tuple(group.facts for group in self._groups[:-1])

    @property
    def groups(self) -> tuple[Subgroup, ...]:
        return self.kinds or (self.whole,)

    def group_of(self, unit: int) -> Subgroup:
        return self._groups[self.kind_of.get(unit, EITHER)].facts

    @cached_property
    def suspects(self) -> tuple[Suspect, ...]:
        """The readings that were left out of the last calibrations of the units that have a curve."""
        return tuple(self._suspects())

    @cached_property
    def kept(self) -> Mask:
        """The readings that the curves rest on."""
        kept = (
            self.offered & ~self._slipped & np.isin(self.readings.calibration, self._groups[-1].calibrations)
        )
        kept[[index for suspect in self.suspects for index in suspect.readings]] = False
        return kept & ~np.isin(self.readings.unit[self.readings.calibration], list(self.faults))

    @property
    def series(self) -> Series:
        """The log scale of every calibration that tells one, pooled or not, against the cluster's curve."""
        return self._timeline[0]

    @property
    def series_calibrations(self) -> Indices:
        """The calibration that each row of `series` is."""
        return self._timeline[1]

    @property
    def series_errors(self) -> Array:
        """The operator's error of each unit of `series`, in its terms. NaN where none was stated."""
        stated = stated_errors(self.readings, self.settings)[self.series_calibrations[self.series.last]]
        return stated * abs(self._groups[-1].scales.elasticity)

    @np.errstate(all="ignore")
    def refit(self, keep: Mask, settings: Settings | None = None) -> "PoolFit":
        """The fit to the readings in `keep`, over the same range and with the same units set aside.

        This fit is only its starting point. A unit that loses all its readings gets the average curve.
        """
        start, offered = self._groups[-1], self.offered & keep
        pool = GroupFitter.of(self.readings.only(offered), settings or self.settings)
        rows = pool.with_last(start.calibrations)
        if not (pool.raw.rows(rows).x != 0).any():
            raise Unfittable("no readings are left to fit. Calibrate more standards")
        whole = pool.group(rows, start)
        return _finished(
            self.readings, offered, pool, (*(pool.kinds(whole) if self.kind_of else ()), whole), self.faults
        )

    @np.errstate(all="ignore")
    def newcomers(self, calibrations: Sequence[Points]) -> list[UnitFit]:
        """Curves for calibrations that took no part, each as the kind that it clearly is."""
        raw = ReadingTable.of(calibrations, self.readings.form)
        kinds = kinds_of(self._groups[:-1], raw)
        fits: dict[int, UnitFit] = {}
        for kind in np.unique(kinds):
            rows = np.flatnonzero(kinds == kind)
            fits |= dict(zip(rows.tolist(), self._groups[kind].newcomers(raw.rows(rows)), strict=True))
        return [fits[row] for row in sorted(fits)]

    def belief(self, unit: int, x: Array) -> Belief:
        """Of one unit that has a curve, at `x` within the range."""
        group = self._groups[self.kind_of.get(unit, EITHER)]
        if unit not in group.units:
            return self.newcomer_belief([(np.empty(0), np.empty(0))], x)
        scaled = group.belief(
            group.solution, group.last[group.units == unit], x / group.solution.shared.frame.x_unit
        )
        return in_users_units(scaled, group.solution)

    def newcomer_belief(self, calibrations: Sequence[Points], x: Array) -> Belief:
        """Of calibrations that took no part, as units of either kind."""
        group = self._groups[-1]
        solution = group.solved(ReadingTable.of(calibrations, self.readings.form))
        scaled = group.belief(solution, np.arange(len(calibrations)), x / solution.shared.frame.x_unit)
        return in_users_units(scaled, solution)

    @cached_property
    def _slipped(self) -> Mask:
        """The offered readings that were taken for slips, or lie outside the range."""
        pool, slipped = self._pool, np.zeros_like(self.offered)
        cells = ~pool.raw.used
        for group in reversed(self._groups):
            cells[group.calibrations] = group.learnt.rows.slips | ~group.learnt.table.used
        slipped[self.offered] = cells[pool.readings.calibration, pool.columns] | (pool.columns < 0)
        return slipped

    def _suspects(self) -> Iterator[Suspect]:
        readings = self.readings
        own = np.flatnonzero(self.offered & readings.is_last[readings.calibration])
        own = own[np.argsort(readings.calibration[own], kind="stable")]
        for part in np.split(own, np.flatnonzero(np.diff(readings.calibration[own])) + 1):
            if (unit := int(readings.unit[readings.calibration[part[0]]])) in self.units:
                standards = self._groups[self.kind_of.get(unit, EITHER)].standards
                curve, off = self.units[unit].curve, [each for each in standards if each.off]
                if off or self._slipped[part].any() or readings.x[part].max() > curve.x[-1]:
                    yield from suspects_in(readings, part, self._slipped[part], curve, off)

    @cached_property
    @np.errstate(all="ignore")
    def _timeline(self) -> tuple[Series, Indices]:
        whole, raw = self._groups[-1], self._pool.raw
        own, variance, rounding = np.zeros((3, len(raw.x)))
        rounding[whole.calibrations] = whole.scales.rounding
        own[whole.calibrations], variance[whole.calibrations] = whole.scales.own, whole.scales.variance
        if (others := np.setdiff1d(np.arange(own.size), whole.calibrations)).size:
            scales = scales_of(whole.solved(raw.rows(others)))
            own[others], variance[others] = scales.own, scales.variance
        told = np.isfinite(own) & (variance < UNKNOWN) & (raw.used & (raw.x != 0)).any(axis=1)
        rows = np.union1d(np.flatnonzero(told), whole.calibrations)
        scales = replace(whole.scales, own=own[rows], variance=variance[rows], rounding=rounding[rows])
        return scales.series(self.readings.unit[rows], self.readings.days[rows]), rows


@np.errstate(all="ignore")  # nonsense readings can overflow, and every curve is checked before it leaves
def fit_pool(readings: Readings, settings: Settings, *, fewest_units: int = 2) -> PoolFit:
    """A unit whose last calibration has no readings gets the cluster's curve.

    Raises Unfittable where fewer than `fewest_units` sound units have readings.
    """
    pool = GroupFitter.of(readings, settings)
    try:
        whole, faults = pool.sound_group(fewest_units)
        return _finished(
            readings, np.ones(readings.x.size, dtype=bool), pool, (*pool.kinds(whole), whole), faults
        )
    except np.linalg.LinAlgError as error:
        raise Unfittable(
            "these calibrations are too unlike each other to fit. Leave out the odd ones"
        ) from error


def _finished(
    readings: Readings, offered: Mask, pool: GroupFitter, groups: tuple[Group, ...], faults: dict[int, Fault]
) -> PoolFit:
    fits = {
        unit: fit
        for group in groups[::-1]
        for unit, fit in zip(group.units.tolist(), group.members(), strict=True)
    }
    if empty := set(readings.unit.tolist()) - fits.keys() - faults.keys():
        fits |= dict.fromkeys(empty, groups[-1].newcomers(ReadingTable.empty(1))[0])
    sign = np.sign(groups[-1].solution.shared.frame.y_unit)
    units = {unit: fit for unit, fit in sorted(fits.items()) if fit.curve.is_sound and fit.curve.sign == sign}
    return PoolFit(
        readings=readings,
        settings=pool.settings,
        offered=offered,
        units=units,
        faults=faults | dict.fromkeys(fits.keys() - units.keys(), "not_monotone"),
        kind_of={unit: kind for kind, group in enumerate(groups[:-1]) for unit in group.units.tolist()},
        _pool=pool,
        _groups=groups,
    )
