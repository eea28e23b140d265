"""Measure `validate`, `vials`, `drift` and their speed. The clusters are simulated, unless given by path.

python benchmarks/evidence.py [errors] [vials] [steps] [speed] [--draws N] [--clusters CSV ...] [--raman CSV]
"""

import argparse
import csv
import dataclasses
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import simulated
from msgspec.structs import replace
from simulated import write_files

from pioreactor_calibration_shrinkage import pool
from pioreactor_calibration_shrinkage.calibrations.record import Poly
from pioreactor_calibration_shrinkage.checks.new_reactor import as_new_reactors, errors_of
from pioreactor_calibration_shrinkage.checks.variance import lag_correlations

VIALS = (1, 2, 3)
FULL_UNITS = 3
RANDOM_CHOICES = 10
REPEATS = 5  # of each timing, of which the shortest counts

CLUSTERS = {
    "typical": (simulated.od, {}),
    "careful": (partial(simulated.od, standards=(10,) * 6, noise=0.005, shape_sd=0.15), {}),
    "classroom": (partial(simulated.od, noise=0.06, own_vials=True, blunders=0.3), {}),
    "s-shaped": (partial(simulated.od, standards=(8,) * 6, family="s-shaped"), {}),
    "operator 5%": (partial(simulated.od, operator_error=0.05), {"operator_error": 5}),
    "pair": (partial(simulated.od, standards=(6, 6)), {}),
    "pumps": (partial(simulated.pumps, units=8), {}),
    "pump history": (partial(simulated.pumps, units=8, visits=4, operator_error=0.03), {}),
    "stirring": (simulated.stirrers, {}),
}


def true_error(cluster, unit, curve, skipped=()):
    """In percent, in the direction of use, with none of the code under test. The truth skips nothing."""
    if cluster.device == "od90":
        return cluster.error(unit, lambda y: np.clip(curve.x_at(y), curve.x[0], curve.x[-1]))
    wanted = cluster.truths[unit](cluster.probes)
    delivered = cluster.truths[unit](curve.x_at(wanted))
    return 100 * np.mean(np.abs(delivered - wanted) / (wanted + 0.05 * np.ptp(wanted)))


def reported_and_true(cluster, settings):
    """By the number of standards given back: the error as reported, against the readings, and true."""
    [subject] = pool(cluster.inventory(), history=True, **settings).subjects
    found = [each for unit in subject.own for each in as_new_reactors(subject, [unit])]
    return {
        count: (
            error.curve,
            error.measured.percent,
            np.mean([true_error(cluster, p.unit, p.fit.curve) for p in found if len(p.standards) == count]),
        )
        for count, error in errors_of(subject, found).items()
    }


def errors(options):
    print("Simulated. Reported / against the readings / true error, %, with 0 to 3 standards given back")
    for name, (make, settings) in CLUSTERS.items():
        rng = np.random.default_rng(options.seed)
        draws = [reported_and_true(make(rng), settings) for _ in range(options.draws)]
        means = [np.mean([draw[count] for draw in draws if count in draw], axis=0) for count in (0, *VIALS)]
        print(f"{name:14}", *(f"{a:6.2f} /{b:5.2f} /{c:5.2f} ({a / c:.2f})" for a, b, c in means), flush=True)


def chosen_and_random(cluster, rng, judge=true_error):
    """Three units are fitted. The others get the advised standards, or random ones: (vials, 3) errors.

    The columns are the error that was expected, that with the advice, and that with a random choice.
    """
    others = range(FULL_UNITS, len(cluster.histories))
    fit = pool(dataclasses.replace(cluster, histories=cluster.histories[:FULL_UNITS]).inventory())
    if not fit.units:
        return np.full((len(VIALS), 3), np.nan)
    model, advice = fit.fitted[0].model, fit.next_vials().new_unit
    points = [cluster.histories[unit][-1] for unit in others]
    standards = np.unique([x for x in points[0][0] if x <= model.whole.average.x[-1] * (1 + 1e-9)])

    def error(chosen, skipped):
        fits = model.newcomers([(x[np.isin(x, chosen)], y[np.isin(x, chosen)]) for x, y in points])
        curves = zip(others, (each.curve for each in fits), strict=True)
        return np.mean([judge(cluster, unit, curve, skipped) for unit, curve in curves])

    def pair(count):
        advised, random = advice.standards[:count], rng.choice(standards, count, replace=False)
        return [error(each, np.r_[advised, random]) for each in (advised, random)]

    return [
        (advice.error_percent[count], *np.nanmean([pair(count) for _ in range(RANDOM_CHOICES)], axis=0))
        for count in VIALS
    ]


def error_against_readings(cluster, unit, curve, skipped):
    """Measured data have no truth, so two choices are judged on the inner standards that neither took."""
    x, y = cluster.histories[unit][-1]
    inner = (x > x.min()) & (x < curve.x[-1] * (1 - 1e-9)) & ~np.isclose(x[:, None], skipped).any(axis=1)
    read = np.clip(curve.x_at(y[inner]), curve.x[0], curve.x[-1])
    misses = np.abs(read - x[inner]) / (x[inner] + 0.05 * np.ptp(curve.x))
    return 100 * misses.mean() if inner.any() else np.nan


