"""Each calibration's overall scale, and how far to shrink it.

The solver says what each calibration measured. Here that is turned into what the unit is, which differs
where a whole calibration may be off, where the unit has a history, or where the user has set λ_A.
"""

import numpy as np
from msgspec import Struct

from .arrays import Array
from .model import OFFSET
from .posterior import Belief
from .solver import Solution

UNKNOWN = 1e6  # the variance of a scale that nothing has measured
SPREADS = np.geomspace(0.002, 2.0, 80)  # candidates for the true scales' standard deviation
SPREAD_PRIOR = -((np.log(SPREADS / 0.1) / 1.2) ** 2) / 2  # real units differ by 10 to 15%


class Scales(Struct, frozen=True):
    """Relative to the shared curve, with their mean squared errors."""

    value: Array
    variance: Array


class Shrinkage(Struct, frozen=True, kw_only=True):
    centre: float
    centre_variance: float
    spread: float  # the standard deviation of the units' true scales
    typical_variance: float  # of a unit's own scale
    lambda_a: float

    @property
    def estimated_lambda(self) -> float:
        return self.typical_variance / self.spread**2

    def share(self, own: Scales) -> Array:
        """How much of the way to the centre each unit moves. One with no readings starts there."""
        pull = self.lambda_a * own.variance / self.typical_variance
        return np.where(own.variance < UNKNOWN, pull / (1 + pull), 1.0)

    def applied_to(self, own: Scales) -> Scales:
        """The error holds for any λ_A, since it uses the spread that the data show."""
        share = self.share(own)
        return Scales(
            own.value + share * (self.centre - own.value),
            (1 - share) ** 2 * own.variance + share**2 * (self.spread**2 + self.centre_variance),
        )


def shrinkage_for(own: Scales, lambda_a: float | None) -> Shrinkage:
    weights = 1 / (SPREADS[:, None] ** 2 + own.variance)
    centres = weights @ own.value / weights.sum(axis=1)
    misfit = (weights * (own.value - centres[:, None]) ** 2 - np.log(weights)).sum(axis=1)
    log_posterior = SPREAD_PRIOR - (misfit + np.log(weights.sum(axis=1))) / 2
    posterior = np.exp(log_posterior - log_posterior.max())
    posterior /= posterior.sum()
    spread, typical = float(posterior @ SPREADS), float(1 / np.median(1 / own.variance))
    return Shrinkage(
        centre=float(posterior @ centres),
        centre_variance=float(posterior @ (1 / weights.sum(axis=1))),
        spread=spread,
        typical_variance=typical,
        lambda_a=typical / spread**2 if lambda_a is None else lambda_a,
    )


class Gauge(Struct, frozen=True):
    """Reads the scale off a curve on a grid: its weighted regression on the shared curve."""

    x: Array
    shared: Array
    weights: Array  # give 1 on the shared curve, and 0 on a constant where the model has offsets
    spares_blank: bool

    def own(self, belief: Belief) -> Scales:
        """Each row's scale from its own readings alone."""
        before = ((self.weights @ belief.prior_root) ** 2).sum(axis=1)
        after = (self._error(belief) ** 2).sum(axis=1)
        known = before - after > 1e-13 * before
        learnt = np.where(known, before - after, np.inf)
        departure = (belief.mean - self.shared) @ self.weights
        variance = np.where(known, np.minimum(before * after / learnt, UNKNOWN), UNKNOWN)
        return Scales(1 + departure * before / learnt, variance)

    def rescaled(self, belief: Belief, scales: Scales) -> tuple[Array, Array]:
        """The mean and root, moved to `scales` in the way that this cluster's scales show themselves."""
        loading = self.weights @ belief.prior_root
        direction = (belief.prior_root @ loading[..., None])[..., 0] / (loading**2).sum(axis=1, keepdims=True)
        if self.spares_blank:  # a mismeasured stock leaves the blank as it was
            direction = direction - direction[:, :1]
        mean = belief.mean + (scales.value - belief.mean @ self.weights)[:, None] * direction

        error = self._error(belief)
        variance = (error**2).sum(axis=1)
        narrowing = np.sqrt(np.minimum(scales.variance / variance, 1))
        root = np.dstack(
            [belief.root, direction * np.sqrt(np.maximum(scales.variance - variance, 0))[:, None]]
        )
        root[..., : error.shape[1]] -= direction[..., None] * (error * (1 - narrowing)[:, None])[:, None, :]
        return mean, root

    def _error(self, belief: Belief) -> Array:
        return self.weights @ belief.root[..., : belief.prior_root.shape[2]]


def gauge_for(solution: Solution, x: Array, has_blank: bool) -> Gauge:
    shared, precision = solution.shared.at(x).value, 1 / solution.typical_noise(x)
    has_offsets = bool(solution.variances[OFFSET])
    centred = shared - has_offsets * np.average(shared, weights=precision)
    return Gauge(x, shared, precision * centred / (precision @ centred**2), has_offsets and has_blank)
