"""The solver against textbook formulas on whole dense matrices, and against a general optimiser."""

import numpy as np
import pytest
from model_helpers import fitted, od, reading_vials
from scipy.linalg import block_diag
from scipy.optimize import least_squares

from pioreactor_calibration_shrinkage.model.belief import scaled_belief
from pioreactor_calibration_shrinkage.model.learning import Solution
from pioreactor_calibration_shrinkage.model.terms import (
    NOISE,
    OPERATOR,
    PRIOR_LOG_VARIANCE,
    PRIOR_SD,
    SOURCE_OF_TERM,
    VIALS,
)
from pioreactor_calibration_shrinkage.model.unknowns import Design, Linearised

LABELS = np.array([0, 0.1, 0.25, 0.5, 0.8, 1.2, 1.6])


def cluster(seed):
    return reading_vials(seed, LABELS, LABELS * np.random.default_rng(seed).lognormal(0, 0.04, 7), units=5)


def converged(solution):
    for _ in range(30):
        solution = Solution.after_sweep(solution.table, solution.design, solution.shared, solution.rows)
    return solution


def loadings(model, solution):
    """Takes independent standard normals, for p, the vials and every unit's effects, to all signals."""
    units = block_diag(*(model.terms @ solution.sweep.step.roots))
    return np.hstack([np.vstack(model.columns) * solution.shared.prior_sd, units])


@pytest.mark.parametrize("settings", [{}, {"operator_error": 0.05}, {"lambda_a": 1.0}])
def test_the_default_model_gives_the_conditional_normal(settings):
    solution = converged(fitted(cluster(0), **settings)._groups[-1].solution)
    shared, rows, x = solution.shared, solution.rows, np.linspace(0.03, 0.97, 6)
    read = Linearised.about(solution.design, shared, rows)
    true = Linearised.about(Design.at(x[None], shared, vials=False), shared, rows)
    true.terms[..., OPERATOR] = 0
    seen, wanted = loadings(read, solution), loadings(true, solution)
    gain = wanted @ seen.T @ np.linalg.inv(seen @ seen.T + np.diag(read.noise.sum(axis=2).ravel()))
    mean = true.base.ravel() + gain @ (solution.table.y - read.base).ravel()
    left = wanted - gain @ seen
    variance = (left**2).sum(axis=1) + gain**2 @ read.noise.sum(axis=2).ravel()

    belief = scaled_belief(solution, np.arange(5), x, 1.0)
    assert belief.mean.ravel() == pytest.approx(mean, abs=1e-5)
    assert belief.sd.ravel() == pytest.approx(np.sqrt(variance), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_no_variance_can_be_moved_to_make_the_readings_much_likelier(seed):
    solution = converged(fitted(cluster(seed))._groups[-1].learnt)
    shared, model = solution.shared, solution.sweep.step.model
    seen, count = loadings(model, solution), shared.coefficients.size
    source = np.r_[np.full(count, -1), np.full(shared.standards.size, VIALS), np.tile(SOURCE_OF_TERM, 5)]

    def log_posterior(change):
        covariance = seen * np.exp(np.append(change, 0))[source] @ seen.T
        covariance += np.diag((model.noise @ np.exp(change[NOISE])).ravel())
        prior = (np.log(shared.variances) + change - PRIOR_LOG_VARIANCE) / PRIOR_SD
        misses = (solution.table.y - model.base).ravel()
        return (
            -(np.linalg.slogdet(covariance)[1] + misses @ np.linalg.solve(covariance, misses) + prior @ prior)
            / 2
        )

    moves = np.eye(shared.variances.size)
    gains = np.array(
        [[log_posterior(size * move) for move in moves] for size in (-3, -1, 1, 3)]
    ) - log_posterior(0 * moves[0])
    assert gains.max() < 0.25 and gains[3].max() < 0


@pytest.mark.parametrize("lambda_a", [0.1, 3.0])
def test_the_core_model_minimises_its_penalised_squares(lambda_a):
    group = fitted(od(), model="scale", degree=3, lambda_a=lambda_a)._groups[-1]
    solution = converged(group.solution)
    x, y, weight = solution.table.x, solution.table.y, solution.sweep.step.whiten
    penalty = np.sqrt(lambda_a / group.typical_variance)

    def misses(unknowns):
        scales, polynomial = unknowns[4:], np.polynomial.Chebyshev(unknowns[:4], [0, 1])
        squares = (weight * (y - scales[:, None] * polynomial(x))).ravel()
        return np.r_[squares, penalty * (scales - 1), unknowns[:4] / solution.shared.shape.root[0, 0]]

    best = least_squares(misses, np.r_[0.5, 0.5, 0, 0, np.ones(8)], xtol=1e-14, ftol=1e-14).x
    assert 1 + solution.rows.effects[:, 1] == pytest.approx(best[4:], abs=1e-6)
    assert solution.shared.curve(x[0])[0] == pytest.approx(
        np.polynomial.Chebyshev(best[:4], [0, 1])(x[0]), abs=1e-6
    )