def measured_cluster(rng, path):
    """The last run of a file with the columns unit, x and y, its units shuffled."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    last = max(row.get("run", "") for row in rows)
    units = rng.permutation(sorted({row["unit"] for row in rows}))
    points = (
        [
            (float(row["x"]), float(row["y"]))
            for row in rows
            if (row["unit"], row.get("run", "")) == (unit, last)
        ]
        for unit in units
    )
    return simulated.Cluster("od90", [[tuple(np.transpose(each))] for each in points], [], np.empty(0))


def vials(options):
    print("Expected / advised / random error, %, with 1 to 3 vials, from three full units")
    cases = {
        f"simulated {family}": (
            partial(simulated.od, standards=(8,) * 10, family=family, noise=0.02),
            true_error,
        )
        for family in simulated.FAMILIES
    } | {
        path.stem: (partial(measured_cluster, path=path), error_against_readings) for path in options.clusters
    }
    for name, (make, judge) in cases.items():
        rng = np.random.default_rng(options.seed)
        means = np.nanmean([chosen_and_random(make(rng), rng, judge) for _ in range(options.draws)], axis=0)
        print(f"{name:22}", *(f"{a:7.2f} /{b:6.2f} /{c:6.2f}" for a, b, c in means), flush=True)


def steps(options):
    """From calibrations to names, as the command does it."""
    rng, found, accused = np.random.default_rng(options.seed), [], []
    for _ in range(options.draws):
        cluster = simulated.pumps(rng, visits=10, operator_error=0.03)
        planted = {unit: int(rng.integers(1, 10)) for unit in range(0, len(cluster.histories), 3)}
        for unit, visit in planted.items():
            factor, history = 1 + rng.choice([-1, 1]) * rng.uniform(0.2, 0.25), cluster.histories[unit]
            history[visit:] = [(seconds / factor, ml) for seconds, ml in history[visit:]]
        for unit, each in enumerate(pool(cluster.inventory()).drift().units.values()):
            names = [change.calibration for change in each.changes]
            if unit in planted:
                found.append(f"cal-{planted[unit] + 1}" in names)
            else:
                accused.append(each.verdict != "steady")
    print(f"Simulated. Of {len(found)} steps, {np.mean(found):.1%} were found at the right calibration.")
    print(f"Of {len(accused)} steady pumps, {np.mean(accused):.1%} were said to step or wear.")


def speed(options):
    print(
        "Simulated, 16 units with 8 calibrations each (od once: with one). Whole process, against a dry run"
    )
    rng, program = np.random.default_rng(options.seed), Path(sys.executable).with_name("pio-shrinkage")
    clusters = {
        "od once": simulated.od(rng, (6,) * 16),
        "od": simulated.od(rng, (6,) * 16, visits=8),
        "pumps": simulated.pumps(rng, 16, visits=8, operator_error=0.03, step=0.2),
    }
    for name, cluster in clusters.items():
        with tempfile.TemporaryDirectory() as folder:
            write_files(
                [replace(each, curve=Poly((1.0, 0.0))) for each in cluster.inventory().calibrations], folder
            )
            commands = [["--dry-run", "--yes"], ["validate"], ["sensitivity"], ["drift"], ["vials"]]
            rounds = [
                [_seconds([program, *each, "--from", folder]) for each in commands] for _ in range(REPEATS)
            ]
        base, *others = np.min(rounds, axis=0)
        ratios = (
            f"{each[0]} {seconds / base:.2f}x" for each, seconds in zip(commands[1:], others, strict=True)
        )
        print(f"{name:8} dry run {base:.2f} s", *ratios, sep="   ", flush=True)


def _seconds(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def raman(path):
    """Kuhn and Johnson's data (Feature Engineering and Selection, chapter 9)."""
    with path.open(newline="") as file:
        rows = sorted(
            (row["unit"], int(row["day"]), float(row["mean_intensity"])) for row in csv.DictReader(file)
        )
    unit = np.unique([row[0] for row in rows], return_inverse=True)[1]
    values = np.array([row[2] for row in rows])
    first, pooled = (lag_correlations(values[among], unit[among])[1] for among in (unit == 0, unit >= 0))
    print(f"Lag-1 correlation of daily Raman means: {first:.3f} on the first reactor, {pooled:.3f} on all")


def main():
    parts = {part.__name__: part for part in (errors, vials, steps, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clusters", type=Path, nargs="+", default=[], help="measured, for vials")
    parser.add_argument("--raman", type=Path, help="with the columns unit, day and mean_intensity")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part named {unknown.pop()}. Choose from {', '.join(parts)}.")
    for name in options.parts or parts:
        parts[name](options)
    if options.raman:
        raman(options.raman)


if __name__ == "__main__":
    main()
