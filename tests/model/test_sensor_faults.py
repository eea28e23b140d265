"""A broken sensor gets no curve, and one that is merely different gets its own."""

import numpy as np
import pytest
import simulated
from model_helpers import error, fitted, od, reading_vials, worst_miss

from pioreactor_calibration_shrinkage.model import Unfittable

BROKEN = {
    "stuck": lambda y: np.full_like(y, y.mean()),
    "reversed": lambda y: y[::-1],
    "clipped": lambda y: np.minimum(y, y[2]),
    "erratic": lambda y: y[[4, 0, 6, 1, 5, 2, 3]] + y * 0.6,
    "weak": lambda y: y / 12 + y.max() / 60 * np.array([-1, 1, -1, 1, -1, 1, 0]),
    "oversized": lambda y: y * 1000,
}


@pytest.mark.parametrize("units", [3, 8])
@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_sensor_gets_no_curve_and_spoils_no_other(fault, units):
    cluster = od(standards=(6,) * units)
    x, y = cluster.histories[0][0]
    cluster.histories[0][0] = (x, BROKEN[fault](y))
    fit = fitted(cluster)
    assert (fit.faults, sorted(fit.units)) == ({0: fault}, list(range(1, units)))
    assert error(cluster, fit) < 3


@pytest.mark.parametrize("family", sorted(simulated.FAMILIES.keys() - {"turning"}))
@pytest.mark.parametrize("others", [2, 4, 15])
def test_one_standard_cannot_vouch_for_a_far_out_scale(others, family):
    for seed in range(4):
        cluster = od(seed, standards=(1,) + (6,) * others, family=family)
        cluster.histories[0][0][0][0] /= 10
        assert fitted(cluster).faults == {0: "unconfirmed"}


def test_a_bright_two_vial_unit_gets_its_curve_where_no_decimal_explains_it():
    labels = [0, 0.1, 0.25, 0.5, 0.8, 1.2, 1.6]
    cluster = reading_vials(0, labels, labels, gains=[5, 1, 1, 1, 1, 1])
    cluster.histories[0][0] = tuple(each[[0, -1]] for each in cluster.histories[0][0])
    assert worst_miss(cluster, fitted(cluster), 0, 0.2, 1.5) < 0.1


@pytest.mark.parametrize("seed", range(16))
def test_a_wild_sensor_among_few_full_units_does_not_make_the_rest_look_reversed(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0.2, 0.5, 7)
    truths = [lambda x, a=a: 11 + a * np.exp(-6 * (x - 0.2)) for a in rng.lognormal(0.8, 0.4, 7)]
    histories = [[(x, truth(x) + rng.normal(0, 0.1, 7))] for truth in truths]
    histories[0][0][1][:] += rng.uniform(0, 10, 7) * (rng.random(7) < 0.6) + 4 * (x == x[-1])
    histories[3:] = [[(x[[0, -1]], y[[0, -1]])] for ((x, y),) in histories[3:]]
    assert fitted(simulated.Cluster("od90", histories, truths, x)).units.keys() >= {3, 4, 5, 6}


def test_a_lone_sound_unit_is_not_pooled_with_a_broken_one():
    cluster = od(standards=(6, 6))
    cluster.histories[1][0][1][:] = 0.3
    with pytest.raises(Unfittable) as refusal:
        fitted(cluster)
    assert refusal.value.faults == {1: "stuck"}


@pytest.mark.parametrize("seed", range(5))
def test_a_dim_but_healthy_sensor_gets_its_curve(seed):
    labels = [0, 0.1, 0.25, 0.5, 0.8, 1.2, 1.6]
    cluster = reading_vials(seed, labels, labels, gains=[1 / 6, 1, 1, 1, 1, 1])
    fit = fitted(cluster)
    assert (fit.faults, fit.suspects) == ({}, ())
    assert worst_miss(cluster, fit, 0, 0.2, 1.5) < 0.06


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("times", [1 / 8, 8])
def test_a_pump_on_other_tubing_keeps_its_own_rate(seed, times):
    cluster = simulated.pumps(np.random.default_rng(seed), 6)
    seconds, ml = cluster.histories[0][0]
    cluster.histories[0][0] = (seconds / times, ml)
    rate = fitted(cluster).units[0].curve.y_at(np.array(1.0))
    assert rate == pytest.approx(times * ml.sum() / seconds.sum(), rel=0.03)


def test_volumes_that_were_weighed_as_a_loss_are_named():
    cluster = simulated.pumps(np.random.default_rng(0), 4)
    cluster.histories[2][0][1][:] *= -1
    assert fitted(cluster).faults == {2: "negative"}
