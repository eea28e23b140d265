"""The shared curve p: a polynomial in a warped x, plus a local departure at each shared standard."""

from functools import cache
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.polynomial import chebyshev

from ..arrays import Array


class Warp(Struct, frozen=True):
    """A smooth map of 0..1 onto itself that opens up the low end. Strength 0 changes nothing."""

    kind: Literal["log", "saturating", "shoulder"] = "log"
    strength: float = 0.0

    def __call__(self, position: Array) -> tuple[Array, Array]:
        """The warped position, and its derivative."""
        k = self.strength
        if k == 0:
            return position, np.ones_like(position)
        if self.kind == "log":
            return np.log1p(k * position) / np.log1p(k), k / (1 + k * position) / np.log1p(k)
        if self.kind == "shoulder":
            return np.tanh(k * position) / np.tanh(k), k / np.cosh(k * position) ** 2 / np.tanh(k)
        return np.expm1(-k * position) / np.expm1(-k), -k * np.exp(-k * position) / np.expm1(-k)


class Design(Struct, frozen=True):
    """A basis at some x. The last axis runs over the basis functions."""

    x: Array
    warped: Array
    values: Array  # of the polynomials
    slopes: Array
    bumps: Array  # one per standard: 1 there, and 0 at its neighbours and beyond

    def columns(self, leverage: Array) -> Array:
        return np.concatenate([self.values, self.bumps * leverage], axis=-1)


class Basis(Struct, frozen=True, kw_only=True):
    low: float
    high: float
    warp: Warp
    prior_sd: Array  # of each Chebyshev coefficient
    standards: Array  # those that get a departure of their own
    through_origin: bool = False

    def at(self, x: Array) -> Design:
        warped, rate = self._warped(x)
        values = self.polynomials(x)
        if self.through_origin:
            slopes = np.ones_like(values)
        else:
            slopes = values @ _derivative(self.prior_sd.size) * (2 * rate / (self.high - self.low))[..., None]
        return Design(x, warped, values, slopes, self._bumps(x))

    def polynomials(self, x: Array) -> Array:
        if self.through_origin:
            return x[..., None]
        return chebyshev.chebvander(2 * self._warped(x)[0] - 1, self.prior_sd.size - 1)

    def _warped(self, x: Array) -> tuple[Array, Array]:
        position = (x - self.low) / (self.high - self.low)
        # A warp has no meaning outside its range.
        return self.warp(np.clip(position, 0, 1) if self.warp.strength else position)

    def _bumps(self, x: Array) -> Array:
        if not self.standards.size:
            return np.empty((*x.shape, 0))
        ranks = np.arange(self.standards.size)
        nearness = np.maximum(1 - np.abs(np.interp(x, self.standards, ranks)[..., None] - ranks), 0)
        return nearness**2 * (3 - 2 * nearness)


@cache
def _derivative(size: int) -> Array:
    """Takes Chebyshev coefficients to those of the derivative."""
    return np.vstack([chebyshev.chebder(np.eye(size)), np.zeros(size)])
