"""Forks the servers, and stops them when its stdin closes, so that none outlives a killed supervisor.

Run as a script, by the interpreter that has the host.
"""

import importlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import traceback
from pathlib import Path

from state import LEADER, LEADER_ADDRESS, RigError, State, wait_for

# Imported once, before forking. The host itself can't be: it fixes its hostname and paths, and starts MQTT
# threads, while it is being imported.
SHARED_MODULES = (
    "click", "colorlog", "dotenv", "flask", "huey.consumer", "importlib.metadata",
    "msgspec.json", "paho.mqtt.client", "sqlite3", "werkzeug.serving", "yaml",
)  # fmt: skip
HUEY_POLL_S = 0.05  # a real unit polls every 0.01 s, which many units on one machine cannot afford


def refuse_outside_traffic(event, args):
    """Audit hook: a server may neither look up nor reach anything beyond loopback."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if not (str(host).startswith("127.") and str(host).replace(".", "").isdigit()):
        raise OSError(f"the rig keeps to loopback, and refuses {host!r}")


def require_private_paths(unit):
    """Old hosts ignore our variables unless TESTING=1, and would use a real installation."""
    advice = "this host ignores the rig's directories: start it with testing=True"
    try:
        config = importlib.import_module("pioreactor.config").config
    except FileNotFoundError as error:
        raise RigError(advice) from error
    if not config.get("storage", "database").startswith(unit.home):
        raise RigError(advice)
    if not importlib.import_module("pioreactor.calibrations").CALIBRATION_PATH.is_relative_to(unit.home):
        raise RigError(advice)


def with_frontend(app):
    """Serve the host's frontend beside its API, which on a real leader is lighttpd's job."""
    from werkzeug.utils import send_from_directory

    folder = Path(importlib.import_module("pioreactor.web").__file__).with_name("static")

    def routed(environ, start_response):
        path = environ["PATH_INFO"]
        if path.startswith(("/api/", "/unit_api/", "/mcp")):
            return app(environ, start_response)
        name = path.removeprefix("/static/")
        name = name if name != path and (folder / name).is_file() else "index.html"
        return send_from_directory(folder, name, environ)(environ, start_response)

    return routed


def serve_web(state, unit):
    importlib.import_module("pioreactor.web.tasks")  # first, as under lighttpd
    app = importlib.import_module("pioreactor.web.app").create_app()

    if unit.name == LEADER:
        app = with_frontend(app)

    def delayed(environ, start_response):
        if unit.name != LEADER:
            time.sleep(float(state.latency_path.read_text()))
        return app(environ, start_response)

    serving = importlib.import_module("werkzeug.serving")
    socket.socket(fileno=os.dup(unit.socket_fd)).listen(128)
    serving.make_server(
        unit.address, state.ui_port, delayed, threaded=True, fd=unit.socket_fd
    ).serve_forever()


def serve_huey(state, unit):
    queue = importlib.import_module("pioreactor.web.tasks").huey
    # The leader fans out through its queue, and a protocol's step waits for a second task that measures.
    threads = 10 if unit.name == LEADER else 2 if state.hardware else 1
    consumer = queue.create_consumer(workers=threads, periodic=False, initial_delay=HUEY_POLL_S, backoff=1.0)
    Path(unit.home, "huey.ready").touch()
    consumer.run()


def fork_server(serve, state, unit):
    if pid := os.fork():
        return pid
    try:
        log = os.open(f"{unit.home}/{serve.__name__}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        os.dup2(log, 1)
        os.dup2(log, 2)
        for other in state.served:
            if other is not unit or serve is not serve_web:
                os.close(other.socket_fd)
        os.environ.update(state.environment(unit))
        os.chdir(unit.home)
        sys.addaudithook(refuse_outside_traffic)
        require_private_paths(unit)
        serve(state, unit)
    except BaseException:
        Path(unit.home, "failed").write_text(traceback.format_exc())
    finally:
        os._exit(1)


def broker_command(state):
    """Write a loopback-only configuration and return the command that starts the broker."""
    config = Path(state.root, "broker.conf")
    if mosquitto := shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin"):
        config.write_text(f"listener {state.mqtt_port} {LEADER_ADDRESS}\nallow_anonymous true\n")
        return [mosquitto, "-c", config]
    if (amqtt := Path(state.python).with_name("amqtt")).exists():
        listener = {"type": "tcp", "bind": f"{LEADER_ADDRESS}:{state.mqtt_port}"}
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        config.write_text(json.dumps({"listeners": {"default": listener}, "plugins": plugins}))
        return [amqtt, "-c", config]
    raise RigError("no MQTT broker: install mosquitto, or amqtt from PyPI")


def broker_listens(state):
    with socket.socket() as probe:
        return probe.connect_ex((LEADER_ADDRESS, state.mqtt_port)) == 0


def main(state):
    children = []
    try:
        broker = subprocess.Popen(broker_command(state), stdin=subprocess.DEVNULL)
        state.broker_pid = broker.pid
        children.append(broker.pid)
        for module in SHARED_MODULES:
            importlib.import_module(module)
        wait_for("the broker", lambda: broker_listens(state))
        for unit in state.served:
            unit.web_pid = fork_server(serve_web, state, unit)
            children.append(unit.web_pid)
            unit.huey_pid = fork_server(serve_huey, state, unit)
            children.append(unit.huey_pid)
        for unit in state.served:
            os.close(unit.socket_fd)
        state.save()
        sys.stdin.read()
    finally:
        # Nothing is reaped before this point, so none of these ids can have been reused.
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)


if __name__ == "__main__":
    main(State.load(sys.argv[1]))
