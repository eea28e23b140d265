"""Learn from the whole cluster how its units move: operator's error, wear, aimless drift and steps.

A few calibrations cannot fix these, so nothing is fixed: the result is a set of weighted settings.
"""

from __future__ import annotations

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from ..arrays import Array, Mask
from .differences import Differences
from .mean_wear import free_mean_wear
from .sampling import Proposal, importance, normalised
from .series import Series
from .shared_changes import SharedChange, find_shared_changes
from .tracking import Belief, Course, Settings, track

# Log-normal priors, as (median, standard deviation of the log), in the order of the fields of Settings.
# They span what is plausible for hardware, and a dozen repeats outweigh them.
PRIORS = np.array(
    [
        (0.01, 1.7),  # operator's error: from an expert's 0.1% to a class's 10%
        (0.002, 2.3),  # walk: mostly unnoticeable, but it may outgrow the noise
        (0.001, 2.5),  # spread of the wear: likewise
        (0.015, 1.0),  # step rate, before STEPS_PER_HISTORY is added
        (
            0.1,
            0.8,
        ),  # spread of the steps: from much alike, to anything from a nudged tube's 5% to a new one's 50%
        (0.02, 2.2),  # further steps at the last calibration: from none to most units
    ]
)
STEPS_PER_HISTORY = 0.25  # about one unit in four has been retubed or moved at some time
LONER_ODDS = 0.02  # that a unit wears at a rate of its own, far outside the cluster's spread
LONER_SPREAD = 0.04  # of such rates, per interval
LEAST_WEAR_SPREAD = 1e-4  # the mean wear is found by dividing by its square
SETTINGS_PER_PASS = (32, 128)  # fewest and most: small clusters leave more open, and cost less to try
UPDATES_PER_PASS = 3200  # settings times repeats, which sets the number between those
PASSES = 3
FEWEST_REPEATS = 3  # one or two differences cannot tell an operator's error from a real change


class Dynamics(Struct, frozen=True):
    course: Course
    shared: tuple[SharedChange, ...]
    settings: Settings
    weights: Array  # of the settings; they sum to 1
    beliefs: Belief  # per (setting, unit), as of the last calibration and relative to its value
    mean_wear: float
    typical: Settings  # one setting that stands for all: the median of each
    wear_spread: Array  # per unit: the typical one, or a loner's


def can_learn(series: Series, operator_error: float | None) -> bool:
    """Whether the series has the repeats that it takes to say anything about change."""
    if operator_error is not None and not 0 <= operator_error < np.inf:
        raise ValueError(f"The operator's error must be finite and not negative, not {operator_error}.")
    return bool(series.is_repeat.sum() >= (FEWEST_REPEATS if operator_error is None else 1))


def learn(series: Series, operator_error: float | None) -> Dynamics:
    shared = find_shared_changes(series)
    differences = Differences.of(series)
    ordinary = ~np.isin(differences.rows, [row for change in shared for row in change.rows])
    course, priors = Course.of(series, shared, differences.usual_step(ordinary)), _priors(series)
    pairs = int(np.clip(UPDATES_PER_PASS / series.is_repeat.sum(), *SETTINGS_PER_PASS)) // 2
    mean_wear, proposal = _first_guess(differences, ordinary, priors, operator_error)
    proposals, trials = [], []
    for number in range(PASSES):
        proposals.append(proposal)
        trials.append(_try(series, course, proposal.points(pairs, number), operator_error, mean_wear))
        points, evidence, wears, *moments = map(np.concatenate, zip(*trials, strict=True))
        log_prior = -0.5 * (((_logs(points, operator_error) - np.log(priors[:, 0])) / priors[:, 1]) ** 2).sum(
            axis=1
        )
        log_weights = importance(points, evidence + log_prior, proposals)
        weights = normalised(log_weights)
        mean_wear, proposal = float(weights @ wears), proposal.towards(points, log_weights)
    settings = _settings(points, operator_error)
    typical = Settings(*(_median(each, weights) for each in astuple(settings)))
    beliefs, wear_spread = _allow_for_loners(Belief(*moments), course, typical, mean_wear)
    return Dynamics(course, shared, settings, weights, beliefs, mean_wear, typical, wear_spread)


