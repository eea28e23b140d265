import evidence as benchmark
import fitted
import numpy as np
import pytest
import simulated

from pioreactor_calibration_shrinkage.stats.checks.design import plan, unmeasured
from pioreactor_calibration_shrinkage.stats.fitting.posterior import posterior_of
from pioreactor_calibration_shrinkage.stats.table import Table


def test_the_advice_beats_a_random_choice():
    rng = np.random.default_rng(7)
    draws = [
        benchmark.chosen_and_random(simulated.od(rng, (8,) * 8, family="falling"), rng) for _ in range(6)
    ]
    _, advised, random = np.mean(draws, axis=0).T
    assert (advised < random).all()


def test_the_error_after_a_vial_is_that_of_a_unit_which_has_it():
    """With the shared curve known, since the plan also lets a vial teach it."""
    subject = fitted.subject(simulated.od(np.random.default_rng(0), (8,) * 40))
    group, candidates = subject.fitted.model.whole, subject.grid[subject.fitted.model.whole.grid.anchors]
    allowed, empty = np.ones((1, candidates.size), dtype=bool), unmeasured(group, 1)
    first = plan(group, empty, subject.use, candidates, allowed)
    x = candidates[first.picks[:, :2]] / group.cohort.frame.x_unit
    has_two = posterior_of(Table(x, empty.at(x).mean, np.ones((1, 2))), empty.solution)
    then = plan(group, has_two, subject.use, candidates, allowed)
    assert then.errors[0, 0] == pytest.approx(first.errors[0, 2], rel=0.05)
    assert (np.diff(first.errors) < 0).all()


def test_the_sparse_unit_gains_most_and_is_not_sent_back_to_its_own_vials():
    cluster = simulated.od(np.random.default_rng(1), (8, 8, 1, 8))
    found = fitted.fit(cluster).next_vials()
    assert found.gains_most == "unit03"
    assert not set(found.units["unit03"].standards) & set(cluster.histories[2][0][0])
    assert set(found.new_unit.standards) <= set(cluster.histories[0][0][0])


def test_no_number_of_vials_takes_away_an_error_of_the_whole_calibration():
    cluster = simulated.od(np.random.default_rng(2), noise=0.005, operator_error=0.08)
    trusting, wary = (fitted.fit(cluster, operator_error=error).next_vials().new_unit for error in (0, 8))
    assert trusting.error_percent[-1] < 1.5 < 3 < wary.error_percent[-1]
