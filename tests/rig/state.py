"""What the supervisor and the nursery both know about a cluster."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path

LEADER = "leader"
LEADER_ADDRESS = "127.0.0.2"


class RigError(Exception):
    """The cluster did not do what the rig asked of it."""


@dataclass
class Unit:
    name: str
    address: str
    home: str
    served: bool = True  # else it has an address, and no host behind it
    socket_fd: int = -1
    web_pid: int = 0
    huey_pid: int = 0


@dataclass
class State:
    root: str
    python: str
    testing: bool
    hardware: bool
    units: list[Unit]
    ui_port: int
    mqtt_port: int
    broker_pid: int = 0

    @property
    def path(self):
        return Path(self.root, "state.json")

    @property
    def latency_path(self):
        """Holds the seconds added to each request that a worker serves."""
        return Path(self.root, "latency")

    @property
    def served(self):
        return [unit for unit in self.units if unit.served]

    def save(self):
        replace_text(self.path, json.dumps(asdict(self), indent=1))

    @classmethod
    def load(cls, path):
        raw = json.loads(Path(path).read_text())
        return cls(**raw | {"units": [Unit(**unit) for unit in raw["units"]]})

    def environment(self, unit):
        programs = Path(self.python).parent
        plugins = {"PLUGINS_DEV": str(Path(__file__).with_name("plugins"))} if self.hardware else {}
        return {
            **plugins,
            "HOSTNAME": unit.name,
            "HOME": unit.home,
            "LANG": "C.UTF-8",
            "TMPDIR": f"{unit.home}/tmp",
            "DOT_PIOREACTOR": f"{unit.home}/dot",
            "RUN_PIOREACTOR": f"{unit.home}/run",
            "GLOBAL_CONFIG": f"{unit.home}/dot/config.ini",
            "PIO_VENV": str(programs.parent),
            "PIO_EXECUTABLE": str(programs / "pio"),
            "PIOS_EXECUTABLE": str(programs / "pios"),
            "PATH": f"{programs}:/usr/local/bin:/usr/bin:/bin",
        } | ({"TESTING": "1"} if self.testing else {})


def replace_text(path, text):
    """Write so that another process never reads half of it."""
    scratch = path.with_suffix(".new")
    scratch.write_text(text)
    scratch.replace(path)


def wait_for(what, ready, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not ready():
        if time.monotonic() > deadline:
            raise RigError(f"waited {timeout_s:g} s for {what}")
        time.sleep(0.02)
