from itertools import combinations, pairwise

import numpy as np
import pytest
import ruptures
from statsmodels.datasets import nile

from pioreactor_calibration_shrinkage.history import linear_range
from pioreactor_calibration_shrinkage.history.segments import (
    default_beta,
    level_cost,
    line_cost,
    segment,
    trace,
)


def every_segmentation(x, y, weights, degree):
    """The cost of each set of change points, by numpy's own least squares."""

    def cost(start, end):
        if end - start <= degree:
            return 0.0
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
    cost = line_cost(x, y, weights) if degree else level_cost(y, weights)
    costs, path = every_segmentation(x, y, weights, degree), trace(cost)
    edges = [bound * factor for bound in path.bounds[1:-1] for factor in (0.999, 1.001)]
    for beta in [*np.geomspace(0.01, 1000, 20), *edges]:
        least = min(total + beta * len(changes) for changes, total in costs.items())
        for found in segment(cost, beta), path.at(beta):
            assert found.cost == pytest.approx(costs[found.changes], abs=1e-7)
            assert found.penalised(beta) == pytest.approx(least)


@pytest.mark.parametrize("beta", [2, 8, 30])
def test_agrees_with_ruptures(beta):
    rng, ones = np.random.default_rng(beta), np.ones(45)
    y = np.repeat([0.0, 4.0, 1.0], 15) + rng.normal(size=45)
    levels = ruptures.Pelt(model="l2", min_size=1, jump=1).fit(y).predict(pen=beta)
    assert [*segment(level_cost(y, ones), beta).changes, 45] == levels


def test_the_nile_drops_after_1898():
    data = nile.load_pandas().data
    flow = data["volume"].to_numpy()
    path, beta = trace(level_cost(flow, np.full(100, 2 / np.diff(flow).var()))), default_beta(100)
    (change,) = path.at(beta).changes
    assert data["year"][change - 1] == 1898
    assert path.survival(change, beta)[1] > 5 * beta


def test_a_change_survives_exactly_its_range():
    rng = np.random.default_rng(1)
    cost = level_cost(np.repeat([0.0, 6.0, 3.0], 6) + rng.normal(size=18), np.ones(18))
    path = trace(cost)
    assert len(path.at(3).changes) >= 2
    for change in path.at(3).changes:
        low, high = path.survival(change, 3)
        assert all(change in segment(cost, beta).changes for beta in np.linspace(low + 1e-6, high - 1e-6, 20))
        assert change not in segment(cost, high + 1e-6).changes


def test_a_far_origin_changes_nothing():
    x, ones = np.arange(12.0), np.ones(12)
    y = 5 * np.abs(x - 5.5)
    assert segment(line_cost(x + 1e9, y + 1e9, ones), 5).changes == (6,)


def test_a_constant_has_no_changes_at_any_beta():
    assert trace(level_cost(np.ones(6), np.ones(6))).bounds == (0, np.inf)


@pytest.mark.parametrize("beta", [-1, np.nan, np.inf])
def test_a_senseless_beta_is_refused(beta):
    with pytest.raises(ValueError, match="beta"):
        segment(level_cost(np.ones(3), np.ones(3)), beta)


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
