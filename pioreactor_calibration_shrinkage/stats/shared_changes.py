"""Changes that (nearly) all units show at one date, such as a new medium.

Everything here works on the differences between a unit's successive calibrations, through medians and clipped
scores, so it needs no model of the steps that single units take.
"""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from .arrays import Array, Indices, Mask
from .series import Series

MEDIAN_TO_SD = 1.4826  # a normal variable's standard deviation over its median absolute value
MEDIAN_INEFFICIENCY = np.pi / 2  # variance of a median over that of a mean
CLIP = 2.0  # in standard deviations: no one unit's step may choose the date
FEWEST_UNITS = 3  # two units that move together may be chance
QUORUM = 0.75  # what "nearly all" means
SIGNIFICANCE = 3.3  # standard errors: one date in a thousand passes by chance
MOST_DATES = 8  # each try is a pass over all rows, so a limit keeps the cost linear


class SharedChange(Struct, frozen=True):
    after_day: float  # it happened between these two days
    by_day: float
    size: float  # in log terms
    standard_error: float
    spread: float  # standard deviation of the size between units
    rows: Indices  # for each unit that was calibrated on both sides, the first row after the change


class Differences(Struct, frozen=True):
    """From each calibration to the same unit's next."""

    rows: Indices  # of the later calibration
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


def find_shared_changes(series: Series) -> tuple[SharedChange, ...]:
    """Try the most suspicious dates in turn, and return those that pass, oldest first."""
    differences = Differences.of(series)
    unexplained = np.ones(differences.rows.size, dtype=np.bool_)
    untried = differences.end > differences.start
    found = []
    while len(found) < MOST_DATES and untried.sum() >= FEWEST_UNITS:
        day = _most_suspicious_day(differences, untried)
        spanning = untried & (differences.start <= day) & (day < differences.end)
        change = _judge(differences, spanning, unexplained & ~spanning)
        if change is None:
            break
        found.append(change)
        unexplained &= ~spanning
        untried &= ~spanning
    return tuple(sorted(found, key=lambda change: change.by_day))


def _most_suspicious_day(differences: Differences, among: Mask) -> float:
    # With two rounds of differences the median falls between them: suspect the round that moved.
    wear = differences.wear(among, doubt=0.15)
    scores = (differences.change - wear * differences.elapsed) / np.sqrt(differences.scatter(among, wear))
    scores = np.clip(scores[among], -CLIP, CLIP)
    days, position = np.unique([differences.start[among], differences.end[among]], return_inverse=True)
    opens, closes = position.reshape(2, -1)

    def spanning_sum(terms: Array) -> Array:
        return np.cumsum(np.bincount(opens, terms, days.size) - np.bincount(closes, terms, days.size))

    evidence = spanning_sum(scores) ** 2 / np.maximum(spanning_sum(np.ones_like(scores)), 1)
    return float(days[np.argmax(evidence)])


def _judge(differences: Differences, spanning: Mask, others: Mask) -> SharedChange | None:
    count = int(spanning.sum())
    if count < FEWEST_UNITS or others.sum() < FEWEST_UNITS:  # with nothing to compare, it may as well be wear
        return None
    wear = differences.wear(others)
    moves = (differences.change - wear * differences.elapsed)[spanning]
    variance = differences.scatter(others, wear)[spanning]
    size, noise = float(np.median(moves)), float(np.median(variance))
    spread = max(0.0, float(MEDIAN_TO_SD * np.median(np.abs(moves - size))) ** 2 - noise)
    wear_doubt = np.median(differences.elapsed[spanning]) ** 2 / others.sum()
    error = float(np.sqrt(MEDIAN_INEFFICIENCY * ((noise + spread) / count + noise * wear_doubt)))
    followed = np.sign(size) * moves + np.sqrt(variance) / 2 > abs(size) / 2
    if abs(size) < SIGNIFICANCE * error or followed.mean() < QUORUM:
        return None
    after_day, by_day = float(differences.start[spanning].max()), float(differences.end[spanning].min())
    return SharedChange(after_day, by_day, size, error, spread**0.5, differences.rows[spanning])
