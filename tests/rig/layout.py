"""The directories, configuration and databases that a unit expects to find."""

import configparser
import contextlib
import sqlite3
from pathlib import Path

from .state import LEADER, LEADER_ADDRESS


@contextlib.contextmanager
def database(path):
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as connection, connection:
        yield connection


def write_ini(path, sections):
    config = configparser.ConfigParser()
    config.optionxform = str
    config.read_dict(sections)
    with path.open("w") as file:
        config.write(file)


def shared_configuration(state, home):
    log_file = f"{home}/pioreactor.log"
    return {
        "cluster.topology": {"leader_hostname": LEADER, "leader_address": LEADER_ADDRESS},
        "cluster.addresses": {member.name: member.address for member in state.units},
        "PWM": {"1": "stirring", "2": "media", "3": "alt_media", "4": "waste", "5": "heating"},
        "od_config.photodiode_channel": {"1": "REF", "2": "90"},
        "od_reading.config": {"ir_led_intensity": "70", "samples_per_second": "0.2"},
        "stirring.config": {"initial_target_rpm": "400", "pwm_hz": "200"},
        "ui": {"port": state.ui_port, "proto": "http"},
        "mqtt": {"broker_address": LEADER_ADDRESS, "broker_port": state.mqtt_port, "use_tls": "0"},
        "logging": {"log_file": log_file, "ui_log_file": log_file, "console_log_level": "INFO"},
        "storage": {
            "database": f"{home}/dot/storage/app.sqlite",
            "persistent_cache": f"{home}/dot/storage/persistent.sqlite",
            "temporary_cache": f"{home}/run/cache/temporary.sqlite",
        },
    }


def lay_out(state, unit):
    home = Path(unit.home)
    for folder in ("dot/storage/calibrations", "dot/plugins", "run/cache", "tmp"):
        (home / folder).mkdir(parents=True)
    write_ini(home / "dot/config.ini", shared_configuration(state, home))
    (home / "dot/unit_config.ini").touch()
    # The web and huey processes both open this at once, and switching to WAL doesn't wait for a lock.
    with database(home / "run/cache/huey.db") as queue:
        queue.execute("pragma journal_mode = wal")
    with database(home / "dot/storage/app.sqlite") as app:
        app.executescript(
            """
            create table workers (pioreactor_unit unique, added_at, is_active, model_name, model_version);
            create table experiments (experiment, created_at, description);
            create table experiment_worker_assignments (pioreactor_unit, experiment, assigned_at);
            """
        )
