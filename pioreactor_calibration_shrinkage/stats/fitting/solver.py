"""Penalised alternating least squares: the units' terms given p, then p given them, then the penalties.

The step for p allows for how the units' terms will respond to it. It has the same fixed point as plain
alternation, but does not crawl along the direction (A·c, p/c).
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Array, Indices, Mask
from ..table import Table
from .basis import Basis
from .coupling import next_coupling
from .effects import Rows, RowState, factor_rows
from .model import (
    BLANK_ALLOWANCE,
    COUPLED_TERMS,
    FLOOR,
    NOISE,
    PRIOR_LOG_VARIANCE,
    SCALE,
    SOURCE_OF_TERM,
    STANDARDS,
    Profile,
    SharedCurve,
    noise_terms,
    response_to_shared,
)
from .penalties import Search, reml_slope
from .sweep import solve_shared

MOST_SWEEPS = 200
FULL_SWEEPS = 16  # by then an ordinary fit has converged
TOLERANCE = 1e-5  # on the change in any fitted signal, as a share of the cluster's rise
# Stands in for no penalty at all: any wider, and a common factor of A and p is lost in rounding.
WIDEST_SCALE_VARIANCE = 1.0
LARGEST_LAMBDA = 1e9  # as good as infinite


class Solution(Struct, frozen=True, kw_only=True):
    shared: SharedCurve
    root_covariance: Array  # of the shared curve's coefficients
    variances: Array  # one per source in `model.SOURCES`; 0 where pinned
    state: RowState
    floor_is_known: bool = False  # the noise floor is the rounding of the readings, and is not estimated
    sweeps: int = 0
    converged: bool = False

    def for_rows(self, which: Mask | Indices) -> "Solution":
        return replace(self, state=self.state.rows(which))

    def typical_noise(self, x: Array) -> Array:
        """The variance of one reading on an average unit."""
        return (noise_terms(self.shared.at(x.ravel()), np.ones(1)) @ self.variances[NOISE]).reshape(x.shape)

    def factor(self, table: Table) -> Rows:
        return factor_rows(table, self.shared.at(table.x), self.shared.ends, self.variances, self.state)


def first_guess(table: Table, basis: Basis, sources: Mask) -> Solution:
    """One curve through all the points, and every variance at its prior."""
    values = basis.at(table.x).values[table.used] * basis.prior_sd
    ridge = 0.1**2 * np.eye(basis.prior_sd.size)  # units differ by about 10%
    polynomial = basis.prior_sd * np.linalg.solve(values.T @ values + ridge, values.T @ table.y[table.used])
    none = np.zeros(basis.standards.size)
    variances = np.where(sources, np.exp(PRIOR_LOG_VARIANCE), 0.0)
    return Solution(
        shared=SharedCurve(basis, np.concatenate([polynomial, none]), none, np.zeros(len(COUPLED_TERMS))),
        root_covariance=np.zeros((polynomial.size + none.size, 0)),
        variances=variances,
        state=RowState.typical(table.x.shape[0], variances),
    )


def working_signal(table: Table, shared: Profile, ends: Profile, rows: Rows) -> Array:
    """The whitened readings, with the product of scale and curve linearised at the present guess."""
    scaled = response_to_shared(shared.value[..., None], ends.value[:, None], rows.state.effects)[..., 0]
    return (table.y + scaled - shared.value) * rows.root_weight


def solve(
    table: Table, start: Solution, basis: Basis | None = None, most: int = MOST_SWEEPS, *, held: bool = False
) -> Solution:
    """Carry on from `start` for up to `most` sweeps, on a new basis if given. `held` fixes the penalties."""
    basis = basis or start.shared.basis
    points, at_ends = basis.at(table.x), basis.at(np.array([basis.low, basis.high]))
    at_standards = basis.at(basis.standards)
    shared, ends = start.shared.at(table.x), start.shared.ends
    standards_slope = start.shared.at(basis.standards).slope
    estimated = (start.variances > 0) & (not held)
    estimated[FLOOR] &= not start.floor_is_known
    search, state, fitted = Search.starting_at(start.variances, estimated), start.state, table.y
    is_coupled = start.variances[SOURCE_OF_TERM[COUPLED_TERMS]].all()
    coefficients = np.zeros(basis.prior_sd.size + basis.standards.size)

    for count in range(1, most + 1):
        rows = factor_rows(table, shared, ends, search.variances, state)
        leverage = (np.abs(basis.standards) + BLANK_ALLOWANCE) * np.abs(standards_slope)
        prior_sd = np.concatenate(
            [basis.prior_sd, np.full(leverage.size, search.variances[STANDARDS] ** 0.5)]
        )
        response = response_to_shared(points.columns(leverage), at_ends.columns(leverage), state.effects)
        sweep = solve_shared(rows, response * prior_sd, working_signal(table, shared, ends, rows))

        # The terms are made from the curve, so the two can chase each other. Shorter steps end that.
        stride = min(1.0, FULL_SWEEPS / count)
        coefficients = stride * sweep.coefficients * prior_sd + (1 - stride) * coefficients
        state = state.towards(
            rows.next_state(sweep.effects, sweep.residuals, sweep.freedom.sum(axis=1)), stride
        )
        state = replace(start.state, effects=state.effects) if held else state
        coupling = shared.coupling
        if is_coupled:
            coupling = coupling + stride * (next_coupling(sweep, state.effects, coupling) - coupling)
        curve = SharedCurve(basis, coefficients, leverage, coupling)
        shared, ends, standards_slope = curve.on(points), curve.on(at_ends), curve.on(at_standards).slope
        previous, fitted = fitted, shared.value + (rows.raw_terms @ state.effects[..., None])[..., 0]
        converged = search.settled and np.abs(fitted - previous)[table.used].max() < TOLERANCE * stride
        if converged:
            break
        if not search.settled:
            search = search.step(*reml_slope(sweep, basis.prior_sd.size))

    return replace(
        start,
        shared=curve,
        root_covariance=prior_sd[:, None] * sweep.root_covariance,
        variances=search.variances,
        state=state,
        sweeps=start.sweeps + count,
        converged=bool(converged),
    )


def with_scale_penalty(table: Table, free: Solution, lambda_a: float) -> Solution:
    """λ_A is the penalty on the scale over what a typical calibration knows of it.

    The noise stays as `free` estimated it, or it would swell to explain what the penalty holds back.
    """
    rows = free.factor(table)
    information = ((rows.raw_terms[..., SCALE] * rows.root_weight) ** 2).sum(axis=1)
    variances = free.variances.copy()
    variances[SCALE] = 1 / max(
        min(lambda_a, LARGEST_LAMBDA) * float(np.median(information)), 1 / WIDEST_SCALE_VARIANCE
    )
    return solve(table, replace(free, variances=variances), held=True)
