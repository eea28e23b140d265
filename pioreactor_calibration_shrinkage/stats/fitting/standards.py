"""Standards that several units read, and whether one of them is off on all."""

import numpy as np
from msgspec.structs import replace

from ..arrays import Array
from ..table import Table
from .forms import FLEXIBLE
from .model import BLANK_ALLOWANCE, OFFSET, STANDARDS
from .posterior import posterior_of
from .solver import Solution

MOST_SHARED = 30
LEAST_SHARE = 0.7  # of the readings, for the units to count as having read the same standards
FEWEST_TO_JUDGE = 5  # standards: through fewer, some smooth curve always passes
USUAL_ERRORS = np.array(
    [0.003, 0.012, 0.04, 0.1]
)  # how far every standard may be off in a careful or rough set
GROSS_ERROR = 0.4
PRIOR_ODDS = 0.03
LEAST_ODDS = 0.5  # below even, since bending to a wrong standard costs far more than losing a sound one
BLAMED_SHARE = 0.6  # of the units that read a standard: more blunders than that are no coincidence
HEALTHY_SLOPE = 0.3  # of the mean slope
CLEAR_SD = 3.0
LEAST_ERROR = 0.08  # worth a word


def shared_standards(table: Table) -> Array:
    """Empty where the units each had vials of their own."""
    standards, readers = np.unique(table.x[table.used], return_counts=True)
    shared = readers > 1
    alike = 1 < shared.sum() <= MOST_SHARED and readers[shared].sum() >= LEAST_SHARE * readers.sum()
    return standards[alike & (shared | (standards.size <= MOST_SHARED))]


def off_standard(offered: Table, kept: Table, solution: Solution, top: float) -> float | None:
    """A standard that is off on every unit. The fit either dropped it unit by unit, or bent to it."""
    standards = solution.shared.basis.standards
    readers, keepers = ((table.x[table.used][:, None] == standards).sum(axis=0) for table in (offered, kept))
    blamed = (readers - keepers > 1) & (readers - keepers > BLAMED_SHARE * readers)
    if blamed.any():
        return float(standards[blamed][0])
    return 0.0 if _has_bright_blank(kept, solution) else _kink(kept, solution, top)


def _has_bright_blank(table: Table, solution: Solution) -> bool:
    """The cluster's signal falls from the blank to the first standard, and then climbs as it should."""
    x = np.unique(table.x[table.used])[:3]
    if not solution.variances[OFFSET] or x.size < 3 or x[0] != 0:
        return False
    blank, first, second = _consensus(table, solution, x)[0]
    is_clear = blank - first > CLEAR_SD * solution.typical_noise(x[:1])[0] ** 0.5
    return bool(is_clear and second - first > HEALTHY_SLOPE * (x[2] - x[1]))


def _kink(table: Table, solution: Solution, top: float) -> float | None:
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

    evidence += np.repeat(FLEXIBLE.log_prior, USUAL_ERRORS.size)

    miss, width = pull / tightness, GROSS_ERROR * leverage + tightness**-0.5
    as_usual = (np.log(tightness / (2 * np.pi)) - pull * miss) / 2
    as_gross = evidence[:, None] - as_usual - np.log(np.pi * width * (1 + (miss / width) ** 2))
    log_odds = np.logaddexp.reduce(as_gross) - np.logaddexp.reduce(evidence) + np.log(PRIOR_ODDS)
    worst = int(np.argmax(np.where(x < top, log_odds, -np.inf)))
    if (
        log_odds[worst] < np.log(LEAST_ODDS)
        or abs(miss[np.argmax(as_gross[:, worst]), worst]) < LEAST_ERROR * leverage[worst]
    ):
        return None
    return float(x[worst])


def _is_plainly_smooth(solution: Solution) -> bool:
    """Then the costly search would find nothing."""
    wiggles = solution.shared.coefficients[4 : solution.shared.basis.prior_sd.size]
    return bool(solution.variances[STANDARDS] < 0.01**2 and np.abs(wiggles).max(initial=0) < 0.001)


def _consensus(table: Table, solution: Solution, x: Array) -> tuple[Array, Array]:
    """The average unit's signal at each standard, unsmoothed, and its variance."""
    belief, gain = posterior_of(table, solution).at(table.x), solution.state.gain[:, None]
    weight = (table.count * gain**2 / belief.noise)[..., None] * (table.x[..., None] == x)
    total = weight.sum(axis=(0, 1))
    residual = np.tensordot((table.y - belief.mean) / gain, weight, 2) / total
    return solution.shared.at(x).value + residual, 1 / total
