"""How often the 90% interval holds the truth, on simulated clusters.

python benchmarks/intervals.py [--draws N] [--seed N]
"""

import argparse
from functools import partial

import numpy as np
import simulated

from pioreactor_calibration_shrinkage.model import Settings, fit_pool


def with_uncalibrated(rng):
    cluster = simulated.od(rng, (6,) * 10)
    cluster.histories[6:] = [[(np.empty(0), np.empty(0))]] * 4
    return cluster


def badly_made_vials(rng):
    cluster = simulated.od(rng, (8,) * 8, noise=0.01)
    errors = rng.lognormal(0, 0.05, 9)
    cluster.histories[:] = [[(x * errors, y)] for [(x, y)] in cluster.histories]
    return cluster


# name: (how a cluster is drawn, the first unit that counts, the operator error that the user states)
SCENARIOS = {
    **{family: (partial(simulated.od, family=family), 0, None) for family in simulated.FAMILIES},
    "two units": (partial(simulated.od, standards=(5, 5)), 0, None),
    "two units, three vials": (partial(simulated.od, standards=(3, 3)), 0, None),
    "three units": (partial(simulated.od, standards=(4, 4, 4)), 0, None),
    "two-vial units": (partial(simulated.od, standards=(8,) * 3 + (1,) * 6), 3, None),
    "uncalibrated units": (with_uncalibrated, 6, None),
    "careful": (partial(simulated.od, standards=(12,) * 6, noise=0.005, shape_sd=0.15), 0, None),
    "classroom": (
        partial(simulated.od, standards=(5,) * 16, noise=0.06, own_vials=True, blunders=0.3),
        0,
        None,
    ),
    "two kinds": (partial(simulated.od, standards=(6,) * 12, noise=0.02, second_kind=2.2), 0, None),
    "badly made vials": (badly_made_vials, 0, None),
    "stated operator error": (partial(simulated.od, operator_error=0.1), 0, 0.1),
    "unstated operator error": (partial(simulated.od, operator_error=0.1), 0, None),
    "pumps": (simulated.pumps, 0, None),
    "two pumps": (partial(simulated.pumps, units=2), 0, None),
    "pump history": (partial(simulated.pumps, visits=6, operator_error=0.04, step=0.2), 0, None),
    "short pump history": (partial(simulated.pumps, visits=3, operator_error=0.04), 0, None),
    "stirring": (simulated.stirrers, 0, None),
    "stirring history": (partial(simulated.stirrers, visits=4), 0, None),
}


def coverage(make, first, operator_error, rng, draws):
    covered = []
    for _ in range(draws):
        cluster = make(rng)
        fits = fit_pool(cluster.readings(), Settings(operator_error=operator_error)).units
        covered += [cluster.coverage(unit, fit.curve) for unit, fit in fits.items() if unit >= first]
    return float(np.mean(covered))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name, scenario in SCENARIOS.items():
        print(
            f"{name:26}{coverage(*scenario, np.random.default_rng(options.seed), options.draws):6.1%}",
            flush=True,
        )
