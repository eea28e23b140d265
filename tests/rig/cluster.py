"""A running cluster: arrange it, run commands on its leader, and look at what they left."""

import contextlib
import http.server
import json
import os
import queue
import shutil
import signal
import subprocess
import threading
from datetime import UTC, datetime
from pathlib import Path

import yaml

from .layout import database, write_ini
from .state import LEADER, LEADER_ADDRESS, replace_text, wait_for

COMMAND_TIMEOUT_S = 180


class Cluster:
    def __init__(self, state, impostor_socket):
        self.state = state
        self.units = {unit.name: unit for unit in state.units}
        self.workers = [unit.name for unit in state.served if unit.name != LEADER]
        self._impostor_socket = impostor_socket
        self._commands = []

    def reset(self):
        """Back to the start: every worker running and enlisted, with no calibrations, and no journal."""
        self.stop_commands()
        self.set_latency(0)
        self.resume("broker")
        for name in (LEADER, *self.workers):
            self.resume("web", name)
            self.resume("huey", name)
            self.configure(name, {})
            self.shine(name)
            shutil.rmtree(self.storage(name) / "calibrations", ignore_errors=True)
            (self.storage(name) / "calibrations").mkdir(exist_ok=True)
            with self._active_table(name) as table:
                table.execute("delete from cache_active_calibrations")
        shutil.rmtree(self.journal_folder, ignore_errors=True)
        self.enlist(*self.workers)

    # Arranging

    def enlist(self, *names):
        """Make these the whole inventory. Beside the workers: "leader", "dead", "hanging" and "impostor"."""
        with database(self.storage(LEADER) / "app.sqlite") as app:
            app.execute("delete from workers")
            rows = [(name, datetime.now(UTC).isoformat()) for name in names]
            app.executemany("insert into workers values (?, ?, 1, 'pioreactor_40ml', '1.5')", rows)

    def add(self, unit, device, document, *, active=True):
        """Put a calibration, such as one from `rig.document`, on the unit's disk."""
        path = self.path(unit, device, document["calibration_name"])
        path.parent.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump({"calibrated_on_pioreactor_unit": unit} | document, sort_keys=False))
        if active:
            self.activate(unit, device, document["calibration_name"])

    def activate(self, unit, device, name):
        with self._active_table(unit) as table:
            table.execute("insert or replace into cache_active_calibrations values (?, ?)", (device, name))

    def configure(self, unit, sections):
        """Replace the unit's own configuration, which overrides the shared one."""
        write_ini(Path(self.units[unit].home, "dot/unit_config.ini"), sections)
        write_ini(Path(self.units[LEADER].home, f"dot/config_{unit}.ini"), sections)  # where old hosts look

    def shine(self, unit, **signals):
        """Set what the unit's photodiodes report, such as `od90=0.21`. It needs `hardware`; unset is dark."""
        replace_text(Path(self.units[unit].home, "light.json"), json.dumps(signals))

    @contextlib.contextmanager
    def holding(self, unit):
        """Stall the unit's photodiodes. Yields a function that waits until a reading is stalled."""
        hold, held = (Path(self.units[unit].home, name) for name in ("hold", "held"))
        held.unlink(missing_ok=True)
        hold.touch()
        try:
            yield lambda: wait_for(f"{unit} to start reading", held.exists)
        finally:
            hold.unlink()

    def set_latency(self, milliseconds):
        replace_text(self.state.latency_path, str(milliseconds / 1000))

    def pause(self, service, unit=LEADER):
        """Freeze "web", "huey" or "broker"."""
        pid = self._pid(service, unit)
        with self._queue(unit) as tasks:
            tasks.execute("begin immediate")  # so that it doesn't freeze with the queue's lock in its hands
            os.kill(pid, signal.SIGSTOP)
            wait_for(f"{service} to stop", lambda: is_stopped(pid))

    def resume(self, service, unit=LEADER):
        """Undo `pause`. For huey, wait until it has taken what was queued."""
        os.kill(self._pid(service, unit), signal.SIGCONT)
        if service == "huey":
            wait_for(f"{unit}'s queue to empty", lambda: not self.queued(unit))

    @contextlib.contextmanager
    def impostor(self, respond):
        """Have the unit "impostor" answer each request by calling `respond(request_handler)`."""
        methods = {f"do_{method}": respond for method in ("GET", "POST", "PATCH", "DELETE")}
        quiet = {"log_message": lambda *_: None}
        handler = type("Handler", (http.server.BaseHTTPRequestHandler,), methods | quiet)
        with http.server.ThreadingHTTPServer(("", 0), handler, bind_and_activate=False) as server:
            server.socket.close()
            server.socket = self._impostor_socket.dup()
            server.server_activate()
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()

    # Running commands on the leader

    @property
    def environment(self):
        """The leader's. `pio` refuses to run as root unless the host is in test mode."""
        return self.state.environment(self.units[LEADER]) | ({"TESTING": "1"} if os.geteuid() == 0 else {})

    def program(self, name):
        return str(Path(self.state.python).with_name(name))

    def start(self, program, *arguments, env=None, unit=LEADER):
        """Start "pio", "pio-shrinkage" or "python" with text pipes. `reset` kills what still runs."""
        process = subprocess.Popen(
            [self.program(program), *map(str, arguments)],
            env=self.environment | self.state.environment(self.units[unit]) | (env or {}),
            cwd=self.units[unit].home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._commands.append(process)
        return process

    def run(self, program, *arguments, input="", **options):
        process = self.start(program, *arguments, **options)
        stdout, stderr = process.communicate(input, timeout=COMMAND_TIMEOUT_S)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def pio(self, *arguments, **options):
        return self.run("pio", *arguments, **options)

    def shrinkage(self, *arguments, **options):
        return self.pio("calibrations", "shrinkage", *arguments, **options)

    def stop_commands(self):
        while self._commands:
            with self._commands.pop() as process:
                process.kill()

    # Looking

    def url(self, unit=LEADER):
        return f"http://{self.units[unit].address}:{self.state.ui_port}"

    def storage(self, unit):
        return Path(self.units[unit].home, "dot/storage")

    @property
    def journal_folder(self):
        return self.storage(LEADER) / "calibration_shrinkage"

    def path(self, unit, device, name):
        return self.storage(unit) / "calibrations" / device / f"{name}.yaml"

    def names(self, unit, device):
        return sorted(path.stem for path in (self.storage(unit) / "calibrations" / device).glob("*.yaml"))

    def read(self, unit, device, name):
        return yaml.safe_load(self.path(unit, device, name).read_bytes())

    def active(self, unit):
        """Device -> the name of its active calibration."""
        with self._active_table(unit) as table:
            return dict(table.execute("select key, value from cache_active_calibrations"))

    def contents(self):
        """Every unit's files and active names, to compare before and after."""
        return {
            unit: (
                self.active(unit),
                {path: path.read_bytes() for path in self.storage(unit).rglob("*.yaml")},
            )
            for unit in (LEADER, *self.workers)
        }

    def running_jobs(self, unit):
        return [
            name
            for (name,) in self._rows(
                unit, "run/cache/temporary.sqlite", "pio_job_metadata", "job_name", "is_running"
            )
        ]

    def has_a_motor_on(self, unit):
        return any(
            duty for (duty,) in self._rows(unit, "run/cache/temporary.sqlite", "cache_pwm_dc", "value")
        )

    def protocol_sessions(self, unit):
        """Every session of a calibration protocol that the unit has had, as the host keeps them."""
        rows = self._rows(unit, "dot/storage/persistent.sqlite", "cache_calibration_sessions", "value")
        return [json.loads(each) for (each,) in rows]

    def queued(self, unit):
        """How many tasks wait for the unit's huey."""
        with self._queue(unit) as tasks:
            return tasks.execute("select count(*) from task").fetchone()[0]

    @contextlib.contextmanager
    def host_log(self):
        """Yield a list that fills with (topic, entry) for whatever is logged over MQTT."""
        from paho.mqtt.client import CallbackAPIVersion, Client

        entries, subscribed = [], queue.Queue()
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe("pioreactor/+/+/logs/#")
        client.on_subscribe = lambda *_: subscribed.put(True)
        client.on_message = lambda _, __, message: entries.append(
            (message.topic, json.loads(message.payload))
        )
        client.connect(LEADER_ADDRESS, self.state.mqtt_port)
        client.loop_start()
        try:
            subscribed.get(timeout=30)
            yield entries
        finally:
            client.disconnect()
            client.loop_stop()

    def _pid(self, service, unit):
        return self.state.broker_pid if service == "broker" else getattr(self.units[unit], f"{service}_pid")

    def _rows(self, unit, file, table, column, condition="1"):
        """The host makes its tables on first use."""
        with database(Path(self.units[unit].home, file)) as storage:
            if not storage.execute("select 1 from sqlite_master where name = ?", (table,)).fetchall():
                return []
            return storage.execute(
                f"select {column} from {table} where {condition} order by rowid"
            ).fetchall()

    def _active_table(self, unit):
        return database(self.storage(unit) / "persistent.sqlite")

    def _queue(self, unit):
        return database(Path(self.units[unit].home, "run/cache/huey.db"))


def is_stopped(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/stat")
    return all(path.read_text().rpartition(")")[2].split()[0] == "T" for path in threads)
