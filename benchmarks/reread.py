"""CPU time and peak memory of `reread` on 16 simulated units, against copying the rows with `csv`.

python benchmarks/reread.py [--rows 8000000]

A calibration is active throughout, which is the costliest case: the zip and the database then hold as many
raw signals again. Each is compared with a copy of the rows that it reads, from the same source, and with a
copy of od_readings alone, from a plain file. 8 million rows need 5 GB of disk.
"""

import argparse
import csv
import os
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np

sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in ("tests", "tests/rereading")]

from experiment_builders import SCHEMA, STANDARDS, signal, stamp  # noqa: E402

UNITS = [f"unit{number:02}" for number in range(16)]
COPY = """
import csv, io, sqlite3, sys, zipfile
with open("out.csv", "w", newline="") as file:
    write = csv.writer(file).writerows
    if sys.argv[1] == "CSV":
        write(csv.reader(open("rows.csv", newline="")))
    elif sys.argv[1] == "zip":
        for name in (archive := zipfile.ZipFile("export.zip")).namelist():
            write(csv.reader(io.TextIOWrapper(archive.open(name), newline="")))
    else:
        for table in ("od_readings", "raw_od_readings"):
            write(sqlite3.connect("leader.sqlite").execute(f"SELECT * FROM {table}"))
"""
# A child's peak starts at its parent's size, so a small process starts the command and reports on it.
MEASURE = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""
LEADER = """
[cluster.topology]
leader_hostname=leader
leader_address=127.0.0.1
[mqtt]
broker_address=127.0.0.1
[storage]
database={0}/leader.sqlite
temporary_cache={0}/temporary.sqlite
persistent_cache={0}/persistent.sqlite
"""


def turbidostats(rows):
    """Each unit reads every 5 s, on a clock of its own."""
    rng = np.random.default_rng(0)
    for hours in (step / 720 for step in range(rows // len(UNITS))):
        volts = signal("", 0.5 * np.exp(0.4 * (hours % 0.5))) * rng.normal(1, 0.005, len(UNITS))
        for at, (unit, each) in enumerate(zip(UNITS, volts.tolist(), strict=True)):
            yield "a month", unit, stamp(hours + at / 12_000), each


def write_inputs(folder, rows):
    rng = np.random.default_rng(1)
    lines = [f"{unit},{x},{signal('', x) * rng.normal(1, 0.005)}" for unit in UNITS for x in STANDARDS]
    (folder / "standards.csv").write_text("\n".join(["unit,od600,voltage", *lines]))
    (folder / "config.ini").write_text(LEADER.format(folder))
    with closing(sqlite3.connect(folder / "leader.sqlite")) as database, database:
        database.executescript(SCHEMA)
        database.execute("INSERT INTO experiments VALUES ('a month', ?)", [stamp(0)])
        database.executemany("INSERT INTO raw_od_readings VALUES (?,?,?,?,2)", turbidostats(rows))
        database.execute(
            "INSERT INTO od_readings SELECT experiment, pioreactor_unit, timestamp, 4 * od_reading, 90, 2 "
            "FROM raw_od_readings"
        )
        with zipfile.ZipFile(folder / "export.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for table, wiring in (("raw_od_readings", "channel"), ("od_readings", "angle, channel")):
                cursor = database.execute(
                    "SELECT experiment, pioreactor_unit, timestamp, round(od_reading, 12) "
                    f"od_reading, {wiring}, "
                    "strftime('%Y-%m-%d %H:%M:%f', timestamp) timestamp_localtime, "
                    f"round((rowid - 1) / 16 / 720.0, 12) hours_since_experiment_created FROM {table}"
                )
                with (folder / "rows.csv").open("w", newline="") as file:
                    csv.writer(file).writerow(column[0] for column in cursor.description)
                    csv.writer(file).writerows(cursor)
                archive.write(folder / "rows.csv", f"{table}/{table}-a_month-all_units-1.csv")


def measure(folder, *command):
    (folder / "out.csv").unlink(missing_ok=True)
    leader = {
        "DOT_PIOREACTOR": str(folder),
        "GLOBAL_CONFIG": str(folder / "config.ini"),
        "HOSTNAME": "leader",
    }
    run = [sys.executable, "-c", MEASURE, *command]
    return map(float, subprocess.check_output(run, cwd=folder, env=os.environ | leader).split())


def compare(folder):
    command = [str(Path(sys.executable).with_name("pio-shrinkage")), "reread", "--from=standards.csv"]
    copies = {}
    print("source     CPU s  peak MB  / same rows  / plain file")
    for name, source in {
        "CSV": ["rows.csv", "--was=raw"],
        "zip": ["export.zip"],
        "database": ["a month"],
    }.items():
        copies[name], _ = measure(folder, sys.executable, "-c", COPY, name)
        seconds, peak = measure(folder, *command, *source, "--to=out.csv", "--report=out.html")
        print(
            f"{name:9} {seconds:6.1f} {peak:8.0f} "
            f"{seconds / copies[name]:12.2f} {seconds / copies['CSV']:13.2f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(Path(scratch), parser.parse_args().rows)
        compare(Path(scratch))
