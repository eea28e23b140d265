"""Measure `follow` and `find_drift` on simulated pump histories.

python benchmarks/histories.py [--only follow|drift|range|cost] [--draws N] [--seed N]
"""

from __future__ import annotations

import argparse
import time
import timeit
import tracemalloc
import zlib
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from pioreactor_calibration_shrinkage.history import Series, find_drift, follow, linear_range

Z_90 = 1.645


@dataclass(frozen=True)
class Scenario:
    """Sizes are fractions, and rates are per visit. Visits are three weeks apart on average."""

    units: int = 12
    visits: int = 8
    operator_error: float = 0.04
    stepped: float = 0.3  # the share of units that step
    steps: int = 1  # for each of those
    step: tuple[float, float] = (0.3, 0.3)
    either_sign: bool = False
    step_at: int | None = None
    wear: float = 0.0  # each worn unit loses from nothing to twice this
    worn: float = 1.0  # the share of units that wear
    walk: float = 0.0
    botched: float = 0.0  # the share of units with one bad calibration in the middle
    shared: float = 0.0  # a change on all units, at one visit
    uneven: bool = False


@dataclass(frozen=True)
class Cluster:
    series: Series
    truth: np.ndarray  # each unit's last log rate
    steps: list[list[int]]  # each unit's first visits after a step


def simulate(rng: np.random.Generator, scenario: Scenario) -> Cluster:
    shape = (scenario.units, scenario.visits)
    gaps = rng.exponential(1, shape) if scenario.uneven else np.ones(shape)
    wear = scenario.wear * rng.uniform(0, 2, scenario.units) * (rng.random(scenario.units) < scenario.worn)
    moves = rng.normal(0, scenario.walk, shape) * np.sqrt(gaps) + np.log1p(-wear)[:, None] * gaps
    moves[:, 0] = rng.normal(0, 0.12, scenario.units)
    if scenario.shared:
        moves[:, scenario.step_at or rng.integers(1, scenario.visits)] += np.log1p(scenario.shared)
    steps = [add_steps(rng, scenario, row) for row in moves]
    level = moves.cumsum(axis=1)
    errors = rng.normal(0, scenario.operator_error, shape)
    for unit in np.flatnonzero(rng.random(scenario.units) < scenario.botched):
        errors[unit, rng.integers(1, scenario.visits - 1)] += rng.normal(0, 0.5)
    value, variance = weigh(rng, level + errors)
    unit = np.repeat(np.arange(scenario.units), scenario.visits)
    series = Series(unit, 21 * gaps.cumsum(axis=1).ravel(), value.ravel(), variance.ravel())
    return Cluster(series, level[:, -1], steps)


def add_steps(rng: np.random.Generator, scenario: Scenario, moves: np.ndarray) -> list[int]:
    if rng.random() >= scenario.stepped:
        return []
    visits = rng.choice(np.arange(1, scenario.visits), scenario.steps, replace=False).tolist()
    visits = [scenario.step_at] if scenario.step_at else sorted(visits)
    for visit in visits:
        sign = rng.choice([-1, 1]) if scenario.either_sign else 1
        moves[visit] += sign * np.log1p(rng.uniform(*scenario.step))
    return visits


