"""`reread` on single CSV files, and the file that it writes. The readings are simulated."""

import errno
import os
import signal as signals

import numpy as np
import pytest
from experiment_builders import (
    HEADER,
    readings,
    reread,
    rows_of,
    signal,
    stamp,
    worst_error,
    write_calibrations,
    write_csv,
)
from test_command import invoke

import pioreactor_calibration_shrinkage as shrinkage
from pioreactor_calibration_shrinkage.rereading import experiments
from pioreactor_calibration_shrinkage.rereading import reread as rereading
from pioreactor_calibration_shrinkage.rereading.growth import fastest_rate, thinned

ADDED = ["od", "od_low", "od_high", "in_range"]


@pytest.fixture
def calibrations(tmp_path):
    return write_calibrations(tmp_path / "calibrations")


@pytest.fixture
def export(tmp_path):
    return write_csv(tmp_path / "od_readings.csv", readings())


def run(source, calibrations, *more, to="again.csv"):
    return invoke("reread", source, "--from", calibrations, "--to", calibrations.parent / to, *more)


def test_each_angle_is_read_by_its_own_curve(tmp_path, calibrations):
    export = write_csv(tmp_path / "a.csv", given := readings(angles=(90, 135)))
    rows, summary = reread(export, calibrations, "--was", "raw")
    assert list(rows[0]) == HEADER + ADDED
    assert [list(row.values())[:6] for row in rows] == [list(map(str, row)) for row in given]
    assert worst_error(rows) < 0.03
    curve = shrinkage.pool(shrinkage.read(calibrations), device="od135").curves["pio3"]
    expected = curve.read(given[-1][3])
    assert [float(rows[-1][name]) for name in ADDED[:3]] == pytest.approx(
        [float(expected.value), expected.low, expected.high], abs=1e-6
    )
    for series in summary["series"]:
        assert series["growth_rate_after"] == pytest.approx(0.57, rel=0.05)
        assert 10 < series["growth_rate_change_percent"] < 40  # the medium's own signal hides early growth


def test_it_never_guesses_what_the_values_are(export, calibrations):
    result = run(export, calibrations)
    assert (result.exit_code, "--was raw" in " ".join(result.stderr.split())) == (1, True)
    assert "Choose from raw and june" in run(export, calibrations, "--was", "july").stderr
    assert not (export.parent / "again.csv").exists()


def test_a_file_of_raw_signals_goes_by_channel(tmp_path, calibrations):
    rows = [row[:4] + row[5:] for row in readings(angles=(90, 135))]
    export = write_csv(tmp_path / "raw_od_readings-batch_4-all_units-1.csv", rows, HEADER[:4] + HEADER[5:])
    assert worst_error(reread(export, calibrations)[0]) < 0.03


def test_an_old_curve_is_undone_except_where_it_clamped(tmp_path, calibrations):
    import host

    olds = {unit: host.decode((calibrations / unit / "od90/june.yaml").read_bytes()) for unit in ("pio1",)}
    given = readings(units=["pio1", "pio2", "pio3"])
    given += [["batch 4", "pio1", stamp(9), volts, 90, 2] for volts in (0.001, 0.9)]
    rows = [
        [*row[:3], host.read_od(olds[row[1]], row[3]) if row[1] in olds else row[3], *row[4:]]
        for row in given
    ]
    export = write_csv(tmp_path / "a.csv", rows)
    rows, summary = reread(export, calibrations, "--was", "pio1=june", "--was", "pio2=raw")
    clamped = [row for row in rows if float(row["od_reading"]) in (0, 1.5)]
    assert len(clamped) >= 2
    assert {tuple(row[name] for name in ADDED) for row in clamped} == {("", "", "", "false")}
    assert (
        worst_error([row for row in rows if row not in clamped and row["pioreactor_unit"] != "pio3"]) < 0.03
    )
    assert {row["od"] for row in rows if row["pioreactor_unit"] == "pio3"} == {""}
    assert summary["todo"][0]["unit"] == "pio3"


def test_rows_that_cannot_be_read_are_kept(tmp_path, calibrations):
    cases = [
        ("pio1", "", 2),
        ("pio1", "NaN", 2),
        ("stranger", 0.1, 2),
        ("pio1", 0.1, 4),  # a second photodiode at 90°
        ("pio1", 3.0, 2),
        ("pio1", -0.002, 2),
    ]
    rows = [["a", unit, stamp(0), value, 90, channel] for unit, value, channel in cases]
    rows, _ = reread(write_csv(tmp_path / "a.csv", rows), calibrations, "--was", "raw")
    assert [[row[name] for name in ADDED] for row in rows[:4]] == [[""] * 4] * 4
    assert [(row["od_reading"], float(row["od"]), row["in_range"]) for row in rows[4:]] == [
        ("3.0", 1.5, "false"),
        ("-0.002", 0, "false"),
    ]


def test_a_blanked_signal_brings_an_urgent_finding(tmp_path, calibrations):
    rows = [["a", "pio1", stamp(at), signal("pio1", at / 100) - signal("pio1", 0), 90, 2] for at in range(9)]
    _, summary = reread(write_csv(tmp_path / "a.csv", rows), calibrations, "--was", "raw")
    assert (summary["todo"][0]["severity"], "OD blank" in summary["todo"][0]["remedy"]) == ("urgent", True)


