"""The alternation: sweeps of the solver, with the penalties and the slips brought up to date between them."""

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from .choice import likeliest_shape
from .frame import Frame
from .penalties import SLIP_SD, log_likelihood, next_variances, with_next_multiples
from .problem import Array, Indices, Mask, Settings
from .shapes import Candidates, candidates_for
from .solver import Design, Rows, Shared, Sweep, shared_step, unit_step
from .table import Table
from .terms import ABOVE_BLANK, PRIOR_LOG_VARIANCE, SOURCE_OF_TERM, VIALS, sources_for

MOST_STANDARDS = 40  # that get an error of their own
MOST_SWEEPS = 40
PATIENCE = 5  # sweeps, after which the shape is chosen in any case
NEARLY_SETTLED = 1.0
SETTLED = 0.05  # the gain in log likelihood that is left to be had
TOLERANCE = 3e-3  # on the change in any effect


class Solution(Struct, frozen=True, kw_only=True):
    table: Table  # in the frame's scales
    design: Design
    shared: Shared
    rows: Rows
    sweep: Sweep  # the one that arrived at `shared` and `rows`
    converged: bool = False

    @classmethod
    def after_sweep(
        cls, table: Table, design: Design, shared: Shared, rows: Rows, known_root: Array | None = None
    ) -> "Solution":
        sweep = shared_step(unit_step(table, design, shared, rows), shared, known_root)
        shared, rows = sweep.moved(shared, rows)
        return cls(table=table, design=design, shared=shared, rows=rows, sweep=sweep)


def first_solution(raw: Table, frames: list[Frame], settings: Settings, operator_sd: Array) -> Solution:
    """From nothing, in whichever frame makes the readings likelier."""
    solutions = []
    for frame in frames:
        table, sources = frame.scaled(raw), sources_for(frame.form, settings)
        shape = _candidates(table, frame, settings).start
        values = shape.basis(frame.position(table.x[table.used]))[0] * shape.prior_sd
        ridge = 0.1**2 * np.eye(shape.prior_sd.size)  # units differ by about 10%
        standards = shared_standards(table) if sources[VIALS] else np.empty(0)
        terms = SOURCE_OF_TERM.size if sources[ABOVE_BLANK] else ABOVE_BLANK
        shared = Shared(
            frame=frame,
            shape=shape,
            coefficients=shape.prior_sd
            * np.linalg.solve(values.T @ values + ridge, table.y[table.used] @ values),
            standards=standards,
            vial_errors=np.zeros(standards.size),
            off=np.zeros(standards.size, dtype=bool),
            variances=sources * np.exp(PRIOR_LOG_VARIANCE),
            mixing=np.eye(terms),
        )
        solutions.append(learn(table, shared, Rows.typical(table, terms, operator_sd), settings, fresh=True))
    if len(solutions) == 1:
        return solutions[0]
    return max(solutions, key=lambda each: log_likelihood(each.sweep, each.shared, each.table.y))


def learn(table: Table, shared: Shared, rows: Rows, settings: Settings, *, fresh: bool) -> Solution:
    """Carry on from a guess until the slips, the shape and the penalties have settled.

    A `fresh` guess is stiff. It chooses its shape once the slips are out, and again once the noise is known.
    """
    design, candidates = Design.at(table.x, shared), _candidates(table, shared.frame, settings)
    readers = (design.vials > 0) & table.used[..., None]
    may_be_off = (readers.sum(axis=(0, 1)) > 1) & ~readers[table.trusted].any(axis=0)
    may_be_off &= shared.standards <= shared.frame.top
    choices, waited = (1 + fresh) * (candidates.log_prior.size > 1), 0
    for count in range(MOST_SWEEPS):
        solution = Solution.after_sweep(table, design, shared, rows)
        sweep, before, shared, rows = solution.sweep, rows, solution.shared, solution.rows
        if fresh and not count:  # nothing can be judged until the units have their scales
            continue
        slips = _slips(sweep, table, rows.slips)
        calm, waited = (slips == rows.slips).all(axis=1), waited + 1
        variances, gain = next_variances(sweep, shared)
        gain = gain / max(1, table.used.sum() / 100) if calm.all() else np.inf
        if gain < SETTLED and not choices:
            return replace(solution, converged=True)
        rows = with_next_multiples(sweep, rows)
        # A row's slip is no reason to doubt its other readings.
        noisiness, oddness = np.where(calm, [rows.noisiness, rows.oddness], 1)
        rows = replace(rows, slips=slips, noisiness=noisiness, oddness=oddness)
        if choices and (gain < (np.inf if choices > 1 else NEARLY_SETTLED) or waited > PATIENCE):
            shared = likeliest_shape(sweep.step, design, shared, before, candidates, may_be_off)
            design, choices, waited = Design.at(table.x, shared), choices - 1, 0
        elif choices < 2:
            shared = replace(shared, variances=variances)
    return solution


