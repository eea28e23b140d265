"""What the curves would be at another degree, or without one of the units. Each is a whole refit."""

from functools import partial
from itertools import groupby, pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Array, Indices
from ..fitting.fit import PoolFit
from ..fitting.forms import HIGHEST_PLAIN_DEGREE
from ..fitting.group import ROWS_AT_ONCE
from ..fitting.model import response_to_shared
from ..fitting.solver import Solution
from ..problem import Readings, Settings
from ..table import Table
from .held_out import LEAST_NEWS, Trials, pooled_misses
from .lambda_path import Move, Probes, move_of
from .parallel import map_on_cores
from .reactor_out import MOST_LEFT_OUT_SINGLY
from .refit import refit, without_units
from .scores import Score, score_by_unit
from .use import Use

SUSPECTS = 6  # units that are tried in a cluster too big to try them all


class AtDegree(Struct, frozen=True):
    degree: int
    move: Move
    held_out: Score | None
    units_lost: int  # that get no curve at this degree


class DegreePath(Struct, frozen=True):
    steps: tuple[AtDegree, ...]  # those that could be fitted
    plateau: tuple[int, int] | None  # the longest run in which one more degree changes nothing that matters
    on_plateau: bool  # the chosen curves are within the tolerance of one on it


def degree_path(
    readings: Readings, settings: Settings, probes: Probes, trials: Trials, use: Use
) -> DegreePath:
    degrees = range(1, max(HIGHEST_PLAIN_DEGREE, (settings.degree or 0) + 1) + 1)
    found = list(
        filter(None, map_on_cores(partial(_at_degree, readings, settings, probes, trials, use), degrees))
    )
    steps, plateau = (
        [step for step, _ in found],
        _plateau({s.degree: change for s, change in found}, probes, use),
    )
    on_it = [step.move.share for step in steps if plateau and plateau[0] <= step.degree <= plateau[1]]
    return DegreePath(tuple(steps), plateau, min(on_it, default=np.inf) <= probes.tolerance)


def _at_degree(
    readings: Readings, settings: Settings, probes: Probes, trials: Trials, use: Use, degree: int
) -> tuple[AtDegree, Array] | None:
    fit = refit(readings, replace(settings, degree=degree))
    if fit is None or np.isnan(change := _differences(fit, probes, use)).all():
        return None
    misses = pooled_misses(fit, trials, use)[0]
    held_out = score_by_unit(trials.unit[has], misses[has]) if (has := ~np.isnan(misses)).any() else None
    return AtDegree(degree, move_of(probes, use, change), held_out, int(np.isnan(change[:, 0]).sum())), change


def _plateau(changes: dict[int, Array], probes: Probes, use: Use) -> tuple[int, int] | None:
    def is_flat(pair: tuple[int, int]) -> bool:
        step = changes[pair[1]] - changes[pair[0]]
        return not np.isnan(step).all() and move_of(probes, use, step).share <= probes.tolerance

    runs = [list(run) for flat, run in groupby(pairwise(changes), is_flat) if flat]
    longest = max(reversed(runs), key=len, default=None)
    return (longest[0][0], longest[-1][1]) if longest else None


def influences(
    readings: Readings, settings: Settings, fit: PoolFit, probes: Probes, use: Use
) -> dict[int, Move]:
    """For each unit that was tried, how far the others move without it. The largest comes first."""
    units = _worth_trying(fit, probes.units).tolist()
    moves = map_on_cores(partial(_without, readings, settings, probes, use), units)
    found = [(unit, move) for unit, move in zip(units, moves, strict=True) if move]
    return dict(sorted(found, key=lambda item: -item[1].share))


def _without(readings: Readings, settings: Settings, probes: Probes, use: Use, unit: int) -> Move | None:
    if (fit := refit(without_units(readings, np.array([unit])), settings)) is None:
        return None
    change = _differences(fit, probes, use)
    change[probes.units == unit] = np.nan
    return None if np.isnan(change).all() else move_of(probes, use, change)


def _worth_trying(fit: PoolFit, units: Indices) -> Indices:
    """In a big cluster, those whose removal moves the shared curve most, with the variances held fixed."""
    if units.size <= MOST_LEFT_OUT_SINGLY:
        return units
    group, pulls = fit.whole, []
    rows = group.last[np.searchsorted(group.units, units)]
    for part in np.array_split(rows, 1 + rows.size // ROWS_AT_ONCE):
        pulls.append(_pull(group.cohort.table.rows(part), group.cohort.solution.for_rows(part)))
    return units[np.argsort(-np.concatenate(pulls))[:SUSPECTS]]


def _pull(table: Table, solution: Solution) -> Array:
    """Cook's distance of each row."""
    rows, shared = solution.factor(table), solution.shared.at(table.x)
    response = response_to_shared(shared.columns, solution.shared.ends.columns, solution.state.effects)
    columns = response @ solution.root_covariance * rows.root_weight[..., None]
    discounted = rows.discount(columns).swapaxes(1, 2)
    without = (1 + LEAST_NEWS) * np.eye(columns.shape[2]) - discounted @ columns
    shift = np.linalg.solve(without, discounted @ ((table.y - shared.value) * rows.root_weight)[..., None])
    return (shift**2).sum(axis=(1, 2))


def _differences(fit: PoolFit, probes: Probes, use: Use) -> Array:
    """NaN for a unit that has no curve in `fit`."""
    estimates = np.full(probes.x.shape, np.nan)
    for row, unit in enumerate(probes.units.tolist()):
        if unit in fit.units:
            curve = fit.units[unit].curve
            estimates[row] = use.estimate(curve.x, curve.y, probes.x[row], probes.y[row])
    return estimates - use.truth(probes.x, probes.y)
