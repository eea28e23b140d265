"""Which standard to measure next: the one that leaves the least squared error over the range.

A reading's worth depends on where it is taken and not on what it says, so this needs none of them.
"""

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices, Mask
from ..fitting.group import Group
from ..fitting.posterior import Posterior, as_newcomers, posterior_of
from ..table import Table
from .use import MEAN_ABSOLUTE, Use, grid_of, probes_on

MOST_VIALS = 3
LARGEST_ERROR = 1.0  # where a curve is flat the straight-line error has no bound, but the clamps give it one


class Plans(Struct, frozen=True):
    """A row per unit."""

    picks: Indices  # (rows, vials): which candidate comes next, or -1 if none is left
    errors: Array  # (rows, vials + 1): to expect now, and after each


def unmeasured(group: Group, rows: int) -> Posterior:
    """What the cluster says of units that have no readings."""
    nothing = Table(np.full((rows, 1), group.cohort.frame.low), np.zeros((rows, 1)), np.zeros((rows, 1)))
    return posterior_of(nothing, as_newcomers(nothing, group.cohort.solution))


def plan(group: Group, posterior: Posterior, use: Use, candidates: Array, allowed: Mask) -> Plans:
    """Greedy, so that a user can stop after any vial. A candidate, in the user's units, is taken once."""
    offered = posterior.at(candidates / group.cohort.frame.x_unit)
    errors, floor = _errors(group, posterior, use)
    readings, allowed, rows = offered.root, allowed.copy(), np.arange(allowed.shape[0])
    picks, expected = [], [_mean_error((errors**2).sum(axis=2) + floor)]
    for _ in range(MOST_VIALS):
        total = (readings**2).sum(axis=2) + offered.noise
        learnt = (readings @ errors.swapaxes(1, 2)) ** 2 / total[..., None]
        after = ((errors**2).sum(axis=2) + floor)[:, None, :] - learnt
        squares = np.minimum(after, LARGEST_ERROR**2).mean(axis=2)
        best, any_left = np.where(allowed, squares, np.inf).argmin(axis=1), allowed.any(axis=1)
        picks.append(np.where(any_left, best, -1))
        expected.append(np.where(any_left, _mean_error(after[rows, best]), expected[-1]))
        allowed[rows, best] = False
        taken = readings[rows, best], total[rows, best], offered.noise[rows, best]
        readings, errors = _after_reading(readings, *taken), _after_reading(errors, *taken)
    return Plans(np.transpose(picks), np.transpose(expected))


def _errors(group: Group, posterior: Posterior, use: Use) -> tuple[Array, Array]:
    """The root of the error at each probe, and the variance that no further vial can take away.

    Where a whole calibration may be off, only part of the scale that it measures is the unit's own.
    """
    frame, gauge, probes = group.cohort.frame, group.gauge, probes_on(group.grid.x[group.grid.anchors])
    whole = posterior.at(group.grid.x)
    rise = np.interp(probes, gauge.x, gauge.rise)
    believed = group.shrinkage.spread**2 / (group.shrinkage.spread**2 + group.scale_error**2)
    root = posterior.at(probes).root - (1 - believed) * rise[:, None] * (gauge.weights @ whole.root)[:, None]
    weight = use.per_signal(grid_of(group), whole.mean[:, None] * frame.y_unit, probes * frame.x_unit)
    weight = weight * abs(frame.y_unit)
    return root * weight[..., None], believed * (group.scale_error * rise * weight) ** 2


def _mean_error(variance: Array) -> Array:
    return np.minimum(MEAN_ABSOLUTE * np.sqrt(np.maximum(variance, 0)), LARGEST_ERROR).mean(axis=-1)


def _after_reading(root: Array, reading: Array, total: Array, noise: Array) -> Array:
    """Potter's square-root update."""
    step = reading / (total + np.sqrt(total * noise))[:, None]
    return root - (root @ reading[..., None]) * step[:, None, :]
