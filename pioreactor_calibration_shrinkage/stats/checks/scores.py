"""Averaging errors. The reactor is the experimental unit, so each counts once, whatever its readings."""

from typing import Literal

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices
from ..fitting.curve import Z_90

SMALL_SAMPLE_ALLOWANCE = 2.5  # over the degrees of freedom: brings the normal quantile near Student's
LEAST_GAIN = 0.03  # of the error: a smaller difference is of no use, however certain

Outcome = Literal["gain", "no gain", "loss"]


class Score(Struct, frozen=True):
    """A mean absolute error, as a fraction."""

    mean: float
    standard_error: float | None  # None from a single value


class Contest(Struct, frozen=True):
    """A unit's own calibration against the pooled curve, on the same readings."""

    own: Score
    pooled: Score
    gain: Score
    outcome: Outcome


def means_by(label: Indices, values: Array) -> Array:
    """In the order of the labels that occur."""
    _, position = np.unique(label, return_inverse=True)
    return np.bincount(position, values) / np.bincount(position)


def score_of(values: Array) -> Score:
    error = float(values.std(ddof=1) / values.size**0.5) if values.size > 1 else None
    return Score(float(values.mean()), error)


def score_by_unit(unit: Indices, misses: Array) -> Score:
    return score_of(means_by(unit, np.abs(misses)))


def contest(unit: Indices, own: Array, pooled: Array) -> Contest:
    before, after = (means_by(unit, np.abs(misses)) for misses in (own, pooled))
    gain = score_of(before - after)
    if gain.standard_error is not None:
        chance = (Z_90 + SMALL_SAMPLE_ALLOWANCE / (before.size - 1)) * gain.standard_error
        if abs(gain.mean) > max(chance, LEAST_GAIN * before.mean(), 1e-6):
            return Contest(score_of(before), score_of(after), gain, "gain" if gain.mean > 0 else "loss")
    return Contest(score_of(before), score_of(after), gain, "no gain")
