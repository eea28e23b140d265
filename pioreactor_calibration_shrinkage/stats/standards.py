"""Standards that several units read, and whether one of them is off on all."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .arrays import Array
from .model import BLANK_ALLOWANCE, STANDARDS
from .posterior import posterior_of
from .smoothness import FLEXIBLE
from .solver import Solution
from .table import Table

MOST_SHARED = 30
LEAST_SHARE = 0.7  # of the readings, for the units to count as having read the same standards
FEWEST_TO_JUDGE = 5  # standards: through fewer, some smooth curve always passes
USUAL_ERRORS = np.array(
    [0.003, 0.012, 0.04, 0.1]
)  # how far every standard may be off in a careful or rough set
GROSS_ERROR = 0.4
PRIOR_ODDS = 0.03
LEAST_ERROR = 0.08  # worth a word


class OffStandard(Struct, frozen=True):
    x: float
    odds: float


def shared_standards(table: Table) -> Array:
    """Empty where the units each had vials of their own."""
    standards, readers = np.unique(table.x[table.used], return_counts=True)
    shared = readers > 1
    alike = 1 < shared.sum() <= MOST_SHARED and readers[shared].sum() >= LEAST_SHARE * readers.sum()
    return standards[shared & alike]


def off_standard(table: Table, solution: Solution, top: float) -> OffStandard | None:
    """The standard below `top` that is furthest from any smooth curve through the others, if it is far."""
    basis = solution.shared.basis
    x = basis.standards[np.isin(basis.standards, table.x[table.used])]
    if x.size < FEWEST_TO_JUDGE or _is_plainly_smooth(solution):
        return None
    level, variance = _consensus(table, solution, x)
    leverage = (x + BLANK_ALLOWANCE) * np.abs(np.gradient(np.sort(level) if x[-1] <= top else level, x))

    values = np.array(
        [replace(basis, warp=warp, prior_sd=FLEXIBLE.prior_sds[0]).polynomials(x) for warp in FLEXIBLE.warps]
    )
    roots = (values[:, None] * FLEXIBLE.prior_sds[:, None, :]).reshape(-1, 1, *values.shape[1:])
    noise = (variance + (USUAL_ERRORS[:, None] * leverage) ** 2 + 1e-10)[..., None] * np.eye(x.size)
    covariance = (roots @ roots.swapaxes(2, 3) + noise).reshape(-1, x.size, x.size)
    precision = np.linalg.inv(covariance)
    pull, tightness = precision @ level, np.diagonal(precision, axis1=1, axis2=2)
    evidence = -(pull @ level + np.linalg.slogdet(covariance)[1]) / 2

    miss, width = pull / tightness, GROSS_ERROR * leverage + tightness**-0.5
    as_usual = (np.log(tightness / (2 * np.pi)) - pull * miss) / 2
    as_gross = evidence[:, None] - as_usual - np.log(np.pi * width * (1 + (miss / width) ** 2))
    log_odds = np.logaddexp.reduce(as_gross) - np.logaddexp.reduce(evidence) + np.log(PRIOR_ODDS)
    worst = int(np.argmax(np.where(x < top, log_odds, -np.inf)))
    if abs(miss[np.argmax(as_gross[:, worst]), worst]) < LEAST_ERROR * leverage[worst]:
        return None
    return OffStandard(float(x[worst]), float(np.exp(min(log_odds[worst], 50))))


def _is_plainly_smooth(solution: Solution) -> bool:
    sd = solution.shared.basis.prior_sd
    return bool(solution.variances[STANDARDS] < 0.01**2 and sd[-1] < 1e-6)


def _consensus(table: Table, solution: Solution, x: Array) -> tuple[Array, Array]:
    """The average unit's signal at each standard, unsmoothed, and its variance."""
    belief, gain = posterior_of(table, solution).at(table.x), solution.state.gain[:, None]
    weight = (table.count * gain**2 / belief.noise)[..., None] * (table.x[..., None] == x)
    total = weight.sum(axis=(0, 1))
    residual = np.tensordot((table.y - belief.mean) / gain, weight, 2) / total
    return solution.shared.at(x).value + residual, 1 / total
