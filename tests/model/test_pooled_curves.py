"""What the model does for simulated clusters: gains, ranges, kinds, repeats and intervals."""

import numpy as np
import pytest
import simulated
from model_helpers import error, fitted, od, worst_miss
from msgspec.structs import replace

from pioreactor_calibration_shrinkage.model import Settings, fit_pool


def joined_dots(cluster):
    """The error of straight lines between each unit's own points."""
    errors = []
    for unit, history in enumerate(cluster.histories):
        x, y = history[-1]
        errors.append(
            cluster.error(unit, lambda signal, x=x, y=y: np.interp(signal, np.sort(y), x[np.argsort(y)]))
        )
    return np.mean(errors)


@pytest.mark.parametrize("family", ["saturating", "hyperbolic", "s-shaped", "power", "straight", "falling"])
@pytest.mark.parametrize("log_spaced", [False, True])
def test_pooling_beats_each_units_own_points(family, log_spaced):
    clusters = [od(seed, family=family, log_spaced=log_spaced) for seed in range(3)]
    fits = [fitted(cluster) for cluster in clusters]
    assert all(fit.whole.converged and len(fit.units) == 8 and not fit.kinds for fit in fits)
    assert sum(map(error, clusters, fits)) < 0.9 * sum(map(joined_dots, clusters))


def test_a_pair_of_units_is_stable():
    clusters = [od(seed, (5, 5)) for seed in range(8)]
    assert max(error(cluster, fitted(cluster)) for cluster in clusters) < 4


@pytest.mark.parametrize("blank", [True, False])
def test_a_unit_with_one_standard_gets_the_clusters_shape_over_the_clusters_range(blank):
    cluster = od(standards=(8, 8, 8, 8), noise=0.01, shape_sd=0.02)
    x, y = cluster.histories[3][0]
    cluster.histories[3][0] = (x[[3, -1]], y[[3, -1]]) if blank else (x[[3]], y[[3]])
    fit = fitted(cluster)
    assert fit.units[3].curve.x[[0, -1]] == pytest.approx([0, x.max()])
    assert error(cluster, fit, [3]) < 3


def test_a_unit_with_no_readings_gets_the_average_curve_and_a_wide_interval():
    cluster = od()
    cluster.histories[0][0] = (np.empty(0), np.empty(0))
    fit = fitted(cluster)
    assert (fit.units[0].own_scale, fit.units[0].scale) == (None, pytest.approx(1, abs=1e-6))
    assert fit.units[0].curve.sd[-1] > 4 * fit.units[1].curve.sd[-1]


def test_the_curve_stops_where_the_signal_turns_over():
    cluster = od(standards=(10,) * 6, family="turning", noise=0.01)
    fit = fitted(cluster)
    x = np.linspace(0, cluster.histories[0][0][0].max(), 500)
    for unit, result in fit.units.items():
        assert result.curve.x[-1] == pytest.approx(x[cluster.truths[unit](x).argmax()], rel=0.12)
    assert {suspect.kind for suspect in fit.suspects} == {"past_turn"}
    assert error(cluster, fit) < 1.5


def test_two_kinds_are_split_and_a_unit_that_could_be_either_is_given_to_neither():
    cluster = od(standards=(7,) * 10 + (1,), second_kind=2.2, noise=0.015, scale_sd=0.25, shape_sd=0.03)
    fit = fitted(cluster)
    assert [list(kind.units) for kind in fit.kinds] == [[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]]
    assert fit.units[10].curve.sd.mean() > 3 * fit.units[0].curve.sd.mean()


@pytest.mark.parametrize("device", ["od", "pumps"])
def test_a_correct_operator_error_lowers_the_error_and_moves_extreme_units_most(device):
    before = after = 0
    for seed in range(6):
        if device == "od":
            cluster = od(seed, (6,) * 16, operator_error=0.15, scale_sd=0.08)
        else:
            cluster = simulated.pumps(np.random.default_rng(seed), 16, operator_error=0.15)
        trusting, wary = fitted(cluster), fitted(cluster, operator_error=0.15)
        before, after = before + error(cluster, trusting), after + error(cluster, wary)
        own, moved = np.array(
            [(unit.own_scale - 1, unit.own_scale - unit.scale) for unit in wary.units.values()]
        ).T
        assert own @ moved > 0.2 * own @ own
        assert trusting.whole.operator_error == 0
    assert after < 0.9 * before


def test_repeats_reveal_the_operators_error():
    cluster = od(visits=5, operator_error=0.08)
    fit = fitted(cluster)
    assert fit.whole.operator_error == pytest.approx(0.08, rel=0.3)
    last_only = simulated.Cluster("od90", [history[-1:] for history in cluster.histories], [], cluster.probes)
    assert error(cluster, fit) < 0.9 * error(cluster, fitted(last_only))


