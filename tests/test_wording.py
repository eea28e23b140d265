"""What a biologist must not miss or misread, on simulated measurements saved as a CSV."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from pioreactor_calibration_shrinkage.cli.main import shrinkage

STANDARDS = (0, 0.1, 0.2, 0.4, 0.8, 1.2, 1.6)


def invoke(*arguments, answers=""):
    return CliRunner().invoke(shrinkage, list(map(str, arguments)), input=answers, catch_exceptions=False)


def said(*arguments):
    return " ".join(invoke(*arguments).stdout.split())


@pytest.fixture
def classroom(tmp_path):
    """OD 0.4 was made up too thin, pio7 is stuck, pio8 has another LED, and pio9 has two vials."""
    rng, rows = np.random.default_rng(0), ["unit,OD600,voltage,ir_led_intensity"]
    for unit, gain in enumerate(rng.lognormal(0, 0.15, 9), start=1):
        for x in (0, 1.2) if unit == 9 else STANDARDS:
            true = 0.3 if x == 0.4 else x
            signal = 0.05 if unit == 7 else 0.01 + gain * (0.25 * true - 0.03 * true**2)
            rows.append(f"pio{unit},{x},{signal * rng.normal(1, 0.01):.4f},{50 if unit == 8 else 80}")
    (path := tmp_path / "class.csv").write_text("\n".join(rows))
    return path


@pytest.fixture
def pumps(tmp_path):
    """pio1 stepped in May, and pio2 at its last calibration."""
    rng, rows = np.random.default_rng(0), ["unit,date,duration,volume"]
    for unit, rate in enumerate(rng.normal(0.55, 0.05, 5), start=1):
        for month in range(1, 9):
            factor = 0.7 if (unit == 1 and month > 4) or (unit, month) == (2, 8) else 1
            for seconds in (0.5, 1, 1.5):
                volume = rate * factor * seconds * rng.normal(1, 0.01)
                rows.append(f"pio{unit},2024-{month:02}-10,{seconds},{volume:.4f}")
    (path := tmp_path / "pumps.csv").write_text("\n".join(rows))
    return path


@pytest.mark.parametrize("command", ["--dry-run", "drift"])
def test_a_step_is_a_headline_and_only_one_at_the_last_calibration_asks_for_a_repeat(pumps, command):
    todo = json.loads(invoke(command, "--from", pumps, "--json").stdout)["devices"]["media_pump"]["todo"]
    steps = {each["unit"]: each for each in todo[:2]}
    assert re.fullmatch(
        r"pio1's media pump has delivered (29|30|31)% less since 2024-05-10\.", steps["pio1"]["problem"]
    )
    assert ["calibrate again" in steps[unit]["remedy"] for unit in ("pio1", "pio2")] == [False, True]


def test_a_script_gets_the_warnings_too(pumps):
    device = json.loads(invoke("--from", pumps, "--dry-run", "--json").stdout)["devices"]["media_pump"]
    assert any("calibrate again" in warning for warning in device["warnings"])


def test_the_preview_leads_with_the_advice_and_then_the_worst_finding(classroom):
    head, todo, chart, table, *_ = invoke("--from", classroom, "--dry-run").stdout.split("\n\n")
    assert head.splitlines()[2].startswith("Save these 7 new curves")
    assert "pio7 is left alone" in todo and "a slip can go unseen on pio9" in " ".join(todo.split())
    assert "+---" in chart and table.startswith("Unit")


@pytest.mark.parametrize("command", ["--dry-run", "validate", "sensitivity", "drift", "vials"])
def test_the_statistics_wait_to_be_asked_for(classroom, command):
    short, long = (invoke(command, "--from", classroom, *more).stdout for more in ((), ["--details"]))
    assert not re.search("λ|β|plateau|converge|Lag", short)
    assert len(short.splitlines()) <= 50 * short.count("\n==")
    assert command == "drift" or len(long) > len(short)


def test_two_vials_that_contradict_each_other_bring_a_warning(classroom):
    classroom.write_text(classroom.read_text() + "\npio10,0.2,0.058,80\npio10,0.12,0.26,80")
    assert "pio10" in said("--from", classroom, "--dry-run").split("!", 1)[1]


def test_a_csv_has_no_column_of_what_it_will_read(classroom):
    text = said("--from", classroom, "--dry-run")
    assert "Will read" not in text and "The interval is at OD 1." in text


def test_intervals_have_the_same_decimals_down_the_column():
    lines = invoke("demo", "--yes", "--device", "od", "--details").stdout.splitlines()
    margins = [word for line in lines if line.startswith("unit") for word in line.split() if "±" in word]
    assert (len(margins), len(set(map(len, margins)))) == (8, 1)


def test_a_stated_error_that_moves_units_is_a_warning(classroom):
    assert "! The pull towards" in said("--from", classroom, "--dry-run", "--operator-error", 10)
    assert "! The pull towards" not in said("--from", classroom, "--dry-run")


def test_the_wizard_switches_a_standard_on_every_unit(classroom, tmp_path):
    answers = "\n".join(["", "", "a", "1", "8", "4 7", "y", ""])
    result = invoke("--from", classroom, "--out", tmp_path / "out", "--json", answers=answers)
    units = json.loads(result.stdout)["devices"]["od90"]["units"]
    assert {x for each in units.values() for x, _ in each["points_dropped"]} & {0.4, 1.6} == {1.6}
    assert "Kept as you asked: pio1, pio2" in result.stderr


def test_drift_calls_no_stuck_sensor_straight(classroom):
    assert "pio7 straight" not in (text := said("drift", "--from", classroom))
    assert "pio7 cannot be pooled" in text


def test_a_report_has_no_drift_of_a_unit_outside_its_pool(classroom, tmp_path):
    invoke("--from", classroom, "--dry-run", "--report", report := tmp_path / "report.html")
    assert "(LED 50%): what changed" not in (page := report.read_text("utf-8"))
    assert "(LED 80%): what changed" in page


def test_the_report_of_validate_quotes_the_measured_errors(classroom, tmp_path):
    result = invoke("validate", "--from", classroom, "--json", "--report", report := tmp_path / "report.html")
    pooled = json.loads(result.stdout)["devices"]["od90"]["held_out"]["pooled"]["percent"]
    assert f"the mean error was {pooled:.1f}%" in (page := report.read_text("utf-8"))
    assert "a standard that was off on every unit" in page


@pytest.mark.parametrize(("beta", "advice"), [(0.2, "trust a change only"), (20, "do not hang on it")])
def test_drift_says_what_to_make_of_beta_when_asked(pumps, beta, advice):
    assert advice in said("drift", "--from", pumps, "--beta", beta, "--details")
    assert "β" not in said("drift", "--from", pumps, "--beta", beta)
