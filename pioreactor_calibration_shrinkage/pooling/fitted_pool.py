"""Handing a pool of calibrations to the model, which knows only arrays and the units' numbers."""

from collections.abc import Callable, Collection

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..calibrations.dates import day_of
from ..calibrations.devices import Device
from ..calibrations.pools import LeftAlone, Pool, Selection
from ..calibrations.record import Calibration
from ..model import Array, PoolFit, Readings, Settings, Unfittable, fit_pool
from ..options import Options, Point
from .faults import MAGNITUDE, reason_for

STRONGEST_PULL = 1e9  # all units then have one scale, and a larger λ_A could only overflow
# The host rounds to ten decimals, and its root finder has fixed tolerances.
X_MAGNITUDES = (1e-6, 1e9)
Y_MAGNITUDES = (1e-9, 1e12)


class Gathered(Struct, frozen=True):
    """A pool's points as arrays, and the way back from those to the calibrations."""

    readings: Readings  # units are numbered as the pool's members
    calibrations: tuple[Calibration, ...]  # as `readings.calibration` numbers them
    positions: tuple[int, ...]  # of each reading among its calibration's points


class FittedPool(Struct, frozen=True, dict=True):
    """A pool and its fit. The drafts and every check start from this."""

    pool: Pool
    settings: Settings
    gathered: Gathered
    model: PoolFit
    references: dict[int, tuple[str, ...]] = {}  # for a unit with a carried curve: the units that it rests on

    @property
    def words(self) -> Device:
        return self.pool.words

    @property
    def is_pull_stated(self) -> bool:
        given = self.settings
        return given.lambda_a is not None or any([given.operator_error, *given.unit_operator_errors.values()])

    @property
    def standards_disagree(self) -> bool:
        return any(group.standards_disagree for group in self.model.groups)

    def name(self, unit: int) -> str:
        return self.pool.members[unit].unit


def fit_pools(
    selection: Selection, options: Options, fit: Callable[[Readings, Settings], PoolFit] = fit_pool
) -> tuple[list[FittedPool], list[LeftAlone]]:
    """The pools that could be fitted, and the units that the selection or the fit leaves alone."""
    fitted, left_alone = [], list(selection.left_alone)
    for whole in selection.pools:
        words, odd = (
            whole.words,
            [m.unit for m in whole.members if not all(map(_is_workable, (*m.earlier, m.source)))],
        )
        pool = replace(whole, members=tuple(member for member in whole.members if member.unit not in odd))
        left_alone += [LeftAlone(unit, pool.device, MAGNITUDE) for unit in odd]
        if not pool.members:
            continue
        gathered, settings, failure = _gather(pool, options), _settings(pool, options), ""
        try:
            model = fit(gathered.readings, settings)
        except Unfittable as error:
            faults, failure = error.faults, f"{error}."
        else:
            faults = model.faults
            fitted.append(FittedPool(pool, settings, gathered, model))
        for index, member in enumerate(pool.members):
            if fault := faults.get(index):
                left_alone.append(LeftAlone(member.unit, pool.device, reason_for(fault, words), fault=fault))
            elif failure:
                left_alone.append(LeftAlone(member.unit, pool.device, failure))
    return fitted, left_alone


def _settings(pool: Pool, options: Options) -> Settings:
    stated = dict(options.unit_operator_errors)
    own = {index: stated[each.unit] / 100 for index, each in enumerate(pool.members) if each.unit in stated}
    error = None if options.operator_error is None else options.operator_error / 100
    pull = options.lambda_a and min(options.lambda_a, STRONGEST_PULL)
    return Settings(
        model=options.model,
        degree=options.degree,
        lambda_a=pull,
        operator_error=error,
        unit_operator_errors=own,
    )


def _is_workable(calibration: Calibration) -> bool:
    """Whether its numbers are of a size that the host can work with."""
    return all(
        not any(values) or least <= max(map(abs, values)) <= most
        for values, (least, most) in ((calibration.x, X_MAGNITUDES), (calibration.y, Y_MAGNITUDES))
    )


def _gather(pool: Pool, options: Options) -> Gathered:
    rows = [(unit, c, c is m.source) for unit, m in enumerate(pool.members) for c in (*m.earlier, m.source)]
    points = [
        (row, position, x, y, is_chosen and _is_named(options.keep, calibration.unit, x, y))
        for row, (_, calibration, is_chosen) in enumerate(rows)
        for position, (x, y) in enumerate(calibration.points)
        if not (is_chosen and _is_named(options.drop, calibration.unit, x, y))
    ]
    row, position, x, y, trusted = np.array(points, dtype=float).reshape(-1, 5).T
    readings = Readings(
        x=_without_dust(x),
        y=_without_dust(y),
        calibration=row.astype(np.intp),
        trusted=trusted.astype(bool),
        unit=np.array([unit for unit, _, _ in rows]),
        days=np.array([day_of(calibration) for _, calibration, _ in rows]),
        form=pool.words.form,
    )
    return Gathered(readings, tuple(c for _, c, _ in rows), tuple(position.astype(int).tolist()))


def _without_dust(values: Array) -> Array:
    """A spreadsheet's 1e-17 is a zero, and dividing by it would overflow."""
    return np.where(np.abs(values) > 1e-12 * np.abs(values).max(initial=0), values, 0.0)


def _is_named(points: Collection[Point], unit: str, x: float, y: float) -> bool:
    return bool(points) and any(point.matches(unit, x, y) for point in points)
