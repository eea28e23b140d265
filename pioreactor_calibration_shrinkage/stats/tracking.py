"""Follow every unit's level through its calibrations, under many settings of the model at once.

A Kalman filter on (level, wear). At each calibration the unit has stayed its course, has stepped, or was
measured badly. The stories that this branches into are merged by what happened lately, which keeps the cost
linear in the history. Arrays have the axes (event, story, setting, unit), or the last of these.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from .arrays import Array, Indices
from .series import Series
from .shared_changes import SharedChange

BOTCH_RATE = 0.01  # one calibration in a hundred is far off for a reason of its own
BOTCH_SIZE = 0.25  # in log terms. The tails are heavy, so a misplaced decimal is covered too
TAIL = 3  # degrees of freedom of the Student t for steps and botches: the fewest with a variance
NEGLIGIBLE = 1e-100  # keeps an impossible story from dividing by zero

STAYED, STEPPED, BOTCHED = EVENTS = range(3)
SETTLED, JUST_STEPPED, STEPPED_BEFORE, JUST_BOTCHED = STORIES = range(4)
# The story that each (event, story) becomes. A step stays apart until two more calibrations have judged it.
SEQUEL = np.array([[SETTLED, STEPPED_BEFORE, SETTLED, SETTLED], [JUST_STEPPED] * 4, [JUST_BOTCHED] * 4])
MERGE = (SEQUEL.ravel() == np.array(STORIES)[:, None]).astype(np.float64)


class Settings(Struct, frozen=True):
    """Columns with one row per setting. Sizes are in log terms, and time is in the series' intervals."""

    operator_error: Array
    walk: Array  # standard deviation of the aimless drift over one interval
    wear_spread: Array  # standard deviation of the wear between units
    step_rate: Array  # steps per calibration
    step_size: Array


class Belief(Struct, frozen=True):
    """A normal distribution of level and wear."""

    level: Array
    wear: Array
    level_variance: Array
    covariance: Array
    wear_variance: Array


class Round(Struct, frozen=True):
    """The n-th calibration of every unit that has one. Units with longer histories come first."""

    rows: Indices
    elapsed: Array
    change: Array  # since the previous calibration, less any shared change
    shared_variance: Array
    noise: Array
    botch_rate: Array


class Course(Struct, frozen=True):
    """A series, laid out for the filter."""

    rank: Indices  # each unit's place in the rounds
    first_noise: Array
    rounds: tuple[Round, ...]

    @classmethod
    def of(cls, series: Series, shared: tuple[SharedChange, ...]) -> Course:
        change, shared_variance = np.diff(series.value, prepend=0.0), np.zeros(series.unit.size)
        for each in shared:
            change[each.rows] -= each.size
            shared_variance[each.rows] += each.standard_error**2 + each.spread**2
        # People recalibrate because something changed, so a surprising last calibration is believed.
        botch_rate = np.full(series.unit.size, BOTCH_RATE)
        botch_rate[series.last] = 0.0
        order = np.argsort(-series.counts, kind="stable")
        first, counts, noise = series.first[order], series.counts[order], series.noise()
        columns = (series.elapsed, change, shared_variance, noise, botch_rate)
        rows = (first[counts > visit] + visit for visit in range(1, counts[0]))
        rounds = tuple(Round(each, *(column[each] for column in columns)) for each in rows)
        return cls(np.argsort(order), noise[first], rounds)


def track(course: Course, settings: Settings, mean_wear: float) -> tuple[Belief, Array]:
    """The belief as of each unit's last calibration, and the log likelihood of its history.

    The level is relative to the last calibration's value.
    """
    moments = _start(course, settings, mean_wear)
    log_likelihood = np.zeros(moments.shape[2:])
    for _, likelihood in _advance(course, settings, moments):
        log_likelihood[:, : likelihood.shape[-1]] += np.log(likelihood)
    return _belief(moments.sum(axis=1)[..., course.rank]), log_likelihood[:, course.rank]


def event_probabilities(course: Course, setting: Settings, mean_wear: float) -> Array:
    """The probability of each (event, row) in hindsight, under a single setting."""
    moments = _start(course, setting, mean_wear)
    branches = [weights[:, :, 0] for weights, _ in _advance(course, setting, moments)]
    stories = moments[0, :, 0]
    events = np.zeros((len(EVENTS), course.rank.size + sum(each.rows.size for each in course.rounds)))
    events[STAYED] = 1.0
    for each, weights in zip(course.rounds[::-1], branches[::-1], strict=True):
        active = each.rows.size
        hindsight = stories[:, :active] / (MERGE @ weights.reshape(-1, active))
        revised = weights * hindsight[SEQUEL]
        events[:, each.rows] = revised.sum(axis=1)
        stories[:, :active] = revised.sum(axis=0)
    return events


