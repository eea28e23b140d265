"""The wear that a cluster's units have in common, which is solved for and not sampled."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from .series import Series
from .tracking import Belief, Settings

# The mean wear per interval is nil, slight or strong, with even odds: its standard deviation in each.
MEAN_WEAR_SIZES = np.array([1e-4, 0.01, 0.05])[:, None]
INFORMATION_AFTER_STEP = 0.25  # what a step in mid-history leaves of the information about the wear
TRUSTED_MOVE = 3.0  # in standard errors: how far the quadratic in the mean wear is believed


def free_mean_wear(
    series: Series, beliefs: Belief, settings: Settings, assumed: float
) -> tuple[Belief, Array, Array]:
    """Integrate over the mean wear, in which the log likelihood is nearly quadratic.

    Returns the revised beliefs, each setting's mean wear, and the gain in its log likelihood.
    """
    spread = settings.wear_spread**2
    slope = ((beliefs.wear - assumed) / spread).sum(axis=1)
    # Doubt about a step flattens the likelihood locally, and a Newton step on that would fly off.
    least = INFORMATION_AFTER_STEP * _information(series, settings)
    curvature = np.maximum((spread - beliefs.wear_variance) / spread**2, least).sum(axis=1)
    limit = TRUSTED_MOVE * np.sqrt(curvature)
    slope = np.clip(slope, -limit, limit)
    precision = curvature + MEAN_WEAR_SIZES**-2
    moves = (slope - assumed / MEAN_WEAR_SIZES**2) / precision
    gains = precision * moves**2 - (assumed / MEAN_WEAR_SIZES) ** 2 - np.log(precision * MEAN_WEAR_SIZES**2)
    evidence = np.logaddexp.reduce(gains / 2, axis=0)
    odds = np.exp(gains / 2 - evidence)
    move = (odds * moves).sum(axis=0)
    doubt = (odds * (1 / precision + (moves - move) ** 2)).sum(axis=0)[:, None]
    on_level, on_wear = beliefs.covariance / spread, beliefs.wear_variance / spread
    revised = Belief(
        beliefs.level + on_level * move[:, None],
        beliefs.wear + on_wear * move[:, None],
        beliefs.level_variance + on_level**2 * doubt,
        beliefs.covariance + on_level * on_wear * doubt,
        beliefs.wear_variance + on_wear**2 * doubt,
    )
    return revised, assumed + move, evidence


def _information(series: Series, settings: Settings) -> Array:
    """The precision with which each (setting, unit) would show the mean wear, were there no steps."""
    counts, time = series.counts, np.cumsum(series.elapsed)
    span = time[series.last] - time[series.first]
    squares = np.bincount(series.unit, (time - (np.bincount(series.unit, time) / counts)[series.unit]) ** 2)
    noise = np.bincount(series.unit, series.noise()) / counts + settings.operator_error**2
    wandering = settings.wear_spread**2 + settings.walk**2 / np.where(span > 0, span, 1.0)
    information: Array = squares / (noise + squares * wandering)
    return information
