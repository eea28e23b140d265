"""Fitting one shared curve to a set of calibrations: choose its form, weed out blunders, converge."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Array, Mask
from ..problem import Form, Settings, Unfittable
from ..table import Table
from .basis import Basis, Warp
from .blunders import Blunder, cells_of, judge, revise_doubts
from .forms import CUBIC_SD, FLEXIBLE, PLAIN, STIFF_SD, UNBENT, UNPENALISED, Forms
from .frame import Frame, far_slips, frame_for
from .model import FLOOR, NOISE, PRIOR_LOG_VARIANCE, STANDARDS, sources_for
from .rounding import resolution
from .smoothness import averaged_over_forms, best_form
from .solver import Solution, first_guess, solve, with_scale_penalty
from .standards import off_standard, shared_standards

MOST_SCREENINGS = 5
SWEEPS_PER_SCREENING = 2
MOST_OFF_STANDARDS = 2
PLAUSIBLE_NOISE = 4**2 * np.exp(PRIOR_LOG_VARIANCE[NOISE])


class Cohort(Struct, frozen=True, kw_only=True):
    """Calibrations that share a curve. Everything is in the frame's units."""

    frame: Frame
    table: Table  # what the fit used
    solution: Solution
    blunders: tuple[Blunder, ...]
    off_standards: tuple[float, ...]  # off on every unit, and left out


def fit_cohort(raw: Table, trusted: Mask, form: Form, settings: Settings) -> Cohort:
    far = np.zeros_like(trusted) if form == "proportional" else far_slips(raw) & ~trusted
    frame = frame_for(raw.without(far), form)
    if settings.model == "scale" or settings.degree:  # a plain polynomial cannot follow the turn
        frame = replace(frame, high=frame.top)
    offered = frame.scaled(raw.without(far))
    forms = _forms(offered, form, settings)

    off_standards: list[float] = []
    for attempt in range(MOST_OFF_STANDARDS + 1):
        start = _start(offered, frame, form, settings)
        solution, blunders = _screen(offered, trusted, start, forms)
        if forms and _are_everywhere(blunders, offered):
            solution, blunders = _screen(offered, trusted, _converge(offered, start, forms), forms)
        table = offered.without(cells_of(blunders, offered))
        solution = _converge(table, solution, forms)
        off = off_standard(offered, table, solution, frame.top) if attempt < MOST_OFF_STANDARDS else None
        if off is None or off in off_standards:
            break
        off_standards.append(off)
        offered = offered.without((offered.x == off) & ~trusted)
    if forms and settings.model == "auto":
        solution = averaged_over_forms(table, solution, forms)
    elif settings.model == "scale" and settings.lambda_a is not None:
        solution = with_scale_penalty(table, solution, settings.lambda_a)
    blunders += [Blunder("decimal", row, (column,), 0.1) for row, column in np.argwhere(far).tolist()]
    return Cohort(
        frame=frame,
        table=table,
        solution=solution,
        blunders=tuple(blunders),
        off_standards=tuple(off_standards),
    )


def _forms(table: Table, form: Form, settings: Settings) -> Forms | None:
    """None where there is nothing to choose."""
    if form == "proportional" or settings.degree:
        return None
    if settings.model == "scale":
        return PLAIN
    x = np.unique(table.x[table.used])
    return FLEXIBLE.resolved_by(x) if x.size > 2 else UNBENT


def _start(table: Table, frame: Frame, form: Form, settings: Settings) -> Solution:
    sources = sources_for(form, settings)
    standards: Array = shared_standards(table) if sources[STANDARDS] else np.empty(0)
    sources[STANDARDS] = standards.size > 0
    basis = Basis(low=frame.low, high=frame.high, warp=Warp(), prior_sd=CUBIC_SD, standards=standards)
    if form == "proportional":
        basis = replace(basis, high=1.0, prior_sd=np.array([UNPENALISED]), through_origin=True)
    elif settings.degree:
        if (distinct := np.unique(table.x[table.used]).size) <= settings.degree:
            raise Unfittable(f"degree {settings.degree} needs more than {distinct} standards. Lower --degree")
        basis = replace(basis, prior_sd=np.full(settings.degree + 1, UNPENALISED))
    elif settings.model == "auto":
        basis = replace(basis, warp=Warp("log", 2), prior_sd=STIFF_SD)
    guess = first_guess(table, basis, sources)
    if form == "proportional" and (rounding := resolution(table) ** 2 / 12) > guess.variances[FLOOR]:
        guess.variances[FLOOR] = rounding
        guess = replace(guess, floor_is_known=True)
    return solve(table, guess, most=SWEEPS_PER_SCREENING)


def _screen(
    table: Table, trusted: Mask, solution: Solution, forms: Forms | None
) -> tuple[Solution, list[Blunder]]:
    """A fit without the doubtful cells, and which of them are blunders."""
    doubted = np.zeros_like(trusted)
    for screening in range(MOST_SCREENINGS):
        before, doubted = doubted, revise_doubts(table, doubted, trusted, solution)
        if screening > 1 and (before == doubted).all():
            break
        kept = table.without(doubted)
        solution, basis = best_form(kept, solution, forms) if forms and screening == 1 else (solution, None)
        solution = solve(kept, solution, basis, SWEEPS_PER_SCREENING)
    return solution, judge(table, doubted, trusted, solution)


def _are_everywhere(blunders: list[Blunder], table: Table) -> bool:
    """Then it is likelier that the stiff first curve was at fault."""
    strays = {blunder.row for blunder in blunders if blunder.slip == "stray"}
    return len(strays) > max(1, (table.sizes > 2).sum() / 2)


def _converge(table: Table, solution: Solution, forms: Forms | None) -> Solution:
    if forms is None:
        return solve(table, solution)
    solution = solve(table, solution, most=SWEEPS_PER_SCREENING)
    if (solution.variances[NOISE] > PLAUSIBLE_NOISE).any():
        # It may be a stiff curve's misfit, under which no better curve would ever look worth its cost.
        variances = solution.variances.copy()
        variances[NOISE] = np.minimum(variances[NOISE], PLAUSIBLE_NOISE / 4)
        solution = solve(
            table, *best_form(table, replace(solution, variances=variances), forms), 2 * SWEEPS_PER_SCREENING
        )
    return solve(table, *best_form(table, solution, forms))
