"""Telling whether a cluster holds two kinds of unit."""

import numpy as np

from ..arrays import Array, Mask
from .group import Group, beliefs_of

FEWEST_READINGS = 4  # for a calibration to show its shape
FEWEST_UNITS = 2  # of each kind
LEAST_EVIDENCE = 4.0  # log odds of two clumps against one
LEAST_DIFFERENCE = 0.03  # between the kinds' shapes, as a share of the rise
LEAST_SCALE_RATIO = 1.5


def two_kinds(group: Group) -> tuple[Mask, Mask] | None:
    """Which of the group's units are clearly of the one kind, and which of the other."""
    telling = group.cohort.table.sizes[group.last] >= FEWEST_READINGS
    if telling.sum() <= 2 * FEWEST_UNITS:
        return None
    curves = beliefs_of(group.cohort, group.last[telling], group.grid.x).mean
    scales = np.maximum(curves @ group.gauge.weights, 1e-3)
    shapes = (curves - curves[:, :1]) / scales[:, None]
    left, sizes, axes = np.linalg.svd(shapes - shapes.mean(axis=0), full_matrices=False)
    by_shape = left[:, 0] * sizes[0] * np.abs(axes[0]).max()
    for scores, least in ((by_shape, LEAST_DIFFERENCE), (np.log(scales), np.log(LEAST_SCALE_RATIO))):
        if (upper := _clumps(scores, least)) is not None:
            first, second = telling.copy(), telling.copy()
            first[telling], second[telling] = upper == upper[0], upper != upper[0]
            return first, second
    return None


def _clumps(scores: Array, least_gap: float) -> Mask | None:
    ordered, count = np.sort(scores - scores.mean()), scores.size
    below = np.arange(FEWEST_UNITS, count - FEWEST_UNITS + 1)
    share = below / count
    gap = -np.cumsum(ordered)[below - 1] / (below * (1 - share))
    total = ordered @ ordered + 1e-300
    within = np.maximum(1 - count * share * (1 - share) * gap**2 / total, 1e-12)
    membership = count * (share * np.log(share) + (1 - share) * np.log(1 - share))
    evidence = membership - (count - 2) / 2 * np.log(within)
    best = int(np.argmax(evidence))
    if evidence[best] < LEAST_EVIDENCE or gap[best] < least_gap:
        return None
    return scores - scores.mean() >= ordered[below[best]]
