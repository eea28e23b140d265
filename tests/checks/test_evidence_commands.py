"""The four commands and the preview's lines, as a user meets them."""

import json
import subprocess
import sys
from pathlib import Path

import fitted
import numpy as np
import pytest
import rig
import simulated
from click.testing import CliRunner
from msgspec.structs import replace
from simulated import write_files

import pioreactor_calibration_shrinkage as shrinkage_library
from pioreactor_calibration_shrinkage.calibrations.record import Poly
from pioreactor_calibration_shrinkage.cli.checks import COMMANDS
from pioreactor_calibration_shrinkage.cli.main import shrinkage

NAMES = [command.name for command in COMMANDS]


def folder_of(cluster, path):
    write_files([replace(each, curve=Poly((1.0, 0.0))) for each in cluster.inventory().calibrations], path)
    return path


def run(*arguments):
    return CliRunner().invoke(shrinkage, list(map(str, arguments)), catch_exceptions=False)


def data(command, cluster, path, *options):
    result = run(command, "--from", folder_of(cluster, path), "--json", *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["devices"][cluster.device]


def stepped(cluster, unit, visit, factor):
    cluster.histories[unit][visit:] = [(x, y * factor) for x, y in cluster.histories[unit][visit:]]
    return cluster


def exact(rng):
    x = np.linspace(0, 2, 5)
    return simulated.Cluster("od90", [[(x, gain * x)] for gain in (0.9, 1.0, 1.2)], [], x)


def with_a_stuck_unit(rng):
    cluster = simulated.od(rng, (6,) * 4)
    cluster.histories[1] = [(cluster.histories[1][0][0], np.full(7, 0.3))]
    return cluster


def one_dose_each(rng):
    return simulated.Cluster(
        "media_pump", [[(np.array([10.0]), np.array([ml]))] for ml in (0.9, 1.0, 1.1)], [], []
    )


ODD = {
    "pair": lambda rng: simulated.od(rng, (5, 5)),
    "one full": lambda rng: simulated.od(rng, (6, 1)),
    "two vials each": lambda rng: simulated.od(rng, (1, 1, 1)),
    "turning": lambda rng: simulated.od(rng, (8,) * 3, family="turning", blunders=0.5),
    "two kinds": lambda rng: simulated.od(rng, (6,) * 6, family="falling", second_kind=2.5, noise=0.01),
    "exact": exact,
    "stuck": with_a_stuck_unit,
    "one dose each": one_dose_each,
    "stirring": lambda rng: simulated.stirrers(rng, 3, visits=3),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ODD)
@pytest.mark.parametrize("command", NAMES)
def test_each_command_gives_a_verdict_on_any_cluster(command, name, tmp_path):
    cluster = ODD[name](np.random.default_rng(0))
    verdict = data(command, cluster, tmp_path)["verdict"]
    result = run(command, "--from", tmp_path)
    assert result.exit_code == 0
    assert " ".join(result.stdout.split("=\n", 1)[1].split()).startswith(verdict)
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert "nan" not in result.stdout.split()


@pytest.mark.parametrize("name", ODD)
def test_the_preview_has_its_evidence_on_any_cluster(name):
    fit = fitted.fit(ODD[name](np.random.default_rng(0)))
    assert set(fit.to_dict()["evidence"]) == {"held_out", "sensitivity", "drift"}


def test_the_preview_and_the_commands_agree(tmp_path):
    cluster = stepped(simulated.pumps(np.random.default_rng(0), 6, visits=6), 4, 3, 1.25)
    preview = fitted.fit(cluster).to_dict()
    assert preview["todo"][0]["unit"] == "unit05"
    assert preview["evidence"]["drift"] == {
        unit: each["verdict"] for unit, each in data("drift", cluster, tmp_path / "a")["units"].items()
    }
    held_out = data("validate", cluster, tmp_path / "b")["held_out"]
    assert preview["evidence"]["held_out"]["standards"]["pooled"] == pytest.approx(held_out["pooled"])


def test_validate_gives_percentages_by_standards_given_back(tmp_path):
    found = data("validate", simulated.od(np.random.default_rng(0)), tmp_path, "--folds", 4)
    errors = found["leave_one_reactor_out"]
    assert list(errors) == ["0", "1", "2", "3"] and found["folds"] == 4
    assert 0.5 < found["random_rows"] < 5 < errors["0"] < 30
    assert errors["2"] < found["against_readings"]["leave_one_reactor_out"]["2"]["percent"]


def test_drift_follows_od_unless_told_not_to(tmp_path):
    cluster = stepped(simulated.od(np.random.default_rng(0), (6,) * 4, visits=5, noise=0.01), 2, 3, 0.75)
    units = data("drift", cluster, tmp_path)["units"]
    assert {
        unit: [c["calibration"] for c in each["changes"]] for unit, each in units.items() if each["changes"]
    } == {"unit03": ["cal-4"]}
    assert units["unit03"]["changes"][0]["percent"] == pytest.approx(-25, abs=4)
    assert units["unit01"]["linear_range"]["verdict"] in ("bends", "curved")
    assert "too few calibrations" in run("drift", "--from", tmp_path, "--no-history").stdout
    assert "stepped" not in run("drift", "--from", tmp_path, "--beta", 1e6).stdout


def test_drift_looks_past_an_older_active_calibration():
    inventory = simulated.pumps(np.random.default_rng(0), 2, visits=4).inventory()
    held = tuple(replace(each, active=each.name == "cal-2") for each in inventory.calibrations)
    for history, expected in ((True, ["cal-1", "cal-2", "cal-3", "cal-4"]), (False, ["cal-2"])):
        found = shrinkage_library.pool(replace(inventory, calibrations=held), history=history).drift()
        assert list(found.units["unit01"].calibrations) == expected


def test_without_dates_drift_finds_a_step_but_calls_no_unit_due(tmp_path):
    cluster = stepped(simulated.pumps(np.random.default_rng(0), 4, visits=6), 1, 3, 1.3)
    rows = [
        f"u{unit},{visit + 1},{x},{y}"
        for unit, history in enumerate(cluster.histories)
        for visit, points in enumerate(history)
        for x, y in zip(*points, strict=True)
    ]
    (path := tmp_path / "runs.csv").write_text("\n".join(["unit,run,x,y", *rows]))
    arguments = "drift", "--device", "media_pump", "--from", path
    unit = json.loads(run(*arguments, "--json").stdout)["devices"]["media_pump"]["units"]["u1"]
    assert [(each["calibration"], each["by"]) for each in unit["changes"]] == [
        (unit["calibrations"][3], None)
    ]
    assert unit["due"] is None and "2000-01" not in run(*arguments).stdout


def test_drift_works_on_a_single_unit(tmp_path):
    cluster = stepped(simulated.pumps(np.random.default_rng(1), 1, visits=10), 0, 6, 1.25)
    assert [
        each["calibration"] for each in data("drift", cluster, tmp_path)["units"]["unit01"]["changes"]
    ] == ["cal-7"]
    refusal = run("validate", "--from", tmp_path)
    assert refusal.exit_code == 1 and "Calibrate a second unit" in " ".join(refusal.stderr.split())


def test_drift_dates_the_failure_of_a_unit_that_the_fit_leaves_alone(tmp_path):
    cluster = simulated.pumps(np.random.default_rng(2), 5, visits=6)
    cluster.histories[1][4:] = [(x, np.resize([0.0, 0.1, 0.0], x.size)) for x, _ in cluster.histories[1][4:]]
    broken = data("drift", cluster, tmp_path)["units"]["unit02"]
    assert broken["fault"] and [each["calibration"] for each in broken["changes"]] == ["cal-5"]


def test_drift_tells_a_change_on_all_units_from_one_on_one(tmp_path):
    cluster = simulated.pumps(np.random.default_rng(3), 8, visits=8, operator_error=0.01)
    for unit in range(8):
        stepped(cluster, unit, 3, 0.85)
    found = data("drift", stepped(cluster, 0, 6, 1.3), tmp_path)
    assert [round(each["percent"] / 5) for each in found["shared_changes"]] == [-3]
    assert [each["shared"] for each in found["units"]["unit01"]["changes"]] == [False]


@pytest.mark.parametrize(
    ("arguments", "status", "remedy"),
    [
        (["validate", "--folds", "1"], 2, "--folds"),
        (["drift", "--beta", "-1"], 2, "0 or more"),
        (["drift", "--beta", "nan"], 2, "0 or more"),
        (["drift", "--drop", "unit01=1"], 2, "Leave out"),
        (["drift", "--use", "unit01=nothing"], 1, "It has: cal-1"),
    ],
)
def test_bad_options_are_refused(arguments, status, remedy, tmp_path):
    result = run(*arguments, "--from", folder_of(simulated.pumps(np.random.default_rng(0), 2), tmp_path))
    assert result.exit_code == status and remedy in " ".join(result.stderr.split())


@pytest.mark.parametrize("command", NAMES)
def test_on_the_cluster_each_reads_past_a_dead_worker_and_changes_nothing(command, cluster):
    cluster.enlist(*cluster.workers, "dead")
    for unit, history in zip(cluster.workers, simulated.od(np.random.default_rng(0)).histories, strict=False):
        cluster.add(unit, "od90", rig.document("od90", "own", *(each.tolist() for each in history[0])))
    before, result = cluster.contents(), cluster.shrinkage(command, "--json")
    assert (result.returncode, cluster.contents()) == (3, before), result.stderr
    found = json.loads(result.stdout)
    assert list(found["devices"]["od90"]["units"]) == list(cluster.workers) and "dead" in found["unreachable"]


def test_importing_the_commands_loads_no_numpy():
    code = "import sys, pioreactor_calibration_shrinkage.cli.checks; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_each_command_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "evidence.md").read_text()
    assert all(f"## `{name}`" in page for name in NAMES)
