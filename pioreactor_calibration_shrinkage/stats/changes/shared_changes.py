"""Changes that (nearly) all units show at one date, such as a new medium.

Medians and clipped scores do the work, so this needs no model of the steps that single units take.
"""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices, Mask
from .differences import MEDIAN_TO_SD, Differences
from .series import Series

MEDIAN_INEFFICIENCY = np.pi / 2  # variance of a median over that of a mean
CLIP = 2.0  # in standard deviations: no one unit's step may choose the date
FEWEST_UNITS = 3  # two units that move together may be chance
WITNESSES = 0.5  # the share of units that must have been calibrated on both sides of the date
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


def find_shared_changes(series: Series) -> tuple[SharedChange, ...]:
    """Try the most suspicious dates in turn, and return those that pass, oldest first."""
    differences = Differences.of(series)
    unexplained = np.ones(differences.rows.size, dtype=np.bool_)
    untried = differences.end > differences.start
    fewest = max(FEWEST_UNITS, WITNESSES * (series.counts > 1).sum())
    found: list[SharedChange] = []
    while len(found) < MOST_DATES and untried.sum() >= FEWEST_UNITS:
        day = _most_suspicious_day(differences, untried)
        spanning = untried & (differences.start <= day) & (day < differences.end)
        change = _judge(differences, spanning, unexplained & ~spanning) if spanning.sum() >= fewest else None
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
    if others.sum() < FEWEST_UNITS:  # with nothing to compare, it may as well be wear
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
