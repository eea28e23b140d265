"""Refits, newcomers, beliefs and series: what the checks are built on."""

import numpy as np
import pytest
import simulated
from model_helpers import fitted, od, reading_vials
from msgspec.structs import replace

from pioreactor_calibration_shrinkage.model import Settings, fit_pool

LABELS = np.array([0, 0.1, 0.25, 0.5, 0.8, 1.2, 1.6])
NOTHING = (np.empty(0), np.empty(0))


def largest_gap(first, second):
    """Between two curves, as a share of the reading."""
    x = np.linspace(0.1, 1, 10) * first.x[-1]
    return np.abs(second.x_at(first.y_at(x)) / x - 1).max()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("held_out", ["standard", "unit"])
def test_a_refit_forgets_what_is_held_out(seed, held_out):
    readings = reading_vials(seed, LABELS, LABELS, units=8).readings()
    out = readings.x == 0.5 if held_out == "standard" else readings.calibration == 0
    spoilt = replace(readings, y=np.where(out, readings.y * (1 + 0.2 * readings.x), readings.y))
    refit, afresh = fit_pool(spoilt, Settings()).refit(~out), fit_pool(readings.only(~out), Settings())
    assert not refit.kept[out].any()
    assert max(largest_gap(refit.units[unit].curve, afresh.units[unit].curve) for unit in range(8)) < 0.004


@pytest.mark.parametrize("settings", [Settings(lambda_a=2), Settings(degree=2), Settings(operator_error=0.1)])
def test_a_refit_at_other_settings_is_the_fit_at_those(settings):
    readings = od().readings()
    refit = fit_pool(readings, Settings()).refit(np.ones(readings.x.size, bool), settings)
    assert largest_gap(refit.units[2].curve, fit_pool(readings, settings).units[2].curve) < 0.004


def test_each_reading_of_a_newcomer_brings_it_closer():
    errors = np.zeros(3)
    for seed in range(6):
        cluster = od(seed, noise=0.01, shape_sd=0.15)
        [(x, y)] = cluster.histories.pop()
        fits = fitted(cluster).newcomers([(x[vials], y[vials]) for vials in ([], [0], [0, 4, 6])])
        errors += [cluster.error(7, each.curve.x_at) for each in fits]
    assert errors[0] > 2 * errors[1] > 3 * errors[2]


def test_a_belief_foretells_what_one_more_reading_will_do():
    cluster = od()
    fit, x = fitted(cluster), cluster.probes
    before = fit.newcomer_belief([NOTHING], x)
    covariance = before.root[0] @ before.root[0].T
    foretold = np.diag(covariance) - covariance[8] ** 2 / (covariance[8, 8] + before.noise[0, 8] ** 2)
    after = fit.newcomer_belief([(x[[8]], before.mean[0, [8]])], x)
    assert after.sd[0] == pytest.approx(foretold**0.5, rel=0.15)
    member = fit.belief(3, fit.units[3].curve.x)
    assert member.sd[0] == pytest.approx(fit.units[3].curve.sd)


def test_the_series_has_every_calibration_even_of_a_lone_or_stuck_unit():
    cluster = simulated.pumps(np.random.default_rng(0), 3, visits=4)
    cluster.histories[1][-1][1][:] /= 100
    fit = fitted(cluster)
    assert fit.faults == {1: "stuck"} and fit.series_calibrations.tolist() == list(range(12))
    assert fit.series.value[7] < fit.series.value[6] - 2
    del cluster.histories[1:]
    cluster.histories[0][-1][1][:] *= 1.3
    series = fit_pool(cluster.readings(), Settings(), fewest_units=1).series
    rates = [ml.sum() / seconds.sum() for seconds, ml in cluster.histories[0]]
    assert np.diff(series.value) == pytest.approx(np.diff(np.log(rates)), abs=0.01)
