"""Another lab's table, from the command line to a CSV of curves. The readings are simulated."""

import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
from test_command import invoke
from test_table_layouts import workbook

import pioreactor_calibration_shrinkage as shrinkage

STANDARDS = (0, 0.1, 0.25, 0.5, 0.8, 1.2, 1.6)
GAINS = {"A1": 0.9, "A2": 1.0, "B1": 1.15, "B2": 1.05}
HEADER = ["Bench", "Slot", "=Truth (g/L)", "First", "Second"]
COLUMNS = ["unit=Bench", "unit=Slot", "x==Truth (g/L)", "y=First", "y=Second"]


def signal(unit, x):
    return 60_000 - GAINS[unit.replace("-", "")] * 30_000 * x / (1.5 + x)


def readings():
    rng = np.random.default_rng(0)
    return [[*unit, x, *rng.normal(signal(unit, x), 40, 2).round()] for unit in GAINS for x in STANDARDS]


@pytest.fixture
def table(tmp_path):
    pd.DataFrame(readings(), columns=HEADER).to_csv(path := tmp_path / "vials.csv", index=False)
    return path


def options(*more):
    return ["--device", "sleeve", *(f"--column={each}" for each in COLUMNS), *more]


def test_a_falling_instrument_gets_a_table_of_true_curves_in_its_own_words(table, tmp_path):
    result = invoke("--from", table, *options("--yes", "--details", "--out", tmp_path / "out"))
    (path,) = (tmp_path / "out").iterdir()
    header, *rows = csv.reader(path.read_text().splitlines())
    assert header == [
        "unit",
        "'=Truth (g/L)",
        "Reading",
        "'=Truth (g/L) low (90%)",
        "'=Truth (g/L) high (90%)",
    ]
    assert {row[0] for row in rows} == {"A-1", "A-2", "B-1", "B-2"}
    for unit, *numbers in rows:
        x, y, low, high = map(float, numbers)
        assert y == pytest.approx(signal(unit, x), abs=150)
        assert 0 <= low <= x <= high
        assert 0 < high - low < 0.2
    assert path.name in result.stdout
    assert not re.search(r"(?i)pioreactor|\bLED\b|activat|\bOD\b", result.output)


def test_an_earlier_table_of_curves_is_neither_replaced_nor_read(table, tmp_path):
    for name in ("shrunk-may-sleeve", "shrunk-may-2-sleeve"):
        result = invoke("--from", tmp_path, *options("--yes", "--json", "--label=may", "--out", tmp_path))
        assert json.loads(result.stdout)["devices"]["sleeve"]["units"]["A-1"]["name"] == name
        assert (tmp_path / f"{name}.csv").exists()


def test_a_script_is_told_the_headers_and_the_wizard_asks(table, tmp_path):
    refused = invoke("--from", table, "--device", "sleeve", "--dry-run")
    assert refused.exit_code == 1
    assert "--column unit=Bench --column unit=Slot --column x='=Truth (g/L)'" in refused.stderr
    answers = ["1 2", "2", "", "4,5", "sleeve", "", "", "y", ""]
    result = invoke("--from", table, "--out", tmp_path / "out", answers="\n".join(answers))
    assert (result.exit_code, "only one role" in result.stderr) == (0, True)
    assert len(list((tmp_path / "out").glob("shrunk-*-sleeve.csv"))) == 1


def test_the_reports_command_keeps_the_columns_and_the_sheet(tmp_path):
    rows = [["Bench", "Slot", "Truth", "First", "Second"], *readings()]
    path = workbook(tmp_path / "a.xlsx", May=rows[:8], June=rows)
    given = [each.replace("=Truth (g/L)", "Truth") for each in options("--sheet=June", "--dry-run")]
    assert invoke("--from", path, *given, "--report", tmp_path / "r.html").exit_code == 0
    assert "--column=y=Second --sheet=June" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("wrong", [["--column", "unit"], ["--column", "colour=red"], ["--sheet", "A"]])
def test_a_wrong_option_is_wrong_usage(wrong):
    assert invoke(*wrong).exit_code == 2


def test_a_dataframe_goes_the_same_way(tmp_path):
    frame = pd.DataFrame(readings(), columns=HEADER).set_index(["Bench", "Slot"])
    columns = {"unit": ["Bench", "Slot"], "x": HEADER[2], "y": HEADER[3:]}
    fit = shrinkage.pool(shrinkage.read(frame, device="sleeve", columns=columns))
    assert fit.curves["B-1"].read(signal("B1", 0.6)).value == pytest.approx(0.6, rel=0.03)
    assert fit.plan(label="x").write(tmp_path) == [tmp_path / "shrunk-x-sleeve.csv"]
