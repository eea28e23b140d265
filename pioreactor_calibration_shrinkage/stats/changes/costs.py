"""How badly one segment fits a stretch of points: the weighted sum of squared residuals.

Weights are inverse noise variances, so a cost is in units of the noise variance.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np
from msgspec import Struct

from ..arrays import Array


class Cost(Protocol):
    @property
    def size(self) -> int:
        """The number of points."""

    def ending_at(self, end: int) -> Array:
        """The cost of points[start:end] for each start below `end`. Infinite where that is not allowed."""


class LevelCost(Struct, frozen=True):
    """Each segment is a constant."""

    y: Array
    weights: Array

    @property
    def size(self) -> int:
        return self.y.size

    def ending_at(self, end: int) -> Array:
        weights, y = self.weights[:end], self.y[:end] - self.y[end - 1]
        return np.maximum(_scatter(weights, y, y), 0.0)


class LineCost(Struct, frozen=True):
    """Each segment is a straight line of its own. `x` is sorted, and points at one x stay together."""

    x: Array
    y: Array
    weights: Array
    shortest: int = 2

    @property
    def size(self) -> int:
        return self.y.size

    def ending_at(self, end: int) -> Array:
        if end < self.size and self.x[end] == self.x[end - 1]:
            return np.full(end, np.inf)
        # Measured from the segment's own end, the sums lose no digits to a far-off origin.
        weights, x, y = self.weights[:end], self.x[:end] - self.x[end - 1], self.y[:end] - self.y[end - 1]
        spread = _scatter(weights, x, x)
        explained = np.divide(_scatter(weights, x, y) ** 2, spread, out=np.zeros(end), where=spread > 0)
        cost = np.maximum(_scatter(weights, y, y) - explained, 0.0)
        return np.where(end - np.arange(end) >= self.shortest, cost, np.inf)


def _scatter(weights: Array, first: Array, second: Array) -> Array:
    """The weighted sum of products about the means, from each start to the end."""
    terms = np.array([weights, weights * first, weights * second, weights * first * second])
    total, sum_first, sum_second, products = terms[:, ::-1].cumsum(axis=1)[:, ::-1]
    scatter: Array = products - sum_first * sum_second / total
    return scatter
