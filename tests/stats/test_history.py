import numpy as np
import pytest
from histories import FOLLOW, Scenario, clusters, score_follow
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.stats import multivariate_normal

from pioreactor_calibration_shrinkage.stats.changes import tracking
from pioreactor_calibration_shrinkage.stats.changes.drift import find_drift, outlook
from pioreactor_calibration_shrinkage.stats.changes.history import Series, follow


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
    ],
)
def test_history_beats_the_last_calibration_with_honest_intervals(name, bar):
    ratio, coverage, _ = score_follow(FOLLOW[name], draws=60)
    assert ratio >= bar
    assert 0.85 <= coverage <= 0.96


@pytest.mark.parametrize("error", [0.03, 0.1])
def test_the_operators_error_is_found_despite_steps_and_wear(error):
    assert score_follow(Scenario(operator_error=error, wear=0.01), draws=15)[2] == pytest.approx(
        error, rel=0.2
    )


def test_without_events_the_filter_is_generalised_least_squares(monkeypatch):
    monkeypatch.setattr(tracking, "BOTCH_RATE", 0.0)
    rng = np.random.default_rng(0)
    series = Series(
        np.zeros(7, int), np.sort(rng.uniform(0, 99, 7)), rng.normal(0, 0.03, 7), np.full(7, 2e-4)
    )
    setting = tracking.Settings(*np.array([0.02, 0.01, 0.005, 0, 0.1, 0])[:, None, None])
    belief, log_likelihood = tracking.track(tracking.Course.of(series, (), 0.0), setting, -0.01)
    time = series.elapsed.cumsum()
    signal = 0.01**2 * np.minimum.outer(time, time) + 0.005**2 * np.outer(time, time)
    covariance, residual = signal + np.diag(series.noise(0.02)), series.value + 0.01 * time
    vague = 100.0  # the variance of the first level
    weights = np.linalg.solve(covariance + vague, signal[-1] + vague)
    assert belief.level.item() == pytest.approx(weights @ residual - residual[-1], abs=1e-6)
    assert belief.level_variance.item() == pytest.approx(
        signal[-1, -1] + vague - weights @ (signal[-1] + vague), rel=1e-4
    )
    differences = np.diff(np.eye(7), axis=0)
    density = multivariate_normal(cov=differences @ covariance @ differences.T).logpdf(differences @ residual)
    assert log_likelihood.item() == pytest.approx(density)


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


def test_a_last_step_is_believed_and_a_botch_is_not():
    steady = [[0.0, 0.01, -0.01, 0.0, 0.01, 0.0]] * 4
    found = follow(series_of([0, 0, 0, 0, 0, -0.3], [0, 0, 0, 0, 2.3, 0], *steady), None)
    assert found.level[:2] == pytest.approx([-0.3, 0], abs=0.01)


def test_one_failing_tube_is_not_held_to_the_others():
    values = np.random.default_rng(0).normal(0, 0.02, (60, 8))
    values[0] = -0.03 * np.arange(8)
    assert follow(series_of(*values), None).level[0] == pytest.approx(-0.21, abs=0.015)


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
)


@pytest.mark.filterwarnings("error")
@settings(deadline=None, derandomize=True, max_examples=150)
@given(
    st.lists(st.lists(CALIBRATION, min_size=1, max_size=7), min_size=1, max_size=5),
    st.sampled_from([None, 0, 0.1]),
)
def test_any_series_gives_finite_answers(histories, operator_error):
    gaps, value, variance = np.concatenate(histories).astype(float).T
    series = Series(
        np.repeat(np.arange(len(histories)), list(map(len, histories))), gaps.cumsum(), value, variance
    )
    found, drift = follow(series, operator_error), find_drift(series, operator_error)
    assert np.isfinite([found.level, found.variance]).all() and (found.variance > 0).all()
    assert drift.operator_error == found.operator_error
    assert all(np.isfinite(each.expected_percent) for each in outlook(drift, 1e5) if each)


@pytest.mark.parametrize(
    ("unit", "days", "value"),
    [([0, 2], [0, 1], [0, 0]), ([0, 0], [1, 0], [0, 0]), ([0, 0], [0, 1], [0, np.nan])],
)
def test_a_malformed_series_is_refused(unit, days, value):
    with pytest.raises(ValueError, match=r"sorted|finite"):
        Series(np.array(unit), np.array(days, float), np.array(value, float), np.ones(2))
