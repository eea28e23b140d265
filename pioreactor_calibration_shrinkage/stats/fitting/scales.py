"""Each calibration's overall scale, and how far to shrink it.

The solver says what each calibration measured. Here that is turned into what the unit is, which differs
where a whole calibration may be off, where the unit has a history, or where the user has set λ_A.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Array
from .model import OFFSET
from .posterior import Belief
from .solver import Solution

UNKNOWN = 1e6  # the variance of a scale that nothing has measured
LEAST_ELASTICITY = 0.3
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

    def true_scales(self, own: Scales) -> Array:
        """By the λ_A that the data choose."""
        return replace(self, lambda_a=self.estimated_lambda).applied_to(own).value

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
    """Reads the scale off a curve on a grid: its regression on the shared curve."""

    x: Array
    shared: Array
    weights: Array  # give 1 on the shared curve
    elasticity: float  # the change in scale per change in the operator's stock
    misread: Array  # how such an error bends the curve, per unit of scale
    spares_blank: bool  # the scale is that of the signal above the blank

    def own(self, belief: Belief) -> Scales:
        """Each row's scale from its own readings alone."""
        before = ((self.weights @ belief.prior_root) ** 2).sum(axis=1)
        after = (self._error(belief) ** 2).sum(axis=1)
        known = before - after > 1e-13 * before
        learnt = np.where(known, before - after, np.inf)
        departure = (belief.mean - self.shared) @ self.weights
        variance = np.where(known, np.minimum(before * after / learnt, UNKNOWN), UNKNOWN)
        return Scales(1 + departure * before / learnt, variance)

    def rescaled(
        self, belief: Belief, scale_error: float, true: Array, wanted: Scales
    ) -> tuple[Array, Array]:
        """The mean and root, after three moves of the scale, each with its own effect on the shape.

        To what the calibration measured, by weighing its readings anew. From there to what is `true` of the
        unit, by taking out the operator's error. And on to what the user's λ_A makes `wanted`.
        """
        own, error = self.own(belief), self._error(belief)
        noise_share = own.variance / (own.variance + (scale_error * true) ** 2)
        measured = own.value + noise_share * (true - own.value)
        variance = (error**2).sum(axis=1)
        weighed = (belief.root[..., : error.shape[1]] @ error[..., None])[..., 0] / variance[:, None]
        mean = belief.mean + (measured - belief.mean @ self.weights)[:, None] * weighed
        mean += (true - measured)[:, None] * self.misread + (wanted.value - true)[:, None] * self.rise

        doubt = self.misread + noise_share[:, None] * (weighed - self.misread)
        root = np.dstack([belief.root, doubt * np.sqrt(np.maximum(wanted.variance - variance, 0))[:, None]])
        excess = 1 - np.sqrt(np.minimum(wanted.variance / variance, 1))
        root[..., : error.shape[1]] -= weighed[..., None] * (error * excess[:, None])[:, None, :]
        return mean, root

    @property
    def rise(self) -> Array:
        return self.shared - self.spares_blank * self.shared[0]

    def _error(self, belief: Belief) -> Array:
        return self.weights @ belief.root[..., : belief.prior_root.shape[2]]


def gauge_for(solution: Solution, x: Array, has_blank: bool) -> Gauge:
    shared = solution.shared.at(x)
    spares_blank = has_blank and bool(solution.variances[OFFSET])
    rise = shared.value - spares_blank * shared.value[0]
    weights = rise / (rise @ rise)
    weights[0] -= spares_blank * weights.sum()
    # A mismeasured stock stretches x, which moves a saturating signal by less than it moves the OD.
    stretch = x * shared.slope
    elasticity = max(float(weights @ stretch), LEAST_ELASTICITY) if has_blank else 1.0
    bend = spares_blank * (stretch - (weights @ stretch) * rise) / elasticity
    return Gauge(x, shared.value, weights, elasticity, rise + bend, spares_blank)
