import evidence as benchmark
import fitted
import numpy as np
import pytest
import simulated


def test_the_advice_beats_a_random_choice():
    rng = np.random.default_rng(7)
    draws = [
        benchmark.chosen_and_random(simulated.od(rng, (8,) * 8, family="falling"), rng) for _ in range(6)
    ]
    _, advised, random = np.mean(draws, axis=0).T
    assert (advised < random).all()


@pytest.mark.parametrize("name", ["typical", "operator 5%", "s-shaped"])
def test_the_error_that_a_new_unit_is_told_to_expect_is_the_true_one(name):
    (make, options), rng, pairs = benchmark.CLUSTERS[name], np.random.default_rng(3), []
    for _ in range(6):
        cluster = make(rng)
        true = benchmark.reported_and_true(cluster, options)
        expected = fitted.fit(cluster, **options).next_vials().new_unit.error_percent
        pairs.append([(expected[count], true[count][2]) for count in (1, 2, 3)])
    expected, true = np.mean(pairs, axis=0).T
    assert expected == pytest.approx(true, rel=0.35)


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
