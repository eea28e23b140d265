"""Whole sessions on a simulated bench."""

import json
import sys

import numpy as np
import pexpect
import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from truth import STANDARDS, Truth

from pioreactor_calibration_shrinkage.cli.main import shrinkage
from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.measuring.own_readings import with_own_curve
from pioreactor_calibration_shrinkage.measuring.run import Run
from pioreactor_calibration_shrinkage.measuring.session import Setup
from pioreactor_calibration_shrinkage.measuring.simulated import SimulatedBench
from pioreactor_calibration_shrinkage.measuring.starting import new_session
from pioreactor_calibration_shrinkage.pooling.curve import Curve

UNITS = [f"u{number:02}" for number in range(1, 17)]


def start(truth, sensor=None, angles=("90",), **options):
    bench = SimulatedBench(list(truth.sensors), sensor or truth.read, angles)
    return bench, Run(bench, new_session(bench, Setup(standards=STANDARDS, **options)))


def to_the_end(run):
    """The kind of each round that it takes."""
    kinds = []
    while run.step:
        kinds.append(run.step.kind)
        run.read(run.step)
    return kinds


def worst(truth, fit):
    return max(truth.worst_error(unit, curve, fit.device) for unit, curve in fit.curves.items())


def test_a_clean_session_takes_the_plan_and_no_more():
    truth = Truth(UNITS)
    _, run = start(truth, angles=("90", "135", "45"))
    assert to_the_end(run) == ["planned"] * 9
    fits = run.finish()
    assert [(fit.device, len(fit.curves), fit.advice) for fit in fits] == [
        (each, 16, "save") for each in ("od45", "od90", "od135")
    ]
    assert (run.session.findings, max(worst(truth, fit) for fit in fits) < 0.06) == ((), True)


@pytest.mark.parametrize("slip", ["swap", "empty", "bubble"])
@pytest.mark.parametrize("rounds_before", [0, 2, 5, 8])
def test_a_slip_is_caught_in_its_own_round(slip, rounds_before):
    truth = Truth(UNITS, seed=rounds_before)
    bench, run = start(truth)
    for _ in range(rounds_before):
        run.read(run.step)
    placed = run.step.placed
    one, other = (next(unit for unit, vial in placed.items() if vial.od == od) for od in (0.25, 0.8))
    seen = {"swap": {one: 0.8, other: 0.25}, "empty": {one: 0}, "bubble": {one: 0.6}}[slip]
    bench.sensor = lambda unit, od: truth.read(unit, seen.get(unit, od))
    run.read(run.step)
    assert (run.step.kind, run.step.placed) == ("again", placed)
    assert any(reason.startswith(one) for reason in run.step.reasons)
    bench.sensor = truth.read
    assert to_the_end(run) == ["again"] + ["planned"] * (8 - rounds_before)
    assert worst(truth, run.finish()[0]) < 0.06


def test_a_slip_that_nothing_could_show_at_first_is_read_again_at_the_end():
    truth = Truth(UNITS[:3])
    bench, run = start(truth, lambda unit, od: truth.read(unit, 0.6 * od))
    spoiled = {(unit, vial.od) for unit, vial in run.step.placed.items()}
    run.read(run.step)
    bench.sensor = truth.read
    assert "owed" in to_the_end(run)
    assert all(len(run.session.readings[each]) > 1 for each in spoiled)
    assert worst(truth, run.finish()[0]) < 0.06


@pytest.mark.parametrize("dead", ["u01", "u05"])
def test_a_dead_sensor_is_named_and_two_units_still_see_every_standard(dead):
    truth, noise = Truth(UNITS), np.random.default_rng(0)
    _, run = start(
        truth, lambda unit, od: {"od90": noise.uniform(0, 3e-4)} if unit == dead else truth.read(unit, od)
    )
    to_the_end(run)
    [fit] = run.finish()
    assert (fit.todo[0].unit, "dead" in fit.todo[0].problem, dead in fit.curves) == (dead, True, False)
    assert sum(len(each.x) == 7 for each in run.session.calibrations) == 2
    assert (len(fit.curves), worst(truth, fit) < 0.06) == (15, True)


@pytest.mark.parametrize(
    ("vials", "rate", "words"),
    [((0.8,), -0.04, "OD 0.8 seems to be settling"), (STANDARDS, 0.04, "seems to be growing")],
)
def test_a_vial_that_changes_is_named(vials, rate, words):
    truth = Truth(UNITS)
    _, run = start(
        truth, lambda unit, od: truth.read(unit, od * (1 + rate * (od in vials)) ** len(run.session.rounds))
    )
    to_the_end(run)
    assert any(words in each.problem for each in run.finish()[0].todo)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (None, None),
        ("yeast", "S. cerevisiae"),
        (None, "yeast"),
        ("Дрожжи 7", "Дрожжи 7"),
        ("my bug", "my bug"),
    ],
)
def test_a_new_unit_joins_with_three_vials_and_the_others_are_not_changed(theirs, ours):
    truth = Truth(UNITS[:6])
    bench, run = start(truth, exclude=("u06",), rpm=450, organism=theirs)
    to_the_end(run)
    run.finish()
    run = Run(bench, new_session(bench, Setup(standards=STANDARDS, units=("u06",), organism=ours)))
    assert (to_the_end(run), run.session.rpm) == (["planned"] * 3, 450)
    [fit] = run.finish()
    assert ([change.unit for change in fit.plan().changes], worst(truth, fit) < 0.05) == (["u06"], True)


