"""Finding the readings that are mistakes and not noise.

Doubtful readings are first set aside generously, so that they cannot bend the curve or swell the noise.
Then each is tried against that clean fit, with the usual slips as explicit hypotheses.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Array, Mask
from ..table import Table
from .model import FLOOR, NOISE, PIPETTING
from .posterior import log_likelihood, posterior_of
from .rounding import resolution
from .solver import Solution

Slip = Literal["decimal", "swap", "stray"]

DOUBT = 2.8  # standard deviations from what the other readings predict
FEWEST_TO_DOUBT = 3  # with fewer readings in a calibration, nothing tells which one is wrong
CELLS_AT_ONCE = 2000  # bounds the memory: longer rows also bring more hypotheses
MOST_ROUNDS = 6
PRIOR_ODDS: dict[Slip, float] = {"decimal": 0.004, "swap": 0.008, "stray": 0.015}
LENIENCE = 1.5  # times every variance, when a doubted reading is tried
SHARED_LENIENCE = 2.0  # times the shared curve's standard deviation
ORDINARY_ERROR = 0.025  # added to the noise then, but no more than...
MOST_LENIENCE = 4.0  # ...this many times its variance
UNREAD_STANDARD_ERROR = 0.1  # with no other unit's reading to show it, a standard may itself be this far off
MAD_TO_SD = 1.4826


class Blunder(Struct, frozen=True):
    slip: Slip
    row: int
    columns: tuple[int, ...]
    factor: float = 1.0  # what a misplaced decimal's x should be multiplied by


def surprise(table: Table, doubted: Mask, solution: Solution) -> Array:
    """Each reading's distance from what the others predict, in standard deviations."""
    # A blunder that is still in the fit makes its own unit look noisy, and would hide behind that.
    state = replace(solution.state, noisiness=np.minimum(solution.state.noisiness, 1))
    belief = posterior_of(table.without(doubted), replace(solution, state=state)).at(table.x)
    noise = belief.noise / np.maximum(table.count, 1)
    variance = np.where(doubted, noise + belief.variance, np.maximum(noise - belief.variance, 1e-6 * noise))
    return np.where(table.used, (table.y - belief.mean) / np.sqrt(variance), 0)


def revise_doubts(table: Table, doubted: Mask, trusted: Mask, solution: Solution) -> Mask:
    """Let back what fits, and doubt one more reading per row at most: a blunder drags its neighbours."""
    distance = np.abs(surprise(table, doubted, solution))
    testable = table.used & (table.sizes >= FEWEST_TO_DOUBT)[:, None]
    if not testable.any():
        return doubted
    # Blunders that are still in the fit swell its noise, but hardly move the median.
    limit = DOUBT * np.clip(MAD_TO_SD * np.median(distance[testable]), 0.4, 1)
    kept = table.without(doubted)
    fresh = np.where(kept.used & ~trusted & (kept.sizes >= FEWEST_TO_DOUBT)[:, None], distance, 0)
    worst = np.arange(fresh.shape[1]) == fresh.argmax(axis=1)[:, None]
    revised: Mask = (doubted & (distance > limit)) | (worst & (fresh > limit))
    return revised


def judge(table: Table, doubted: Mask, trusted: Mask, solution: Solution) -> list[Blunder]:
    """The likeliest account of the doubted cells, which `solution` was fitted without."""
    solution = _lenient(solution, table, doubted)
    blunders: list[Blunder] = []
    open_cells = doubted
    for _ in range(MOST_ROUNDS):
        trials = list(_hypotheses(table, open_cells, trusted, solution))
        if not trials:
            break
        odds = _log_odds(table, trials, solution)
        best = {trials[index].row: index for index in np.argsort(odds, kind="stable")}
        found = [trials[index] for index in best.values() if odds[index] > 0]
        blunders += found
        explained = cells_of(found, table)
        table = table.without(explained)
        open_cells = open_cells & table.used & explained.any(axis=1, keepdims=True)
    return blunders


def _lenient(solution: Solution, offered: Table, doubted: Mask) -> Solution:
    """A fit without its worst readings is too sure of itself, and a reading 5% off is seldom a mistake."""
    variances = solution.variances * LENIENCE
    variances[PIPETTING] += min(ORDINARY_ERROR**2, MOST_LENIENCE * solution.variances[NOISE][1:].sum())
    variances[FLOOR] += resolution(offered) ** 2 / 4
    basis = solution.shared.basis
    unread = basis.prior_sd.size + np.flatnonzero(
        ~np.isin(basis.standards, offered.x[offered.used & ~doubted])
    )
    doubt = UNREAD_STANDARD_ERROR * np.eye(solution.shared.coefficients.size)[:, unread]
    root = np.hstack([solution.root_covariance * SHARED_LENIENCE, doubt])
    return replace(solution, variances=variances, root_covariance=root)


def cells_of(blunders: list[Blunder], table: Table) -> Mask:
    cells = np.zeros_like(table.used)
    for blunder in blunders:
        cells[blunder.row, list(blunder.columns)] = True
    return cells


def _hypotheses(table: Table, doubted: Mask, trusted: Mask, solution: Solution) -> Iterator[Blunder]:
    basis = solution.shared.basis
    for row in np.flatnonzero(doubted.any(axis=1) & (table.sizes >= FEWEST_TO_DOUBT)).tolist():
        columns = np.flatnonzero(table.used[row] & ~trusted[row]).tolist()
        # In a short row the blame may have fallen on a neighbour.
        for column in (c for c in columns if doubted[row, max(c - 1, 0) : c + 2].any()):
            yield Blunder("stray", row, (column,))
            for factor in (10, 0.1):
                x = table.x[row, column] * factor
                if x and (basis.through_origin or basis.low <= x <= basis.high * 1.001):
                    yield Blunder("decimal", row, (column,), factor)
            if doubted[row, column] and not basis.through_origin and table.sizes[row] > FEWEST_TO_DOUBT:
                partners = (c for c in columns if c != column and (abs(c - column) == 1 or doubted[row, c]))
                yield from (Blunder("swap", row, (min(c, column), max(c, column))) for c in partners)


def _log_odds(table: Table, trials: list[Blunder], solution: Solution) -> Array:
    """Of each hypothesis against the row as it stands."""
    rows = np.array([trial.row for trial in trials])
    altered = table.rows(rows)
    odds = np.log([PRIOR_ODDS[trial.slip] for trial in trials])
    stray = _stray_log_density(table, solution)
    for index, trial in enumerate(trials):
        columns = list(trial.columns)
        if trial.slip == "stray":
            altered.count[index, columns] = 0
            odds[index] += stray[trial.row, columns[0]]
        else:
            altered.x[index, columns] *= trial.factor
            altered.y[index, columns] = altered.y[index, columns[::-1]]
    suspects, which = np.unique(rows, return_inverse=True)
    standing = log_likelihood(table.rows(suspects), solution.for_rows(suspects))[which]
    parts = np.array_split(np.arange(rows.size), 1 + altered.x.size // CELLS_AT_ONCE)
    tried = [log_likelihood(altered.rows(part), solution.for_rows(rows[part])) for part in parts]
    return odds + np.concatenate(tried) - standing


def _stray_log_density(table: Table, solution: Solution) -> Array:
    """A stray reading is Cauchy about the curve, and half as wide as the signal is above the blank."""
    blank = solution.shared.ends.value[0]
    rise = (solution.shared.at(table.x).value - blank) * solution.state.gain[:, None]
    width = 0.5 * np.abs(rise) + 0.05
    density: Array = -np.log(np.pi * width * (1 + ((table.y - blank - rise) / width) ** 2))
    return density
