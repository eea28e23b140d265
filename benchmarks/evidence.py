"""Measure `validate`, `vials`, `drift` and their speed. The clusters are simulated, unless given by path.

python benchmarks/evidence.py [errors] [advice] [vials] [steps] [speed] [--draws N] [--clusters CSV ...]
"""

import argparse
import csv
import dataclasses
import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import simulated
from msgspec.structs import replace
from scipy.interpolate import CubicSpline
from simulated import write_files

from pioreactor_calibration_shrinkage import pool
from pioreactor_calibration_shrinkage.calibrations.record import Poly, Spline
from pioreactor_calibration_shrinkage.checks.host_fit import host_fits
from pioreactor_calibration_shrinkage.checks.new_reactor import as_new_reactors, errors_of
from pioreactor_calibration_shrinkage.checks.variance import lag_correlations

VIALS = (1, 2, 3)
FULL_UNITS = 3
RANDOM_CHOICES = 10
REPEATS = 2  # of each timing, of which the shortest counts. The first run also compiles the code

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
MORE_CLUSTERS = {
    "class, 10% stated": (
        partial(simulated.od, standards=(6,) * 12, operator_error=0.1),
        {"operator_error": 10},
    ),
    "class, 10% not stated": (partial(simulated.od, standards=(6,) * 12, operator_error=0.1), {}),
    "pumps, 10% stated": (partial(simulated.pumps, operator_error=0.1), {"operator_error": 10}),
    "long pump history": (partial(simulated.pumps, visits=8, operator_error=0.05), {}),
    "careful pump history": (partial(simulated.pumps, visits=4, step=0.2, wear=0.02), {}),
    "stirring history": (partial(simulated.stirrers, visits=4), {}),
    "two vials": (partial(simulated.od, standards=(8,) * 3 + (1,) * 6), {}),
    "unlike shapes": (partial(simulated.od, standards=(14,) * 6, noise=0.002, shape_sd=0.5), {}),
    "two kinds": (partial(simulated.od, family="falling", second_kind=2.5), {}),
    "straight": (partial(simulated.od, standards=(10,) * 4, family="straight", noise=0.01), {}),
    "exact stirring": (partial(simulated.stirrers, units=3, noise=0.002), {}),
}


def true_error(cluster, unit, curve, skipped=()):
    """The truth skips nothing."""
    ends = curve.x[[0, -1]] if cluster.device == "od90" else (None, None)
    return _true_error(cluster, unit, lambda y: np.clip(curve.x_at(y), *ends))


def _true_error(cluster, unit, x_at):
    """In percent, in the direction of use, with none of the code under test."""
    if cluster.device == "od90":
        return cluster.error(unit, x_at)
    wanted = cluster.truths[unit](cluster.probes)
    return 100 * np.mean(
        np.abs(cluster.truths[unit](x_at(wanted)) - wanted) / (wanted + 0.05 * np.ptp(wanted))
    )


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


def in_use(cluster):
    """Its inventory, with the curves that the host would fit."""

    def own_fit(each):
        x, y = np.array(each.x), np.array(each.y)
        if cluster.device == "media_pump":
            return Poly((float(x @ y / (x @ x)), 0.0))
        [fit] = host_fits([(x, y)], "free")
        knots = np.unique(np.quantile(x, np.linspace(0, 1, fit.knots)))
        pieces = CubicSpline(knots, CubicSpline(fit.x, fit.y)(knots), bc_type="natural").c[::-1].T
        return Spline(tuple(knots.tolist()), tuple(map(tuple, pieces.tolist())))

    inventory = cluster.inventory()
    return replace(
        inventory, calibrations=tuple(replace(c, curve=own_fit(c)) for c in inventory.calibrations)
    )


def advice_and_truth(cluster, options):
    """The advice, and the true errors today and after saving, of each unit that gets a curve."""
    fit, pairs = pool(in_use(cluster), **options), []
    for name, change in fit.units.items():
        unit = int(name.removeprefix("unit")) - 1
        ways = (lambda y, curve=curve: curve.read(y).value for curve in (change.today, fit.curves[name]))
        pairs.append([_true_error(cluster, unit, way) for way in ways])
    return fit.advice, np.reshape(pairs, (-1, 2))


def advice(options):
    print("Simulated. True error today / after saving, %; how often `save`; units made 1.5x and 2% worse")
    ratios, saved = [], []
    for name, (make, settings) in (CLUSTERS | MORE_CLUSTERS).items():
        rng = np.random.default_rng(options.seed)
        draws = [advice_and_truth(make(rng), settings) for _ in range(options.draws)]
        draws = [(said == "save", errors) for said, errors in draws if errors.size]
        ratios += [errors[:, 0].mean() / errors[:, 1].mean() for _, errors in draws]
        saved += [is_saved for is_saved, _ in draws]
        old, new = np.concatenate([errors for _, errors in draws]).T
        share, harmed = np.mean(saved[-len(draws) :]), np.mean((new > 1.5 * old) & (new > old + 2))
        print(f"{name:22}{old.mean():6.2f} /{new.mean():6.2f}{share:6.0%}{harmed:7.1%}", flush=True)
    for low, high in pairwise([0, 0.9, 1.1, 1.3, 2, np.inf]):
        among = np.array(saved)[(np.array(ratios) >= low) & (np.array(ratios) < high)]
        print(f"True gain of {low} to {high} times: `save` on {among.sum()} of {among.size} clusters")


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
    print("Simulated. CPU seconds of the whole process, children included; and of the checkout in --against")
    rng = np.random.default_rng(options.seed)
    clusters = {
        "16 OD": simulated.od(rng, (7,) * 16),
        "100 OD": simulated.od(rng, (7,) * 100),
        "16 x 12 stirring": simulated.stirrers(rng, 16, visits=12),
    }
    checkouts = [Path(__file__).parents[1], *filter(None, [options.against])]
    for name, cluster in clusters.items():
        with tempfile.TemporaryDirectory() as folder:
            write_files(in_use(cluster).calibrations, Path(folder, "in"))
            for command in ("--dry-run", "validate", "sensitivity", "vials", "--dry-run --report r.html"):
                rounds = [[_seconds(command, each, folder) for each in checkouts] for _ in range(REPEATS)]
                print(
                    f"{name:18}{command:28}", *(f"{each:6.2f}" for each in np.min(rounds, axis=0)), flush=True
                )


def _seconds(command, checkout, folder):
    program = [Path(sys.executable).with_name("pio-shrinkage"), *command.split(), "--from", "in"]
    before, environment = (
        resource.getrusage(resource.RUSAGE_CHILDREN),
        os.environ
        | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder},
    )
    subprocess.run(program, check=True, capture_output=True, cwd=folder, env=environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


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
    parts = {part.__name__: part for part in (errors, advice, vials, steps, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clusters", type=Path, nargs="+", default=[], help="measured, for vials")
    parser.add_argument("--against", type=Path, help="another checkout, for speed")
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
