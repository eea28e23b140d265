"""What a fitted cluster says of any calibration, whether or not it took part in the fit."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Array
from ..table import Table
from .effects import Rows, RowState
from .model import NOISE, noise_terms, response_to_shared, unit_terms
from .solver import Solution

SETTLING_PASSES = 4  # a newcomer's noise depends on its scale, and its scale on its noise


class Belief(Struct, frozen=True):
    """Each row's signal at some x. Its error is `root` times independent standard normal variables.

    The first variables belong to the row's own terms, and the rest to the shared curve.
    """

    mean: Array  # (rows, points)
    root: Array  # (rows, points, variables)
    noise: Array  # (rows, points): the variance of one more reading
    prior_root: Array  # (rows, points, terms): how the row might differ from the cluster, before its readings

    @property
    def variance(self) -> Array:
        variance: Array = (self.root**2).sum(axis=2)
        return variance


class Posterior(Struct, frozen=True):
    solution: Solution  # its state is that of these rows
    rows: Rows
    effects: Array
    effects_root: Array  # (rows, terms, terms), given the shared curve
    effects_response: Array  # (rows, terms, coefficients): how the effects give way as the shared curve moves

    def at(self, x: Array) -> Belief:
        """`x` is one list for all rows, or a list per row."""
        solution, state = self.solution, self.solution.state
        shared, ends = solution.shared.at(x), solution.shared.ends
        terms = unit_terms(shared, ends, state.gain, self.effects.shape[1])
        response = response_to_shared(shared.columns, ends.columns, state.effects)
        through_shared = (response - terms @ self.effects_response) @ solution.root_covariance
        return Belief(
            shared.value + (terms @ self.effects[..., None])[..., 0],
            np.concatenate([terms @ self.effects_root, through_shared], axis=2),
            noise_terms(shared, state.gain) @ solution.variances[NOISE] * state.noisiness[:, None],
            terms * self.rows.term_sd[:, None, :],
        )


def posterior_of(table: Table, solution: Solution) -> Posterior:
    """For the rows that `solution.state` describes."""
    rows = solution.factor(table)
    shared, ends = solution.shared.at(table.x), solution.shared.ends
    response = response_to_shared(shared.columns, ends.columns, solution.state.effects)
    both = np.concatenate([response, (table.y - shared.value)[..., None]], axis=2)
    taken = rows.standard_effects(both * rows.root_weight[..., None]) * rows.term_sd[..., None]
    spread, axes = np.linalg.eigh(rows.covariance)
    root = rows.term_sd[..., None] * axes * np.sqrt(np.maximum(spread, 0))[:, None, :]
    return Posterior(solution, rows, taken[..., -1], root, taken[..., :-1])


def as_newcomers(table: Table, solution: Solution) -> Solution:
    """The same cluster, with the state of these rows, which do not move it."""
    solution = replace(solution, state=RowState.typical(table.x.shape[0], solution.variances))
    departure = table.y - solution.shared.at(table.x).value
    for _ in range(SETTLING_PASSES):
        rows = solution.factor(table)
        whitened = (departure * rows.root_weight)[..., None]
        freedom = table.used.sum(axis=1) - (rows.smoother * rows.terms).sum(axis=(1, 2))
        state = rows.next_state(
            rows.standard_effects(whitened)[..., 0], rows.discount(whitened)[..., 0], freedom
        )
        solution = replace(solution, state=state)
    return solution


def log_likelihood(table: Table, solution: Solution) -> Array:
    """Of each row's readings, allowing for what is not known of the shared curve."""
    rows = solution.factor(table)
    shared, ends = solution.shared.at(table.x), solution.shared.ends
    response = response_to_shared(shared.columns, ends.columns, solution.state.effects)
    weight = rows.root_weight[..., None]
    columns = np.concatenate([rows.terms, response @ solution.root_covariance * weight], axis=2)
    departure = (table.y - shared.value)[..., None] * weight
    precision = np.eye(columns.shape[2]) + columns.swapaxes(1, 2) @ columns
    effects = np.linalg.solve(precision, columns.swapaxes(1, 2) @ departure)
    squares = ((departure - columns @ effects) ** 2).sum(axis=(1, 2)) + (effects**2).sum(axis=(1, 2))
    density = np.log(np.where(table.used, rows.root_weight / np.sqrt(2 * np.pi), 1)).sum(axis=1)
    result: Array = density - (squares + np.linalg.slogdet(precision)[1]) / 2
    return result
