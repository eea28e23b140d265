"""Exact penalised segmentation: minimise J(k) = SSE + beta * k over the number and places of change points.

A change point is the index of the first point after the change. Weights are inverse noise variances, so
a cost, and beta, are in units of the noise variance.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from msgspec import Struct

from .series import Array

SURVIVAL = 1.5  # a real change outlasts this multiple of beta
TIE = 1e-9  # relative: costs this close differ by rounding alone
FEWEST_STRAIGHT = 3  # any two standards lie on a line, so it takes three to show a straight part
ON_THE_LINE = 2.0  # noise standard deviations

Cost = list[Array]  # cost[end - 1][start] is the SSE of points[start:end] as one segment


class Segmentation(Struct, frozen=True):
    changes: tuple[int, ...]
    cost: float  # the SSE, without the penalty

    def penalised(self, beta: float) -> float:
        return self.cost + beta * len(self.changes)


class Path(Struct, frozen=True):
    """Every segmentation that is best for some beta, by rising beta.

    Number i is best from `bounds[i]` to `bounds[i + 1]`. The last bound is infinite.
    """

    segmentations: tuple[Segmentation, ...]
    bounds: tuple[float, ...]

    def at(self, beta: float) -> Segmentation:
        return self.segmentations[self._place(beta)]

    def survival(self, change: int, beta: float) -> tuple[float, float]:
        """The unbroken range of beta, around this one, over which `change` is a change point."""
        present = [change in each.changes for each in self.segmentations]
        low = high = self._place(beta)
        if not present[low]:
            raise ValueError(f"{change} is not a change point at beta = {beta}.")
        while low > 0 and present[low - 1]:
            low -= 1
        while present[high + 1]:  # the last segmentation has no change points, which ends this
            high += 1
        return self.bounds[low], self.bounds[high + 1]

    def _place(self, beta: float) -> int:
        if not self.bounds[0] <= beta < math.inf:
            raise ValueError(f"This path covers finite beta from {self.bounds[0]}, not {beta}.")
        return int(np.searchsorted(self.bounds, beta, side="right")) - 1


def level_cost(y: Array, weights: Array) -> Cost:
    """Each segment is a constant."""
    return [np.maximum(_scatter(weights[:end], y[:end], y[:end]), 0.0) for end in range(1, y.size + 1)]


def line_cost(x: Array, y: Array, weights: Array) -> Cost:
    """Each segment is a straight line of its own. `x` rises."""
    cost = level_cost(y, weights)
    for end in range(2, y.size + 1):
        spread, product = (_scatter(weights[:end], x[:end], each[:end])[:-1] for each in (x, y))
        cost[end - 1][:-1] = np.maximum(cost[end - 1][:-1] - product**2 / spread, 0.0)
    return cost


def _scatter(weights: Array, first: Array, second: Array) -> Array:
    """The weighted sum of products about the means, from each start to the end."""
    # Measured from the last point, the sums lose no digits to a far-off origin.
    first, second = first - first[-1], second - second[-1]
    terms = np.array([weights, weights * first, weights * second, weights * first * second])
    total, sum_first, sum_second, products = terms[:, ::-1].cumsum(axis=1)[:, ::-1]
    return products - sum_first * sum_second / total


def default_beta(size: int) -> float:
    """Schwarz's penalty for a change's place and size, plus a margin, as it is too lax for short series."""
    return 2 * math.log(size) + 3


def segment(cost: Cost, beta: float) -> Segmentation:
    """The best segmentation, by dynamic programming over the start of the last segment."""
    if not 0 <= beta < math.inf:
        raise ValueError(f"beta must be finite and not negative, not {beta}.")
    best = np.zeros(len(cost) + 1)  # of points[:end], with the penalty for a change at `end`
    starts, last_costs = [0], [0.0]
    for end, costs in enumerate(cost, 1):
        start = int(np.argmin(best[:end] + costs))
        best[end] = best[start] + costs[start] + beta
        starts.append(start)
        last_costs.append(float(costs[start]))
    ends = [len(cost)]
    while starts[ends[-1]]:
        ends.append(starts[ends[-1]])
    return Segmentation(tuple(ends[:0:-1]), sum(last_costs[end] for end in ends))


def trace(cost: Cost, lowest: float = 0.0) -> Path:
    """The exact path for all beta from `lowest` up.

    Two segmentations tie at one beta. Either a third is better there, or that is where one gives way to the
    other (the CROPS algorithm), so about two searches per segmentation find them all.
    """
    found, bounds = [segment(cost, lowest)], [lowest]
    pending = [Segmentation((), float(cost[-1][0]))] if found[0].changes else []
    while pending:
        more, fewer = found[-1], pending[-1]
        beta = max(bounds[-1], (fewer.cost - more.cost) / (len(more.changes) - len(fewer.changes)))
        between = _between(cost, more, fewer, beta)
        if between is not None:
            pending.append(between)
        else:
            found.append(pending.pop())
            bounds.append(beta)
    return Path(tuple(found), (*bounds, math.inf))


def _between(cost: Cost, more: Segmentation, fewer: Segmentation, beta: float) -> Segmentation | None:
    if len(more.changes) - len(fewer.changes) < 2:
        return None
    best = segment(cost, beta)
    is_better = best.penalised(beta) < more.penalised(beta) * (1 - TIE)
    return best if is_better and len(fewer.changes) < len(best.changes) < len(more.changes) else None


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
    if levels.size <= FEWEST_STRAIGHT:
        return LinearRange("too few")
    beta = SURVIVAL * default_beta(levels.size) if beta is None else beta
    cost, stop = line_cost(levels, means, weights), levels.size
    while changes := segment(cost[:stop], beta).changes:
        if stop == FEWEST_STRAIGHT:
            return LinearRange("curved")
        # A first segment of two standards shows nothing, so see whether the third keeps to their line.
        stop = max(changes[0], FEWEST_STRAIGHT)
    slope, height = np.polyfit(levels[:stop] - levels[0], means[:stop], 1, w=weights[:stop] ** 0.5).tolist()
    intercept = height - slope * float(levels[0])
    if stop == levels.size:
        return LinearRange("straight", slope=slope, intercept=intercept)
    # The standard at the bend lies on both lines, and chance decides which segment gets it.
    miss = abs(means[stop] - intercept - slope * levels[stop]) * np.sqrt(weights[stop])
    if miss < ON_THE_LINE and stop + 1 < levels.size:
        stop += 1
    return LinearRange("bends", float(levels[stop - 1]), float(levels[stop]), slope, intercept)


def _merge_replicates(x: Array, y: Array, noise_sd: Array | float) -> tuple[Array, Array, Array]:
    """Each distinct x, with its weighted mean and the weight of that."""
    noise = np.broadcast_to(noise_sd, x.shape)
    if x.shape != y.shape or not np.isfinite([x, y, noise]).all() or (noise <= 0).any():
        raise ValueError("Each standard needs a finite x, a finite y and a noise above zero.")
    levels, level = np.unique(x, return_inverse=True)
    weights = np.bincount(level, 1 / noise**2).astype(np.float64)
    return levels, np.bincount(level, y / noise**2) / weights, weights
