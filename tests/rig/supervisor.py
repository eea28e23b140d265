"""Reserve the addresses, start the nursery, and wait until every unit answers."""

import contextlib
import http.client
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from .cluster import Cluster
from .layout import lay_out
from .state import LEADER, LEADER_ADDRESS, RigError, State, Unit, wait_for

FIRST_WORKER_OCTET = 11
START_TIMEOUT_S = 300

# Units with an address and no host. "dead" refuses connections, "hanging" accepts them and never answers,
# and "impostor" answers as `Cluster.impostor` tells it to. `Cluster.enlist` puts them in the inventory.
UNSERVED = ("dead", "hanging", "impostor")


@contextlib.contextmanager
def start_cluster(python, workers=4, *, latency_ms=0, testing=False, hardware=False, xr=()):
    """Yield a `Cluster` with no calibrations. `workers` is a number (worker01, ...) or a list of names.

    `python` is the interpreter that has the host. Old hosts, such as 26.1.30, need `testing`.
    With `hardware`, jobs and protocols run on the host's mock hardware: see `Cluster.shine`.
    """
    names = [f"worker{i + 1:02}" for i in range(workers)] if isinstance(workers, int) else list(workers)
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pio-rig-")))
        units = make_units(names, root)
        held = reserve_port([unit.address for unit in units])
        sockets = {unit.name: stack.enter_context(sock) for unit, sock in zip(units, held, strict=True)}
        sockets["hanging"].listen(1024)
        with reserve_port([LEADER_ADDRESS])[0] as spare:
            mqtt_port = spare.getsockname()[1]
        # Not resolved: that would leave the virtual environment.
        python = str(Path(python).absolute())
        ui_port = held[0].getsockname()[1]
        state = State(str(root), python, testing or hardware, hardware, units, ui_port, mqtt_port)
        for unit in state.served:
            unit.socket_fd = sockets[unit.name].fileno()
            lay_out(state, unit, is_xr=unit.name in xr)
        state.latency_path.write_text("0")
        state.save()
        nursery = stack.enter_context(start_nursery(state))  # leaving closes its stdin and waits for it
        wait_until_up(state, nursery)
        cluster = Cluster(State.load(state.path), sockets["impostor"])
        cluster.reset()
        cluster.set_latency(latency_ms)
        stack.callback(cluster.stop_commands)
        yield cluster


def make_units(names, root):
    workers = [
        Unit(name, f"127.0.0.{FIRST_WORKER_OCTET + i}", str(root / name), served=name not in UNSERVED)
        for i, name in enumerate([*names, *UNSERVED])
    ]
    return [Unit(LEADER, LEADER_ADDRESS, str(root / LEADER)), *workers]


def reserve_port(addresses):
    """Bind one port that is free on every address."""
    for _ in range(20):
        held = [socket.socket() for _ in addresses]
        try:
            held[0].bind((addresses[0], 0))
            for sock, address in zip(held[1:], addresses[1:], strict=True):
                sock.bind((address, held[0].getsockname()[1]))
            return held
        except OSError:
            for sock in held:
                sock.close()
    raise RigError("found no port that is free on every unit's address")


def start_nursery(state):
    with Path(state.root, "nursery.log").open("w") as log:
        return subprocess.Popen(
            [state.python, Path(__file__).with_name("nursery.py"), state.path],
            env={"LANG": "C.UTF-8", "PATH": os.environ["PATH"]},
            cwd=state.root,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=subprocess.STDOUT,
            pass_fds=[unit.socket_fd for unit in state.served],
            start_new_session=True,  # Ctrl-C is for the supervisor, which then stops it
        )


def wait_until_up(state, nursery):
    waiting = state.served

    def ready():
        if nursery.poll() is not None:
            raise RigError(f"the nursery stopped:\n{Path(state.root, 'nursery.log').read_text()}")
        while waiting and answers(state, waiting[0]):
            del waiting[0]
        return not waiting and State.load(state.path).broker_pid != 0

    wait_for("the cluster to come up", ready, START_TIMEOUT_S)


def answers(state, unit):
    if (failure := Path(unit.home, "failed")).exists():
        raise RigError(f"{unit.name} failed to start:\n{failure.read_text()}")
    if not Path(unit.home, "huey.ready").exists():
        return False
    with contextlib.closing(
        http.client.HTTPConnection(unit.address, state.ui_port, timeout=30)
    ) as connection:
        try:
            connection.request(
                "GET", "/unit_api/active_calibrations"
            )  # also makes the host create that table
            return connection.getresponse().status == 200
        except OSError:
            return False
