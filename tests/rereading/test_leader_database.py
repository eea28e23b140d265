"""`reread` on the leader's database, and on what the host's own exporter makes of it."""

import sqlite3
import zipfile
from contextlib import closing
from unittest import mock

import host
import pytest
from experiment_builders import (
    documents,
    readings,
    record,
    reread,
    rows_of,
    signal,
    stamp,
    worst_error,
    write_calibrations,
)
from pioreactor.actions.leader import export_experiment_data as exporter
from pioreactor.background_jobs.od_reading import CachedBlankTransformer
from test_command import invoke

from pioreactor_calibration_shrinkage.rereading import database as leaders
from pioreactor_calibration_shrinkage.rereading import experiments

NAME = "Bob's run; 50%"
BOTH = ["od_readings", "raw_od_readings"]


def now_and_then(row):
    """pio1's is switched on, and pio2's off and on again. pio3 has one for one angle."""
    _, unit, time, _, angle, _ = row
    return {"pio1": time > stamp(3), "pio2": not stamp(2) < time < stamp(5), "pio3": angle == 135}[unit]


@pytest.fixture
def calibrations(tmp_path):
    return write_calibrations(tmp_path / "calibrations")


@pytest.fixture
def database(tmp_path, monkeypatch):
    """Batches are small, so that every case falls across several."""
    path = tmp_path / "pioreactor.sqlite"
    monkeypatch.setattr(leaders, "BATCH_ROWS", 50)
    monkeypatch.setattr(experiments, "BATCH_BYTES", 3000)
    monkeypatch.setitem(exporter.config["storage"], "database", str(path))
    record(path, readings("another"), lambda row: True)
    return record(path, readings(NAME, angles=(90, 135)), now_and_then)


def execute(database, *statement):
    with closing(sqlite3.connect(database, timeout=0)) as connection, connection:
        connection.execute(*statement)


def export(database, tables, name=NAME, **options):
    shared = {"description": "", "has_experiment": True, "has_unit": True, "default_order_by": "timestamp"}
    datasets = {
        table: host.structs.Dataset(
            table, display_name=table, table=table, timestamp_columns=["timestamp"], **shared
        )
        for table in BOTH
    }
    with mock.patch.multiple(exporter, load_exportable_datasets=lambda: datasets, create_logger=mock.Mock()):
        exporter.export_experiment_data(
            name, tables, str(path := database.with_name("export.zip")), **options
        )
    return path


@pytest.mark.parametrize("by_unit", [False, True])
def test_the_database_and_its_export_give_the_same_true_ods(database, calibrations, by_unit):
    before = database.read_bytes()
    rows, summary = reread(NAME, calibrations)
    assert (len(rows), worst_error(rows) < 0.03, database.read_bytes() == before) == (288, True, True)
    assert [each["growth_rate_after"] for each in summary["series"]] == pytest.approx([0.57] * 6, rel=0.05)
    with zipfile.ZipFile(path := export(database, BOTH, partition_by_unit=by_unit)) as archive:
        archive.extractall(folder := database.with_name("unpacked"))

    def cells(rows):
        rounded = ("od_reading", "hours_since_experiment_created")  # by the exporter
        return sorted([(k, f"{float(v):.9f}" if k in rounded else v) for k, v in row.items()] for row in rows)

    assert cells(reread(path, calibrations)[0]) == cells(reread(folder, calibrations)[0]) == cells(rows)


def test_an_export_says_what_its_values_are_only_if_the_raw_table_was_asked_for(database, calibrations):
    record(database, readings("never calibrated"))
    assert worst_error(reread(export(database, BOTH, "never calibrated"), calibrations)[0]) < 0.03
    assert worst_error(reread(export(database, BOTH[1:]), calibrations)[0]) < 0.03
    path = export(database, BOTH[:1], "never calibrated")
    result = invoke("reread", path, "--from", calibrations, "--to", database.with_name("b.csv"))
    assert (result.exit_code, "--was" in result.stderr) == (1, True)


