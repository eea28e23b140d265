"""A real Pioreactor cluster on loopback, for tests and benchmarks. Linux only.

Each unit is the installed host's own Flask app and huey consumer, with private directories, on its own
127.0.0.x address. One MQTT broker serves them all: mosquitto if it is installed, else amqtt.

    python = install_wheel(build_wheel(folder), folder / "venv")
    with start_cluster(python, workers=16) as cluster:
        cluster.add("worker01", "od90", document("od90", "first", x, y))
        cluster.pio("calibrations", "shrinkage", "--yes")
"""

from .cluster import Cluster
from .documents import document
from .environment import build_wheel, install_wheel
from .state import RigError, wait_for
from .supervisor import start_cluster

__all__ = ["Cluster", "RigError", "build_wheel", "document", "install_wheel", "start_cluster", "wait_for"]
