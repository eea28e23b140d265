"""Where each unit stands as of its last calibration, given all of them."""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from .arrays import Array
from .dynamics import Dynamics, can_learn, learn
from .series import Series

__all__ = ["Histories", "Series", "follow"]

CAUTION = 1.0


class Histories(Struct, frozen=True):
    level: Array  # per unit: the log scale as of its last calibration, not shrunk towards the cluster's
    variance: Array  # the mean squared error of `level`, with the operator's error
    operator_error: float  # standard deviation of a log error common to one whole calibration


def follow(series: Series, operator_error: float | None) -> Histories:
    """Estimate each unit's present level. With `operator_error` None, the repeats estimate that too.

    Where the repeats are too few for it, each unit keeps its last calibration and no error is assumed.
    """
    if not can_learn(series, operator_error):
        error = operator_error or 0.0
        return Histories(series.value[series.last], series.noise(error)[series.last], error)
    dynamics = learn(series, operator_error)
    correction, variance = _cautious_correction(dynamics)
    if operator_error is None:
        operator_error = dynamics.typical.operator_error.item()
    return Histories(series.value[series.last] + correction, variance, operator_error)


def _cautious_correction(dynamics: Dynamics) -> tuple[Array, Array]:
    """How far to move from each last calibration, and the mean squared error after that move.

    Where plausible settings disagree about the move, the prior would decide it. It is cut short there,
    since being no worse than the last calibration comes first.
    """
    weights, beliefs = dynamics.weights, dynamics.beliefs
    mean = weights @ beliefs.level
    disagreement = np.sqrt(weights @ (beliefs.level - mean) ** 2)
    correction = np.sign(mean) * np.maximum(np.abs(mean) - CAUTION * disagreement, 0.0)
    return correction, weights @ (beliefs.level_variance + (beliefs.level - correction) ** 2)
