"""Holding out one standard of one unit at a time, replicates together, in closed form.

The unit's terms and the shared curve both forget the standard. The variances and the curve's form do not.
"""

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices
from ..fitting.fit import PoolFit
from ..fitting.group import Group
from ..fitting.posterior import Belief, posterior_of
from ..fitting.scales import Scales
from ..problem import Form
from ..table import Table
from .fitted_units import Believed, at_lambdas, batches, evenly
from .host_fit import host_curves, knot_counts, table_ends
from .use import Use, grid_of

MOST_STANDARDS = 12  # held out per unit, which keeps the cost linear in its points
JOINT_FOLDS = 10  # one curve for all is refitted this often, each time without a share of the standards
CELLS_AT_ONCE = 50_000  # bounds the memory for the host's fits
LEAST_NEWS = 1e-9  # of a reading's variance: guards the division where it alone fixes a coefficient


class Trials(Struct, frozen=True):
    """One held-out standard each."""

    row: Indices  # in `Believed`
    unit: Indices
    x: Array
    y: Array  # the mean of its replicates


def trials_for(data: Believed, most_units: int | None = None) -> Trials:
    """A unit keeps its lowest and highest standard, so that its own fit never has to extrapolate."""
    found = []
    for row in evenly(data.units.size, most_units or data.units.size).tolist():
        x, y = (values[row, data.table.used[row]] for values in (data.table.x, data.table.y))
        levels = np.unique(x[x > 0] if data.form == "proportional" else x)
        if data.form != "proportional":
            levels = levels[1:-1]
        elif levels.size < 2:
            continue
        found += [(row, level, y[x == level].mean()) for level in levels[evenly(levels.size, MOST_STANDARDS)]]
    rows, x, y = np.array(found).reshape(-1, 3).T
    return Trials(rows.astype(np.intp), data.units[rows.astype(np.intp)], x, y)


def pooled_misses(fit: PoolFit, trials: Trials, use: Use, lambdas: Array | None = None) -> Array:
    """(lambdas, trials). NaN for a unit that has no curve.

    Without `lambdas` there is one row, for the curve as this calibration saw it. A held-out standard shares
    any error of its whole calibration, so it cannot judge a correction for that.
    """
    misses = np.full((1 if lambdas is None else lambdas.size, trials.x.size), np.nan)
    for group, which, members in batches(fit, trials.unit):
        x, y = trials.x[which], trials.y[which]
        belief, shift = _forgetting(group, group.last[members], x)
        curves = belief.mean if lambdas is None else _shrunk(group, belief, lambdas)
        misses[:, which] = use.misses(grid_of(group), (curves + shift) * group.cohort.frame.y_unit, x, y)
    return misses


def _shrunk(group: Group, belief: Belief, lambdas: Array) -> Array:
    own = group.gauge.own(belief)
    known = Scales(own.value, own.variance + (group.scale_error * own.value) ** 2)
    return at_lambdas(group, belief.mean, belief.mean @ group.gauge.weights, known, lambdas)


def _forgetting(group: Group, rows: Indices, x: Array) -> tuple[Belief, Array]:
    """Each row's belief without its standard at x, and its move once the shared curve forgets that too."""
    table, x = group.cohort.table.rows(rows), x[:, None] / group.cohort.frame.x_unit
    held = table.count * (table.x == x)
    posterior = posterior_of(table.without(held > 0), group.cohort.solution.for_rows(rows))
    belief, there = posterior.at(group.grid.x), posterior.at(x)
    terms, count = belief.prior_root.shape[2], held.sum(axis=1)
    own, shared = there.root[:, 0, :terms], there.root[:, 0, terms:]
    variance = there.noise[:, 0] / np.maximum(count, 1) + (own**2).sum(axis=1)
    surprise = (held * (table.y - there.mean)).sum(axis=1) / np.maximum(count, 1)
    pull = surprise / np.maximum(variance - (shared**2).sum(axis=1), LEAST_NEWS * variance)
    return belief, -(belief.root[..., terms:] @ (shared * pull[:, None])[..., None])[..., 0]


def own_misses(data: Believed, trials: Trials, use: Use, grid: Array) -> Array:
    """Of the host's fit to the unit's other standards.

    It keeps the number of knots that all the standards earned, as the pooled curve keeps its form. With one
    point fewer the host often falls back on a straight line, which is not the curve that the user has.
    """
    rows, position = np.unique(trials.row, return_inverse=True)
    knots = None if data.form == "proportional" else knot_counts(data.table.rows(rows))[position]
    table = data.table.rows(trials.row)
    table = table.without(table.x == trials.x[:, None])
    return use.misses(*_as_host(table, data.form, use, grid, knots), trials.x, trials.y)


def copy_misses(data: Believed, trials: Trials, use: Use, grid: Array) -> Array | None:
    """Of the host's fit to another unit: the better calibrated ones take turns. None if there is no other."""
    table = data.table
    able = table.spread(table.x) > 0 if data.form != "proportional" else (table.x * table.used).any(axis=1)
    if able.sum() < 2:
        return None
    donors = np.flatnonzero(able & (table.sizes >= np.sort(table.sizes[able])[-2] / 2))
    turn = np.arange(trials.x.size)
    turn += donors[turn % donors.size] == trials.row
    places, curves = (each[turn % donors.size] for each in _as_host(table.rows(donors), data.form, use, grid))
    return use.misses(places, curves, trials.x, trials.y)


def joint_misses(data: Believed, trials: Trials, use: Use, grid: Array) -> Array:
    """Of one host fit through all units' points."""
    table, fold = data.table, np.arange(trials.x.size) % JOINT_FOLDS
    count = np.repeat(table.count[None], JOINT_FOLDS, axis=0)
    trial, column = np.nonzero(table.x[trials.row] == trials.x[:, None])
    count[fold[trial], trials.row[trial], column] = 0
    x, y = (np.tile(values[table.used], (JOINT_FOLDS, 1)) for values in (table.x, table.y))
    places, curves = _as_host(Table(x, y, count[:, table.used]), data.form, use, grid)
    return use.misses(places[fold], curves[fold], trials.x, trials.y)


def _as_host(
    table: Table, form: Form, use: Use, grid: Array, knots: Indices | None = None
) -> tuple[Array, Array]:
    """Each row's grid, which for a sensor stops at its own standards, and its curve on that."""
    places = np.clip(grid, *table_ends(table)) if use.reads_x else np.tile(grid, (table.x.shape[0], 1))
    rows = np.arange(places.shape[0])
    curves = [
        host_curves(table.rows(part), form, places[part], None if knots is None else knots[part])
        for part in np.array_split(rows, min(1 + table.x.size // CELLS_AT_ONCE, rows.size))
    ]
    return places, np.concatenate(curves)