def test_a_zip_may_hold_several_experiments(database, calibrations):
    with zipfile.ZipFile(both := database.with_name("both.zip"), "w") as merged:
        for name in (NAME, "another"):
            with zipfile.ZipFile(export(database, BOTH, name)) as archive:
                for member in (each for each in archive.namelist() if each.endswith(".csv")):
                    merged.writestr(member, archive.read(member))
    rows, summary = reread(both, calibrations)
    assert (len(rows), len(summary["series"]), worst_error(rows) < 0.03) == (432, 9, True)


def test_a_calibrated_value_whose_signal_is_missing_is_not_taken_for_raw(database, calibrations):
    record(database, readings("cut", ["pio1"], minutes=0.5), lambda row: not stamp(2) < row[2] < stamp(3))
    execute(
        database, "DELETE FROM raw_od_readings WHERE timestamp = ? OR timestamp > ?", [stamp(1), stamp(7)]
    )
    rows, _ = reread("cut", calibrations)
    lost = [row["timestamp"] for row in rows if row["timestamp"] == stamp(1) or row["timestamp"] > stamp(7)]
    assert [row["timestamp"] for row in rows if not row["od"]] == lost
    assert worst_error([row for row in rows if row["od"]]) < 0.03


def test_a_logged_blank_is_added_back_until_it_is_cleared(database, calibrations):
    blank, transformer = signal("pio1", 0), CachedBlankTransformer()
    transformer.add_external_logger(logger := mock.Mock())
    with mock.patch.object(transformer, "_load_od_blank_for_experiment", return_value={"2": blank}):
        transformer.hydrate("blanked")
    setup = "OD setup: calibrations=none; estimator=none."
    for hours, message in [(0.9, logger.debug.call_args[0][0]), (0.9, setup), (3.9, setup)]:
        line = ["blanked", "pio1", stamp(hours), message, "od_reading", "DEBUG", "app"]
        execute(database, "INSERT INTO logs VALUES (?,?,?,?,?,?,?)", line)
    rows = readings("blanked", ["pio1"])
    record(database, [[*r[:3], r[3] - blank * (stamp(0.9) < r[2] < stamp(3.9)), *r[4:]] for r in rows])
    assert worst_error(reread("blanked", calibrations)[0]) < 0.03


def test_a_reading_that_is_no_number_keeps_its_row(database, calibrations):
    execute(
        database,
        "UPDATE od_readings SET od_reading = iif(angle = 90, 9e999, NULL) WHERE timestamp = ?",
        [stamp(0)],
    )
    rows, _ = reread(NAME, calibrations)
    assert [(row["od_reading"], row["od"]) for row in rows[:2]] == [("", "")] * 2
    assert worst_error(rows[6:]) < 0.03


def test_a_running_experiment_is_not_held_up(database):
    execute(database, "PRAGMA journal_mode = delete")  # in which any open query would block a writer
    with leaders.from_database(database, NAME) as experiment:
        count = 0
        for batch in experiment.readings:
            count += len(batch.columns["timestamp"])
            execute(database, "INSERT INTO od_readings VALUES (?,?,?,?,?,?)", readings(NAME)[0])
    assert count == 288


def test_an_unknown_experiment_lists_the_known_ones(database, calibrations):
    result = invoke("reread", "x' OR '1'='1", "--from", calibrations, "--to", database.with_name("b.csv"))
    assert (result.exit_code, f"'{NAME}' and 'another'" in " ".join(result.stderr.split())) == (1, True)


def test_on_a_leader_with_the_clusters_own_calibrations(cluster, tmp_path):
    for unit in cluster.workers:
        cluster.add(unit, *next(documents(unit)))
    cluster.configure("worker02", {"od_reading.config": {"ir_led_intensity": "50"}})
    recorded = record(tmp_path / "a.sqlite", readings(NAME, cluster.workers), lambda row: row[2] > stamp(3))
    with closing(sqlite3.connect(cluster.storage("leader") / "app.sqlite")) as leader:
        leader.execute("ATTACH ? AS recorded", [str(recorded)])
        for table in BOTH:
            leader.execute(f"CREATE TABLE {table} AS SELECT * FROM recorded.{table}")
    result = cluster.shrinkage("reread", NAME, "--to", str(tmp_path / "again.csv"))
    assert result.returncode == 0, result.stderr
    assert worst_error(rows_of(tmp_path / "again.csv")) < 0.03
    assert "only at LED 70%, but it is now 50 on worker02" in " ".join(result.stdout.split())