def _start(course: Course, settings: Settings, mean_wear: float) -> Array:
    """The state is each story's probability times 1, level, wear and their three products.

    In that form, merging stories is adding them.
    """
    moments = np.zeros((6, len(STORIES), settings.walk.size, course.rank.size))
    moments[0], moments[2] = 1.0, mean_wear
    moments[3] = course.first_noise + settings.operator_error**2
    moments[5] = mean_wear**2 + settings.wear_spread**2
    moments[:, SETTLED + 1 :] *= NEGLIGIBLE
    return moments


def _belief(moments: Array) -> Belief:
    level, wear, level_squared, product, wear_squared = moments[1:] / moments[0]
    return Belief(level, wear, level_squared - level**2, product - level * wear, wear_squared - wear**2)


def _advance(course: Course, settings: Settings, moments: Array) -> Iterator[tuple[Array, Array]]:
    """Update `moments` in place. Yield each round's branch probabilities and likelihood."""
    for each in course.rounds:
        active = moments[..., : each.rows.size]
        branches = _branch(_predict(_belief(active), each, settings), active[0], each, settings)
        likelihood = branches[0].sum(axis=(0, 1))
        merged = MERGE @ branches.reshape(len(moments), SEQUEL.size, -1)
        active[:] = merged.reshape(active.shape) / likelihood
        yield branches[0] / likelihood, likelihood


def _predict(belief: Belief, this: Round, settings: Settings) -> Belief:
    """Carry the belief to this calibration, and measure the level from its value."""
    covariance = belief.covariance + this.elapsed * belief.wear_variance
    growth = this.elapsed * (belief.covariance + covariance + settings.walk**2) + this.shared_variance
    level = belief.level + this.elapsed * belief.wear - this.change
    return Belief(level, belief.wear, belief.level_variance + growth, covariance, belief.wear_variance)


def _branch(prior: Belief, probability: Array, this: Round, settings: Settings) -> Array:
    """The moments of every (event, story) after this calibration, weighted by its likelihood."""
    noise = this.noise + settings.operator_error**2
    expected, miss = prior.level_variance + noise, prior.level**2
    # Half of the hazard comes with time, and half with the decision to recalibrate.
    step_rate = -np.expm1(-settings.step_rate * (1 + this.elapsed) / 2)
    step_density, step_variance = _heavy_tail(miss, expected, settings.step_size**2)
    botch_density, botch_variance = _heavy_tail(miss, expected, BOTCH_SIZE**2)
    density = np.exp(np.maximum(-0.5 * miss / expected, np.log(NEGLIGIBLE))) / np.sqrt(2 * np.pi * expected)

    moments = np.empty((6, len(EVENTS), *miss.shape))
    weight = moments[0]
    weight[STAYED] = (1 - step_rate) * (1 - this.botch_rate) * density
    weight[STEPPED] = step_rate * (1 - this.botch_rate) * step_density
    weight[BOTCHED] = this.botch_rate * botch_density
    weight *= probability
    weight += NEGLIGIBLE

    total = np.stack([expected, step_variance, botch_variance])
    unexplained = noise / total  # the share of the miss that is put down to the measurement
    unexplained[BOTCHED] = 1 - prior.level_variance / botch_variance
    wear_gain = prior.covariance / total
    level, wear = unexplained * prior.level, prior.wear - wear_gain * prior.level
    moments[1], moments[2] = level, wear
    moments[3] = unexplained * (1 - unexplained) * total + level**2
    moments[4] = unexplained * prior.covariance + level * wear
    moments[5] = prior.wear_variance - wear_gain * prior.covariance + wear**2
    moments[1:] *= weight
    return moments


def _heavy_tail(miss: Array, expected: Array, extra: Array | float) -> tuple[Array, Array]:
    """The Student t density of a squared miss, and the variance of the normal that stands in for it."""
    scale = expected + extra
    stretch = 1 + miss / (TAIL * scale)
    density = 2 / (np.pi * np.sqrt(TAIL * scale) * stretch**2)  # the closed form for TAIL = 3
    return density, expected + extra * stretch
