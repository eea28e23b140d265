from itertools import combinations, pairwise

import numpy as np
import pytest
import ruptures
from statsmodels.datasets import nile

from pioreactor_calibration_shrinkage.stats.changes.linear_range import linear_range
from pioreactor_calibration_shrinkage.stats.changes.segments import (
    LevelCost,
    LineCost,
    default_beta,
    segment,
    trace,
)


def every_segmentation(x, y, weights, degree):
    """The cost of each admissible set of change points, by numpy's own least squares."""

    def cost(start, end):
        if end - start <= degree:
            return np.inf
        part = slice(start, end)
        fit = np.polyfit(x[part], y[part], degree, w=np.sqrt(weights[part]))
        return weights[part] @ (y[part] - np.polyval(fit, x[part])) ** 2

    costs = {pair: cost(*pair) for pair in combinations(range(y.size + 1), 2)}
    return {
        changes: sum(costs[pair] for pair in pairwise([0, *changes, y.size]))
        for count in range(y.size)
        for changes in combinations(range(1, y.size), count)
    }


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("seed", range(5))
def test_search_and_path_match_brute_force(seed, degree):
    rng = np.random.default_rng(seed)
    x, y, weights = np.sort(rng.random(9)), rng.normal(0, 2, 9).cumsum(), rng.uniform(0.5, 2, 9)
    cost = LineCost(x, y, weights) if degree else LevelCost(y, weights)
    costs, path = every_segmentation(x, y, weights, degree), trace(cost)
    edges = [bound * factor for bound in path.bounds[1:-1] for factor in (0.999, 1.001)]
    for beta in [*np.geomspace(0.01, 1000, 20), *edges]:
        best = min(costs, key=lambda changes: costs[changes] + beta * len(changes))
        assert segment(cost, beta).changes == path.at(beta).changes == best
        assert path.at(beta).cost == pytest.approx(costs[best], abs=1e-7)


@pytest.mark.parametrize("beta", [2, 8, 30])
def test_agrees_with_ruptures(beta):
    rng, x, ones = np.random.default_rng(beta), np.arange(45.0), np.ones(45)
    y = np.repeat([0.0, 4.0, 1.0], 15) + rng.normal(size=45)
    levels = ruptures.Pelt(model="l2", min_size=1, jump=1).fit(y).predict(pen=beta)
    assert [*segment(LevelCost(y, ones), beta).changes, 45] == levels
    lines = ruptures.Dynp(model="linear", min_size=3, jump=1).fit(np.column_stack([y, x, ones]))
    ours = segment(LineCost(x, y, ones, shortest=3), beta / 2).changes
    assert ours and [*ours, 45] == lines.predict(n_bkps=len(ours))


def test_the_nile_drops_after_1898():
    data = nile.load_pandas().data
    flow = data["volume"].to_numpy()
    path, beta = trace(LevelCost(flow, np.full(100, 2 / np.diff(flow).var()))), default_beta(100)
    (change,) = path.at(beta).changes
    assert data["year"][change - 1] == 1898
    assert path.survival(change, beta)[1] > 5 * beta


def test_a_change_survives_exactly_its_range():
    rng = np.random.default_rng(1)
    cost = LevelCost(np.repeat([0.0, 6.0, 3.0], 6) + rng.normal(size=18), np.ones(18))
    path = trace(cost)
    assert len(path.at(3).changes) >= 2
    for change in path.at(3).changes:
        low, high = path.survival(change, 3)
        assert all(change in segment(cost, beta).changes for beta in np.linspace(low + 1e-6, high - 1e-6, 20))
        assert change not in segment(cost, high + 1e-6).changes


def test_a_far_origin_changes_nothing():
    x, ones = np.arange(12.0), np.ones(12)
    y = 5 * np.abs(x - 5.5)
    assert segment(LineCost(x + 1e9, y + 1e9, ones), 5).changes == (6,)


def test_points_at_one_x_stay_together():
    x = np.repeat(np.arange(4.0), 2)
    changes = segment(LineCost(x, np.array([0.0, 0, 0, 50, 50, 50, 50, 50]), np.ones(8)), 1).changes
    assert changes and all(change % 2 == 0 for change in changes)


def test_a_constant_has_no_changes_at_any_beta():
    assert trace(LevelCost(np.ones(6), np.ones(6))).bounds == (0, np.inf)


@pytest.mark.parametrize("beta", [-1, np.nan, np.inf])
def test_a_senseless_beta_is_refused(beta):
    with pytest.raises(ValueError, match="beta"):
        segment(LevelCost(np.ones(3), np.ones(3)), beta)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("knee", [2, 5, 8])
def test_the_linear_range_ends_at_the_knee(knee, sign):
    x = np.repeat(np.arange(10.0), 2)
    found = linear_range(x, sign * (1 + 2 * x - np.maximum(x - knee, 0)), 0.02)
    assert (found.verdict, found.end, found.beyond) == ("bends", knee, knee + 1)
    assert (found.slope, found.intercept) == pytest.approx((2 * sign, sign))


def test_straight_curved_and_too_few_are_told_apart():
    x = np.arange(8.0)
    assert linear_range(x, 3 * x, 0.1).verdict == "straight"
    assert linear_range(x, np.sqrt(x), 0.001).verdict == "curved"
    assert linear_range(np.repeat(x[:3], 4), np.repeat(x[:3], 4), 0.1).verdict == "too few"


def test_less_noise_shows_a_gradual_bend_sooner():
    x = np.linspace(0, 2, 21)
    assert linear_range(x, np.tanh(x), 0.002).end < linear_range(x, np.tanh(x), 0.03).end