def relearn(start: Solution, which: Indices, raw: Table, settings: Settings, operator_sd: Array) -> Solution:
    """For the rows `which` of `start`, with the readings in `raw`. All but the frame is chosen again."""
    table, before, rows = start.shared.frame.scaled(raw), start.table, start.rows.take(which)
    if np.array_equal(astuple(table), astuple(before)) and np.array_equal(operator_sd, rows.operator_sd):
        return start
    slips = np.zeros_like(table.used)
    for row, column in np.argwhere(rows.slips):
        slips[row] |= (table.x[row] == before.x[which[row], column]) & (
            table.y[row] == before.y[which[row], column]
        )
    shared = start.shared
    stay = np.isin(shared.standards, table.x[table.used])
    shared = replace(
        shared,
        standards=shared.standards[stay],
        vial_errors=shared.vial_errors[stay],
        off=shared.off[stay],
    )
    return learn(table, shared, replace(rows, slips=slips, operator_sd=operator_sd), settings, fresh=False)


def as_newcomers(fitted: Solution, raw: Table, operator_error: float) -> Solution:
    """The units' step alone, for calibrations that took no part in the fit."""
    shared, table = fitted.shared, fitted.shared.frame.scaled(raw)
    rows = Rows.typical(table, len(shared.mixing), np.full(len(table.x), operator_error))
    return settle(
        replace(fitted, table=table, design=Design.at(table.x, shared)), shared, rows, fitted.sweep.root
    )


def settle(start: Solution, shared: Shared, rows: Rows, known_root: Array | None = None) -> Solution:
    """Sweep at fixed penalties until the fit stops moving."""
    for _ in range(MOST_SWEEPS):
        solution = Solution.after_sweep(start.table, start.design, shared, rows, known_root)
        # A sweep is exact but for the product of two changes, so the error is about the square of this.
        moved = np.abs(solution.rows.effects - rows.effects).max()
        shared, rows = solution.shared, solution.rows
        if moved < TOLERANCE:
            return replace(solution, converged=start.converged)
    return solution


def shared_standards(table: Table) -> Array:
    """All of the labels if they are few. Otherwise those that most calibrations have in common."""
    labels, readers = np.unique(table.x[table.used], return_counts=True)
    most_read = np.argsort(-readers, kind="stable")[:MOST_STANDARDS]
    return np.sort(labels[most_read[readers[most_read] > (2 * labels.size > table.used.sum())]])


def _candidates(table: Table, frame: Frame, settings: Settings) -> Candidates:
    return candidates_for(frame.form, settings, frame.position(np.unique(table.x[table.used])), frame.spacing)


def _slips(sweep: Sweep, table: Table, slips: Mask) -> Mask:
    """The cells that lie far from what all the others predict.

    One slip makes its neighbours look bad too, so a row gains only its worst. Two readings are always left.
    """
    freedom = sweep.freedom
    variance = freedom * (1 - freedom) + freedom**2 * np.where(
        slips, sweep.step.weight / table.count.clip(1), 1
    )
    distance = np.abs(sweep.residuals) / np.sqrt(variance.clip(1e-300))
    telling = table.used & (table.sizes > 2)[:, None]
    if not telling.any():
        return slips & telling
    # While the noise is still taken for smaller than it is, everything looks far.
    distance *= (telling & ~table.trusted) / max(1.0, 1.48 * float(np.median(distance[telling])))
    slips = slips & (distance > SLIP_SD - 0.5)
    new = np.where(slips, 0, distance)
    room = (table.sizes - slips.sum(axis=1) > np.maximum(2, table.sizes / 2))[:, None]
    return slips | (room & (new > SLIP_SD) & (new == new.max(axis=1, keepdims=True)))