def test_a_step_at_the_last_calibration_is_followed():
    cluster = simulated.pumps(np.random.default_rng(2), visits=7, operator_error=0.02)
    seconds, ml = cluster.histories[0][-1]
    cluster.histories[0][-1] = (seconds / 1.3, ml)
    assert fitted(cluster).units[0].curve.y_at(np.array(1.0)) == pytest.approx(
        1.3 * cluster.truths[0](1), rel=0.06
    )


@pytest.mark.parametrize(
    ("make", "draws"),
    [
        (lambda rng: simulated.od(rng), 20),
        (lambda rng: simulated.od(rng, (5, 5)), 50),
        (lambda rng: simulated.od(rng, (8, 8, 8, 1, 1, 1, 1), family="hyperbolic"), 25),
        (lambda rng: simulated.pumps(rng), 80),
        (lambda rng: simulated.stirrers(rng), 20),
    ],
    ids=["typical", "pair", "sparse", "pumps", "stirring"],
)
def test_the_90_percent_interval_covers_85_to_95_percent(make, draws):
    covered = []
    for seed in range(draws):
        cluster = make(np.random.default_rng(seed))
        covered += [cluster.coverage(unit, fit.curve) for unit, fit in fitted(cluster).units.items()]
    assert 0.85 <= np.mean(covered) <= 0.95


def test_a_noisier_blank_raises_the_floor_and_a_flat_top_ends_the_usable_range():
    quiet, noisy = (fitted(od(noise=noise)).units[0].curve for noise in (0.002, 0.03))
    assert 0 < 2 * quiet.detection_floor < noisy.detection_floor < 0.05 * noisy.x[-1]
    assert noisy.usable_top == noisy.x[-1]
    y = noisy.y[-1] * np.tanh(5 * noisy.x / noisy.x[-1])
    flat = replace(noisy, y=y, mean=y)
    assert 0.2 < flat.usable_top / flat.x[-1] < 0.7


@pytest.mark.parametrize("ratio", [1.5, 2, 4])
def test_standards_far_past_the_peak_do_not_pass_for_noise(ratio):
    cluster, rng = od(standards=(8,) * 5, family="turning"), np.random.default_rng(1)
    x = np.r_[3 * cluster.histories[0][0][0].max() * ratio ** -np.arange(10.0), 0]
    for history, truth in zip(cluster.histories, cluster.truths, strict=True):
        history[0] = (x, truth(x * rng.lognormal(0, 0.01, x.size)))
    fit = fitted(cluster)
    assert fit.whole.lambda_a < 0.1
    assert error(cluster, fit) < 4


@pytest.mark.parametrize("family", ["saturating", "straight", "falling"])
def test_exact_readings_give_exact_curves(family):
    for seed in range(4):
        cluster = od(seed, (8,) * 6, family=family, noise=0)
        fit = fitted(cluster)
        assert (len(fit.units), fit.suspects) == (6, ())
        assert error(cluster, fit) < 0.1


def test_three_points_on_a_line_give_a_line():
    clusters = [od(seed, (2,) * 4, family="straight", noise=0.005) for seed in range(5)]
    assert sum(error(cluster, fitted(cluster)) for cluster in clusters) < 1.5 * sum(
        map(joined_dots, clusters)
    )


def test_a_shape_that_goes_with_the_scale_is_learnt_for_two_vial_units():
    """With the cluster's average shape, these two would be off by 12%."""
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 9)
    scales = (0.7, 0.85, 1.0, 1.15, 1.3, 0.75, 1.25)
    truths = [lambda x, a=a: a * (x + 0.3 * (a - 1) * np.sin(np.pi * x)) for a in scales]
    histories = [[(x, truth(x * rng.lognormal(0, 0.005, x.size)))] for truth in truths]
    histories[5:] = [[(x[[0, -1]], y[[0, -1]])] for [(_, y)] in histories[5:]]
    cluster = simulated.Cluster("od90", histories, truths, x[1:-1])
    assert error(cluster, fitted(cluster), [5, 6]) < 7


def test_each_unit_may_have_its_own_operator_error():
    cluster = od(standards=(6,) * 12, operator_error=0.1, noise=0.01)
    trusting = fitted(cluster)
    mixed = fitted(cluster, operator_error=0.1, unit_operator_errors={0: 0.0, 1: 0.0})
    moved = np.array([abs(mixed.units[unit].scale / trusting.units[unit].scale - 1) for unit in range(12)])
    assert moved[:2].max() < 0.01 and moved[2:].mean() > 0.025
    assert mixed.units[0].shrunk < 0.05 < 0.1 < mixed.units[2].shrunk


@pytest.mark.parametrize("model", ["auto", "scale"])
def test_lambda_a_is_the_share_of_the_way_to_the_average(model):
    cluster = od(standards=(6,) * 12, shape_sd=0.01, blank_sd=0.05)
    spreads = [
        np.std([unit.scale for unit in fitted(cluster, model=model, lambda_a=value).units.values()])
        for value in (0, 1, 1e6)
    ]
    assert spreads[1] / spreads[0] == pytest.approx(0.5, abs=0.1)
    assert spreads[2] < 1e-4


