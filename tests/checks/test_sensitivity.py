import fitted
import numpy as np
import pytest
import simulated

from pioreactor_calibration_shrinkage.stats.checks import alternatives
from pioreactor_calibration_shrinkage.stats.checks.lambda_path import lambda_path


@pytest.mark.parametrize("make", [simulated.od, simulated.pumps, simulated.stirrers])
def test_the_path_is_what_a_refit_at_that_lambda_gives(make):
    cluster = make(np.random.default_rng(0))
    subject, other = fitted.subject(cluster), fitted.subject(cluster, lambda_a=1.0).fitted.model
    probes = subject.probes
    path = lambda_path(subject.fitted.model, probes, subject.use)
    refitted = [
        subject.use.misses(other.units[unit].curve.x, other.units[unit].curve.y, x, y).mean()
        for unit, x, y in zip(probes.units, probes.x, probes.y, strict=True)
    ]
    assert np.abs(refitted).max() > 0.03
    assert path.changes[path.lambdas == 1][0] == pytest.approx(refitted, abs=0.002)


def test_a_strong_pull_is_off_the_plateau_and_costs_accuracy():
    cluster = simulated.od(np.random.default_rng(1))
    free, pulled = (fitted.fit(cluster, lambda_a=pull).sensitivity() for pull in (None, 3))
    assert free.lambda_a.on_plateau and free.lambda_a.chosen <= free.lambda_a.plateau[1] < 1
    assert not pulled.lambda_a.on_plateau and pulled.lambda_a.plateau[1] < 1
    strongest = free.lambda_a.sweep[-1].held_out
    assert min(strongest.percent, pulled.chosen_held_out.percent) > 2 * free.chosen_held_out.percent


def test_a_straight_line_through_a_bent_curve_is_off_the_plateau():
    cluster = simulated.od(np.random.default_rng(2), (9,) * 6, noise=0.01)
    free, straight = (
        fitted.fit(cluster, model="scale", degree=degree).sensitivity().degree for degree in (None, 1)
    )
    assert free.on_plateau and free.plateau[0] > 1
    assert not straight.on_plateau


@pytest.mark.parametrize("tried_singly", [36, 3])
def test_the_only_full_calibration_is_the_one_that_the_others_lean_on(tried_singly, monkeypatch):
    monkeypatch.setattr(alternatives, "MOST_LEFT_OUT_SINGLY", tried_singly)
    found = fitted.fit(simulated.od(np.random.default_rng(3), (1, 1, 1, 1, 1, 1, 1, 9, 1))).sensitivity()
    assert found.most_influential == found.todo[0].unit == "unit08"
    assert found.units["unit08"].without_it.most_moved != "unit08"
