"""Half of the alternation: every unit's terms, given the shared curve.

A row's readings have covariance N + Z D Z', with N diagonal. Only the small matrix I + Z'Z is inverted
(after whitening), so the cost is linear in the readings.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from ..arrays import Array, Indices, Mask
from ..table import Table
from .model import NOISE, SCALE_TERMS, SOURCE_OF_TERM, Profile, noise_terms, term_count, unit_terms

# Units are not equally well behaved. Each has its own multiple of the cluster's noise variance and of its
# variance in shape, drawn towards 1 as if by this many readings. That makes both heavy-tailed.
NOISE_PRIOR_WEIGHT = 6.0
SHAPE_PRIOR_WEIGHT = 25.0
SHAPE_TERMS = slice(SCALE_TERMS.stop, None)


class RowState(Struct, frozen=True):
    """What is known of each calibration."""

    effects: Array  # (rows, terms)
    noisiness: Array
    oddness: Array

    @classmethod
    def typical(cls, rows: int, variances: Array) -> "RowState":
        return cls(np.zeros((rows, term_count(variances))), np.ones(rows), np.ones(rows))

    @property
    def gain(self) -> Array:
        """The scale as it bears on noise, which a dead sensor still has."""
        gain: Array = np.maximum(1 + self.effects[:, SCALE_TERMS].sum(axis=1), 0.2)
        return gain

    def towards(self, other: "RowState", share: float) -> "RowState":
        return RowState(*(a + share * (b - a) for a, b in zip(astuple(self), astuple(other), strict=True)))

    def rows(self, which: Mask | Indices) -> "RowState":
        return RowState(self.effects[which], self.noisiness[which], self.oddness[which])


class Rows(Struct, frozen=True):
    """The rows' covariances, factored. Vectors that it takes and gives are whitened by `root_weight`."""

    state: RowState
    raw_terms: Array  # (rows, points, terms)
    term_sd: Array  # (rows, terms)
    noise: Array  # (rows, points, sources): the variance of one reading, by source
    root_weight: Array  # (rows, points)
    terms: Array  # whitened, and scaled so that each effect has variance 1
    covariance: Array  # (rows, terms, terms) of those effects, given the readings
    smoother: Array  # takes a row's residuals to those effects, by its transpose

    def standard_effects(self, vectors: Array) -> Array:
        return self.smoother.swapaxes(1, 2) @ vectors

    def discount(self, vectors: Array) -> Array:
        """What is left of `vectors` once the units' terms have taken their part."""
        return vectors - self.terms @ self.standard_effects(vectors)

    def next_state(self, standard_effects: Array, residuals: Array, freedom: Array) -> RowState:
        """`freedom` is each row's residual degrees of freedom."""
        shape_freedom = (1 - np.diagonal(self.covariance, axis1=1, axis2=2))[:, SHAPE_TERMS].sum(axis=1)
        noise_sum = self.state.noisiness * (residuals**2).sum(axis=1)
        shape_sum = self.state.oddness * (standard_effects[:, SHAPE_TERMS] ** 2).sum(axis=1)
        return RowState(
            standard_effects * self.term_sd,
            (NOISE_PRIOR_WEIGHT + noise_sum) / (NOISE_PRIOR_WEIGHT + freedom),
            (SHAPE_PRIOR_WEIGHT + shape_sum) / (SHAPE_PRIOR_WEIGHT + shape_freedom),
        )


def factor_rows(table: Table, shared: Profile, ends: Profile, variances: Array, state: RowState) -> Rows:
    gain, count = state.gain, state.effects.shape[1]
    raw_terms = unit_terms(shared, ends, gain, count)
    term_sd = np.tile(np.sqrt(variances[SOURCE_OF_TERM[:count]]), (gain.size, 1))
    term_sd[:, SHAPE_TERMS] *= np.sqrt(state.oddness[:, None])
    noise = noise_terms(shared, gain) * (variances[NOISE] * state.noisiness[:, None])[:, None, :]
    root_weight = np.sqrt(table.count / noise.sum(axis=2))
    terms = raw_terms * root_weight[..., None] * term_sd[:, None, :]
    covariance = np.linalg.inv(np.eye(count) + terms.swapaxes(1, 2) @ terms)
    return Rows(state, raw_terms, term_sd, noise, root_weight, terms, covariance, terms @ covariance)
