"""The fit's speed beside the older plugin's `fit_model` and statsmodels' MixedLM, and how its cost grows.

pip download --no-deps pioreactor-calibration-shrinkage==1.1.0 --dest OLD
python benchmarks/solver.py --older OLD/*.whl [--clusters 20] [--seed N]
"""

import argparse
import ast
import os
import time
import tracemalloc
import warnings
import zipfile
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does; here it holds for all three

import numpy as np
import simulated
from statsmodels.regression.mixed_linear_model import MixedLM

from pioreactor_calibration_shrinkage.model import Settings, fit_pool

CUBIC = 4  # coefficients
LAMBDA_A = 0.1


def older_fit_model(wheel):
    """Its module cannot be imported on today's host, so only its plain functions are run."""
    with zipfile.ZipFile(wheel) as archive:
        module = ast.parse(archive.read("pioreactor_calibration_shrinkage/__init__.py"))
    module.body = [
        node for node in module.body if isinstance(node, ast.FunctionDef) and not node.decorator_list
    ]
    functions = {}
    exec(compile(module, str(wheel), "exec"), functions)
    return functions["fit_model"]


def older(fit_model, cluster):
    """With the arguments that its command passes by default."""
    x, y = zip(*(history[-1] for history in cluster.histories), strict=True)
    designs = [np.vander(each, CUBIC) for each in x]
    fit_model(designs, y, CUBIC, lambda_a=5 / len(x), lambda_w=0.05 / len(x) / CUBIC, tol=1e-8, max_iter=500)


def mixed_lm(cluster):
    """A cubic, with a random scale along it and a random offset."""
    readings = cluster.readings()
    design = np.vander(readings.x, CUBIC)
    shared = design @ np.linalg.lstsq(design, readings.y)[0]
    with warnings.catch_warnings(record=True):
        MixedLM(
            readings.y, design, readings.calibration, np.column_stack([shared, np.ones_like(shared)])
        ).fit()


def seconds(work, clusters):
    work(clusters[0])
    start = time.process_time()
    for cluster in clusters:
        work(cluster)
    return time.process_time() - start


def ours(**settings):
    return lambda cluster: fit_pool(cluster.readings(), Settings(**settings))


def rivals(options, rng):
    contests = [(mixed_lm, {"full model, whole fit / MixedLM": ours()})]
    if options.older:
        fit_model = older_fit_model(options.older)
        core = {"core model, whole fit / fit_model": ours(model="scale", degree=CUBIC - 1, lambda_a=LAMBDA_A)}
        contests.append((lambda cluster: older(fit_model, cluster), core))
    for units in (16, 100):
        clusters = [simulated.od(rng, (7,) * units) for _ in range(options.clusters)]
        for rival, entries in contests:
            they = seconds(rival, clusters)
            for name, work in entries.items():
                we = seconds(work, clusters)
                print(f"{name:34}{units:4} units: {we:5.2f} s against {they:5.2f} s, {they / we:4.1f}x")


def refits(rng):
    clusters = [simulated.od(rng, (7,) * 16) for _ in range(10)]
    fits = [ours()(cluster) for cluster in clusters]
    changes = {
        "without a unit": lambda fit: fit.refit(fit.readings.calibration > 0),
        "without a standard": lambda fit: fit.refit(fit.readings.x != fit.readings.x[3]),
        "at another λ_A": lambda fit: fit.refit(fit.offered, Settings(lambda_a=LAMBDA_A)),
    }
    print(f"16 units: {1000 * seconds(ours(), clusters) / len(fits):.1f} ms for the fit")
    for name, work in changes.items():
        print(f"16 units: {1000 * seconds(work, fits) / len(fits):.1f} ms for a refit {name}")


def growth(rng):
    cases = {
        "units": (16, lambda size: simulated.od(rng, (7,) * size)),
        "many units": (200, lambda size: simulated.od(rng, (7,) * size)),
        "points": (10, lambda size: simulated.od(rng, (size,) * 16)),
        "many points": (100, lambda size: simulated.od(rng, (size,) * 16)),
        "history": (8, lambda size: simulated.pumps(rng, 16, visits=size, operator_error=0.03)),
    }
    for name, (size, make) in cases.items():
        costs = []
        for clusters in ([make(size) for _ in range(3)], [make(10 * size) for _ in range(3)]):
            took = seconds(ours(), clusters) / len(clusters)
            tracemalloc.start()
            ours()(clusters[0])
            costs.append((took, tracemalloc.get_traced_memory()[1] / 1e6))
            tracemalloc.stop()
        (time_before, mb_before), (time_after, mb_after) = costs
        print(
            f"{name:12}{size:4} to {10 * size:4}: {time_after / time_before:4.1f} times the time"
            f" ({time_after:.2f} s), {mb_after / mb_before:4.1f} times the memory ({mb_after:.0f} MB)"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--older", type=Path, help="the wheel of pioreactor-calibration-shrinkage 1.1.0")
    parser.add_argument("--clusters", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rivals(arguments, np.random.default_rng(arguments.seed))
    refits(np.random.default_rng(arguments.seed))
    growth(np.random.default_rng(arguments.seed))
