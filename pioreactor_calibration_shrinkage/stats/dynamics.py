"""Learn from the whole cluster how its units move: operator's error, wear, aimless drift and steps.

A few calibrations cannot fix these, so nothing is fixed: the result is a set of weighted settings, found by
adaptive importance sampling on fixed points, so that the same series always gives the same answer.
"""

from __future__ import annotations

from functools import cache
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from .arrays import Array
from .series import Series
from .shared_changes import Differences, SharedChange, find_shared_changes
from .tracking import Belief, Course, Settings, track

# Log-normal priors, as (median, standard deviation of the log), in the order of the fields of Settings.
# They span what is plausible for hardware, and a dozen repeats outweigh them.
PRIORS = np.array(
    [
        (0.01, 1.5),  # operator's error: from an expert's 0.1% to a class's 10%
        (0.003, 1.5),  # walk: mostly unnoticeable, but it may outgrow the noise
        (0.003, 1.5),  # spread of the wear: likewise
        (0.05, 1.0),  # step rate: from one calibration in a hundred to one in four
        (0.15, 0.6),  # step size: from a nudged tube's 5% to a new one's 50%
    ]
)
# The cluster's mean wear per interval is nil, slight or strong, with even odds: its standard deviation in each.
MEAN_WEAR_SIZES = np.array([1e-4, 0.01, 0.05])[:, None]
SETTINGS_PER_PASS = 32
PASSES = 3
FEWEST_EFFECTIVE = 6  # settings that steer the next pass; with fewer, it would narrow on a lucky one
WIDENING = 1.2  # importance sampling needs a proposal that is wider than its target
FEWEST_REPEATS = 3  # one or two differences cannot tell an operator's error from a real change


class Dynamics(Struct, frozen=True):
    course: Course
    shared: tuple[SharedChange, ...]
    settings: Settings
    weights: Array  # of the settings; they sum to 1
    beliefs: Belief  # per (setting, unit), as of the last calibration and relative to its value
    mean_wear: float

    @property
    def typical(self) -> Settings:
        """One setting that stands for all: the weighted geometric mean."""
        columns = (getattr(self.settings, name) for name in Settings.__struct_fields__)
        return Settings(*(np.prod(each ** self.weights[:, None], keepdims=True) for each in columns))


def can_learn(series: Series, operator_error: float | None) -> bool:
    """Whether the series has the repeats that it takes to say anything about change."""
    if operator_error is not None and not 0 <= operator_error < np.inf:
        raise ValueError(f"The operator's error must be finite and not negative, not {operator_error}.")
    return bool(series.is_repeat.sum() >= (FEWEST_REPEATS if operator_error is None else 1))


def learn(series: Series, operator_error: float | None) -> Dynamics:
    shared = find_shared_changes(series)
    course = Course.of(series, shared)
    mean_wear, centre, root = _first_guess(series, shared)
    for number in range(PASSES):
        points = _normal_points(number)
        logs = centre + points @ root.T
        settings = _settings(logs, operator_error)
        beliefs, log_likelihood = track(course, settings, mean_wear)
        beliefs, wears, evidence = _free_mean_wear(beliefs, settings, mean_wear)
        log_prior = -0.5 * (((logs - np.log(PRIORS[:, 0])) / PRIORS[:, 1]) ** 2).sum(axis=1)
        log_weights = log_likelihood.sum(axis=1) + evidence + log_prior + 0.5 * (points**2).sum(axis=1)
        weights = _normalised(log_weights)
        mean_wear = float(weights @ wears)
        centre, root = _next_proposal(logs, log_weights, root)
    return Dynamics(course, shared, settings, weights, beliefs, mean_wear)


def _first_guess(series: Series, shared: tuple[SharedChange, ...]) -> tuple[float, Array, Array]:
    """The mean wear, and the centre and root covariance of the log settings, from the differences alone."""
    differences = Differences.of(series)
    ordinary = ~np.isin(differences.rows, [row for change in shared for row in change.rows])
    wear = differences.wear(ordinary)
    scatter = np.sqrt(np.median(differences.scatter(ordinary, wear)) / 2)
    centre, width = np.log(PRIORS[:, 0]), PRIORS[:, 1].copy()
    # The operator, the walk and the wear share the scatter between them, and none can be much above it.
    centre[:3], width[:3] = np.log(scatter * np.array([0.6, 0.2, 0.15])), (0.7, 1.3, 1.3)
    return wear, centre, np.diag(width)


def _settings(logs: Array, operator_error: float | None) -> Settings:
    columns = np.exp(logs.T)[:, :, None]
    if operator_error is not None:
        columns[0] = operator_error
    return Settings(*columns)


def _free_mean_wear(beliefs: Belief, settings: Settings, assumed: float) -> tuple[Belief, Array, Array]:
    """Integrate over the mean wear, in which the log likelihood is nearly quadratic.

    Returns the revised beliefs, each setting's mean wear, and the gain in its log likelihood.
    """
    spread = settings.wear_spread**2
    slope = ((beliefs.wear - assumed) / spread).sum(axis=1)
    curvature = (np.abs(spread - beliefs.wear_variance) / spread**2).sum(axis=1)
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


def _normalised(log_weights: Array) -> Array:
    weights: Array = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


def _next_proposal(logs: Array, log_weights: Array, root: Array) -> tuple[Array, Array]:
    weights = _normalised(log_weights)
    while weights @ weights > 1 / FEWEST_EFFECTIVE:
        log_weights = log_weights * 0.7
        weights = _normalised(log_weights)
    centre = weights @ logs
    covariance = (logs - centre).T * weights @ (logs - centre)
    # So few points give a ragged covariance: a share of the old one keeps every direction open.
    kept = float(weights @ weights)
    return centre, WIDENING * np.linalg.cholesky((1 - kept) * covariance + kept * root @ root.T)


@cache
def _normal_points(number: int) -> Array:
    """Evenly spread standard normal points for one pass: an additive recurrence, mirrored and whitened."""
    half = SETTINGS_PER_PASS // 2
    strides = np.sqrt([2, 3, 5, 7, 11])  # one irrational per setting
    uniform = (np.arange(number * half, (number + 1) * half)[:, None] + 1) * strides % 1
    points = np.vectorize(NormalDist().inv_cdf)((uniform.argsort(axis=0).argsort(axis=0) + 0.5) / half)
    points = np.concatenate([points, -points])
    whitened: Array = points @ np.linalg.inv(np.linalg.cholesky(points.T @ points / len(points))).T
    return whitened
