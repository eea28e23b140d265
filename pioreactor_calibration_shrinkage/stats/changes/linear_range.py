"""Where the straight part of a calibration curve ends."""

from __future__ import annotations

from typing import Literal

import numpy as np
from msgspec import Struct

from ..arrays import Array
from .segments import SURVIVAL, LineCost, default_beta, segment

FEWEST_STRAIGHT = 3  # any two standards lie on a line, so it takes three to show a straight part
FEWEST_LEVELS = FEWEST_STRAIGHT + 1  # and one more to leave it
ON_THE_LINE = 2.0  # noise standard deviations


class LinearRange(Struct, frozen=True):
    """With "bends", the curve is straight from its lowest standard to `end`, and off the line by `beyond`.

    With "curved", not even the lowest three standards lie on a line.
    """

    verdict: Literal["straight", "bends", "curved", "too few"]
    end: float | None = None
    beyond: float | None = None
    slope: float | None = None  # of the straight part, where there is one
    intercept: float | None = None


def linear_range(x: Array, y: Array, noise_sd: Array | float, beta: float | None = None) -> LinearRange:
    """Segment the standards into straight lines, and report the first. Replicates are welcome."""
    levels, means, weights = _merge_replicates(x, y, noise_sd)
    if levels.size < FEWEST_LEVELS:
        return LinearRange("too few")
    beta = SURVIVAL * default_beta(levels.size) if beta is None else beta
    stop = levels.size
    while changes := segment(LineCost(levels[:stop], means[:stop], weights[:stop], shortest=1), beta).changes:
        if stop == FEWEST_STRAIGHT:
            return LinearRange("curved")
        # A first segment of two standards shows nothing, so see whether the third keeps to their line.
        stop = max(changes[0], FEWEST_STRAIGHT)
    slope, intercept = _line(levels[:stop], means[:stop], weights[:stop])
    if stop == levels.size:
        return LinearRange("straight", slope=slope, intercept=intercept)
    # The standard at the bend lies on both lines, and chance decides which segment gets it.
    miss = abs(means[stop] - intercept - slope * levels[stop]) * np.sqrt(weights[stop])
    if miss < ON_THE_LINE and stop + 1 < levels.size:
        stop += 1
    return LinearRange("bends", float(levels[stop - 1]), float(levels[stop]), slope, intercept)


def _line(x: Array, y: Array, weights: Array) -> tuple[float, float]:
    slope, height = np.polyfit(x - x[0], y, 1, w=np.sqrt(weights)).tolist()
    return slope, height - slope * float(x[0])


def _merge_replicates(x: Array, y: Array, noise_sd: Array | float) -> tuple[Array, Array, Array]:
    """Each distinct x, with its weighted mean and the weight of that."""
    noise = np.broadcast_to(noise_sd, x.shape)
    if x.shape != y.shape or not np.isfinite([x, y, noise]).all() or (noise <= 0).any():
        raise ValueError("Each standard needs a finite x, a finite y and a noise above zero.")
    levels, level = np.unique(x, return_inverse=True)
    weights = np.bincount(level, 1 / noise**2).astype(np.float64)
    return levels, np.bincount(level, y / noise**2) / weights, weights
