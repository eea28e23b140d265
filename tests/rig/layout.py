"""The directories, configuration and databases that a unit expects to find."""

import configparser
import contextlib
import json
import sqlite3
from pathlib import Path

from .state import LEADER, LEADER_ADDRESS

# The wiring that the host's jobs look up. The schemas are in the docstring of its hardware.py.
WIRING = {
    "pwm": {
        "controller": "rpi_gpio",
        "heater_pwm_channel": "5",
        "pwm_to_pin": {"1": 17, "2": 13, "3": 16, "4": 12, "5": 18},
    },
    "adc": {
        name: {"driver": "pico", "address": 44, "channel": channel}
        for channel, name in enumerate(("pd1", "pd2", "pd3", "pd4", "aux", "version"))
    },
    "dac": {"address": 44},
    "temp": {"address": 79},
    "gpio": {"pcb_led_pin": 23, "pcb_button_pin": 4, "hall_sensor_pin": 21, "sda_pin": 2, "scl_pin": 3},
}
XR = {"od_config.photodiode_channel": {"1": "REF", "2": "90", "3": "135", "4": "45"}}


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
        "od_reading.config": {
            "ir_led_intensity": "70",
            "samples_per_second": "0.2",
            "pd_reference_ema": "0.4",
        },
        "leds": {"A": "IR", "B": "", "C": "", "D": ""},
        "stirring.pid": {"Kp": "0.005", "Ki": "0", "Kd": "0"},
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


def lay_out(state, unit, *, is_xr):
    home = Path(unit.home)
    for folder in ("dot/storage/calibrations", "dot/plugins", "run/cache", "tmp"):
        (home / folder).mkdir(parents=True)
    write_ini(home / "dot/config.ini", shared_configuration(state, home) | (XR if is_xr else {}))
    (home / "dot/unit_config.ini").touch()
    if state.hardware:
        (wiring := home / "dot/hardware/models/pioreactor_40ml/1.5").mkdir(parents=True)
        for part, settings in WIRING.items():
            (wiring / f"{part}.yaml").write_text(json.dumps(settings))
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
