"""Exact penalised segmentation: minimise J(k) = SSE + beta * k over the number and places of change points.

A change point is the index of the first point after the change.
"""

from __future__ import annotations

import math

import numpy as np
from msgspec import Struct

from ..arrays import Array
from .costs import Cost, LevelCost, LineCost

__all__ = [
    "SURVIVAL",
    "Cost",
    "LevelCost",
    "LineCost",
    "Path",
    "Segmentation",
    "default_beta",
    "segment",
    "trace",
]

SURVIVAL = 1.5  # a real change outlasts this multiple of beta
TIE = 1e-9  # relative: costs this close differ by rounding alone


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


def default_beta(size: int) -> float:
    """Schwarz's penalty for a change's place and size, plus a margin, as it is too lax for short series."""
    return 2 * math.log(size) + 3


def segment(cost: Cost, beta: float) -> Segmentation:
    """The best segmentation, by dynamic programming over the start of the last segment."""
    if not 0 <= beta < math.inf:
        raise ValueError(f"beta must be finite and not negative, not {beta}.")
    best = np.zeros(cost.size + 1)  # of points[:end], with the penalty for a change at `end`
    starts, last_costs = [0], [0.0]
    for end in range(1, cost.size + 1):
        costs = cost.ending_at(end)
        start = int(np.argmin(best[:end] + costs))
        best[end] = best[start] + costs[start] + beta
        starts.append(start)
        last_costs.append(float(costs[start]))
    if not np.isfinite(best[-1]):
        raise ValueError(f"{cost.size} points are too few for one segment.")
    ends = [cost.size]
    while starts[ends[-1]]:
        ends.append(starts[ends[-1]])
    return Segmentation(tuple(ends[:0:-1]), sum(last_costs[end] for end in ends))


def trace(cost: Cost, lowest: float = 0.0) -> Path:
    """The exact path for all beta from `lowest` up.

    Two segmentations tie at one beta. Either a third is better there, or that is where one gives way to the
    other (the CROPS algorithm), so about two searches per segmentation find them all.
    """
    table = _Table([cost.ending_at(end) for end in range(1, cost.size + 1)])
    found, bounds = [segment(table, lowest)], [lowest]
    pending = [Segmentation((), float(table.ending_at(cost.size)[0]))] if found[0].changes else []
    while pending:
        more, fewer = found[-1], pending[-1]
        beta = max(bounds[-1], (fewer.cost - more.cost) / (len(more.changes) - len(fewer.changes)))
        between = _between(table, more, fewer, beta)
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


class _Table(Struct, frozen=True):
    """A cost worked out once, for repeated searches."""

    columns: list[Array]

    @property
    def size(self) -> int:
        return len(self.columns)

    def ending_at(self, end: int) -> Array:
        return self.columns[end - 1]
