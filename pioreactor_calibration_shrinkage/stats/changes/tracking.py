"""Follow every unit's level through its calibrations, under many settings of the model at once.

A Kalman filter on (level, wear). At each calibration the unit has stayed its course, has stepped, or was
measured badly. The stories that this branches into are merged by their latest event, which keeps the cost
linear in the history. Arrays have the axes (event, story, setting, unit), or the last of these.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices, Mask
from .series import Series
from .shared_changes import SharedChange

BOTCH_RATE = 0.01  # one calibration in a hundred is far off for a reason of its own
BOTCH_SIZE = 0.25  # in log terms. The tails are heavy, so a misplaced decimal is covered too
TAIL = 3  # degrees of freedom of the Student t for steps and botches: the fewest with a variance
NEGLIGIBLE = 1e-100  # keeps an impossible story from dividing by zero

STAYED, STEPPED, BOTCHED = EVENTS = range(3)


class Settings(Struct, frozen=True):
    """Columns with one row per setting. Sizes are in log terms, and time is in the series' intervals."""

    operator_error: Array
    walk: Array  # standard deviation of the aimless drift over one interval
    wear_spread: Array  # standard deviation of the wear between units
    step_rate: Array  # steps per calibration
    step_spread: Array  # the scale of steps about the cluster's usual one
    last_step_rate: Array  # further steps at a last calibration: people recalibrate because something changed


class Belief(Struct, frozen=True):
    """A normal distribution of level and wear."""

    level: Array
    wear: Array
    level_variance: Array
    covariance: Array
    wear_variance: Array

    def blend(self, other: Belief, share: Array) -> Belief:
        """The mean and covariance of a mixture that has this share of the other."""
        level, wear, rest = other.level - self.level, other.wear - self.wear, 1 - share
        return Belief(
            self.level + share * level,
            self.wear + share * wear,
            rest * self.level_variance + share * (other.level_variance + rest * level**2),
            rest * self.covariance + share * (other.covariance + rest * level * wear),
            rest * self.wear_variance + share * (other.wear_variance + rest * wear**2),
        )


class Round(Struct, frozen=True):
    """The n-th calibration of every unit that has one. Units with longer histories come first."""

    rows: Indices
    is_last: Mask
    elapsed: Array
    change: Array  # since the previous calibration, less any shared change
    shared_variance: Array
    noise: Array


class Course(Struct, frozen=True):
    """A series, laid out for the filter."""

    rank: Indices  # each unit's place in the rounds
    first_noise: Array
    rounds: tuple[Round, ...]
    usual_step: float

    @classmethod
    def of(cls, series: Series, shared: tuple[SharedChange, ...], usual_step: float) -> Course:
        change, shared_variance = np.diff(series.value, prepend=0.0), np.zeros(series.unit.size)
        for each in shared:
            change[each.rows] -= each.size
            shared_variance[each.rows] += each.standard_error**2 + each.spread**2
        is_last = np.append(~series.is_repeat[1:], True)
        order = np.argsort(-series.counts, kind="stable")
        first, counts, noise = series.first[order], series.counts[order], series.noise()
        columns = (series.elapsed, change, shared_variance, noise)
        rows = (first[counts > visit] + visit for visit in range(1, counts[0]))
        rounds = tuple(Round(each, is_last[each], *(column[each] for column in columns)) for each in rows)
        return cls(np.argsort(order), noise[first], rounds, usual_step)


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
    """The probability of each (event, row) in hindsight. One setting, whose wear spread may be per unit."""
    moments = _start(course, setting, mean_wear)
    branches = [weights[:, :, 0] for weights, _ in _advance(course, setting, moments)]
    stories = moments[0, :, 0]
    events = np.zeros((len(EVENTS), course.rank.size + sum(each.rows.size for each in course.rounds)))
    events[STAYED] = 1.0
    for each, weights in zip(course.rounds[::-1], branches[::-1], strict=True):
        active = each.rows.size
        events[:, each.rows] = stories[:, :active]
        stories[:, :active] = (weights * (stories[:, :active] / weights.sum(axis=1))[:, None]).sum(axis=0)
    return events


def _start(course: Course, settings: Settings, mean_wear: float) -> Array:
    """The state is each story's probability times 1, level, wear and their three products.

    In that form, merging stories is adding them.
    """
    moments = np.zeros((6, len(EVENTS), len(settings.wear_spread), course.rank.size))
    moments[0], moments[2] = 1.0, mean_wear
    moments[3] = course.first_noise + settings.operator_error**2
    moments[5][..., course.rank] = mean_wear**2 + settings.wear_spread**2
    moments[:, STAYED + 1 :] *= NEGLIGIBLE
    return moments


def _belief(moments: Array) -> Belief:
    level, wear, level_squared, product, wear_squared = moments[1:] / moments[0]
    return Belief(level, wear, level_squared - level**2, product - level * wear, wear_squared - wear**2)


def _advance(course: Course, settings: Settings, moments: Array) -> Iterator[tuple[Array, Array]]:
    """Update `moments` in place. Yield each round's branch probabilities and likelihood."""
    for each in course.rounds:
        active = moments[..., : each.rows.size]
        branches = _branch(
            _predict(_belief(active), each, settings), active[0], each, settings, course.usual_step
        )
        likelihood = branches[0].sum(axis=(0, 1))
        active[:] = branches.sum(axis=2) / likelihood
        yield branches[0] / likelihood, likelihood


def _predict(belief: Belief, this: Round, settings: Settings) -> Belief:
    """Carry the belief to this calibration, and measure the level from its value."""
    covariance = belief.covariance + this.elapsed * belief.wear_variance
    growth = this.elapsed * (belief.covariance + covariance + settings.walk**2) + this.shared_variance
    level = belief.level + this.elapsed * belief.wear - this.change
    return Belief(level, belief.wear, belief.level_variance + growth, covariance, belief.wear_variance)


def _branch(prior: Belief, probability: Array, this: Round, settings: Settings, usual_step: float) -> Array:
    """The moments of every (event, story) after this calibration, weighted by its likelihood."""
    noise = this.noise + settings.operator_error**2
    expected, miss, stepped = prior.level_variance + noise, prior.level**2, prior.level + usual_step
    # Half of the hazard comes with time, and half with the decision to recalibrate.
    step_rate = -np.expm1(
        -settings.step_rate * (1 + this.elapsed) / 2 - settings.last_step_rate * this.is_last
    )
    # Nothing can show that a last calibration was botched, so a surprising one is believed.
    botch_rate = BOTCH_RATE * ~this.is_last
    step_density, step_variance = _heavy_tail(stepped**2, expected, settings.step_spread**2)
    botch_density, botch_variance = _heavy_tail(miss, expected, BOTCH_SIZE**2)
    density = np.exp(np.maximum(-0.5 * miss / expected, np.log(NEGLIGIBLE))) / np.sqrt(2 * np.pi * expected)

    moments = np.empty((6, len(EVENTS), *miss.shape))
    weight = moments[0]
    weight[STAYED] = (1 - step_rate) * (1 - botch_rate) * density
    weight[STEPPED] = step_rate * (1 - botch_rate) * step_density
    weight[BOTCHED] = botch_rate * botch_density
    weight *= probability
    weight += NEGLIGIBLE

    total = np.stack([expected, step_variance, botch_variance])
    unexplained = noise / total  # the share of the miss that is put down to the measurement
    unexplained[BOTCHED] = 1 - prior.level_variance / botch_variance
    wear_gain = prior.covariance / total
    predicted = np.stack([prior.level, stepped, prior.level])
    level, wear = unexplained * predicted, prior.wear - wear_gain * predicted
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
