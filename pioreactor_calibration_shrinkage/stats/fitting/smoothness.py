"""Weighing the forms of the shared curve by the evidence, with the units' variances as they stand."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Array
from ..table import Table
from .basis import Basis
from .forms import Forms
from .model import STANDARDS, response_to_shared
from .solver import Solution, working_signal

# Weighed along with the form: either can explain a kink, but a polynomial then rings between standards.
STANDARDS_SD = np.array([0.003, 0.015, 0.06])
STANDARDS_LOG_PRIOR = np.array([0.0, -0.5, -1.0])
MOST_AVERAGED = 40
SHARES_OF_RANGE = np.r_[np.linspace(0, 1, 40), np.geomspace(0.001, 0.2, 20)]


class _Contest(Struct, frozen=True):
    bases: list[Basis]  # one per warp
    products: Array  # past the units' terms, of every basis's polynomials, the standards and the signal
    standards_sd: Array
    evidence: Array  # (standards_sd, warps, priors)


def best_form(table: Table, solution: Solution, forms: Forms) -> tuple[Solution, Basis]:
    """The likeliest basis, and the solution with the standards' variance that goes with it."""
    contest = _contest(table, solution, forms, STANDARDS_SD if solution.variances[STANDARDS] else np.zeros(1))
    standards, warp, prior = np.unravel_index(np.argmax(contest.evidence), contest.evidence.shape)
    variances = solution.variances.copy()
    variances[STANDARDS] = contest.standards_sd[standards] ** 2
    basis = replace(contest.bases[warp], prior_sd=np.trim_zeros(forms.prior_sds[prior], "b"))
    return replace(solution, variances=variances), basis


def averaged_over_forms(table: Table, solution: Solution, forms: Forms) -> Solution:
    """The fit with its shared curve averaged over the likely forms, whose differences widen its error."""
    contest = _contest(table, solution, forms, np.sqrt(solution.variances[[STANDARDS]]))
    likeliest = np.argsort(contest.evidence, axis=None)[::-1][:MOST_AVERAGED]
    _, warps, priors = np.unravel_index(likeliest, contest.evidence.shape)
    weights = np.exp(contest.evidence.ravel()[likeliest] - contest.evidence.max())
    weights /= weights.sum()

    basis, size, standards = solution.shared.basis, forms.prior_sds.shape[1], solution.shared.leverage.size
    shared_columns = np.tile(len(contest.bases) * size + np.arange(standards), (warps.size, 1))
    columns = np.hstack([warps[:, None] * size + np.arange(size), shared_columns])
    sds = np.hstack([forms.prior_sds[priors], np.full(shared_columns.shape, contest.standards_sd[0])])
    gram = contest.products[columns[:, :, None], columns[:, None, :]] * sds[:, :, None] * sds[:, None, :]
    roots = sds[..., None] * np.linalg.inv(np.linalg.cholesky(gram + np.eye(sds.shape[1]))).swapaxes(1, 2)
    means = roots @ (roots.swapaxes(1, 2) @ contest.products[columns, -1, None])

    x = basis.low + (basis.high - basis.low) * SHARES_OF_RANGE
    to_own_basis = np.linalg.pinv(basis.polynomials(x)) @ np.array([b.polynomials(x) for b in contest.bases])
    both = np.concatenate([means, roots], axis=2)
    both[:, :size] = to_own_basis[warps] @ both[:, :size]
    mean = weights @ both[..., 0]
    both[..., 0] -= mean
    spread = (both * np.sqrt(weights)[:, None, None]).swapaxes(1, 2).reshape(-1, mean.size)
    root = np.asarray(np.linalg.qr(spread, mode="r")).T
    return replace(solution, shared=replace(solution.shared, coefficients=mean), root_covariance=root)


def _contest(table: Table, solution: Solution, forms: Forms, standards_sd: Array) -> _Contest:
    bases = [replace(solution.shared.basis, warp=warp, prior_sd=forms.prior_sds[0]) for warp in forms.warps]
    products = _products(table, solution, bases)
    blocks = np.arange(len(bases) * forms.prior_sds.shape[1]).reshape(len(bases), -1)
    standards, variances = slice(blocks.size, -1), standards_sd[:, None, None] ** 2

    among = variances * products[standards, standards] + np.eye(solution.shared.leverage.size)
    left = products - variances * products[:, standards] @ np.linalg.solve(among, products[standards])
    of_standards = (products[-1, -1] - left[:, -1, -1] - np.linalg.slogdet(among)[1]) / 2
    of_standards += STANDARDS_LOG_PRIOR[: standards_sd.size]
    of_forms = _log_evidence(
        left[:, blocks[:, :, None], blocks[:, None, :]], left[:, blocks, -1], forms.prior_sds
    )
    return _Contest(bases, products, standards_sd, of_forms + forms.log_prior + of_standards[:, None, None])


def _log_evidence(gram: Array, moment: Array, prior_sds: Array) -> Array:
    """Of each leading index of `gram` and `moment` with each prior, up to a constant."""
    scaled = gram[..., None, :, :] * (prior_sds[:, :, None] * prior_sds[:, None, :]) + np.eye(
        prior_sds.shape[1]
    )
    pull = moment[..., None, :] * prior_sds
    explained = (pull * np.linalg.solve(scaled, pull[..., None])[..., 0]).sum(axis=-1)
    return (explained - np.linalg.slogdet(scaled)[1]) / 2


def _products(table: Table, solution: Solution, bases: list[Basis]) -> Array:
    rows, curve = solution.factor(table), solution.shared
    shared, ends = curve.at(table.x), curve.ends
    values = np.hstack([basis.polynomials(np.append(table.x, ends.design.x)) for basis in bases])
    columns, end_columns = (
        np.concatenate([polynomials, profile.design.bumps * curve.leverage], axis=-1)
        for polynomials, profile in ((values[:-2].reshape(*table.x.shape, -1), shared), (values[-2:], ends))
    )
    response = response_to_shared(columns, end_columns, solution.state.effects) * rows.root_weight[..., None]
    both = np.concatenate([response, working_signal(table, shared, ends, rows)[..., None]], axis=2)
    # As a sum of squares: subtracting what the terms take would leave only rounding error on precise data.
    taken = rows.standard_effects(both)
    reduced = np.concatenate([both - rows.terms @ taken, taken], axis=1).reshape(-1, both.shape[2])
    return reduced.T @ reduced
