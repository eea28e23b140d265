"""`measure` against the host's own fits from every reading of 7 standards on every unit.

    python benchmarks/measuring.py [--draws N] [--seed N] [--data FOLDER]

Simulated clusters have 16 units and are scored against their true curves. `--data` holds measured clusters as
CSV files of unit,x,y: each is replayed with 7 of its standards, or fewer, and scored on the others.
"Plan" declines every optional round, and "all" accepts them. Readings and rounds include false alarms.
The exit status is 1 if the plan's error is above the host's, as a geometric mean.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from scorecard import contestants
from scorecard.clusters import Draw, Points, read_measured
from simulated import FAMILIES

from pioreactor_calibration_shrinkage.measuring.run import Run
from pioreactor_calibration_shrinkage.measuring.session import Setup
from pioreactor_calibration_shrinkage.measuring.simulated import SimulatedBench
from pioreactor_calibration_shrinkage.measuring.starting import new_session

UNITS, VIALS = 16, 7
SHARES = np.array([0, 0.1, 0.25, 0.5, 0.8, 1.2, 1.6]) / 1.6
VIAL_ERROR, READING_ERROR = 0.03, 0.015
ORDINARY = ("saturating", "hyperbolic", "s-shaped", "power", "straight")
BUBBLE = 1.5  # times the signal


def simulated_cluster(rng: np.random.Generator, family: str, shape_sd: float = 0.05) -> Draw:
    top, volts, shape = rng.uniform(1, 3), 10 ** rng.uniform(-1, 0.3), rng.uniform(0.7, 1.4)
    labels, probes = (top * SHARES).round(2), top * np.linspace(0.05, 0.92, 12)
    vials, seen, unseen = labels * rng.lognormal(0, VIAL_ERROR, VIALS), {}, {}
    for unit in (f"unit{number:02}" for number in range(UNITS)):
        gain, blank, bend = rng.lognormal(0, (0.12, 0.3, shape_sd)) * (volts, 0.02 * volts, shape)
        read = blank + gain * FAMILIES[family](vials * rng.lognormal(0, READING_ERROR, VIALS) / top, bend)
        seen[unit] = [(labels, read + rng.normal(0, 0.001 * volts, VIALS))]
        unseen[unit] = probes, blank + gain * FAMILIES[family](probes / top, bend)
    return Draw("od90", seen, unseen)


def replayed_cluster(rng: np.random.Generator, units: dict[str, Points]) -> Draw:
    """The lowest and the highest standard are always among the vials, and at least two others are not."""
    order = rng.permutation(list(units))
    count = units[order[0]][0].size
    hidden = rng.permutation(np.arange(1, count - 1))[: max(count - VIALS, 2)]
    named = {f"unit{number:02}": units[unit] for number, unit in enumerate(order)}
    seen = {unit: [(np.delete(x, hidden), np.delete(y, hidden))] for unit, (x, y) in named.items()}
    return Draw("od90", seen, {unit: (x[hidden], y[hidden]) for unit, (x, y) in named.items()})


def start(draw: Draw) -> tuple[dict[str, dict[float, float]], SimulatedBench, Run]:
    table = {unit: dict(zip(x.tolist(), y.tolist(), strict=True)) for unit, [(x, y)] in draw.seen.items()}
    bench = SimulatedBench(list(table), lambda unit, od: {"od90": table[unit][od]})
    return table, bench, Run(bench, new_session(bench, Setup(standards=tuple(table["unit00"]))))


def is_caught(rng: np.random.Generator, slip: str) -> tuple[bool, bool]:
    """Whether one slip, in any round, is read again at once, and by the end."""
    table, bench, run = start(simulated_cluster(rng, rng.choice(ORDINARY)))
    for _ in range(rng.integers(len(run.session.plan))):
        run.read(run.step)
    ods = {unit: vial.od for unit, vial in run.step.placed.items()}
    one = rng.choice([unit for unit, od in ods.items() if od])
    other = rng.choice([unit for unit in ods if unit != one])
    wrong = {
        "swap": {one: table[one][ods[other]], other: table[other][ods[one]]},
        "empty unit": {one: table[one][0]},
        "bubble": {one: BUBBLE * table[one][ods[one]]},
    }[slip]
    right, bench.sensor = bench.sensor, lambda unit, od: {"od90": wrong.get(unit, table[unit][od])}
    run.read(run.step)
    bench.sensor, at_once = right, bool(run.step) and run.step.kind == "again"
    while not at_once and run.step and run.step.kind != "offered":
        run.read(run.step)
    return at_once, at_once or all(len(run.session.readings[unit, ods[unit]]) > 1 for unit in wrong)


def measure(draw: Draw, *, accepts: bool) -> tuple[float, int, int, int, float]:
    """The error, readings, rounds, units left without a curve, and the slowest round's CPU time."""
    table, _, run = start(draw)
    slowest = 0.0
    while step := run.step:
        began = time.process_time()
        (run.read if accepts or step.kind != "offered" else run.skip)(step)
        slowest = max(slowest, time.process_time() - began)
    [fit] = run.finish()
    # A unit that gets no curve is scored with the host's fit to the few readings that it has.
    read = {unit: sorted(od for each, od in run.session.readings if each == unit) for unit in table}
    own = {unit: [(np.array(ods), np.array([table[unit][od] for od in ods]))] for unit, ods in read.items()}
    written = contestants.own(Draw("od90", own, {}))
    for change in fit.plan().changes:
        written[change.unit] = msgspec.yaml.decode(change.text, type=type(written[change.unit]))
    sizes = [len(done.signals) for done in run.session.rounds if done.signals]
    return contestants.error(draw, written), sum(sizes), len(sizes), len(table) - len(fit.units), slowest