def test_a_dim_sensor_is_asked_about_and_then_believed():
    truth = Truth(UNITS)
    truth.sensors["u05"] *= (0.2, 0.2, 1)
    _, run = start(truth)
    assert 0 < to_the_end(run).count("again") <= 3
    assert truth.worst_error("u05", run.finish()[0].curves["u05"]) < 0.08


def test_units_that_differ_widely_in_shape_are_offered_more_readings_which_help():
    errors = {}
    for accepts in (False, True):
        truth = Truth(UNITS, bend_sd=0.9)
        _, run = start(truth)
        while run.step:
            (run.read if accepts or run.step.kind != "offered" else run.skip)(run.step)
        [fit] = run.finish()
        errors[accepts] = np.mean([truth.worst_error(unit, curve) for unit, curve in fit.curves.items()])
        assert accepts or any("above the target" in each.problem for each in fit.todo)
    assert errors[True] < 0.7 * errors[False]


@pytest.mark.parametrize("ours", ["E. coli", None])
def test_calibrations_for_another_organism_lend_nothing_and_split_nothing(ours):
    bench, run = start(Truth(UNITS[:6]), exclude=("u05", "u06"), organism="yeast")
    to_the_end(run)
    run.finish()
    with pytest.raises(ShrinkageError, match="organism"):
        new_session(bench, Setup(standards=STANDARDS, units=("u06",), organism=ours))
    run = Run(bench, new_session(bench, Setup(standards=STANDARDS, organism=ours)))
    to_the_end(run)
    assert [len(each.units) for each in run.finish()[0].pools] == [6]


@pytest.mark.parametrize(
    "signals",
    [
        (0.03, 0.02, 0.1, 0.2, 0.3),
        (0.01, 0.1, 0.3, 0.25, 0.2),
        (0.01, 0.9, 0.1, 0.2, 0.3),
        (0.01, 0.2, 0.1, 0.1, 0.3),
        (0.5, 0.4, 0.3, 0.2, 0.1),
    ],
)
def test_a_units_own_readings_are_safe_to_activate_and_none_is_lost(signals):
    sensor = start(Truth(UNITS[:2]))[1].session.sensors[0]
    measured = replace(sensor, x=(0, 0.1, 0.5, 1, 2), y=signals)
    own = with_own_curve(measured)
    read = Curve(own).read(np.linspace(-0.1, 1, 500)).value * np.sign(own.y[-1] - own.y[0])
    assert (np.diff(read) >= 0).all()
    assert {min(own.y), max(own.y)} == {own.y[0], own.y[-1]}
    assert sorted([*own.points, *map(tuple, own.settings.get("points_set_aside", ()))]) == list(
        measured.points
    )


def demo(*arguments, input=""):
    return CliRunner().invoke(shrinkage, ["measure", "--demo", *arguments], input=input)


def test_the_demo_catches_its_slips_and_writes_files(tmp_path):
    result = demo("--yes", "--json", "--out", str(tmp_path))
    assert (result.exit_code, result.stderr.count("Read again")) == (0, 2)
    assert (len(json.loads(result.stdout)["rounds"]), len(list(tmp_path.rglob("shrunk-*.yaml")))) == (11, 16)


def test_in_a_terminal_an_enter_pressed_twice_does_not_pass_for_the_next_move():
    program = "from pioreactor_calibration_shrinkage.cli.main import shrinkage; shrinkage()"
    with pexpect.spawn(sys.executable, ["-c", program, "measure", "--demo"], timeout=120) as terminal:
        terminal.expect("in place: ")
        terminal.send("\n\n")
        terminal.expect("Round 2 of 9.*in place: ")
        terminal.sendeof()
        terminal.expect("The input ended")
        assert b"Reading" not in terminal.before


def test_a_planned_round_takes_nothing_but_enter():
    result = demo(input="skip\ny\n")
    assert (result.exit_code, "Reading" in result.stderr, "The input ended" in result.stderr) == (
        1,
        False,
        True,
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--standards", "0,1"], "Give 3 to 30"),
        (["--standards", "0,0,5,1,0"], "twice"),
        (["--standards", "0,1; 0,5; 2"], "which commas"),
        (["--standards", "0,-1,2"], "'-1' cannot be used"),
        (["--standards", "0,nan,2"], "'nan' cannot be used"),
        (["--device", "media_pump"], "cannot be measured"),
        (["--sets", "0"], "number of sets"),
        (["--rpm", "nan"], "stirring speed"),
        (["--target", "0"], "target error"),
    ],
)
def test_what_cannot_be_measured_is_refused(arguments, words):
    result = demo(*arguments)
    assert (result.exit_code, words in " ".join(result.stderr.split())) == (2, True)
