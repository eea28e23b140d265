"""Where curves are worked out: closely enough that nothing happens between neighbours."""

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices
from .cohort import Cohort

MOST_ANCHORS = 16
STEPS = 48  # over the whole range
LEAST_STEPS_PER_GAP = 4


class Grid(Struct, frozen=True):
    x: Array
    anchors: Indices  # the ends, and the standards or a fair sample of them


def grid_for(cohort: Cohort) -> Grid:
    frame, basis = cohort.frame, cohort.solution.shared.basis
    measured = np.unique(cohort.table.x[cohort.table.used])
    if basis.through_origin:
        return Grid(
            np.linspace(0, measured[-1], LEAST_STEPS_PER_GAP * 3), np.array([0, LEAST_STEPS_PER_GAP * 3 - 1])
        )
    inner = basis.standards
    if not inner.size:
        inner = np.quantile(measured, np.linspace(0, 1, MOST_ANCHORS), method="nearest")
    span = frame.top - frame.low
    margin = 1e-6 * span
    inner = np.unique(inner[(inner > frame.low + margin) & (inner < frame.top - margin)])
    anchors = np.concatenate([[frame.low], inner[np.diff(inner, prepend=frame.low) > margin], [frame.top]])
    steps = np.maximum(np.ceil(np.diff(anchors) / span * STEPS - 1e-6), LEAST_STEPS_PER_GAP).astype(np.intp)
    places = np.append(0, np.cumsum(steps))
    return Grid(np.interp(np.arange(places[-1] + 1), places, anchors), places)