def scenarios(data: Path | None) -> dict[str, Callable[[np.random.Generator], Draw]]:
    makers = {family: partial(simulated_cluster, family=family) for family in ORDINARY}
    makers["unlike shapes"] = partial(simulated_cluster, family="hyperbolic", shape_sd=0.5)
    for path in sorted(data.glob("*.csv")) if data else ():
        makers[path.stem] = partial(replayed_cluster, units=read_measured(path))
    return makers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path)
    given = parser.parse_args()
    print(f"{'':22}{'host':>15}{'plan':>29}{'all':>29}")
    print(f"{'':22}  error  readings" + "  error readings rounds none " * 2)
    ratios, slowest = [], 0.0
    for number, (name, make) in enumerate(scenarios(given.data).items()):
        draws = [make(np.random.default_rng([given.seed, number, draw])) for draw in range(given.draws)]
        host = np.mean([contestants.error(draw, contestants.own(draw)) for draw in draws])
        results = np.array([[measure(draw, accepts=accepts) for draw in draws] for accepts in (False, True)])
        means, slowest = results.mean(axis=1), max(slowest, results[..., -1].max())
        ratios.append(means[:, 0] / host)
        ours = "".join("{:6.2f}%{:9.1f}{:7.1f}{:5.1f} ".format(*each) for each in means)
        print(
            f"{name:22}{host:6.2f}%{sum(own[0][0].size for own in draws[0].seen.values()):10}{ours}",
            flush=True,
        )
    plan, everything = np.exp(np.log(ratios).mean(axis=0))
    print(
        f"Error over the host's, geometric mean: {plan:.2f} for the plan, {everything:.2f} with all rounds."
    )
    print(f"The slowest round took {slowest:.2f} s of CPU time.")
    for number, slip in enumerate(("swap", "empty unit", "bubble")):
        rng, count = np.random.default_rng([given.seed, number]), len(ORDINARY) * given.draws
        at_once, in_all = np.sum([is_caught(rng, slip) for _ in range(count)], axis=0)
        print(f"{slip}: of {count}, {at_once} caught at once and {in_all} by the end.")
    return int(plan > 1)


if __name__ == "__main__":
    sys.exit(main())
