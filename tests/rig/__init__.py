"""A real Pioreactor cluster on loopback, for tests and benchmarks. Linux only.

Each unit is the installed host's own Flask app and huey consumer, with private directories, on its own
127.0.0.x address. One MQTT broker serves them all: mosquitto if it is installed, else amqtt.

    python = install_wheel(build_wheel(folder), folder / "venv")
    with start_cluster(python, workers=16) as cluster:
        cluster.add("worker01", "od90", document("od90", "first", x, y))
        cluster.pio("calibrations", "shrinkage", "--yes")

With `hardware=True`, the host's jobs and protocols run on mock hardware:

    cluster.shine("worker01", od90=0.21)
    cluster.pio("run", "od_reading", "--snapshot", unit="worker01")

An XR is `start_cluster(..., xr=["worker02"])`, since the servers read their configuration once.
"""

from .cluster import Cluster
from .documents import document
from .environment import build_wheel, install_wheel
from .state import RigError, wait_for
from .supervisor import start_cluster

__all__ = ["Cluster", "RigError", "build_wheel", "document", "install_wheel", "start_cluster", "wait_for"]