def test_a_spreadsheets_copy_gives_the_same_ods(tmp_path, export, calibrations):
    expected = [row["od"] for row in reread(export, calibrations, "--was", "raw")[0]]
    rows = [
        [*row[:2], row[2][:19].replace("T", " "), str(row[3]).replace(".", ","), *row[4:]]
        for row in readings()
    ]
    rows = [HEADER[::-1], *(row[::-1] for row in rows), [], [""] * 6]
    saved = write_csv(tmp_path / "saved.csv", rows, ["\ufeffWeek 12"], delimiter=";")
    assert [row["od"] for row in reread(saved, calibrations, "--was", "raw")[0]] == expected


@pytest.mark.parametrize(
    "name", ['=HYPERLINK("x","y")', "-2+3", "@home", "\t-1+1", "one, two", '"one",\ntwo']
)
def test_a_name_stays_text_and_a_negative_number_a_number(tmp_path, calibrations, name, monkeypatch):
    monkeypatch.setattr(experiments, "BATCH_BYTES", 500)  # so that some end inside a name
    export = write_csv(tmp_path / "a.csv", [[*row, "-0.5"] for row in readings(name)], [*HEADER, "=hours"])
    rows, _ = reread(export, calibrations, "--was", "raw")
    assert len(rows) == 144
    assert {(row["experiment"], row["'=hours"]) for row in rows} == {
        ("'" * ("one" not in name) + name, "-0.5")
    }


def test_the_export_may_follow_from_and_a_report_has_each_unit(export, calibrations):
    to, report = export.with_name("again.csv"), export.with_name("report.html")
    result = invoke("reread", "--from", calibrations, export, "--was=raw", "--to", to, "--report", report)
    assert (len(rows_of(to)), len(result.stdout.splitlines()) < 24) == (144, True)
    assert "at LED 70%" in " ".join(result.stdout.split())
    page = report.read_text("utf-8")
    assert [page.count(text) for text in ('"label":"before"', '"label":"after"', "Fastest growth: +")] == [
        3
    ] * 3


def test_only_an_earlier_result_is_replaced(export, calibrations):
    (notes := export.with_name("notes.csv")).write_text("mine")
    export.with_name("link.csv").symlink_to(export)
    before = export.read_bytes()
    for name in (export.name, "link.csv", notes.name, "calibrations", "nowhere/again.csv"):
        assert run(export, calibrations, "--was=raw", to=name).exit_code == 1
    assert (export.read_bytes(), notes.read_text()) == (before, "mine")
    assert [run(export, calibrations, "--was=raw").exit_code for _ in range(2)] == [0, 0]
    assert run(export.with_name("again.csv"), calibrations, "--was=raw").exit_code == 1


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    "mishap",
    [full_disk, lambda: signals.raise_signal(signals.SIGINT), lambda: signals.raise_signal(signals.SIGTERM)],
)
def test_a_mishap_leaves_the_earlier_result_and_nothing_else(export, calibrations, monkeypatch, mishap):
    earlier, _ = reread(export, calibrations, "--was=raw")
    before = set(export.parent.iterdir())
    monkeypatch.setattr(rereading, "sensors_in", lambda batch: mishap())
    assert run(export, calibrations, "--was=raw").exit_code == 1
    assert (set(export.parent.iterdir()), rows_of(export.with_name("again.csv"))) == (before, earlier)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", b"unit,od600,voltage\n", "is not an export"),
        ("a.csv", ",".join(HEADER).encode("utf-16"), "CSV UTF-8"),
        ("a.csv", ",".join(HEADER).encode(), "has no readings"),
        ("a.csv", f"{','.join(HEADER)}\na,pio1,{stamp(0)},high,90,2".encode(), "row 2: 'high'"),
        ("a.csv", f"{','.join(HEADER)}\na,pio1,{stamp(0)},0,1,90,2".encode(), "Row 2 has more cells"),
        ("a.zip", b"PK", "cannot be read"),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, calibrations, name, content, said):
    (tmp_path / name).write_bytes(content)
    result = run(tmp_path / name, calibrations, "--was=raw")
    assert (result.exit_code, said in " ".join(result.stderr.split())) == (1, True)


@pytest.mark.parametrize(
    ("rate", "log_od"),
    [
        (0.5, lambda hours: 0.5 * (hours % 0.4)),  # a turbidostat
        (0.5, lambda hours: 0.5 * np.clip(hours, 10, 14) + (hours > 12)),  # a calibration is switched on
        (0.02, lambda hours: 0.02 * hours),
        (None, lambda hours: 0 * hours),
    ],
)
def test_the_fastest_rate_ignores_noise_bubbles_and_jumps(rate, log_od):
    rng, hours = np.random.default_rng(0), np.arange(0, 48, 5 / 3600)
    od = np.exp(log_od(hours) + rng.normal(0, 0.01, hours.size) + (rng.random(hours.size) < 0.02))
    assert fastest_rate(*thinned(np.column_stack([hours, od])).T) == (rate and pytest.approx(rate, rel=0.05))