@pytest.mark.parametrize("degree", [None, 1, 3])
def test_the_core_model_gives_multiples_of_one_polynomial(degree):
    fit = fitted(od(), model="scale", degree=degree)
    first, second = fit.units[0], fit.units[1]
    assert first.curve.y / first.scale == pytest.approx(second.curve.y / second.scale)
    assert fit.whole.exact_degree == fit.whole.degree == (degree or fit.whole.degree)
    polynomial = np.polynomial.Polynomial.fit(first.curve.x, first.curve.y, fit.whole.degree)
    assert polynomial(first.curve.x) == pytest.approx(first.curve.y)


def test_the_units_of_x_and_y_and_the_order_of_the_readings_change_nothing():
    readings = od(blunders=0.3).readings()
    order = np.random.default_rng(0).permutation(readings.x.size)
    other = replace(
        readings,
        x=1000 * readings.x[order],
        y=-readings.y[order] / 50,
        calibration=readings.calibration[order],
    )
    first, second = (fit_pool(each, Settings()).units[3].curve for each in (readings, other))
    assert (second.x / 1000, -50 * second.y) == (pytest.approx(first.x), pytest.approx(first.y, rel=1e-4))


def test_a_transmittance_over_three_decades_is_fitted_in_logs():
    rng, x = np.random.default_rng(0), np.r_[0, np.geomspace(0.1, 4, 8)]
    truths = [lambda x, a=a: a * np.exp(-2.5 * x / (1 + 0.1 * x)) for a in rng.lognormal(8, 0.3, 6)]
    histories = [[(x, truth(x) * rng.lognormal(0, 0.02, x.size))] for truth in truths]
    cluster = simulated.Cluster("od90", histories, truths, np.linspace(0.2, 3.8, 10))
    fit = fitted(cluster)
    assert fit.whole.log_y and error(cluster, fit) < 1.5


def test_the_standards_need_not_start_at_a_blank():
    cluster = od(standards=(7,) * 6)
    cluster.histories[:] = [[(x[:-1], y[:-1])] for [(x, y)] in cluster.histories]
    fit = fitted(cluster)
    low, high = np.sort(cluster.histories[0][0][0])[[0, -1]]
    assert fit.units[0].curve.x[0] == pytest.approx(low)
    assert max(worst_miss(cluster, fit, unit, low, high) for unit in range(6)) < 0.06


@pytest.mark.parametrize("seed", range(4))
def test_a_dip_near_the_blank_gets_a_curve_with_a_floor_above_it(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1.4, 12) ** 1.5
    truths = [lambda x, dip=dip: 60 - 9 * x**1.5 - dip * np.exp(-x / 0.08) for dip in np.linspace(0, 1.5, 10)]
    histories = [[(x, truth(x) + rng.normal(0, 0.04, x.size))] for truth in truths]
    cluster = simulated.Cluster("od90", histories, truths, np.linspace(0.5, 1.6, 10))
    fit = fitted(cluster)
    assert len(fit.units) == 10 and error(cluster, fit) < 1.5
    assert fit.units[9].curve.detection_floor > max(0.25, 2 * fit.units[0].curve.detection_floor)


def test_two_standards_give_a_line():
    curve = fitted(od(standards=(1,) * 12)).units[0].curve
    line = np.interp(curve.x, curve.x[[0, -1]], curve.y[[0, -1]])
    assert np.abs(curve.y - line).max() < 0.01 * np.ptp(line)


@pytest.mark.parametrize("seed", range(6))
def test_a_sensor_that_saturates_early_has_no_wild_stretch_between_its_standards(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, 12)
    truths = [lambda x, a=a: 3 - a * x / (x + 0.1) for a in rng.lognormal(0, 0.2, 8)]
    histories = [[(x, truth(x * rng.lognormal(0, 0.02, 12)) + rng.normal(0, 0.01, 12))] for truth in truths]
    fit = fitted(simulated.Cluster("od90", histories, truths, x))
    assert len(fit.units) == 8 and max(unit.curve.sd.max() for unit in fit.units.values()) < 0.15


@pytest.mark.parametrize("fall", [0.12, 0.3, 0.55])
def test_the_scale_of_a_signal_that_falls_from_a_large_offset_is_the_size_of_its_fall(fall):
    rng, x, gains = np.random.default_rng(0), np.linspace(0, 1, 7), np.linspace(0.85, 1.15, 8)
    truths = [lambda x, gain=gain: 60 * (1 - fall * gain * x / (0.6 + 0.4 * x)) for gain in gains]
    histories = [[(x, truth(x) + rng.normal(0, 0.02, x.size))] for truth in truths]
    fit = fitted(simulated.Cluster("od90", histories, truths, x))
    scales = np.array([fit.units[unit].scale for unit in range(8)])
    assert fit.whole.log_y and scales / scales.mean() == pytest.approx(gains, abs=0.03)
