"""Telling whether a cluster holds two kinds of unit, and which kind a sparse calibration is."""

import numpy as np

from .group import Group
from .penalties import FEWEST_FOR_SHAPE, row_likelihoods
from .problem import Array, Indices, Mask
from .table import ReadingTable

FEWEST_UNITS = 2  # of each kind
LEAST_EVIDENCE = 4.0  # log odds of two clumps against one
LEAST_DIFFERENCE = 0.03  # between the kinds' shapes, as a share of the rise
LEAST_SCALE_RATIO = 1.5
CLEAR_MEMBERSHIP = np.log(100)  # log odds for a sparse unit to be given to one kind
EITHER = -1


def two_kinds(group: Group) -> Indices | None:
    """The kind of each of the group's units: 0, 1, or EITHER if it has too few readings to tell."""
    solution = group.unpulled
    telling = solution.table.sizes[group.last] >= FEWEST_FOR_SHAPE
    if telling.sum() <= 2 * FEWEST_UNITS:
        return None
    rows = group.last[telling]
    curves = group.belief(solution, rows, solution.shared.frame.grid[::8]).mean
    shapes = curves - curves[:, :1]
    shapes /= (shapes @ shapes.mean(axis=0) / (shapes.mean(axis=0) ** 2).sum()).clip(1e-3)[:, None]
    left, sizes, axes = np.linalg.svd(shapes - shapes.mean(axis=0), full_matrices=False)
    by_shape, by_scale = (
        left[:, 0] * sizes[0] * np.abs(axes[0]).max(),
        np.log(group.scales.own[rows].clip(1e-3)),
    )
    for scores, least in ((by_shape, LEAST_DIFFERENCE), (by_scale, np.log(LEAST_SCALE_RATIO))):
        if (upper := _clumps(scores, least)) is not None:
            kinds = np.full(telling.size, EITHER)
            kinds[telling] = upper != upper[0]
            return kinds
    return None


def kinds_of(kinds: tuple[Group, ...], raw: ReadingTable) -> Indices:
    """The kind that each row clearly is, or EITHER."""
    if not kinds:
        return np.full(len(raw.x), EITHER)
    first, second = (row_likelihoods(kind.solved(raw).sweep) for kind in kinds)
    return np.where(np.abs(first - second) > CLEAR_MEMBERSHIP, second > first, EITHER)


def _clumps(scores: Array, least_gap: float) -> Mask | None:
    """The best cut of the sorted scores, if two normal clumps explain them far better than one."""
    ordered, count = np.sort(scores - scores.mean()), scores.size
    below = np.arange(FEWEST_UNITS, count - FEWEST_UNITS + 1)
    share = below / count
    gap = -np.cumsum(ordered)[below - 1] / (below * (1 - share))
    within = np.maximum(1 - count * share * (1 - share) * gap**2 / (ordered @ ordered + 1e-300), 1e-12)
    membership = count * (share * np.log(share) + (1 - share) * np.log(1 - share))
    evidence = membership - (count - 2) / 2 * np.log(within)
    best = int(np.argmax(evidence))
    if evidence[best] < LEAST_EVIDENCE or gap[best] < least_gap:
        return None
    return scores - scores.mean() >= ordered[below[best]]
