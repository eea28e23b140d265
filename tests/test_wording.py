"""What a biologist must not miss or misread, on simulated measurements saved as a CSV."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from pioreactor_calibration_shrinkage.calibrations.devices import OD
from pioreactor_calibration_shrinkage.cli.main import shrinkage
from pioreactor_calibration_shrinkage.display.drift import _beta_sentences
from pioreactor_calibration_shrinkage.display.suspects import _off_standard
from pioreactor_calibration_shrinkage.stats.changes.drift import Sweep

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
def test_only_a_step_at_the_last_calibration_asks_for_a_repeat(pumps, command):
    warning = said(command, "--from", pumps).split("! The last calibration is far")[1].split("Unless")[0]
    assert ("pio2 (-" in warning, "pio1" in warning) == (True, False)


def test_a_script_gets_the_warnings_too(pumps):
    device = json.loads(invoke("--from", pumps, "--dry-run", "--json").stdout)["devices"]["media_pump"]
    assert any("calibrate again" in warning for warning in device["warnings"])


def test_the_preview_ends_with_all_that_needs_a_look(classroom):
    *_, notes, warnings, left_alone, _ = invoke("--from", classroom, "--dry-run").stdout.split("\n\n")
    assert "!" not in notes and "a slip can go unseen on pio9" in notes
    assert all(line[0] in "! " for line in f"{warnings}\n{left_alone}".splitlines())
    assert "! pio7 is left alone" in left_alone


def test_two_vials_that_contradict_each_other_bring_a_warning(classroom):
    classroom.write_text(classroom.read_text() + "\npio10,0.2,0.058,80\npio10,0.12,0.26,80")
    assert "pio10" in said("--from", classroom, "--dry-run").split("!", 1)[1]


def test_an_off_standard_that_the_user_keeps_is_not_said_to_fit_itself():
    suspect = SimpleNamespace(x=(0.4,), fits_x=0.4, dropped=False)
    sentence = _off_standard([suspect], OD)
    assert "it fits" not in sentence and "the curves bend to it" in sentence


def test_a_csv_has_no_column_of_what_it_will_read(classroom):
    text = said("--from", classroom, "--dry-run")
    assert "Will read" not in text and "The interval is at OD 1." in text


def test_intervals_have_the_same_decimals_down_the_column():
    lines = invoke("demo", "--yes", "--device", "od").stdout.splitlines()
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
    assert "would leave pio7 alone" in text


def test_a_report_has_no_drift_of_a_unit_outside_its_pool(classroom, tmp_path):
    invoke("--from", classroom, "--dry-run", "--report", report := tmp_path / "report.html")
    assert "(LED 50%): what changed" not in (page := report.read_text("utf-8"))
    assert "(LED 80%): what changed" in page


def test_the_report_of_validate_quotes_the_measured_errors(classroom, tmp_path):
    result = invoke("validate", "--from", classroom, "--json", "--report", report := tmp_path / "report.html")
    pooled = json.loads(result.stdout)["devices"]["od90"]["held_out"]["pooled"]["percent"]
    assert f"the mean error was {pooled:.1f}%" in (page := report.read_text("utf-8"))
    assert "a standard that was off on every unit" in page


@pytest.mark.parametrize(
    ("beta", "advice"), [(2, "survives for β above 4"), (8, "do not hang on it"), (200, "--beta 20")]
)
def test_drift_says_what_to_make_of_beta(beta, advice):
    assert advice in _beta_sentences(Sweep((1, 4, 100), (2, 1, 0), (4, 100)), beta)
