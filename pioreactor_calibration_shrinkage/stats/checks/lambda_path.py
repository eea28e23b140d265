"""How the curves depend on λ_A. It moves the scales only, so the whole path needs no refit."""

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices
from ..fitting.fit import PoolFit
from ..fitting.scales import Scales
from .fitted_units import at_lambdas, batches
from .use import MEAN_ABSOLUTE, Use, grid_of, probes_on

LAMBDAS = np.logspace(-4, 2, 13)  # half decades, from no pull to speak of to one scale for all
NEGLIGIBLE = 0.01  # a change that nobody could pipette or weigh, however certain the curves are


class Probes(Struct, frozen=True):
    """Points on the chosen curves, against which other curves are judged."""

    units: Indices
    x: Array  # (units, probes)
    y: Array
    tolerance: float  # a smaller change is lost in the curves' own uncertainty


class Move(Struct, frozen=True):
    """How far some curves are from the chosen ones."""

    unit: int  # the one that moves most
    share: float  # its change, averaged over its range like an error
    largest: float  # anywhere on any unit, in the quantity that is read or delivered


class LambdaPath(Struct, frozen=True):
    lambdas: Array
    chosen: float
    changes: Array  # (lambdas, units): signed, from the chosen curves
    moves: tuple[Move, ...]
    plateau_end: float  # up to this λ_A, no unit is further than the tolerance from its unshrunk curve
    at_stake: Move  # between no shrinkage and the chosen λ_A
    on_plateau: bool


def probes_of(fit: PoolFit, units: Indices, use: Use) -> Probes:
    curves = [fit.units[unit].curve for unit in units.tolist()]
    x = np.array([probes_on(curve.x) for curve in curves])
    y = np.array([curve.y_at(at) for curve, at in zip(curves, x, strict=True)])
    doubts = [
        np.median(use.per_signal(curve.x, curve.y, at) * np.interp(at, curve.x, curve.sd))
        for curve, at in zip(curves, x, strict=True)
    ]
    return Probes(units, x, y, max(NEGLIGIBLE, MEAN_ABSOLUTE * float(np.median(doubts))))


def move_of(probes: Probes, use: Use, differences: Array) -> Move:
    """`differences` are (units, probes), and NaN for a unit that is not to count. Some unit must."""
    shares = np.abs(use.relative(differences, use.truth(probes.x, probes.y))).mean(axis=1)
    most = int(np.nanargmax(shares))
    return Move(int(probes.units[most]), float(shares[most]), float(np.nanmax(np.abs(differences))))


def lambda_path(fit: PoolFit, probes: Probes, use: Use) -> LambdaPath:
    estimates = np.empty((LAMBDAS.size + 2, *probes.x.shape))
    for group, which, members in batches(fit, probes.units):
        grid, y_unit = grid_of(group), group.cohort.frame.y_unit
        curves = (
            np.array([fit.units[unit].curve.y_at(grid) for unit in probes.units[which].tolist()]) / y_unit
        )
        known = Scales(group.standing.value[members], group.standing.variance[members])
        lambdas = np.r_[0, group.shrinkage.lambda_a, LAMBDAS]
        curves = at_lambdas(group, curves, group.shrinkage.applied_to(known).value, known, lambdas)
        estimates[:, which] = use.estimate(
            grid, curves[:, :, None] * y_unit, probes.x[which], probes.y[which]
        )
    unshrunk, chosen, swept = estimates[0], estimates[1], estimates[2:]
    near = [move_of(probes, use, each - unshrunk).share <= probes.tolerance for each in swept]
    end = float(np.r_[0, LAMBDAS][np.argmin([*near, False])])
    at_stake, lambda_a = move_of(probes, use, chosen - unshrunk), fit.whole.shrinkage.lambda_a
    on_plateau = at_stake.share <= probes.tolerance
    return LambdaPath(
        LAMBDAS,
        lambda_a,
        use.relative(swept - chosen, use.truth(probes.x, probes.y)).mean(axis=2),
        tuple(move_of(probes, use, each - chosen) for each in swept),
        max(end, lambda_a) if on_plateau else end,
        at_stake,
        on_plateau,
    )
