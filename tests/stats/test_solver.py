"""The solver against programs that we did not write, and in its limiting cases."""

import warnings

import numpy as np
import pytest
import simulated
from msgspec.structs import replace
from scipy.optimize import least_squares

from pioreactor_calibration_shrinkage.stats.fitting import effects, model, penalties
from pioreactor_calibration_shrinkage.stats.fitting.basis import Basis, Warp
from pioreactor_calibration_shrinkage.stats.fitting.fit import fit_pool
from pioreactor_calibration_shrinkage.stats.fitting.forms import UNPENALISED
from pioreactor_calibration_shrinkage.stats.fitting.solver import first_guess, solve
from pioreactor_calibration_shrinkage.stats.problem import Settings, Unfittable
from pioreactor_calibration_shrinkage.stats.table import Table


def cluster(seed=0, **options):
    return simulated.od(np.random.default_rng(seed), **{"shape_sd": 0.0, "blank_sd": 0.0} | options)


def core(readings, lambda_a, degree=3):
    return fit_pool(readings, Settings(model="scale", degree=degree, lambda_a=lambda_a))


@pytest.mark.parametrize("lambda_a", [0.05, 1.0, 30.0])
def test_the_core_model_is_the_minimum_that_a_general_optimiser_finds(lambda_a):
    cohort = core(cluster().readings(), lambda_a).whole.cohort
    table, solution = cohort.table, cohort.solution
    root_weight, units = solution.factor(table).root_weight, table.x.shape[0]

    def residuals(parameters):
        scales, polynomial = parameters[:units], parameters[units:]
        misfit = (table.y - scales[:, None] * np.polyval(polynomial, table.x)) * root_weight
        return np.r_[misfit.ravel(), (scales - 1) / solution.variances[model.SCALE] ** 0.5]

    best = least_squares(residuals, np.r_[np.ones(units), 0, 0, 1, 0], xtol=1e-14, ftol=1e-14).x
    assert solution.converged
    assert 1 + solution.state.effects[:, model.SCALE] == pytest.approx(best[:units], abs=1e-4)
    assert solution.shared.at(table.x).value == pytest.approx(np.polyval(best[units:], table.x), abs=1e-4)


@pytest.mark.parametrize("name", ["auto", "scale"])
@pytest.mark.parametrize(("lambda_a", "share"), [(0, 0), (1, 0.5), (3, 0.75), (1e12, 1)])
def test_a_typical_unit_moves_lambda_over_one_plus_lambda_of_the_way(name, lambda_a, share):
    units = fit_pool(cluster().readings(), Settings(model=name, lambda_a=lambda_a)).units.values()
    moved = [(unit.own_scale - unit.scale) / (unit.own_scale - 1) for unit in units]
    assert np.median(moved) == pytest.approx(share, abs=0.02)


def test_with_no_penalty_exact_scales_are_recovered():
    x, scales = np.linspace(0, 2, 6), [0.7, 1.0, 1.6]
    histories = [[(x, scale * (0.1 + x - 0.15 * x**2))] for scale in scales]
    fit = core(simulated.Cluster("od90", histories, [], x).readings(), 0, degree=2)
    for unit, scale in enumerate(scales):
        curve = fit.units[unit].curve
        assert curve.y == pytest.approx(scale * (0.1 + curve.x - 0.15 * curve.x**2), rel=1e-5)


def test_with_a_huge_penalty_every_unit_gets_one_curve():
    curves = [unit.curve.y for unit in core(cluster().readings(), 1e12).units.values()]
    assert np.ptp(curves, axis=0).max() < 1e-6 * np.ptp(curves)


def test_the_degree_comes_from_the_data():
    degrees = {
        family: fit_pool(cluster(family=family, noise=0.01).readings(), Settings(model="scale")).whole.degree
        for family in ("straight", "s-shaped")
    }
    assert degrees["straight"] <= 2 < degrees["s-shaped"]


def test_a_degree_that_the_standards_cannot_support_is_refused():
    with pytest.raises(Unfittable, match="--degree"):
        core(cluster(standards=[3] * 4).readings(), None, degree=4)


@pytest.mark.parametrize("name", ["auto", "scale"])
def test_the_units_of_x_and_y_and_the_order_of_readings_change_nothing(name):
    readings = cluster(3, shape_sd=0.05, blunders=0.3).readings()
    order = np.random.default_rng(1).permutation(readings.x.size)
    other = replace(
        readings,
        x=250 * readings.x[order],
        y=readings.y[order] / 400,
        calibration=readings.calibration[order],
    )
    first, second = (fit_pool(each, Settings(model=name)) for each in (readings, other))
    assert first.units.keys() == second.units.keys()
    for unit, fit in first.units.items():
        assert second.units[unit].curve.x == pytest.approx(250 * fit.curve.x)
        assert second.units[unit].curve.y == pytest.approx(fit.curve.y / 400, rel=1e-5)


def test_variances_and_shrunken_effects_agree_with_mixedlm(monkeypatch):
    """With our priors and heavy tails off, a line with a random scale and offset is their model too."""
    mixed = pytest.importorskip("statsmodels.regression.mixed_linear_model")
    monkeypatch.setattr(penalties, "PRIOR_SD", 1e3)
    monkeypatch.setattr(penalties, "SETTLED", 1e-8)
    monkeypatch.setattr(effects, "NOISE_PRIOR_WEIGHT", 1e9)
    monkeypatch.setattr(effects, "SHAPE_PRIOR_WEIGHT", 1e9)
    rng = np.random.default_rng(4)
    x = np.tile(np.linspace(0, 1, 8), (30, 1))
    y = rng.normal(1, 0.08, (30, 1)) * x + rng.normal(0, 0.03, (30, 1)) + rng.normal(0, 0.03, x.shape)
    table = Table(x, y, np.ones_like(x))
    line = Basis(low=0, high=1, warp=Warp(), prior_sd=np.full(2, UNPENALISED), standards=np.empty(0))
    names = ["scale_above_blank", "offset", "noise_floor"]
    ours = solve(table, first_guess(table, line, np.isin(model.SOURCES, names)))

    design = np.column_stack([x.ravel(), np.ones(x.size)])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it calls any variance below 0.01 a boundary
        theirs = mixed.MixedLM(y.ravel(), design, np.repeat(np.arange(30), 8), design).fit(
            free=mixed.MixedLMParams.from_components(np.ones(2), np.eye(2))
        )
    sources = [model.SOURCES.index(name) for name in names]
    size = ours.factor(table).raw_terms[0, -1, sources[:2]]  # of the two terms at x = 1
    assert ours.variances[sources] * np.r_[size**2, 1] == pytest.approx(
        np.r_[np.diag(theirs.cov_re), theirs.scale], rel=0.02
    )
    their_effects = np.array([theirs.random_effects[unit] for unit in range(30)])
    # The scales' mean is free in their model. In ours it trades against the shared slope.
    our_effects = ours.state.effects[:, sources[:2]] * size
    assert our_effects - our_effects.mean(axis=0) == pytest.approx(their_effects, abs=1e-3)
