"""The shared curve p: a polynomial in a warped x, and the choice of its warp and stiffness."""

from functools import cache
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.polynomial import chebyshev

from .problem import Array, Form, Settings

FLEXIBLE_DEGREE = 10
HIGHEST_PLAIN_DEGREE = 5
UNPENALISED = 30.0  # a prior standard deviation that no curve of size 1 notices
BENDS = (0.001, 0.006, 0.035, 0.2)  # the size of the quadratic coefficient
DECAYS = (0.15, 0.4, 0.7)  # of each later coefficient, relative to the one before
ROUGHNESS_COST = (
    1.0  # log odds against a slower decay, times the square of its place: real sensors are smooth
)
STEEPEST_START = 2.5  # a warp's slope at the blank, over its mean slope up to the first standard
FEW_STANDARDS = 4  # so few that any warp can be bent back through them
UNWARPED_ODDS = 2.5  # in logs: leaving x alone is as likely as all the warps together


class Warp(Struct, frozen=True):
    """A smooth map of 0..1 onto itself that opens up the low end."""

    kind: Literal["none", "log", "saturating", "shoulder"] = "none"
    strength: float = 0.0

    def __call__(self, position: Array) -> tuple[Array, Array]:
        """The warped position, and its derivative."""
        k = self.strength
        if self.kind == "log":
            return np.log1p(k * position) / np.log1p(k), k / (1 + k * position) / np.log1p(k)
        if self.kind == "shoulder":
            return np.tanh(k * position) / np.tanh(k), k / np.cosh(k * position) ** 2 / np.tanh(k)
        if self.kind == "saturating":
            return np.expm1(-k * position) / np.expm1(-k), -k * np.exp(-k * position) / np.expm1(-k)
        return position, np.ones_like(position)

    def steepness(self, until: float) -> float:
        """The slope at 0 over the mean slope up to `until`."""
        warped, rate = self(np.array([0, until]))
        return float(rate[0] * until / warped[1])


# The logarithms suit log-spaced standards and hyperbolic saturation; the exponentials, Beer-Lambert's law;
# the shoulders, a sensor that is straight until it nears saturation.
WARPS = (
    Warp(),
    *(Warp("log", strength) for strength in (2, 6, 20, 70, 300, 1500)),
    *(Warp("shoulder", strength) for strength in (1.0, 1.7)),
    *(Warp("saturating", strength) for strength in (0.7, 1.4, 2.5, 4.5, 8)),
)


class Shape(Struct, frozen=True):
    """A basis for p. A lone coefficient is that of a line through the origin."""

    warp: Warp
    root: Array  # of the prior covariance of the Chebyshev coefficients. Its rows above the degree are 0

    @property
    def degree(self) -> int:
        return max(int(self.root.any(axis=1).sum()) - 1, 1)

    def basis(self, position: Array) -> tuple[Array, Array]:
        """Polynomials whose coefficients have a prior variance of 1, and their slopes: a new last axis."""
        if self.root.size == 1:
            return position[..., None] * self.root[0], np.ones((*position.shape, 1)) * self.root[0]
        warped, rate = self.warp(position)
        values = polynomials(warped, len(self.root))
        return values @ self.root, values @ (_derivative(len(self.root)) @ self.root) * (2 * rate)[..., None]


class Candidates(Struct, frozen=True):
    """Every warp with every row of prior standard deviations."""

    warps: tuple[Warp, ...]
    prior_sds: Array
    log_prior: Array  # (warps, rows)
    start: Shape  # too stiff to bend to a lone slip


def candidates_for(form: Form, settings: Settings, positions: Array, spacing: float) -> Candidates:
    """`positions` are those of the distinct standards, in order."""
    if form == "proportional":
        return _only(np.array([UNPENALISED]))
    if settings.degree:
        return _only(np.full(min(settings.degree + 1, max(positions.size, 2)), UNPENALISED))
    if settings.model == "scale":
        sds = np.tri(HIGHEST_PLAIN_DEGREE + 1)[1:] * _dying_away(0.1, 1.0)[: HIGHEST_PLAIN_DEGREE + 1]
        return Candidates((Warp(),), sds, np.zeros((1, len(sds))), Shape(Warp(), np.diag(sds[2])))
    stiff = _dying_away(BENDS[-1], DECAYS[1])
    if positions.size < 3:  # nothing shows the bend, so the curve stays straight and its interval wide
        return _only(stiff)
    # A warp must not do most of its bending before the first standard, where nobody looked.
    warps = tuple(warp for warp in WARPS if warp.steepness(positions[1]) < STEEPEST_START)
    sds = np.array([_dying_away(bend, decay) for decay in DECAYS for bend in BENDS])
    log_prior = np.tile(-ROUGHNESS_COST * np.repeat(np.arange(len(DECAYS)) ** 2, len(BENDS)), (len(warps), 1))
    log_prior[0] += UNWARPED_ODDS * (positions.size <= FEW_STANDARDS)
    return Candidates(
        warps, sds, log_prior, Shape(Warp("log", spacing), np.diag(_dying_away(BENDS[-1], DECAYS[0])))
    )


def polynomials(warped: Array, count: int) -> Array:
    return np.ascontiguousarray(chebyshev.chebvander(2 * warped - 1, count - 1))


def _only(prior_sd: Array) -> Candidates:
    return Candidates((Warp(),), prior_sd[None], np.zeros((1, 1)), Shape(Warp(), np.diag(prior_sd)))


def _dying_away(bend: float, decay: float) -> Array:
    return np.concatenate([[UNPENALISED, 1.0], bend * decay ** np.arange(FLEXIBLE_DEGREE - 1)])


@cache
def _derivative(size: int) -> Array:
    """Takes Chebyshev coefficients to those of the derivative."""
    return np.vstack([chebyshev.chebder(np.eye(size)), np.zeros(size)])
