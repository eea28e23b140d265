"""The main command and its wizard, without a cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest
from click.testing import CliRunner
from simulated import write_files

from pioreactor_calibration_shrinkage.cli.main import shrinkage
from pioreactor_calibration_shrinkage.sources.simulated import SimulatedStore

PROGRAM = ["-c", "from pioreactor_calibration_shrinkage.cli.main import shrinkage; shrinkage()"]


def invoke(*arguments, answers=""):
    return CliRunner().invoke(shrinkage, list(map(str, arguments)), input=answers, catch_exceptions=False)


@pytest.fixture
def files(tmp_path):
    write_files(SimulatedStore().fetch().calibrations, tmp_path / "in")
    return tmp_path / "in"


def test_the_demo_names_the_slips_within_80_columns():
    result = invoke("demo", "--yes")
    assert result.exit_code == 0
    assert "OD 0.085: the signal fits 0.85. A misplaced decimal?" in " ".join(result.stdout.split())
    assert max(map(len, result.output.splitlines())) <= 80


def test_options_before_the_subcommand_reach_it():
    document = json.loads(invoke("--device", "od", "--json", "demo", "--yes").stdout)
    errors = document["true_error_percent"]["od90"]
    assert list(document["devices"]) == ["od90"]
    assert errors["pooled"] < errors["own_fit"]


def test_piped_answers_skip_a_unit_drop_a_point_and_save(files, tmp_path):
    answers = ["3", "", "4", "a", "1", "1", "2", "y", str(tmp_path / "out"), ""]
    result = invoke("--from", files, "--device", "od", "--json", answers="\n".join(answers))
    document = json.loads(result.stdout)
    od = document["devices"]["od90"]
    assert [each["unit"] for each in document["left_alone"]] == ["unit03"]
    assert od["operator_error_percent"] == pytest.approx(10)
    assert [x for x, _ in od["units"]["unit01"]["points_dropped"]] == [0.2]
    assert len(list(tmp_path.glob("out/*/od90/shrunk-*.yaml"))) == 7


@pytest.mark.parametrize("answers", ["", "\n\n", "\n\n\n"])
def test_without_a_yes_nothing_is_written(files, tmp_path, answers):
    result = invoke("--from", files, "--device", "od", "--out", tmp_path / "out", answers=answers)
    assert (result.exit_code, (tmp_path / "out").exists()) == (1, False)


def test_one_from_takes_several_paths_and_one_unit_is_too_few(files):
    paths = sorted(files.glob("*/od90/*.yaml"))
    assert "Save these 8 new curves" in invoke("--from", *paths, "--dry-run").stdout
    result = invoke("--from", paths[0], "--dry-run")
    assert (result.exit_code, "Calibrate a second unit" in " ".join(result.stderr.split())) == (1, True)


@pytest.mark.parametrize(
    "arguments",
    [
        "--degree 9",
        "--lambda-a nan",
        "--operator-error -1",
        "--lambda-a 1 --operator-error 5",
        "--units a --exclude a",
        "--keep a=1 --drop a=1",
        "--device od demo --device stirring",
        "--activate demo",
        "--activate --out x",
        "--yes",
    ],
)
def test_wrong_usage(files, arguments):
    source = [] if "demo" in arguments else ["--from", files]
    assert invoke(*arguments.split(), *source).exit_code == 2


def test_the_wizard_on_a_terminal():
    child = pexpect.spawn(sys.executable, [*PROGRAM, "demo"], encoding="utf-8", timeout=120)
    steps = [("Which device", "2"), ("marked", ""), ("trusted", ""), ("Save 8", "y"), ("next dose", "")]
    for prompt, answer in steps:
        child.expect(prompt)
        child.sendline(answer)
    assert "Nothing was saved" in child.read()
    assert child.wait() == 0


def test_an_encoding_that_lacks_our_letters():
    command = [sys.executable, *PROGRAM, "demo", "--yes", "--device", "od"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "koi8-r"})
    assert (result.returncode, b"unit04" in result.stdout) == (0, True)


def test_every_command_and_option_is_documented():
    docs = "".join(path.read_text("utf-8") for path in Path(__file__).parents[1].glob("docs/*.md"))
    commands = [shrinkage, *shrinkage.commands.values()]
    options = {name for each in commands for p in each.params for name in p.opts if name.startswith("--")}
    assert [name for name in (*shrinkage.commands, *options) if f"`{name}" not in docs] == []
