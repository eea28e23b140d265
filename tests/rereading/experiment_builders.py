"""Simulated experiments with a known OD, in the leader's tables, and calibrations to read them with."""

import csv
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import rig
import yaml
from test_command import invoke

START = datetime(2026, 4, 6, 8, tzinfo=UTC)
GAINS = {"pio1": 0.9, "pio2": 1.0, "pio3": 1.2}
WIRING = {90: (2, 1.0), 135: (3, 0.5)}  # angle -> channel, brightness
STANDARDS = (0, 0.1, 0.25, 0.5, 0.75, 1.0, 1.5)
# The host's package has no schema. These are the columns that it inserts and the indexes that it queries by.
SCHEMA = """
PRAGMA journal_mode = wal;
CREATE TABLE experiments (experiment TEXT, created_at TEXT);
CREATE TABLE logs (experiment, pioreactor_unit, timestamp, message, task, level, source);
CREATE TABLE od_readings (
    experiment TEXT, pioreactor_unit TEXT, timestamp TEXT, od_reading REAL, angle INTEGER, channel INTEGER);
CREATE TABLE raw_od_readings (
    experiment TEXT, pioreactor_unit TEXT, timestamp TEXT, od_reading REAL, channel INTEGER);
CREATE INDEX od_readings_ix ON od_readings (experiment, pioreactor_unit, channel, timestamp);
CREATE INDEX raw_od_readings_ix ON raw_od_readings (experiment, pioreactor_unit, channel, timestamp);
"""
HEADER = ["experiment", "pioreactor_unit", "timestamp", "od_reading", "angle", "channel"]


def true_od(hours):
    return 1.4 / (1 + 27 * np.exp(-0.6 * hours))


def signal(unit, od, angle=90):
    return GAINS.get(unit, 1) * WIRING[angle][1] * (0.01 + 0.3 * od - 0.04 * od**2)


def stamp(hours):
    return (START + timedelta(hours=hours)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def documents(unit):
    """The host's curve in each is a straight line, so what it recorded is off."""
    rng = np.random.default_rng(list(unit.encode()))
    for angle, (channel, _) in WIRING.items():
        y = [signal(unit, x, angle) * rng.normal(1, 0.002) for x in STANDARDS]
        fields = {"pd_channel": str(channel), "calibrated_on_pioreactor_unit": unit}
        yield f"od{angle}", rig.document(f"od{angle}", "june", STANDARDS, y, **fields)


def write_calibrations(folder):
    for unit in GAINS:
        for device, document in documents(unit):
            (folder / unit / device).mkdir(parents=True)
            (folder / unit / device / "june.yaml").write_text(yaml.safe_dump(document))
    return folder


def readings(name="batch 4", units=GAINS, angles=(90,), minutes=10):
    """Raw signals, as rows of od_readings."""
    return [
        [name, unit, stamp(hours), signal(unit, true_od(hours), angle), angle, WIRING[angle][0]]
        for hours in np.arange(0, 8, minutes / 60).tolist()
        for unit in units
        for angle in angles
    ]


def record(path, rows, is_calibrated=lambda row: False):
    """As the host stores them. Where a calibration is active, it reads five times the signal."""
    is_new = not path.exists()
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA * is_new)
        database.execute("INSERT INTO experiments VALUES (?, ?)", [rows[0][0], stamp(0)])
        for row in rows:
            value = row[3] * (5 if is_calibrated(row) else 1)
            database.execute("INSERT INTO od_readings VALUES (?,?,?,?,?,?)", [*row[:3], value, *row[4:]])
            if is_calibrated(row):
                database.execute("INSERT INTO raw_od_readings VALUES (?,?,?,?,?)", [*row[:4], row[5]])
    return path


def write_csv(path, rows, header=HEADER, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def reread(source, calibrations, *more):
    """The rows that were written, and the JSON."""
    to = calibrations.parent / "again.csv"
    result = invoke("reread", source, "--from", calibrations, "--to", to, "--json", *more)
    assert result.exit_code == 0, result.stderr
    return rows_of(to), json.loads(result.stdout)


def worst_error(rows):
    hours = [(datetime.fromisoformat(row["timestamp"]) - START) / timedelta(hours=1) for row in rows]
    return max(abs(np.array([float(row["od"]) for row in rows]) / true_od(np.array(hours)) - 1))
