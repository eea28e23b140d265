"""The plugin against what a statistician would build in R (gam.R), on the scorecard's OD scenarios and more.

    cd benchmarks && python -m scorecard.versus [--only NAME ...] [--draws N] [--seed N] [--data DIR]

It needs Rscript ($RSCRIPT, or the one on the PATH) with mgcv 1.9 or later. For each scenario, in percent:

    own, gam, plugin    the scorecard's error
    ratio               the better of own and gam, over the plugin (not in percent)
    harmed              units whose error is over 1.5 times their own fit's, and a point above it
    refused             units that got no curve
    covered             held-out standards inside the 90% interval of `curves[unit].read(signal)`
    time                the fit's CPU time, as a share of the GAM's
    no gam              draws on which the GAM failed, and was scored as the own fit

A measured standard's label has an error of its own, which all units share. A curve that bends to follow it
scores well against the labels, and reads real cultures worse. So on measured clusters the GAM and the
plugin get the better of two scores: as they are, and after what they read at each standard is mapped back
to its label. Smoothing over a bad label then costs nothing. The `shared-vials` scenarios, whose truth is
known, charge for following one.
"""

import argparse
import os
import subprocess
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import simulated
from scipy.optimize import isotonic_regression

import pioreactor_calibration_shrinkage as shrinkage
from pioreactor_calibration_shrinkage.model import Settings, fit_pool

from . import contestants
from .__main__ import scenarios
from .clusters import Draw, measured_cluster
from .contestants import Calibration, own, structs, use, with_curves
from .hard_clusters import KINDS, shared_vials

COLUMNS = ("own", "gam", "plugin", "ratio", "harmed", "refused", "covered", "time", "no gam")
GAM_SECONDS: list[float] = []  # of each fit; NaN where it failed


# ---- contestants -----------------------------------------------------------------------------------


@cache
def r_process() -> subprocess.Popen:
    command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("gam.R")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def monotone_line(x: np.ndarray, y: np.ndarray) -> structs.SplineFitData:
    sign = np.sign(y[-1] - y[0]) or 1
    rising = isotonic_regression(sign * y, weights=np.gradient(x)).x
    y = sign * (rising + 1e-6 * (np.ptp(rising) + 1e-9) * (x - x[0]) / np.ptp(x))
    pieces = [[float(a), float(b), 0.0, 0.0] for a, b in zip(y, np.diff(y) / np.diff(x), strict=False)]
    return structs.SplineFitData(knots=x.tolist(), coefficients=pieces)


def gam(draw: Draw) -> dict[str, Calibration]:
    r = r_process()
    points = (
        f"{i} {x} {y}"
        for i, history in enumerate(draw.seen.values())
        for x, y in zip(*history[-1], strict=False)
    )
    print(*points, file=r.stdin, flush=True)
    words = r.stdout.readline().split()
    GAM_SECONDS.append(np.nan if words == ["fail"] else float(words[0]))
    if words == ["fail"]:
        return own(draw)
    grid, *curves = np.array(words[1:], float).reshape(len(draw.seen) + 1, -1)
    return with_curves(draw, [monotone_line(grid, y) for y in curves])


def plugin(draw: Draw) -> dict[str, Calibration]:
    try:
        return contestants.plugin(draw)
    except SystemExit:  # every unit was refused
        return own(draw)


def to_labels(draw: Draw, calibrations: dict[str, Calibration]) -> Callable[[np.ndarray], np.ndarray]:
    """The map from what these curves read at each standard, on the units that kept it, to its label."""
    reads = defaultdict(list)
    for unit, history in draw.seen.items():
        for x, y in zip(*history[-1], strict=False):
            reads[x].append(use(calibrations[unit], float(y)))
    labels = np.array(sorted(reads))
    medians = isotonic_regression([np.median(reads[x]) for x in labels]).x
    return partial(np.interp, xp=medians + 1e-9 * labels, fp=labels)


