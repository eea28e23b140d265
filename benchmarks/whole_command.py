"""The whole command against a script that only does one GET and then one POST per worker, in turn.

python benchmarks/whole_command.py
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import rig

WORKERS, LATENCY_MS, REPEATS = 16, 100, 3
STANDARDS = np.array([1.6, 0.8, 0.4, 0.2, 0.1, 0.0])
SERIAL = """
import sys
import numpy
import pioreactor.cli.calibrations
from pioreactor.pubsub import get_from, post_into
from pioreactor.utils.networking import resolve_to_address

text, *units = sys.argv[1:]
path = "/unit_api/calibrations/od90"
for unit in units:
    get_from(resolve_to_address(unit), path).raise_for_status()
for unit in units:
    post_into(resolve_to_address(unit), path, json={"calibration_data": text}).raise_for_status()
"""


def calibrate(cluster):
    cluster.reset()
    random = np.random.default_rng(0)
    for unit in cluster.workers:
        rise = 0.3 * random.lognormal(0, 0.12) * STANDARDS / (1 + 0.25 * STANDARDS)
        signal = 0.02 + rise * random.lognormal(0, 0.03, STANDARDS.size)
        cluster.add(unit, "od90", rig.document("od90", "own", STANDARDS, signal))
    cluster.set_latency(LATENCY_MS)


def seconds(cluster, *command):
    start = time.perf_counter()
    cluster.run(*command).check_returncode()
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        python = rig.install_wheel(rig.build_wheel(folder), Path(folder, "venv"))
        with rig.start_cluster(python, WORKERS) as cluster:
            ours, serial = [], []
            for _ in range(REPEATS):
                calibrate(cluster)
                ours.append(seconds(cluster, "pio", "calibrations", "shrinkage", "--device", "od", "--yes"))
                text = cluster.path("worker01", "od90", "own").read_text()
                serial.append(seconds(cluster, "python", "-c", SERIAL, text, *cluster.workers))
    ours, serial = statistics.median(ours), statistics.median(serial)
    print(f"{WORKERS} workers at {LATENCY_MS} ms, medians of {REPEATS}:")
    print(f"the command {ours:.2f} s, the serial script {serial:.2f} s, ratio {serial / ours:.1f}")


if __name__ == "__main__":
    main()
