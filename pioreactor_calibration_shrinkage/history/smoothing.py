"""The normal part of the model: levels, wear and jumps, given where the steps are.

Arrays have the axes (gap, unit, size), or the last of these. A size is one guess at how the cluster moves.
"""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from .screening import FAST_WEAR
from .series import Array, Mask

NODES = 6  # guesses, for each regime, at the scatter of successive calibrations beyond their points' noise
# How a cluster may move between steps. Wear is per interval, in log terms.
REGIMES = np.array(
    [
        # The walk's share of the scatter; standard deviation of the mean wear, and of units about it; odds.
        (0.0, 1e-4, 1e-4, 9.0),
        (0.1, 0.003, 0.001, 3.5),
        (0.35, 0.01, 0.003, 1.5),
        (1.0, 0.02, 0.005, 3.5),
        (0.0, 0.01, 0.004, 2.0),
        (0.0, 0.02, 0.01, 3.0),
        (0.0, 0.05, 0.03, 2.0),
    ]
)


class Sizes(Struct, frozen=True):
    """Guesses at the cluster's sizes, as variances, with the log of each guess's prior weight."""

    operator: Array
    walk: Array
    mean_wear: Array
    wear_spread: Array
    log_prior: Array

    @classmethod
    def around(cls, seen: float, noise: float, count: int) -> Sizes:
        """A grid over what `count` gaps allow, whose variance seems to be `seen`, `noise` included."""
        width = np.exp(0.3 + 6 / np.sqrt(count))  # about three standard errors of a variance from medians
        high, low = seen * width - noise, seen / width - noise
        scatter = np.tile(np.geomspace(max(low, min(high, noise) / 30), high, NODES), len(REGIMES))
        share, mean_wear, spread, odds = np.repeat(REGIMES.T, NODES, axis=1)
        return cls(scatter * (1 - share) / 2, scatter * share, mean_wear**2, spread**2, np.log(odds))


class Smoothed(Struct, frozen=True):
    log_weight: Array  # of each size: its prior times its likelihood
    correction: Array  # from the last calibration's value to the level then
    variance: Array
    wear: Array  # per interval
    wear_variance: Array
    own_wear: Array  # from the unit's calibrations alone
    own_information: Array  # its inverse variance
    score: Array  # a further jump δ in a gap adds score * δ - information * δ² / 2 to the log likelihood
    information: Array
    reach: Array  # and reach * δ to the level


def smooth(
    change: Array, elapsed: Array, noise: Array, motion: Array, sizes: Sizes, loners: Mask
) -> Smoothed:
    """`noise` is each calibration's variance, and `motion` that of the level's own move in each gap.

    The `loners` wear at rates of their own. Neighbouring changes share one calibration's noise, so their
    covariance is tridiagonal. One pass factors it, and one back solves it for the changes and the times.
    """
    pivot = motion + noise[1:] + noise[:-1]
    carry, surprise = np.empty_like(pivot), np.empty((len(pivot), 2, *pivot.shape[1:]))
    surprise[:, 0], surprise[:, 1] = change, elapsed
    carry[0] = noise[1] / pivot[0]
    for gap in range(1, len(pivot)):
        pivot[gap] -= carry[gap - 1] * noise[gap]
        surprise[gap] += carry[gap - 1] * surprise[gap - 1]
        carry[gap] = noise[gap + 1] / pivot[gap]
    information, solved, reach = 1 / pivot, surprise / pivot[:, None], carry.copy()
    (squares, moment), (_, own_information) = np.einsum("gius,gjus->ijus", solved, surprise)
    for gap in range(len(pivot) - 2, -1, -1):
        solved[gap] += carry[gap] * solved[gap + 1]
        information[gap] += carry[gap] ** 2 * information[gap + 1]
        reach[gap] *= reach[gap + 1]

    own_information += 1e-9  # a unit with one calibration has none
    spread = sizes.wear_spread + loners[:, None] * FAST_WEAR**2
    wear, wear_variance, gain = _pool_wear(moment, own_information, sizes.mean_wear, spread)
    score, lag = solved[:, 0] - wear * solved[:, 1], noise[-1] * solved[-1, 1]
    absorbed = wear_variance * solved[:, 1]  # by the wear, of a jump
    return Smoothed(
        log_weight=sizes.log_prior + gain - (squares.sum(axis=0) + np.log(pivot).sum(axis=(0, 1))) / 2,
        correction=-noise[-1] * score[-1],
        variance=noise[-1] * (1 - carry[-1]) + lag**2 * wear_variance,
        wear=wear,
        wear_variance=wear_variance,
        own_wear=moment / own_information,
        own_information=own_information,
        score=score,
        information=np.maximum(information - absorbed * solved[:, 1], information * 1e-6),
        reach=reach - lag * absorbed,
    )


def _pool_wear(moment: Array, information: Array, mean: Array, spread: Array) -> tuple[Array, Array, Array]:
    """Each unit's wear and its variance, and what wear adds to the log likelihood: a random-effects mean."""
    pooling = 1 / (1 + spread * information)  # the weight of the cluster's mean
    own, total = spread * pooling * moment, (pooling * moment).sum(axis=0)
    doubt = 1 / ((pooling * information).sum(axis=0) + 1 / mean)
    gain = (own * moment + np.log(pooling)).sum(axis=0) + total**2 * doubt + np.log(doubt / mean)
    return own + pooling * total * doubt, pooling * (spread + pooling * doubt), gain / 2