def covered(draw: Draw, relabel: Callable[[np.ndarray], np.ndarray]) -> list[bool]:
    rows = [(unit, x, y) for unit, history in draw.seen.items() for x, y in zip(*history[-1], strict=False)]
    table = dict(zip(("unit", "x", "y"), zip(*rows, strict=False), strict=False))
    curves = shrinkage.pool(shrinkage.read(table, device=draw.device)).curves
    readings = [(x, curves[unit].read(y)) for unit, (x, y) in draw.unseen.items() if unit in curves]
    scores = [
        [hit for x, r in readings for hit in (f(r.low) <= x) & (x <= f(r.high))]
        for f in (np.asarray, relabel)
    ]
    return max(scores, key=sum)


def fit_seconds(draw: Draw) -> float:
    readings = simulated.Cluster(draw.device, list(draw.seen.values()), [], np.empty(0)).readings()
    start = time.process_time()
    fit_pool(readings, Settings())
    return time.process_time() - start


# ---- the table -------------------------------------------------------------------------------------


def unit_errors(
    draw: Draw, calibrations: dict[str, Calibration], relabel: Callable = np.asarray
) -> np.ndarray:
    errors = []
    for unit, (x, y) in draw.unseen.items():
        estimate = np.array([use(calibrations[unit], float(signal)) for signal in y])
        floor = 0.05 * np.ptp(draw.seen[unit][-1][0])
        errors.append([100 * np.mean(np.abs(f(estimate) - x) / (x + floor)) for f in (np.asarray, relabel)])
    return min(np.transpose(errors), key=np.mean)


def from_kind(rng: np.random.Generator, kind, plan: str) -> Draw:
    return measured_cluster(rng, kind(rng), plan)


def score(draws: list[Draw], measured: bool, noisy: bool) -> list[float]:
    """The COLUMNS of one scenario."""
    errors, refused, inside = [], [], []
    GAM_SECONDS.clear()
    for draw in draws:
        written, rival = plugin(draw), gam(draw)
        ours, theirs = (to_labels(draw, curves) if measured else np.asarray for curves in (written, rival))
        contest = ((own(draw), np.asarray), (rival, theirs), (written, ours))
        errors.append([unit_errors(draw, *each) for each in contest])
        refused += [not curve.calibration_name.startswith("shrunk-") for curve in written.values()]
        inside += covered(draw, ours) if noisy else [np.nan]
    alone, _, pooled = errors = np.hstack(errors)
    means, harmed = errors.mean(axis=1), pooled > np.maximum(1.5 * alone, alone + 1)
    time_share = np.mean([fit_seconds(draw) for draw in draws]) / np.nanmean(GAM_SECONDS)
    shares = [np.mean(harmed), np.mean(refused), np.mean(inside), time_share, np.isnan(GAM_SECONDS).mean()]
    return [*means, means[:2].min() / means[2], *(100 * np.array(shares))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", default=[""], help="scenarios whose name contains one of these")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, help="a folder of measured clusters, as CSVs of unit, x and y")
    options = parser.parse_args()
    makers = {name: make for name, (make, _) in scenarios(options.data).items()}
    measured = {name for name in makers if ":" in name}
    makers |= {f"shared-vials-{sd}": partial(shared_vials, vial_sd=sd / 100) for sd in (4, 10)}
    for kind, plan in product(KINDS, ("two-vials", "most")):
        makers[f"{kind.__name__}:{plan}"] = partial(from_kind, kind=kind, plan=plan)

    print(" " * 32 + "".join(f"{column:>9}" for column in COLUMNS))
    table = []
    for name, make in makers.items():
        rng = np.random.default_rng([options.seed, zlib.crc32(name.encode())])
        draws = [make(rng) for _ in range(options.draws) if any(part in name for part in options.only)]
        if draws and draws[0].device == "od90":
            table.append(score(draws, name in measured, ":" in name))
            print(f"{name:32}" + "".join(f"{value:9.2f}" for value in table[-1]), flush=True)
    ratios, means = np.array(table)[:, 3], np.nanmean(table, axis=0)
    shares = "; ".join(f"{column} {mean:.1f}%" for column, mean in zip(COLUMNS[4:], means[4:], strict=False))
    print(f"{np.exp(np.log(ratios).mean()):.2f}x, worst {ratios.min():.2f}x; {shares}")


if __name__ == "__main__":
    main()
