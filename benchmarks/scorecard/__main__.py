"""Score calibrations the way a Pioreactor uses them: signal in, OD (or duration, or duty cycle) out.

    cd benchmarks && python -m scorecard [--only NAME ...] [--draws N] [--seed N] [--data DIR] [--families]

Run it in an environment that has the plugin, pioreactor, numpy and PyYAML. For each draw of each
scenario it writes a cluster's files as <unit>/<device>/<name>.yaml, calls the `pio-shrinkage` entry
point in this process with

    --device DEVICE --from IN --out OUT --yes

and reads OUT/<unit>/<device>/*.yaml with the host's own decoder and inversion. A unit with no output
keeps its own calibration. Error is the mean of |estimate - truth| / (truth + 5% of the range), in
percent, at points that the fit did not see. Exit status 1 means that a scenario misses its bar.

Baselines, on the same draws:
    own      the host's per-unit fit, which is what a user has without the plugin
    blog     A_i * cubic at the fixed penalties of pioreactor-calibration-shrinkage 1.1.0, from a good
             start (that plugin starts at random, and sometimes ends worse)
    joined   one host fit through all units' points
"""

import argparse
import sys
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import simulated

from .clusters import (
    Draw,
    measured_cluster,
    od_cluster,
    other_family,
    pump_cluster,
    read_measured,
    stirring_cluster,
)
from .contestants import blog, error, joined, own, plugin

# name: (how a cluster is drawn, the least that best baseline / plugin may be)
SIMULATED: dict[str, tuple[Callable[[np.random.Generator], Draw], float]] = {
    "typical": (partial(od_cluster, standards=[5] * 8, noise=0.03), 1.5),
    "classroom": (partial(od_cluster, standards=[5] * 16, noise=0.06, own_vials=True, blunders=0.3), 3.0),
    "two-vials": (partial(od_cluster, standards=[8] * 3 + [1] * 9, noise=0.02, score_from=3), 4.8),
    "careful": (partial(od_cluster, standards=[12] * 6, noise=0.005, bend_sd=0.15), 1.55),
    "two-kinds": (partial(od_cluster, standards=[6] * 12, noise=0.02, second_kind=True), 1.55),
    "pair": (partial(od_cluster, standards=[6] * 2, noise=0.03), 1.2),
    "pumps": (partial(pump_cluster, visits=1, visit_sd=0.01), 0.98),
    "pump-history": (partial(pump_cluster, visits=8, visit_sd=0.04, retubed=0.3), 1.75),
    "pump-wear": (partial(pump_cluster, visits=6, visit_sd=0.01, retubed=0.3, wear=0.025), 1.0),
    "stirring": (stirring_cluster, 1.35),
}
OVERALL = 2.0  # geometric mean of all the ratios
BASELINES = {"own": own, "blog": blog, "joined": joined}


# Curve families and histories that share nothing with those above. Their bar is to do no harm.
FAMILIES = {
    "s-shaped": {"family": "s-shaped"},
    "hyperbolic, log-spaced": {"family": "hyperbolic", "log_spaced": True},
    "power law": {"family": "power", "standards": (6,) * 5},
    "falling": {"family": "falling"},
    "turning over": {"family": "turning", "standards": (8,) * 6},
    "straight, four units": {"family": "straight", "standards": (4,) * 4},
    "high, uneven blank": {"blank": 0.5, "blank_sd": 0.4},
    "unlike units, careful": {"standards": (12,) * 4, "noise": 0.004, "shape_sd": 0.4, "scale_sd": 0.4},
    "s-shaped, blunders": {"family": "s-shaped", "noise": 0.04, "blunders": 0.4, "own_vials": True},
    "s-shaped, two vials": {"family": "s-shaped", "standards": (8,) * 3 + (1,) * 6, "noise": 0.02},
    "pump steps of 10%": {"make": simulated.pumps, "visits": 6, "operator_error": 0.03, "step": 0.1},
    "pump steps of -40%": {"make": simulated.pumps, "visits": 6, "operator_error": 0.03, "step": -0.4},
    "stirring history": {"make": simulated.stirrers, "visits": 4},
}


def scenarios(data: Path | None) -> dict[str, tuple[Callable[[np.random.Generator], Draw], float]]:
    found = dict(SIMULATED)
    for path in sorted(data.glob("*.csv") if data else ()):
        units = read_measured(path)
        # These have no bar. A curve that follows a vial's error scores well here: see versus.py.
        for plan in ("two-vials", "most"):
            found[f"{path.stem}:{plan}"] = (partial(measured_cluster, units=units, plan=plan), 0)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", default=[""], help="scenarios whose name contains one of these")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, help="a folder of measured clusters, as CSVs of unit, x and y")
    parser.add_argument("--families", action="store_true", help="score the other curve families instead")
    options = parser.parse_args()

    print(f"{'error, %':34}{'own':>8}{'blog':>8}{'joined':>8}{'plugin':>8}{'best/plugin':>13}{'bar':>6}")
    missed, ratios = [], []
    families = {name: (partial(other_family, **how), 1.0) for name, how in FAMILIES.items()}
    for name, (make, bar) in (families if options.families else scenarios(options.data)).items():
        if not any(part in name for part in options.only):
            continue
        rng = np.random.default_rng([options.seed, zlib.crc32(name.encode())])
        draws = [make(rng) for _ in range(options.draws)]
        errors = [np.mean([error(d, fit(d)) for d in draws]) for fit in (*BASELINES.values(), plugin)]
        ratios.append(min(errors[:-1]) / errors[-1])
        if not ratios[-1] >= bar:
            missed.append(f"{name} {ratios[-1]:.2f}")
        print(f"{name:34}{''.join(f'{e:8.2f}' for e in errors)}{ratios[-1]:12.2f}x{bar:6.2f}", flush=True)
    overall = np.exp(np.mean(np.log(ratios)))
    if options.only == [""] and options.data and not overall >= OVERALL:
        missed.append(f"overall (bar {OVERALL})")
    print(f"geometric mean {overall:.2f}x; below the bar: {', '.join(missed) or 'none'}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
