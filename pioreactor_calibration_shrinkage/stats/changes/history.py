"""Where each unit stands as of its last calibration, given all of them."""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from ..arrays import Array
from .dynamics import Dynamics, can_learn, learn
from .series import Series

__all__ = ["Histories", "Series", "follow"]

CAUTION = 1.25  # 1 would minimise the error relative to the last calibration's; more makes a loss count extra
LATE_CHANGE_ODDS = 0.1  # a new medium is a common reason to recalibrate every unit, but not the usual one
LATE_CHANGE_SIZE = 0.05  # in log terms. Larger ones are found as shared changes, or as steps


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
    correction, variance = _cautious_correction(dynamics, series.noise()[series.last])
    if operator_error is None:
        operator_error = dynamics.typical.operator_error.item()
    correction, variance = _allow_for_late_change(
        correction, variance, series.noise(operator_error)[series.last]
    )
    return Histories(series.value[series.last] + correction, variance, operator_error)


def _cautious_correction(dynamics: Dynamics, noise: Array) -> tuple[Array, Array]:
    """How far to move from each last calibration, and the mean squared error after that move.

    Being no worse than the last calibration comes first, so a setting counts for more the better that
    calibration is under it. This matters only while the operator's error is in doubt.
    """
    weights, beliefs = dynamics.weights, dynamics.beliefs
    stakes = weights[:, None] / (noise + dynamics.settings.operator_error**2) ** CAUTION
    correction = (stakes * beliefs.level).sum(axis=0) / stakes.sum(axis=0)
    return correction, weights @ (beliefs.level_variance + (beliefs.level - correction) ** 2)


def _allow_for_late_change(correction: Array, variance: Array, noise: Array) -> tuple[Array, Array]:
    """Give back what the corrections have in common, as far as chance does not explain it.

    A change on all units just before their last calibrations can be too small to see on any one.
    It shows as histories that all pull the same way.
    """
    reliance = np.clip(1 - variance / noise, 0.0, 1.0)  # on the history, as against the last calibration
    information, pull = float((reliance / noise).sum()), float((correction * (reliance > 0) / noise).sum())
    precision = information + LATE_CHANGE_SIZE**-2
    log_odds = np.log(LATE_CHANGE_ODDS / (LATE_CHANGE_SIZE * np.sqrt(precision))) + pull**2 / precision / 2
    probability, size = (1 + np.tanh(log_odds / 2)) / 2, pull / precision
    doubt = probability * (1 / precision + (1 - probability) * size**2)
    return correction - reliance * probability * size, variance + reliance**2 * doubt
