import numpy as np
import pytest
from histories import FOLLOW, Scenario, clusters, score_follow
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.stats import multivariate_normal

from pioreactor_calibration_shrinkage.history import Series, find_drift, follow
from pioreactor_calibration_shrinkage.history.smoothing import Sizes, smooth


def series_of(*histories, variance=1e-4):
    unit = np.repeat(np.arange(len(histories)), [len(each) for each in histories])
    days = np.concatenate([21.0 * np.arange(len(each)) for each in histories])
    return Series(unit, days, np.concatenate(histories), np.full(unit.size, variance))


@pytest.mark.parametrize(
    ("name", "bar"),
    [
        ("noisy operators", 1.75),
        ("wear", 1.1),
        ("steps of 5%", 1.1),
        ("botched", 1.5),
        ("new medium 20%", 1.4),
        ("new medium 8%, last", 1.3),
        ("3 visits", 1.05),
        ("2 units", 1.1),
    ],
)
def test_history_beats_the_last_calibration_with_honest_intervals(name, bar):
    ratio, coverage, _ = score_follow(FOLLOW[name], draws=60)
    assert ratio >= bar
    assert 0.85 <= coverage <= 0.96


def test_intervals_allow_for_small_steps_at_the_last_calibration():
    ratio, coverage, _ = score_follow(FOLLOW["steps of 10%, last"], draws=150)
    assert ratio >= 1 and coverage >= 0.83


@pytest.mark.parametrize("name", ["walk 8%, careful", "2 visits, careful, wear", "2 visits, careful, walk"])
def test_history_does_no_harm_where_it_cannot_help(name):
    assert score_follow(FOLLOW[name], draws=60)[0] >= 0.95


@pytest.mark.parametrize("error", [0.03, 0.1])
def test_the_operators_error_is_found_despite_steps_and_wear(error):
    assert score_follow(Scenario(operator_error=error, wear=0.01), draws=15)[2] == pytest.approx(
        error, rel=0.2
    )


def test_between_steps_the_model_is_generalised_least_squares():
    rng, vague = np.random.default_rng(0), 100.0  # the variance of a first level
    time, value = np.sort(rng.uniform(0, 9, (7, 3)), axis=0), rng.normal(0, 0.03, (7, 3))
    noise, walk, mean_wear, spread = rng.uniform(2e-4, 6e-4, (7, 3)), 1e-4, 4e-4, 1e-4
    elapsed = np.diff(time, axis=0)[..., None]
    sizes = Sizes(*np.array([0, walk, mean_wear, spread, 0])[:, None])

    def smoothed(value):
        return smooth(
            np.diff(value, axis=0)[..., None],
            elapsed,
            noise[..., None],
            walk * elapsed,
            sizes,
            np.zeros(3, bool),
        )

    times, same_unit, found = time.ravel(), np.tile(np.eye(3), (7, 7)), smoothed(value)
    signal = np.outer(times, times) * (mean_wear + spread * same_unit)
    signal += same_unit * (vague + walk * np.minimum.outer(times, times))
    covariance = signal + np.diag(noise.ravel())
    weights = np.linalg.solve(covariance, signal[-3:].T).T
    assert value[-1] + found.correction[:, 0] == pytest.approx(weights @ value.ravel(), abs=1e-6)
    assert found.variance[:, 0] == pytest.approx(
        np.diag(signal[-3:, -3:] - weights @ signal[:, -3:]), rel=1e-4
    )
    differences = np.kron(np.diff(np.eye(7), axis=0), np.eye(3))
    normal = multivariate_normal(cov=differences @ covariance @ differences.T)
    assert found.log_weight.item() - 9 * np.log(2 * np.pi) == pytest.approx(
        normal.logpdf(differences @ value.ravel())
    )

    jump = np.outer(np.arange(7) > 3, [0, 0.05, 0])
    score, information, reach = found.score[3, 1], found.information[3, 1], found.reach[3, 1]
    stepped = smoothed(value - jump)
    assert stepped.log_weight - found.log_weight == pytest.approx(0.05 * score - 0.05**2 * information / 2)
    assert stepped.correction[1] - found.correction[1] == pytest.approx(0.05 * reach)


@pytest.mark.parametrize("histories", [([0.1], [0.2]), ([0.1], [0.0, 0.05, 0.2])])
def test_with_hardly_any_repeats_nothing_is_assumed(histories):
    found = follow(series_of(*histories), None)
    assert (found.level.tolist(), found.variance.tolist(), found.operator_error) == (
        [0.1, 0.2],
        [1e-4] * 2,
        0,
    )


