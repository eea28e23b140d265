"""`drift` on simulated histories with several organisms, impossible dates and many units."""

import json
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import organisms
import pytest
import simulated
from click.testing import CliRunner
from msgspec.structs import replace

import pioreactor_calibration_shrinkage as shrinkage
from pioreactor_calibration_shrinkage.calibrations.record import Inventory
from pioreactor_calibration_shrinkage.cli.main import shrinkage as command

DRAWS = range(3)
IMPOSSIBLE = (
    datetime(1970, 1, 1, 0, 7, tzinfo=UTC),
    datetime(2000, 1, 1, 0, 7, tzinfo=UTC),
    datetime(2206, 5, 1, tzinfo=UTC),
)
WRONG_YEARS = re.compile(r"\b(1970|2000|2206)-\d\d")


def two_organisms(seed, names, dimmed=1.0):
    """Three calibrations on one organism and two on the next, up to last week. pio03 dims after the first."""
    rng, calibrations = np.random.default_rng(seed), []
    truths, start = organisms.sensors(rng, 8, own_response=0.01), datetime.now(UTC) - timedelta(days=247)
    for unit, signals in truths.items():
        for visit, name in enumerate(names):
            signal, gain = (
                signals[visit > 2],
                (dimmed if unit == "pio03" and visit else 1) * (0.6 if visit > 2 else 1),
            )
            made = organisms.calibration(rng, unit, f"{name}-{visit}", 0, signal)
            y = tuple(gain * each for each in made.y)
            calibrations.append(replace(made, y=y, created_at=start + timedelta(days=60 * visit)))
    return Inventory(units=tuple(truths), calibrations=tuple(calibrations))


def pumps(seed, units=6, since="cal-4", lost=0.3, changed=lambda each: {}):
    """unit02 delivers less from one calibration on. `changed` gives other fields for each of its own."""
    cluster = simulated.pumps(np.random.default_rng(seed), units, visits=6, operator_error=0.01).inventory()

    def of(each):
        factor = 1 - lost * (each.name >= since)
        return replace(each, y=tuple(factor * y for y in each.y), **changed(each))

    held = (of(each) if each.unit == "unit02" else each for each in cluster.calibrations)
    return replace(cluster, calibrations=tuple(held))


def run(cluster, folder, *arguments):
    if not any(folder.iterdir()):
        simulated.write_files(cluster.calibrations, folder / "in")
    result = CliRunner().invoke(command, [*arguments, "--from", str(folder / "in")])
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("names", [["ecoli"] * 3 + ["yeast"] * 2, ["cal"] * 5])
@pytest.mark.parametrize("seed", DRAWS)
def test_a_new_organism_is_no_drift_whether_or_not_the_names_say(seed, names, tmp_path):
    cluster = two_organisms(seed, names)
    found = shrinkage.pool(cluster).drift()
    assert {(each.verdict, each.due) for each in found.units.values()} == {("steady", False)}
    assert {each.last_calibrated for each in found.units.values()} == {
        f"{cluster.calibrations[-1].created_at:%F}"
    }
    assert [each.unit for each in found.todo] == ([None] if names[0] == "cal" else [])
    assert len(run(cluster, tmp_path, "drift").splitlines()) <= 50


@pytest.mark.parametrize("seed", DRAWS)
def test_a_step_under_an_earlier_organism_is_still_found(seed):
    cluster = two_organisms(seed, ["ecoli"] * 3 + ["yeast"] * 2, dimmed=0.7)
    found = shrinkage.pool(cluster).drift()
    assert [(each.unit, "less signal" in each.problem) for each in found.todo] == [("pio03", True)]
    assert not shrinkage.pool(cluster, organism="yeast").drift().todo


@pytest.mark.parametrize("date", IMPOSSIBLE)
@pytest.mark.parametrize(
    ("misdated", "since", "is_active"),
    [
        ("1", "4", False),
        ("3", "4", False),
        ("5", "4", False),
        ("6", "6", False),
        ("6", "6", True),
        ("56", "5", False),
    ],
)
def test_an_impossible_date_is_a_finding_and_hides_no_step(date, misdated, since, is_active):
    def changed(each):
        return {"created_at": date, "active": is_active} if each.name[-1] in misdated else {}

    fit = shrinkage.pool(pumps(int(misdated), since=f"cal-{since}", changed=changed))
    for result in (fit, fit.drift()):
        step, dating = [
            each for each in result.todo if each.unit == "unit02" and "curve" not in each.problem
        ][:2]
        assert re.search(r"delivered (2[7-9]|3[0-3])% less since", step.problem)
        assert ("if that is its newest" in step.problem) == (misdated[0] == since and not is_active)
        assert "impossible" in dating.problem and "clock" in dating.remedy
        assert not WRONG_YEARS.search(json.dumps(result.to_dict()))


@pytest.mark.parametrize("date", IMPOSSIBLE)
def test_an_impossible_date_is_no_step_and_is_never_shown(date, tmp_path):
    cluster = pumps(0, lost=0, changed=lambda each: {"created_at": date} if each.name == "cal-3" else {})
    unit = shrinkage.pool(cluster).drift().units["unit02"]
    assert (unit.verdict, unit.timeline.days) == ("steady", None)
    text = run(cluster, tmp_path, "drift", "--details")
    assert "impossible" in text and not WRONG_YEARS.search(text)


@pytest.mark.parametrize("seed", DRAWS)
def test_a_pump_that_lost_much_heads_one_screen_with_its_date(seed, tmp_path):
    cluster = pumps(seed, units=16, lost=0.29)
    text = run(cluster, tmp_path, "drift")
    assert len(text.splitlines()) <= 50
    found = json.loads(run(cluster, tmp_path, "drift", "--json"))["devices"]["media_pump"]
    assert re.match(
        r"unit02's media pump has delivered \d\d% less since 2026-03-09", found["todo"][0]["problem"]
    )
    assert found["units"]["unit16"]["last_calibrated"] == "2026-04-20"


def test_running_on_a_calibration_from_before_the_step_is_urgent():
    cluster = pumps(0, changed=lambda each: {"active": each.name == "cal-2"})
    first = shrinkage.pool(cluster).drift().todo[0]
    assert (first.unit, first.severity) == ("unit02", "urgent") and "still runs on cal-2" in first.problem