def _try(
    series: Series, course: Course, points: Array, operator_error: float | None, mean_wear: float
) -> tuple[Array, ...]:
    """The points, and for each its log likelihood, its mean wear and the fields of its beliefs."""
    settings = _settings(points, operator_error)
    beliefs, log_likelihood = track(course, settings, mean_wear)
    beliefs, wears, gain = free_mean_wear(series, beliefs, settings, mean_wear)
    return points, log_likelihood.sum(axis=1) + gain, wears, *astuple(beliefs)


def _median(column: Array, weights: Array) -> Array:
    order = np.argsort(column[:, 0])
    quantiles = np.cumsum(weights[order]) - weights[order] / 2
    return np.full((1, 1), np.interp(0.5, quantiles, column[order, 0]))


def _allow_for_loners(
    beliefs: Belief, course: Course, typical: Settings, wear: float
) -> tuple[Belief, Array]:
    """One failing tube among many hardly widens the spread, and would be held to the others' wear."""
    spreads = np.hypot(typical.wear_spread, [[0.0], [LONER_SPREAD]])
    both, (usual, alone) = track(course, replace(typical, wear_spread=spreads), wear)
    share = (1 + np.tanh((alone - usual + np.log(LONER_ODDS)) / 2)) / 2
    loners = Belief(*(each[1] for each in astuple(both)))
    return beliefs.blend(loners, share), np.where(share > 0.5, spreads[1], spreads[0])


def _priors(series: Series) -> Array:
    """Those who seldom recalibrate do so for a reason, so short histories are denser in steps."""
    priors = PRIORS.copy()
    repeats = series.counts[series.counts > 1] - 1
    priors[Settings.__struct_fields__.index("step_rate"), 0] += STEPS_PER_HISTORY / repeats.mean()
    return priors


def _first_guess(
    differences: Differences, ordinary: Mask, priors: Array, operator_error: float | None
) -> tuple[float, Proposal]:
    """The mean wear, and where to look for the settings, from the differences alone."""
    wear = differences.wear(ordinary)
    total = float(np.median(differences.scatter(ordinary, wear)[ordinary])) / 2
    spread = differences.wear_spread(ordinary, wear)
    total = max(total - spread**2 / 2, total / 4)
    # These numbers only steer the search: the importance weights correct for them.
    # Steps inflate a median of few differences, and the points' own noise may leave little to explain.
    doubt = 0.1 + 1.5 / np.sqrt(ordinary.sum())
    excess = max(total - float(np.median(differences.variance[ordinary])) / 2, total / 8)
    centre, width = np.log(priors[:, 0]), priors[:, 1].copy()
    centre[1:3], width[1:3] = (
        np.log(total) / 2 + np.log([0.2, 0.12]),
        1.4,
    )  # neither can much exceed the scatter
    if spread > np.exp(centre[2]):
        centre[2], width[2] = np.log(spread), max(0.5, 1.4 * np.sqrt(np.exp(centre[2]) / spread))
    if operator_error is None:
        centre[:2] = np.log(excess) / 2 - doubt / 2, -1.0
        width[:2] = min(doubt * total / excess, 1.3), 2.2
    return wear, Proposal(centre, np.diag(width))


def _logs(points: Array, operator_error: float | None) -> Array:
    """The log of each setting.

    The data fix the joint scatter of operator and walk far better than their ratio, so a point's first two
    coordinates are the logs of those. The change of variables keeps volumes.
    """
    logs = points.copy()
    if operator_error is None:
        logs[:, 0] -= np.logaddexp(0, 2 * points[:, 1] - np.log(2)) / 2
        logs[:, 1] += logs[:, 0]
    return logs


def _settings(points: Array, operator_error: float | None) -> Settings:
    error, walk, wear_spread, *steps = np.exp(_logs(points, operator_error).T)[:, :, None]
    if operator_error is not None:
        error = np.full_like(error, operator_error)
    return Settings(error, walk, np.maximum(wear_spread, LEAST_WEAR_SPREAD), *steps)