def test_a_given_error_is_used_as_it_is():
    found = follow(series_of([0.1], [0.0, 0.04]), 0.05)
    assert found.operator_error == 0.05
    assert (found.level[0], found.variance[0]) == pytest.approx((0.1, 0.0026))
    assert 0.015 < found.level[1] < 0.035


def test_each_unit_may_have_an_error_of_its_own():
    values = np.random.default_rng(0).normal(0, [[0.001]] * 3 + [[0.08]] * 9, (12, 6))
    found = follow(series_of(*values, [0.1], [0.1]), np.array([0] * 3 + [np.nan] * 10 + [0.2]))
    assert found.operator_error == pytest.approx(0.08, rel=0.2)
    spread = np.sqrt(found.variance)
    assert spread[:3].max() < 0.015 and spread[3:12].min() > 0.025
    assert spread[12:] == pytest.approx([0.08, 0.2], rel=0.2)


@pytest.mark.parametrize("error", [-0.1, np.inf, np.array([0.1, -1])])
def test_a_senseless_error_is_refused(error):
    with pytest.raises(ValueError, match="operator's error"):
        follow(series_of([0.1], [0.2]), error)


def test_a_last_step_is_believed_and_a_botch_is_not():
    steady = [[0.0, 0.01, -0.01, 0.0, 0.01, 0.0]] * 4
    found = follow(series_of([0, 0, 0, 0, 0, -0.3], [0, 0, 0, 0, 2.3, 0], *steady), None)
    assert found.level[:2] == pytest.approx([-0.3, 0], abs=0.01)


def test_one_failing_tube_is_not_held_to_the_others():
    values = np.random.default_rng(0).normal(0, 0.02, (60, 8))
    values[0] = -0.03 * np.arange(8)
    assert follow(series_of(*values), None).level[0] == pytest.approx(-0.21, abs=0.015)
    assert find_drift(series_of(*values), None).units[0].verdict == "wearing"


def test_the_clock_the_scale_and_the_order_of_units_change_nothing():
    rng = np.random.default_rng(0)
    histories = [rng.normal(0, 0.03, count) for count in (3, 9, 1, 6, 2)]
    first, other = follow(series_of(*histories), None), series_of(*histories[::-1])
    second = follow(replace(other, days=3 * other.days + 2e4, value=other.value + 1), None)
    assert second.level[::-1] - 1 == pytest.approx(first.level, abs=1e-7)
    assert second.variance[::-1] == pytest.approx(first.variance, rel=1e-5)


def test_history_helps_when_all_dates_are_alike():
    (cluster,) = clusters(Scenario(units=40), 1, 0)
    series = replace(cluster.series, days=np.zeros(320))
    own, ours = (
        np.abs(each - cluster.truth).mean()
        for each in (series.value[series.last], follow(series, None).level)
    )
    assert ours < own / 1.4


CALIBRATION = st.tuples(
    st.sampled_from([0, 1e-4, 1, 30, 3000]),
    st.floats(-5, 5) | st.sampled_from([0, 0.01]),
    st.sampled_from([0, 1e-4, 1]),
    st.sampled_from([0, 0, 0, np.nan]),
)


@pytest.mark.filterwarnings("error")
@settings(deadline=None, derandomize=True, max_examples=150)
@given(
    st.lists(st.lists(CALIBRATION, min_size=1, max_size=7), min_size=1, max_size=5),
    st.sampled_from([None, 0, 0.1]),
)
def test_any_series_gives_finite_answers(histories, operator_error):
    gaps, value, variance, undated = np.concatenate(histories).astype(float).T
    series = Series(
        np.repeat(np.arange(len(histories)), list(map(len, histories))),
        gaps.cumsum() + undated,
        value,
        variance,
    )
    found, drift = follow(series, operator_error), find_drift(series, operator_error)
    assert np.isfinite([found.level, found.variance]).all() and (found.variance > 0).all()
    assert drift.operator_error == found.operator_error
    assert all(np.isfinite(each.wear.rate) for each in drift.units if each.wear)


@pytest.mark.parametrize(
    ("unit", "days", "value"),
    [
        ([0, 2], [0, 1], [0, 0]),
        ([0, 0], [1, 0], [0, 0]),
        ([0, 0], [0, 1], [0, np.nan]),
        ([0, 0], [0, np.inf], [0, 0]),
    ],
)
def test_a_malformed_series_is_refused(unit, days, value):
    with pytest.raises(ValueError, match=r"sorted|finite"):
        Series(np.array(unit), np.array(days, float), np.array(value, float), np.ones(2))
