"""Time and peak memory of every command, the report and the page, on small and large simulated clusters.

python benchmarks/commands.py [--units 16 100 1000] [--workers 16 100]
"""

import argparse
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
import simulated
from msgspec.structs import replace
from simulated import write_files
from whole_command import calibrate, rig, seconds

from pioreactor_calibration_shrinkage.calibrations.record import Poly

REPEATS = 3  # of each timing from files, of which the shortest counts
# A child's peak starts at its parent's size, so a small process starts the command and reports on it.
MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def cost(command):
    """Seconds, and the megabytes of the largest process."""
    runs = [
        subprocess.check_output([sys.executable, "-c", MEASURE, *command], stderr=subprocess.PIPE).split()
        for _ in range(REPEATS)
    ]
    return np.array(runs, dtype=float).min(axis=0)


def from_files(program, sizes, folder):
    print("From files: seconds (MB), for OD with 7 points each / pumps with 8 calibrations each")
    print(f"{'--help':14}{'{:.2f} ({:.0f})'.format(*cost([program, '--help']))}")
    sources = {}
    for units in sizes:
        rng = np.random.default_rng(units)
        pumps = simulated.pumps(rng, units, visits=8, operator_error=0.03, step=0.2)
        for cluster in (simulated.od(rng, (6,) * units, blunders=0.1), pumps):
            path = sources[units, cluster.device] = folder / f"{cluster.device}-{units}"
            write_files(
                [replace(each, curve=Poly((1.0, 0.0))) for each in cluster.inventory().calibrations], path
            )
    commands = {
        "--yes --out": ["--yes", "--out", folder / "out"],
        **{name: [name] for name in ("validate", "sensitivity", "drift", "vials")},
        "--report": ["--dry-run", "--report", folder / "report.html"],
    }
    print(" " * 14, *(f"{f'{units} {device}':17}" for units, device in sources))
    for name, words in commands.items():
        costs = (cost([program, *words, "--from", path]) for path in sources.values())
        print(f"{name:14}", *(f"{f'{took:.2f} ({mb:.0f})':17}" for took, mb in costs), flush=True)


def page_seconds(cluster):
    start = time.perf_counter()
    with urllib.request.urlopen(f"{cluster.url()}/api/shrinkage?device=od90") as reply:
        assert b"Methods" in reply.read()
    return time.perf_counter() - start


def on_a_cluster(python, workers):
    with rig.start_cluster(python, workers) as cluster:
        calibrate(cluster)
        took = {"page": page_seconds(cluster), "page again": page_seconds(cluster)}
        for words in (["--yes", "--activate"], ["history"], ["undo", "--yes"]):
            took[" ".join(words)] = seconds(cluster, "pio", "calibrations", "shrinkage", *words)
    print(f"{workers} workers at 100 ms:", ", ".join(f"{name} {each:.2f} s" for name, each in took.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--units", type=int, nargs="*", default=[16, 100])
    parser.add_argument("--workers", type=int, nargs="*", default=[16, 100])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        installed = rig.install_wheel(rig.build_wheel(scratch), Path(scratch, "venv"))
        from_files(Path(installed).with_name("pio-shrinkage"), options.units, Path(scratch))
        for count in options.workers:
            on_a_cluster(installed, count)
