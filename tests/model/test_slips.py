"""Slips, in one reading or in a standard that all units share, are named and do no harm."""

import numpy as np
import pytest
import simulated
from model_helpers import error, fitted, od, reading_vials, worst_miss
from msgspec.structs import replace

from pioreactor_calibration_shrinkage.model import Settings, fit_pool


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
    assert fit.kept.all() and fit.refit(np.arange(readings.x.size) != 20).kept[1]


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
    assert [(s.kind, pytest.approx(s.x)) for s in fit.suspects] == [("standard", (x[vial],))] * 8
    assert error(cluster, fit) < 2.5


LABELS = [0, 0.1, 0.25, 0.5, 0.8, 1.2, 1.6]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("times", [2, 3])
@pytest.mark.parametrize("vial", [2, 4, 5])
def test_a_dense_standard_is_not_taken_for_a_turn(seed, times, vial):
    cluster = reading_vials(seed, LABELS, np.where(np.arange(7) == vial, times, 1) * LABELS)
    fit = fitted(cluster)
    assert [s.x for s in fit.whole.standards if s.off] == [pytest.approx(LABELS[vial])]
    assert [s.kind for s in fit.suspects] == ["standard"] * 6 and not fit.whole.standards_disagree
    assert max(worst_miss(cluster, fit, unit, 0.1, 1.5) for unit in range(6)) < 0.06


@pytest.mark.parametrize("seed", range(5))
def test_uneven_dilutions_refuse_no_unit(seed):
    labels = np.array([0, 0.1, 0.25, 0.45, 0.7, 1, 1.2, 1.5, 1.9, 2.3, 2.6, 3])
    cluster = reading_vials(seed, labels, labels * np.r_[np.ones(6), 0.47, 0.7, 0.72, np.ones(3)], units=8)
    fit = fitted(cluster)
    assert [s.x for s in fit.whole.standards if s.off] == pytest.approx([1.2, 1.5, 1.9])
    assert max(worst_miss(cluster, fit, unit, 0.1, 0.7) for unit in range(8)) < 0.08


@pytest.mark.parametrize("seed", range(5))
def test_zigzag_labels_give_smooth_curves_and_are_said_to_disagree(seed):
    contents = np.array([0, 0.1, 0.17, 0.27, 0.42, 0.65, 1.0, 1.6])
    fit = fitted(reading_vials(seed, contents * np.tile([1.25, 1], 4), contents))
    assert (
        fit.whole.standards_disagree
        and not fitted(reading_vials(seed, contents, contents)).whole.standards_disagree
    )
    for unit in fit.units.values():
        slope = np.diff(unit.curve.y) / np.diff(unit.curve.x)
        assert (slope / np.minimum.accumulate(slope)).max() < 1.15
        low, high = unit.curve.reading_interval(unit.curve.y_at(np.array(0.5)))
        assert high - low > 0.1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("read", "named"), [(0, "dropout"), (0.4, "reread")])
def test_a_bad_read_is_left_out_even_as_one_of_two(seed, read, named):
    cluster = reading_vials(seed, LABELS, LABELS)
    for unit, [(x, y)] in enumerate(cluster.histories):
        vials = np.repeat([0, 3, 6] if unit < 2 else range(7), 2)
        cluster.histories[unit] = [
            (x[vials], y[vials] + np.random.default_rng(unit).normal(0, 1e-4, vials.size))
        ]
    for unit in (0, 1):
        cluster.histories[unit][0][1][-1] *= read
    fit = fitted(cluster)
    assert [(s.kind, s.readings) for s in fit.suspects] == [(named, (5,)), (named, (11,))]
    assert np.flatnonzero(~fit.kept).tolist() == [5, 11]
    assert max(worst_miss(cluster, fit, unit, 0.1, 1.5) for unit in (0, 1)) < 0.06


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("vials", [(0, 1), (0, 6), (5, 6)])
def test_a_swap_at_either_end_is_no_broken_sensor(seed, vials):
    cluster = reading_vials(seed, LABELS, LABELS)
    y = cluster.histories[0][0][1]
    y[list(vials)] = y[list(vials)[::-1]]
    fit = fitted(cluster)
    assert [(s.kind, s.readings) for s in fit.suspects] == [("swap", vials)]
    assert worst_miss(cluster, fit, 0, 0.2, 1.5) < 0.06


def test_a_trusted_reading_past_the_turn_is_reported():
    readings = od(standards=(10,) * 6, family="turning", noise=0.01).readings()
    fit = fit_pool(replace(readings, trusted=np.arange(readings.x.size) == 0), Settings())
    assert not fit.kept[0] and [s.kind for s in fit.suspects if 0 in s.readings] == ["past_turn"]


@pytest.mark.parametrize("seed", range(3))
def test_mistyped_labels_do_not_bend_the_curve_of_a_class_with_three_vials(seed):
    cluster = reading_vials(seed, [0, 0.4, 1], [0, 0.4, 1], units=9)
    for unit, (vial, typed) in enumerate([(2, 0.1), (2, 0.05), (1, 4)]):
        cluster.histories[unit][0][0][vial] = typed
    fit = fitted(cluster)
    assert [(s.unit, s.x) for s in fit.suspects] == [(0, (0.1,)), (1, (0.05,)), (2, (4,))]
    assert max(worst_miss(cluster, fit, unit, 0.2, 1) for unit in range(9)) < 0.06


@pytest.mark.parametrize("seed", range(3))
def test_a_slip_in_one_of_two_doses_moves_no_other_pump(seed):
    cluster = simulated.pumps(np.random.default_rng(seed), 5)
    cluster.histories[:] = [[(x[[0, -1]], y[[0, -1]])] for [(x, y)] in cluster.histories]
    clean = fitted(cluster)
    cluster.histories[0][0][1][0] *= 10
    fit = fitted(cluster)
    assert np.flatnonzero(~fit.kept).tolist() == [0]
    assert error(cluster, fit, [1, 2, 3, 4]) < error(cluster, clean, [1, 2, 3, 4]) + 0.5
