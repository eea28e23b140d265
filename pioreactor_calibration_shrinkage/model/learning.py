"""The alternation: sweeps of the solver, with the penalties and the slips brought up to date between them."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from .choice import likeliest_shape
from .frame import Frame
from .penalties import log_likelihood, next_variances, with_next_multiples
from .problem import Array, Indices, Settings
from .shapes import Candidates, candidates_for
from .slips import with_slips
from .solver import Sweep, shared_step, unit_step
from .table import ReadingTable
from .terms import ABOVE_BLANK, PRIOR_MEDIANS, SOURCE_OF_TERM, VIALS, sources_for
from .unknowns import Design, Rows, Shared

MOST_STANDARDS = 40  # that get an error of their own
MOST_SWEEPS = 40
PATIENCE = 5  # sweeps, after which the shape is chosen in any case
SETTLED = 0.1  # the gain in log likelihood that is left to be had, for each 100 readings
NEARLY_SETTLED = 2.0
TOLERANCE = 3e-3  # on the change in any effect
# The first guess is noisy, so that no slip can wreck it, and puts what all units agree on down to the vials.
FIRST_SDS = PRIOR_MEDIANS | {"floor": 0.02, "pipetting": 0.04, "flicker": 0.016, "vials": 0.1}
FIRST_REMOTENESS = 25.0


class Solution(Struct, frozen=True, kw_only=True):
    table: ReadingTable  # in the frame's scales
    design: Design
    shared: Shared
    rows: Rows
    sweep: Sweep  # the one that arrived at `shared` and `rows`
    converged: bool = False

    @classmethod
    def after_sweep(
        cls, table: ReadingTable, design: Design, shared: Shared, rows: Rows, known_root: Array | None = None
    ) -> "Solution":
        sweep = shared_step(unit_step(table, design, shared, rows), shared, known_root)
        shared, rows = sweep.moved(shared, rows)
        return cls(table=table, design=design, shared=shared, rows=rows, sweep=sweep)


def first_solution(
    raw: ReadingTable, frames: list[Frame], settings: Settings, operator_sd: Array
) -> Solution:
    """From nothing, in whichever frame makes the readings likelier. Only that one is finished."""
    runs = [_from_nothing(frame.scaled(raw), frame, settings, operator_sd) for frame in frames]
    if len(runs) == 1:
        return [*runs[0]][-1]
    rough = [next(run) for run in runs]
    best = int(np.argmax([log_likelihood(each.sweep, each.shared, each.table.y) for each in rough]))
    return [rough[best], *runs[best]][-1]


def _from_nothing(
    table: ReadingTable, frame: Frame, settings: Settings, operator_sd: Array
) -> Iterator[Solution]:
    sources, candidates = sources_for(frame.form, settings), _candidates(table, frame, settings)
    values = candidates.start.basis(frame.position(table.x[table.used]))[0]
    ridge = 0.1**2 * np.eye(values.shape[1])  # units differ by about 10%
    standards = _shared_standards(table) if sources[VIALS] else np.empty(0)
    terms = SOURCE_OF_TERM.size if sources[ABOVE_BLANK] else ABOVE_BLANK
    shared = Shared(
        frame=frame,
        shape=candidates.start,
        coefficients=np.linalg.solve(values.T @ values + ridge, table.y[table.used] @ values),
        standards=standards,
        vial_errors=np.zeros(standards.size),
        off=np.zeros(standards.size, dtype=bool),
        variances=sources * np.square(list(FIRST_SDS.values())),
        mixing=np.eye(terms),
    )
    rows = replace(
        Rows.typical(table, terms, operator_sd), remoteness=np.full(len(table.x), FIRST_REMOTENESS)
    )
    # Nothing can be judged until the units have their scales.
    start = Solution.after_sweep(table, Design.at(table.x, shared), shared, rows)
    return _learn(table, start.shared, start.rows, candidates, choices=2)


def _learn(
    table: ReadingTable, shared: Shared, rows: Rows, candidates: Candidates, choices: int
) -> Iterator[Solution]:
    """Carry on from a guess until the slips, the shape and the penalties have settled.

    Of two `choices` of the shape, the first comes once the slips are out. The last waits for the noise.
    Yields a rough solution before that last choice, if there is one, and then the final one.
    """
    design, choices, waited = Design.at(table.x, shared), choices * (candidates.log_prior.size > 1), 0
    readers = (design.vials > 0) & table.used[..., None]
    may_be_off = (readers.sum(axis=(0, 1)) > 1) & ~readers[table.trusted].any(axis=0)
    for _ in range(MOST_SWEEPS):
        solution = Solution.after_sweep(table, design, shared, rows)
        sweep, waited = solution.sweep, waited + 1
        judged = with_slips(sweep, table, shared, rows, with_next_multiples(sweep, solution.rows))
        # What most units find at a standard is no slip of theirs.
        common = may_be_off & (2 * readers[judged.slips].sum(axis=0) > readers.sum(axis=(0, 1)))
        judged = replace(judged, slips=judged.slips & ~(readers @ common))
        variances, gain = next_variances(sweep, shared)
        gain = gain / max(1, table.used.sum() / 100) if (judged.slips == rows.slips).all() else np.inf
        if gain < SETTLED and not choices:
            solution = replace(solution, converged=True)
            break
        if choices and (gain < (np.inf if choices > 1 else NEARLY_SETTLED) or waited > PATIENCE):
            if choices == 1:
                yield solution
            shared = likeliest_shape(sweep.step, design, solution.shared, rows, candidates, may_be_off)
            design, choices, waited = Design.at(table.x, shared), choices - 1, 0
        else:
            variances[VIALS] = (shared.variances if choices > 1 else variances)[VIALS]
            shared = replace(solution.shared, variances=variances)
        rows = judged
    yield solution


def relearn(start: Solution, which: Indices, raw: ReadingTable, settings: Settings) -> Solution:
    """For the rows `which` of `start`, with the readings in `raw`. All but the frame is chosen again."""
    shared, before, rows = start.shared, start.table, start.rows.take(which)
    table = shared.frame.scaled(raw)
    if np.array_equal(astuple(table), astuple(before)):
        return start
    candidates = _candidates(table, start.shared.frame, settings)
    if candidates.log_prior.size == 1 and not np.array_equal(candidates.start.root, start.shared.shape.root):
        return first_solution(raw, [shared.frame], settings, rows.operator_sd)  # no standard tells the shape
    slips = np.zeros_like(table.used)
    for row, column in np.argwhere(rows.slips):
        cell = which[row], column
        slips[row] |= (table.x[row] == before.x[cell]) & (table.y[row] == before.y[cell])
    stay = np.isin(shared.standards, table.x[table.used])
    standards, errors, off = (each[stay] for each in (shared.standards, shared.vial_errors, shared.off))
    shared = replace(shared, standards=standards, vial_errors=errors, off=off)
    return [*_learn(table, shared, replace(rows, slips=slips), candidates, choices=1)][-1]


def as_newcomers(fitted: Solution, raw: ReadingTable, operator_error: float) -> Solution:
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


def _shared_standards(table: ReadingTable) -> Array:
    """All of the labels if they are few. Otherwise those that most calibrations have in common."""
    labels, readers = np.unique(table.x[table.used], return_counts=True)
    most_read = np.argsort(-readers, kind="stable")[:MOST_STANDARDS]
    return np.sort(labels[most_read[readers[most_read] > (2 * labels.size > table.used.sum())]])


def _candidates(table: ReadingTable, frame: Frame, settings: Settings) -> Candidates:
    return candidates_for(frame.form, settings, frame.position(np.unique(table.x[table.used])), frame.spacing)
