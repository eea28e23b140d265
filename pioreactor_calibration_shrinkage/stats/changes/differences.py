"""What the differences between successive calibrations say, through medians that a few steps cannot move."""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices, Mask
from .series import Series

MEDIAN_TO_SD = 1.4826  # a normal variable's standard deviation over its median absolute value
PLAIN_JUMP = 3.0  # standard deviations: noise alone gets there once in four hundred
JUMP_DOUBT = 0.5  # imaginary jumps of size zero, so that one real jump is not taken for the rule


class Differences(Struct, frozen=True):
    """From each calibration to the same unit's next."""

    rows: Indices  # of the later calibration
    unit: Indices
    start: Array
    end: Array
    elapsed: Array
    change: Array
    variance: Array  # from the two calibrations' points

    @classmethod
    def of(cls, series: Series) -> Differences:
        rows, noise = np.flatnonzero(series.is_repeat), series.noise()
        return cls(
            rows,
            series.unit[rows],
            series.days[rows - 1],
            series.days[rows],
            series.elapsed[rows],
            series.value[rows] - series.value[rows - 1],
            noise[rows] + noise[rows - 1],
        )

    def wear(self, among: Mask, doubt: float = 0.0) -> float:
        """The median change per interval, weighted by time, moved up to `doubt` quantiles towards none."""
        among = among & (self.elapsed > 0)
        if not among.any():
            return 0.0
        rates = self.change[among] / self.elapsed[among]
        order = np.argsort(rates)
        weights = self.elapsed[among][order]
        quantiles = (np.cumsum(weights) - weights / 2) / weights.sum()
        low, high = np.interp([0.5 - doubt, 0.5 + doubt], quantiles, rates[order])
        return float(np.clip(0.0, low, high))

    def scatter(self, among: Mask, wear: float) -> Array:
        """The variance of each change about the wear: its own, plus the excess that `among` show."""
        typical = MEDIAN_TO_SD * np.median(np.abs(self.change - wear * self.elapsed)[among])
        return self.variance + max(0.0, float(typical**2 - np.median(self.variance[among])))

    def wear_spread(self, among: Mask, wear: float) -> float:
        """The standard deviation of the units' mean changes per interval, beyond the scatter's share."""
        variance = float(np.median(self.scatter(among, wear)))
        limit = PLAIN_JUMP * np.sqrt(variance)
        moves = np.clip(self.change - wear * self.elapsed, -limit, limit)
        totals, spans = (np.bincount(self.unit[among], each[among]) for each in (moves, self.elapsed))
        if not spans.any():
            return 0.0
        totals, spans = totals[spans > 0], spans[spans > 0]
        typical = MEDIAN_TO_SD * np.median(np.abs(totals / spans))
        return float(np.sqrt(max(0.0, typical**2 - variance / np.median(spans) ** 2)))

    def usual_step(self, among: Mask) -> float:
        """The median plain jump, as far as the jumps agree in sign.

        New tubing moves pumps alike; steps of both signs and botches cancel.
        """
        wear = self.wear(among)
        moves = self.change - wear * self.elapsed
        jumps = moves[among & (moves**2 > PLAIN_JUMP**2 * self.scatter(among, wear))]
        if not jumps.size:
            return 0.0
        agreement = abs(np.sign(jumps).sum()) / (jumps.size + JUMP_DOUBT)
        return float(np.median(jumps) * agreement)
