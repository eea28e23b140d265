"""What the full model does for simulated clusters: gains, slips, broken units, kinds and repeats."""

import numpy as np
import pytest
import simulated
from msgspec.structs import replace

from pioreactor_calibration_shrinkage.stats.fitting.fit import fit_pool
from pioreactor_calibration_shrinkage.stats.problem import Settings, Unfittable


def od(seed=0, standards=(6,) * 8, **options):
    return simulated.od(np.random.default_rng(seed), standards, **options)


def fitted(cluster, **settings):
    return fit_pool(cluster.readings(), Settings(**settings))


def error(cluster, fit, units=None):
    return np.mean([cluster.error(unit, fit.units[unit].curve.x_at) for unit in units or fit.units])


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
    assert (fit.units[0].own_scale, fit.units[0].scale) == (None, pytest.approx(1))
    assert fit.units[0].curve.sd[-1] > 4 * fit.units[1].curve.sd[-1]


def test_the_curve_stops_where_the_signal_turns_over():
    cluster = od(standards=(10,) * 6, family="turning", noise=0.01)
    fit = fitted(cluster)
    x = np.linspace(0, cluster.histories[0][0][0].max(), 500)
    for unit, result in fit.units.items():
        assert result.curve.x[-1] == pytest.approx(x[cluster.truths[unit](x).argmax()], rel=0.12)
    assert {suspect.kind for suspect in fit.suspects} == {"past_turn"}
    assert error(cluster, fit) < 1.5


def slip(kind, x, y):
    match kind:
        case "a tenth":
            x[2] /= 10
        case "ten times":
            x[0] *= 10
        case "swap":
            y[[2, 3]] = y[[3, 2]]
        case "bubble":
            y[1] *= 1.5
        case "blank":
            y[-1] = 1.2 * y[-2]


@pytest.mark.parametrize("own_vials", [False, True])
@pytest.mark.parametrize(
    ("made", "named", "vials"),
    [
        ("a tenth", "decimal", [2]),
        ("ten times", "decimal", [0]),
        ("swap", "swap", [2, 3]),
        ("bubble", "stray", [1]),
        ("blank", "bright_blank", [6]),
    ],
)
def test_a_slip_is_named_and_does_no_harm(made, named, vials, own_vials):
    cluster = od(own_vials=own_vials)
    clean = fitted(cluster)
    x, y = cluster.histories[0][0]
    meant = x[vials[0]]
    slip(made, x, y)
    fit = fitted(cluster)
    [suspect] = fit.suspects
    assert (clean.suspects, suspect.kind, suspect.unit, sorted(suspect.readings)) == ((), named, 0, vials)
    assert named != "decimal" or suspect.fits_x == pytest.approx(meant)
    assert error(cluster, fit) < 1.3 * error(cluster, clean)


def test_a_reading_that_the_user_trusts_is_kept():
    cluster = od()
    slip("bubble", *cluster.histories[0][0])
    readings = cluster.readings()
    fit = fit_pool(replace(readings, trusted=np.arange(readings.x.size) == 1), Settings())
    assert not any(1 in suspect.readings for suspect in fit.suspects)
    assert fit.whole.cohort.table.used[0].all()


def test_one_bad_read_of_a_vial_is_dropped_alone():
    cluster = od()
    for history in cluster.histories:
        history[0] = tuple(np.repeat(values, 3) for values in history[0])
    cluster.histories[0][0][1][4] *= 1.6
    assert [(s.kind, s.readings) for s in fitted(cluster).suspects] == [("reread", (4,))]


@pytest.mark.parametrize(("vial", "really"), [(3, 0.7), (3, 1.3), (8, None)])
def test_a_standard_that_is_off_on_every_unit_is_blamed_on_no_unit(vial, really):
    cluster = od(standards=(8,) * 8, noise=0.02)
    for [(x, y)], truth in zip(cluster.histories, cluster.truths, strict=True):
        y[vial] = truth(x[vial] * really) if really else 1.3 * y[vial - 1]
    fit = fitted(cluster)
    assert [(s.kind, s.x, s.dropped) for s in fit.suspects] == [("standard", (x[vial],), True)] * 8
    assert error(cluster, fit) < 2


BROKEN = {
    "stuck": lambda y: np.full_like(y, y.mean()),
    "reversed": lambda y: y[::-1],
    "clipped": lambda y: np.minimum(y, y[2]),
    "erratic": lambda y: y[[4, 0, 6, 1, 5, 2, 3]] + y * 0.6,
    "weak": lambda y: y / 8,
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


@pytest.mark.parametrize("others", [2, 4, 15])
def test_one_standard_cannot_vouch_for_a_far_out_scale(others):
    cluster = od(standards=(1,) + (6,) * others)
    cluster.histories[0][0][0][0] /= 10
    assert fitted(cluster).faults == {0: "unconfirmed"}


def test_a_lone_sound_unit_is_not_pooled_with_a_broken_one():
    cluster = od(standards=(6, 6))
    cluster.histories[1][0][1][:] = 0.3
    with pytest.raises(Unfittable) as refusal:
        fitted(cluster)
    assert refusal.value.faults == {1: "stuck"}


def test_two_kinds_are_split_and_a_unit_that_could_be_either_is_given_to_neither():
    cluster = od(standards=(7,) * 10 + (1,), second_kind=2.2, noise=0.015, scale_sd=0.25, shape_sd=0.03)
    fit = fitted(cluster)
    assert [kind.units.tolist() for kind in fit.kinds] == [[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]]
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
        assert np.corrcoef(own, moved)[0, 1] > 0.9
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
        (lambda rng: simulated.pumps(rng), 25),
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
    flat = replace(noisy, y=noisy.y[-1] * np.tanh(5 * noisy.x / noisy.x[-1]))
    assert 0.2 < flat.usable_top / flat.x[-1] < 0.7


@pytest.mark.parametrize("ratio", [1.5, 2, 4])
def test_standards_far_past_the_peak_do_not_pass_for_noise(ratio):
    cluster, rng = od(standards=(8,) * 5, family="turning"), np.random.default_rng(1)
    x = np.r_[3 * cluster.histories[0][0][0].max() * ratio ** -np.arange(10.0), 0]
    for history, truth in zip(cluster.histories, cluster.truths, strict=True):
        history[0] = (x, truth(x * rng.lognormal(0, 0.01, x.size)))
    fit = fitted(cluster)
    assert fit.whole.shrinkage.lambda_a < 0.1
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
    """With the cluster's average shape, these two would be off by 8%."""
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 9)
    scales = (0.7, 0.85, 1.0, 1.15, 1.3, 0.75, 1.25)
    truths = [lambda x, a=a: a * (x + 0.3 * (a - 1) * np.sin(np.pi * x)) for a in scales]
    histories = [[(x, truth(x * rng.lognormal(0, 0.005, x.size)))] for truth in truths]
    histories[5:] = [[(x[[0, -1]], y[[0, -1]])] for [(_, y)] in histories[5:]]
    cluster = simulated.Cluster("od90", histories, truths, x[1:-1])
    assert error(cluster, fitted(cluster), [5, 6]) < 3
