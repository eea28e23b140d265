import fitted
import numpy as np
import pytest
import simulated

from pioreactor_calibration_shrinkage.checks import sensitivity


@pytest.mark.parametrize("make", [simulated.od, simulated.stirrers])
def test_the_path_is_what_would_be_written_at_that_lambda(make):
    cluster = make(np.random.default_rng(0))
    chosen, pulled = (fitted.fit(cluster, lambda_a=pull) for pull in (None, 1))
    found, x = chosen.sensitivity(), cluster.probes
    [step] = [each for each in found.lambda_a.sweep if each.lambda_a == 1]
    old, new = chosen.curves[step.most_moved], pulled.curves[step.most_moved]
    ratio = new.read(old.signal(x)).value / x if chosen.words.reads_x else new.signal(x) / old.signal(x)
    assert step.change_percent == pytest.approx(100 * np.abs(ratio - 1).mean(), rel=0.3)


@pytest.mark.parametrize("options", [{}, {"operator_error": 10}, {"lambda_a": 1}])
@pytest.mark.parametrize("noise", [0.003, 0.03])
def test_the_preview_says_of_the_pull_what_the_command_does(options, noise):
    fit = fitted.fit(simulated.od(np.random.default_rng(0), noise=noise, operator_error=0.1), **options)
    glance, full = fit.evidence.sensitivity, fit.sensitivity().lambda_a
    assert glance.moves_percent == pytest.approx(full.moves_percent, abs=0.3)
    assert glance.on_plateau == full.on_plateau == (not options)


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
    monkeypatch.setattr(sensitivity, "MOST_LEFT_OUT_SINGLY", tried_singly)
    found = fitted.fit(simulated.od(np.random.default_rng(3), (1, 1, 1, 1, 1, 1, 1, 9, 1))).sensitivity()
    assert found.most_influential == found.todo[0].unit == "unit08"
    assert found.units["unit08"].without_it.most_moved != "unit08"