def weigh(rng: np.random.Generator, log_rate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ten doses of about 1 mL, each 3% off and weighed to 0.1 g, fitted by a line through the origin."""
    doses = np.repeat([0.8, 0.95, 1.1], [4, 2, 4]) * rng.lognormal(0, 0.1, (*log_rate.shape, 1))
    weighed = (doses * rng.lognormal(0, 0.03, doses.shape)).round(1)
    squares = (doses**2).sum(axis=-1)
    slope = (doses * weighed).sum(axis=-1) / squares
    residual = ((weighed - slope[..., None] * doses) ** 2).sum(axis=-1) / (doses.shape[-1] - 1)
    return log_rate + np.log(slope), residual.mean() / squares / slope**2


def clusters(scenario: Scenario, draws: int, seed: int) -> list[Cluster]:
    rng = np.random.default_rng([seed, zlib.crc32(repr(scenario).encode())])
    return [simulate(rng, scenario) for _ in range(draws)]


def score_follow(scenario: Scenario, draws: int, seed: int = 0) -> tuple[float, float, float]:
    """The last calibration's mean error over ours, 90% intervals' coverage, and the operator's error."""
    own, ours, covered, operator = [], [], [], []
    for cluster in clusters(scenario, draws, seed):
        found = follow(cluster.series, None)
        own.append(np.abs(cluster.series.value[cluster.series.last] - cluster.truth))
        ours.append(np.abs(found.level - cluster.truth))
        covered.append(ours[-1] <= Z_90 * np.sqrt(found.variance))
        operator.append(found.operator_error)
    return float(np.mean(own) / np.mean(ours)), float(np.mean(covered)), float(np.median(operator))


def score_drift(scenario: Scenario, draws: int, seed: int = 0) -> tuple[float, float, float, float]:
    """Shares: of steps found at the right calibration; of units without one that are called stepped, and
    wearing; and of clusters that are said to have a shared change."""
    found, verdicts, shared = [], [], []
    for cluster in clusters(scenario, draws, seed):
        drift = find_drift(cluster.series, None)
        shared.append(bool(drift.shared))
        for unit, steps in zip(drift.units, cluster.steps, strict=True):
            found += [step in [change.index for change in unit.changes] for step in steps]
            verdicts += [] if steps else [unit.verdict]
    stepped, wearing = (share([each == verdict for each in verdicts]) for verdict in ("stepped", "wearing"))
    return share(found), stepped, wearing, share(shared)


def share(outcomes: list[bool]) -> float:
    return float(np.mean(outcomes)) if outcomes else np.nan


def score_range(knee: float, draws: int, seed: int = 0) -> Counter:
    """The reported end, for standards 0 to 11 with 2% noise whose slope halves at `knee`."""
    rng, x = np.random.default_rng(seed), np.arange(12.0)
    y = 0.2 + x - np.maximum(x - knee, 0) / 2
    results = (linear_range(x, rng.normal(y, 0.02 * y), 0.02 * y) for _ in range(draws))
    return Counter(each.verdict if each.end is None else each.end for each in results)


def cost(units: int, visits: int) -> tuple[float, ...]:
    """CPU milliseconds (best of five) of `follow` and `find_drift`, and the first's megabytes."""
    series = clusters(Scenario(units=units, visits=visits, stepped=0.3 * (visits > 1)), 1, 0)[0].series
    tracemalloc.start()
    follow(series, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    calls = (lambda: follow(series, None), lambda: find_drift(series, None))
    return *(1e3 * min(timeit.repeat(call, timer=time.process_time, number=1)) for call in calls), peak / 1e6


FOLLOW = {
    "noisy operators": Scenario(),
    "wear": Scenario(visits=6, operator_error=0.01, wear=0.025),
    "steady": Scenario(stepped=0),
    "steps of 5%": Scenario(step=(0.05, 0.05), either_sign=True, stepped=0.6, operator_error=0.01),
    "steps of 5 to 50%": Scenario(step=(0.05, 0.5), either_sign=True, stepped=0.6),
    "steps of 10%, last": Scenario(step=(0.1, 0.1), either_sign=True, stepped=0.5, step_at=7),
    "steps of 5%, last, careful": Scenario(step=(0.05, 0.05), stepped=0.5, step_at=7, operator_error=0),
    "no operator error": Scenario(operator_error=0),
    "operator error 10%": Scenario(operator_error=0.1),
    "strong wear": Scenario(wear=0.06, operator_error=0.02),
    "a few units wear": Scenario(wear=0.04, worn=0.1, operator_error=0.02),
    "walk 1%": Scenario(walk=0.01, operator_error=0.02),
    "walk 3%, careful": Scenario(walk=0.03, operator_error=0),
    "walk 8%, careful": Scenario(walk=0.08, operator_error=0),
    "botched": Scenario(botched=0.4),
    "new medium 5%": Scenario(shared=0.05),
    "new medium 20%": Scenario(shared=0.2),
    "new medium 8%, last": Scenario(shared=0.08, step_at=7, stepped=0),
    "uneven dates": Scenario(uneven=True, wear=0.02),
    "2 visits": Scenario(visits=2),
    "2 visits, careful, wear": Scenario(visits=2, operator_error=0, wear=0.025),
    "2 visits, careful, walk": Scenario(visits=2, operator_error=0, walk=0.03),
    "3 visits": Scenario(visits=3),
    "3 visits, careful, wear": Scenario(visits=3, operator_error=0, wear=0.025),
    "50 visits, 3 steps": Scenario(visits=50, steps=3, stepped=0.7, either_sign=True, wear=0.003),
    "2 units": Scenario(units=2),
    "2 units, 3 visits": Scenario(units=2, visits=3),
    "2 units, 3 visits, wear": Scenario(units=2, visits=3, operator_error=0, wear=0.025),
    "2 units, careful, walk": Scenario(units=2, operator_error=0, walk=0.03),
    "100 units": Scenario(units=100),
    "100 units, wear": Scenario(units=100, visits=6, operator_error=0.01, wear=0.025),
}
TEN_VISITS = Scenario(visits=10, operator_error=0.03, step=(0.2, 0.25), either_sign=True, stepped=0.4)
DRIFT = {
    "steps of 20 to 25%": TEN_VISITS,
    "at the second": replace(TEN_VISITS, step_at=1),
    "at the last": replace(TEN_VISITS, step_at=9),
    "every unit steps": replace(TEN_VISITS, stepped=1),
    "steady": replace(TEN_VISITS, stepped=0),
    "2 units": replace(TEN_VISITS, units=2),
    "uneven dates": replace(TEN_VISITS, uneven=True),
    "botched": replace(TEN_VISITS, botched=0.4),
    "walk 2%": replace(TEN_VISITS, walk=0.02),
    "wear": replace(TEN_VISITS, wear=0.02),
    "new medium 20%": replace(TEN_VISITS, shared=0.2, stepped=0),
    "new medium 10%": replace(TEN_VISITS, shared=0.1, stepped=0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["follow", "drift", "range", "cost"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    run = options.draws, options.seed
    if "follow" in options.only:
        rows = {name: score_follow(scenario, *run) for name, scenario in FOLLOW.items()}
        table("follow, simulated", ("own/ours", "coverage", "operator"), rows)
    if "drift" in options.only:
        rows = {name: score_drift(scenario, *run) for name, scenario in DRIFT.items()}
        table("drift, simulated", ("found", "stepped", "wearing", "shared"), rows)
    if "range" in options.only:
        for knee in (4, 7, np.inf):
            print(f"linear range, simulated, knee at {knee}: {dict(score_range(knee, *run).most_common())}")
    if "cost" in options.only:
        sizes = ((16, 1), (16, 12), (160, 12), (16, 120))
        table(
            "units x visits",
            ("follow ms", "drift ms", "MB"),
            {"{} x {}".format(*size): cost(*size) for size in sizes},
        )


def table(title: str, columns: tuple[str, ...], rows: dict[str, tuple[float, ...]]) -> None:
    print(f"{title:30}" + "".join(f"{column:>10}" for column in columns))
    for name, figures in rows.items():
        print(f"{name:30}" + "".join(f"{figure:10.3f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
