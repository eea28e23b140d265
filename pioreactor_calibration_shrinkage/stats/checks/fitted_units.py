"""The units that a fit gave curves to: their rows, and the readings that it believed."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Array, Indices
from ..fitting.fit import PoolFit
from ..fitting.group import ROWS_AT_ONCE, Group
from ..fitting.scales import Scales
from ..problem import Form, Readings, Settings
from ..table import Table, tabulate

ROUNDING = 1e-9  # of x, which has been scaled and scaled back


class Believed(Struct, frozen=True):
    """Each unit's chosen calibration in the user's units, without slips and what lies past the turn."""

    units: Indices
    calibrations: Indices
    table: Table
    form: Form


def believed(readings: Readings, fit: PoolFit) -> Believed:
    raw, _ = tabulate(readings)
    units = np.intersect1d(fit.whole.units, np.fromiter(fit.units, np.intp))
    calibrations = fit.whole.rows[fit.whole.last[np.searchsorted(fit.whole.units, units)]]
    table, frame = raw.rows(calibrations), fit.whole.cohort.frame
    kept = np.zeros_like(table.used)
    for group, which, members in batches(fit, units):
        kept[which] = group.cohort.table.used[group.last[members]]
    tops = np.minimum([fit.units[unit].curve.x[-1] for unit in units.tolist()], frame.top * frame.x_unit)
    beyond = table.x > (tops + ROUNDING * frame.x_unit)[:, None]
    return Believed(units, calibrations, table.without(~kept | beyond), readings.form)


def batches(fit: PoolFit, units: Indices) -> Iterator[tuple[Group, Indices, Indices]]:
    """A group, some places in `units` that it fitted, and their places in `group.units`."""
    kind = np.array([fit.kind_of.get(unit, -1) for unit in units.tolist()])
    has_curve = np.isin(units, list(fit.units))
    for index, group in enumerate((fit.whole, *fit.kinds), start=-1):
        places = np.flatnonzero((kind == index) & has_curve & np.isin(units, group.units))
        for start in range(0, places.size, ROWS_AT_ONCE):
            which = places[start : start + ROWS_AT_ONCE]
            yield group, which, np.searchsorted(group.units, units[which])


def at_lambdas(group: Group, curves: Array, scales: Array, known: Scales, lambdas: Array) -> Array:
    """(lambdas, rows, grid): `curves`, which have `scales`, moved to where each λ_A puts what is `known`."""
    wanted = [replace(group.shrinkage, lambda_a=each).applied_to(known).value for each in lambdas.tolist()]
    return curves + (np.array(wanted) - scales)[..., None] * group.gauge.rise


def stated_error(group: Group, settings: Settings) -> float | None:
    """The operator's error as `follow` takes it from the fit: None leaves it to the repeats."""
    return None if settings.operator_error is None else group.scale_error


def evenly(size: int, most: int) -> Indices:
    """At most `most` places out of `size`, from the first to the last."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.intp)
