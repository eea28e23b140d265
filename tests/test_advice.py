"""The verdict and the to-do list on simulated clusters, whose units run on the host's own fits."""

import json
import re

import builders
import host
import numpy as np
import pytest
import rig
import simulated
from click.testing import CliRunner
from msgspec import convert, to_builtins
from msgspec.structs import replace
from pioreactor.utils.splines import spline_fit

import pioreactor_calibration_shrinkage as shrinkage
from pioreactor_calibration_shrinkage.calibrations.record import CurveData, Poly
from pioreactor_calibration_shrinkage.calibrations.yaml_format import encode
from pioreactor_calibration_shrinkage.cli.main import shrinkage as command
from pioreactor_calibration_shrinkage.results import Contest, Score

STANDARDS = (1.6, 1.2, 0.85, 0.5, 0.25, 0.1, 0.0)
DRAWS = range(4)


def signal(unit, x):
    return (0.85 + 0.06 * unit) * (0.01 + 0.35 * np.asarray(x) / (1 + 0.25 * np.asarray(x)))


def calibrated(unit, typed, y):
    curve = convert(to_builtins(spline_fit(list(typed), list(map(float, y)))), CurveData)
    return builders.od(f"pio{unit}", x=tuple(typed), y=tuple(map(float, y)), curve=curve)


def sensors(seed, **odd):
    """Six units. `odd` gives one of them (its vials, their typed values) or a whole calibration."""
    rng, calibrations = np.random.default_rng(seed), []
    for unit in range(6):
        vials, typed = odd.get(f"pio{unit}", (STANDARDS, STANDARDS))
        y = signal(unit, vials * rng.lognormal(0, 0.015, len(vials))) + rng.normal(0, 3e-4, len(vials))
        calibrations.append(calibrated(unit, typed, y))
    return builders.inventory(*calibrations)


def mistyped(true, typed, vials=STANDARDS):
    return vials, tuple(typed if x == true else x for x in vials)


def worst_error(curve, unit):
    x = np.linspace(0.2, 1.5, 14)
    return np.abs(curve.read(signal(unit, x)).value / x - 1).max()


def pumps(seed, lag, seconds=(0.5, 1.0, 1.5, 2.5), *, allows_for_it=True):
    rng, x, calibrations = np.random.default_rng(seed), np.repeat(seconds, 3), []
    for unit in range(5):
        y = 0.9 * rng.lognormal(0, 0.1) * (x - lag) * rng.lognormal(0, 0.012, x.size)
        line = np.polyfit(x, y, 1).tolist() if allows_for_it else [float(x @ y / (x @ x)), 0.0]
        calibrations.append(
            builders.pump(f"pio{unit}", x=tuple(x.tolist()), y=tuple(y.tolist()), curve=Poly(tuple(line)))
        )
    return builders.inventory(*calibrations)


def run(inventory, folder, *arguments, answers=""):
    if not (folder / "in").exists():
        simulated.write_files(inventory.calibrations, folder / "in")
    arguments = ["--from", folder / "in", *arguments]
    return CliRunner().invoke(command, list(map(str, arguments)), input=answers, catch_exceptions=False)


@pytest.mark.parametrize("seed", DRAWS)
@pytest.mark.parametrize(("true", "typed"), [(0.5, 0.05), (0.85, 0.085), (1.2, 0.12)])
def test_a_slip_in_the_curve_in_use_heads_the_list_and_is_a_reason_to_save(seed, true, typed):
    fit = shrinkage.pool(sensors(seed, pio3=mistyped(true, typed)))
    first = fit.todo[0]
    assert (fit.advice, first.unit, first.severity) == ("save", "pio3", "urgent")
    assert "misplaced decimal" in first.problem and f"--correct pio3={typed}:{true}" in first.remedy
    assert abs(fit.units["pio3"].largest_change_percent) > 25
    assert worst_error(fit.curves["pio3"], 3) < 0.06


@pytest.mark.parametrize("seed", DRAWS)
def test_the_largest_change_is_what_the_host_would_show(seed):
    inventory = sensors(seed, pio3=mistyped(0.5, 0.05))
    fit = shrinkage.pool(inventory)
    for today in inventory.calibrations:
        change, new = fit.units[today.unit], fit.curves[today.unit]
        old = host.decode(encode(today))

        def moved(x, old=old, new=new):
            return 100 * (x / max(host.read_od(old, new.signal(x)), 1e-9) - 1)

        assert moved(change.largest_change_at) == pytest.approx(change.largest_change_percent, abs=0.2)
        assert all(abs(moved(x)) < abs(change.largest_change_percent) + 1 for x in (0.4, 0.8, 1.4))


def test_a_curve_that_is_off_by_a_factor_leaves_growth_rates_alone_and_an_offset_does_not():
    inventory = sensors(0)
    truth = shrinkage.pool(inventory).curves["pio0"]
    x = np.linspace(0, 1.6, 9)
    for read_as, expected in ((1.3 * x, 0), (x + 0.05, 100 * (np.log(0.6 / 0.08) / np.log(0.65 / 0.13) - 1))):
        line = Poly(tuple(np.polyfit(read_as, truth.signal(x), 4).tolist()))
        today = builders.od("pio0", "shrunk-x-cal", x=(0.0, 2.1), curve=line, active=True)
        fit = shrinkage.pool(replace(inventory, calibrations=(*inventory.calibrations, today)))
        assert fit.units["pio0"].growth_rate_change_percent == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize("seed", DRAWS)
def test_a_dead_sensor_gets_no_curve_and_its_readings_are_called_useless(seed):
    inventory, flat = sensors(seed), 0.02 + np.random.default_rng(seed).normal(0, 3e-4, len(STANDARDS))
    held = (calibrated(0, STANDARDS, flat), *inventory.calibrations[1:])
    fit = shrinkage.pool(replace(inventory, calibrations=held))
    assert (len(fit.curves), fit.todo[0].unit, fit.todo[0].severity) == (5, "pio0", "urgent")
    assert "useless" in fit.todo[0].problem and fit.advice != "no_gain"


@pytest.mark.parametrize("seed", DRAWS)
def test_a_unit_that_is_left_alone_on_a_mistyped_curve_is_not_passed_over(seed):
    fit = shrinkage.pool(sensors(seed, pio2=mistyped(0.5, 5.0, vials=(0.5, 0.0))))
    assert (fit.todo[0].unit, fit.todo[0].severity) == ("pio2", "urgent")
    assert "--correct pio2=5:0.5" in fit.todo[0].remedy
    assert not re.search("broken|stuck", fit.todo[0].problem)


@pytest.mark.parametrize("seed", DRAWS)
def test_a_correction_puts_a_sparse_unit_right_and_is_recorded(seed):
    inventory = sensors(seed, pio4=mistyped(0.4, 4.0, vials=(1.2, 0.4, 0.0)))
    curve = shrinkage.pool(inventory, correct="pio4=4:0.4").curves["pio4"]
    assert worst_error(curve, 4) < 0.06
    assert curve.calibration.provenance["corrections"] == [{"typed": 4.0, "true": 0.4}]


def test_a_correction_still_holds_once_its_curve_is_active():
    inventory = sensors(0, pio4=mistyped(0.4, 0.7, vials=(1.2, 0.4, 0.0)))
    first = shrinkage.pool(inventory, correct="pio4=0.7:0.4").curves["pio4"].calibration
    saved = replace(first, name="shrunk-a-cal", active=True)
    again = shrinkage.pool(replace(inventory, calibrations=(*inventory.calibrations, saved)))
    assert again.curves["pio4"].calibration.curve == first.curve


def test_corrections_swap_two_vials_back_reach_all_units_and_spare_a_namesake():
    right = shrinkage.pool(sensors(0)).curves
    swapped = STANDARDS, tuple({0.5: 0.85, 0.85: 0.5}.get(x, x) for x in STANDARDS)
    for inventory, corrections in (
        (sensors(0, pio1=swapped), ["pio1=0.5:0.85", "pio1=0.85:0.5"]),
        (sensors(0, **{f"pio{unit}": mistyped(0.85, 0.58) for unit in range(6)}), ["*=0.58:0.85"]),
        (sensors(0, pio1=mistyped(1.2, 0.1)), ["pio1=0.1:1.2"]),
    ):
        curves = shrinkage.pool(inventory, correct=corrections).curves
        assert curves["pio1"].calibration.curve == right["pio1"].calibration.curve


def test_a_value_that_is_not_there_cannot_be_corrected():
    with pytest.raises(
        shrinkage.ShrinkageError, match=r"pio1 has no such point at 7\. It has points at 0, 0\.1"
    ):
        shrinkage.pool(sensors(0), correct="pio1=7:0.7")


def test_the_wizard_corrects_a_value(tmp_path):
    inventory = sensors(0, pio4=mistyped(0.4, 4.0, vials=(1.2, 0.4, 0.0)))
    answers = "\n".join(["", "", "a", "5", "5", "3", "0.4", "y", ""])
    assert run(inventory, tmp_path, "--out", tmp_path / "out", answers=answers).exit_code == 0
    [written] = shrinkage.read(tmp_path / "out", units="pio4").calibrations
    assert written.provenance["corrections"] == [{"typed": 4.0, "true": 0.4}]


@pytest.mark.parametrize("seed", DRAWS)
@pytest.mark.parametrize(
    ("lag", "seconds"), [(0.2, (0.5, 1, 1.5, 2.5)), (0.08, (0.4, 1, 3)), (-0.15, (1, 2, 4))]
)
def test_a_pump_whose_curve_allows_for_its_start_keeps_that_curve(seed, lag, seconds):
    fit = shrinkage.pool(pumps(seed, lag, seconds))
    assert (fit.curves, fit.advice) == ({}, "no_gain")
    assert "slow to start" in fit.left_alone[0].reason


@pytest.mark.parametrize("allows_for_it", [True, False])
def test_a_pump_that_starts_at_once_gets_its_line(allows_for_it):
    counts = [len(shrinkage.pool(pumps(seed, 0, allows_for_it=allows_for_it)).curves) for seed in range(10)]
    assert sum(counts) >= 48


def test_with_nothing_better_to_save_the_command_says_so_and_writes_nothing(tmp_path):
    result = run(pumps(0, 0.2), tmp_path, "--yes", "--out", tmp_path / "out", "--json")
    assert (result.exit_code, (tmp_path / "out").exists()) == (0, False)
    assert json.loads(result.stdout)["devices"]["media_pump"]["advice"] == "no_gain"


def test_units_that_already_run_on_these_curves_need_not_save():
    inventory = sensors(0)
    saved = [
        replace(c.calibration, name="shrunk-a-cal", active=True)
        for c in shrinkage.pool(inventory).curves.values()
    ]
    again = shrinkage.pool(replace(inventory, calibrations=(*inventory.calibrations, *saved)))
    assert again.advice == "no_gain" and "already" in again.verdict


def test_a_signal_beyond_the_new_curve_is_said_to_be_so(tmp_path):
    inventory = sensors(0)
    steep = builders.od("pio1", "shrunk-x-cal", x=(0.0, 1.6), curve=Poly((0.6, 0.01)), active=True)
    fit = shrinkage.pool(replace(inventory, calibrations=(*inventory.calibrations, steep)))
    assert (fit.units["pio1"].actual, fit.units["pio1"].change_percent) == (None, None)
    assert "out of range" in fit._repr_html_()


def test_a_point_past_the_turnover_is_not_said_to_be_kept(tmp_path):
    cluster = simulated.od(np.random.default_rng(0), (8,) * 5, family="turning", noise=0.01)
    top = max(cluster.histories[0][0][0])
    said = " ".join(run(cluster.inventory(), tmp_path, "--dry-run", f"--keep=unit01={top}").stdout.split())
    assert "cannot be kept" in said and "Kept as you asked" not in said


def test_declining_the_demo_has_the_status_of_declining_a_run():
    assert CliRunner().invoke(command, ["demo", "--device", "od"], input="\n\nn\n").exit_code == 1


def test_a_fault_in_a_check_is_not_passed_off_as_unusual_data(monkeypatch):
    def broken(*_):
        raise ValueError("a bug")

    monkeypatch.setattr("pioreactor_calibration_shrinkage.analysis.glance", broken)
    with pytest.raises(ValueError, match="a bug"):
        shrinkage.pool(sensors(0))


def test_on_a_cluster_a_pump_that_starts_late_is_not_touched(cluster):
    for unit, each in zip(cluster.workers, pumps(0, 0.2).calibrations, strict=True):
        cluster.add(unit, "media_pump", rig.document("media_pump", "own", each.x, each.y))
    before, result = cluster.contents(), cluster.shrinkage("--yes", "--activate")
    assert (result.returncode, cluster.contents()) == (0, before)
    assert "slow to start" in " ".join(result.stdout.split())


def test_many_curves_that_are_off_alike_are_one_finding():
    inventory = sensors(0)
    lines = [replace(each, curve=Poly((max(each.y) / 1.6, 0.0))) for each in inventory.calibrations]
    fit = shrinkage.pool(replace(inventory, calibrations=tuple(lines)))
    [finding] = fit.todo
    assert (fit.advice, finding.severity) == ("save", "urgent")
    assert all(unit in finding.problem for unit in inventory.units)


def test_a_sound_pump_with_an_odd_rate_gets_its_curve_and_a_word():
    inventory = pumps(0, 0, allows_for_it=False)
    narrow = replace(
        inventory.calibrations[0], y=tuple(y / 8 for y in inventory.calibrations[0].y), curve=None
    )
    fit = shrinkage.pool(replace(inventory, calibrations=(narrow, *inventory.calibrations[1:])))
    assert "pio0" in fit.curves and [each.unit for each in fit.todo] == ["pio0"]
    assert "tubing" in fit.todo[0].remedy


def pasted(finding):
    return re.findall(r"--correct ([^ `]+)", finding.remedy)


@pytest.mark.parametrize("seed", DRAWS)
@pytest.mark.parametrize(
    ("vials", "typed", "cause"),
    [
        ((0.5, 0.0), (0.0, 0.5), "swap"),
        ((1.0, 0.4, 0.0), (1.0, 0.0, 0.4), "swap"),
        ((0.5, 0.0), (0.05, 0.0), "decimal"),
        ((0.5, 0.0), (50.0, 0.0), "decimal"),
    ],
)
def test_a_slip_among_few_vials_is_named_and_its_remedy_puts_it_right(seed, vials, typed, cause):
    inventory = sensors(seed, pio2=(vials, typed))
    first = (fit := shrinkage.pool(inventory)).todo[0]
    assert (first.unit, first.severity) == ("pio2", "urgent")
    assert cause in first.problem and "LED" not in str(first)
    assert all(worst_error(curve, int(unit[-1])) < 0.08 for unit, curve in fit.curves.items())
    assert {curve.range for curve in fit.curves.values()} == {(0, 1.6)}
    assert worst_error(shrinkage.pool(inventory, correct=pasted(first)).curves["pio2"], 2) < 0.08


@pytest.mark.parametrize("seed", DRAWS)
def test_several_slips_in_a_class_of_three_vial_units_do_not_spoil_the_rest(seed):
    vials, rng = (1.0, 0.4, 0.0), np.random.default_rng(seed)
    typed = [
        *[vials] * 6,
        (1.0, 4.0, 0.0),
        (5.0, 0.4, 0.0),
        (1.0, 0.0, 0.4),
        (0.05, 0.4, 0.0),
        (0.1, 0.4, 0.0),
    ]
    held = [calibrated(n, x, signal(n % 6, vials * rng.lognormal(0, 0.015, 3))) for n, x in enumerate(typed)]
    fit = shrinkage.pool(builders.inventory(*held))
    for unit in range(6):
        assert fit.curves[f"pio{unit}"].read(signal(unit, 0.7)).value == pytest.approx(0.7, rel=0.08)
    assert {f"pio{n}" for n in range(6, 11)} <= {each.unit for each in fit.todo if each.severity == "urgent"}


def test_a_clear_gain_is_never_given_as_two_equal_figures():
    contest = Contest(Score(21.4, 0.1), Score(20.6, 0.1), Score(0.8, 0.1), "gain", "on held-out points")
    assert re.findall(r"[\d.]+%", contest.figures) == ["20.6%", "21.4%"]


def dosed(unit, x, y):
    return builders.pump(unit, x=x, y=y, curve=Poly((float(np.dot(x, y) / np.dot(x, x)), 0.0)))


@pytest.mark.parametrize(
    ("seconds", "volumes", "meant"),
    [
        ((0.5, 0.5, 1.0, 1.0, 1.5, 1.5), (0.45, 0.46, 8.9, 0.9, 1.35, 1.36), "8.9:0.89"),
        ((0.5, 0.5, 1.0, 1.0, 1.5, 1.5), (0.45, 0.46, 0.89, 0.9, 0.135, 1.36), "0.135:1.35"),
        ((0.5, 0.5, 1.0, 1.0, 5.0, 5.0), (5.0, 0.5, 1.0, 1.01, 4.97, 5.03), "5:0.5"),
        ((1.0, 1.5), (8.9, 1.35), "8.9:0.89"),
    ],
)
def test_a_misplaced_decimal_on_a_pump_is_in_the_volume(seconds, volumes, meant):
    others = pumps(0, 0, allows_for_it=False).calibrations
    inventory = builders.inventory(*others, dosed("pio9", seconds, volumes))
    first = shrinkage.pool(inventory).todo[0]
    assert pasted(first) == [f"pio9={meant}"]
    assert first.severity == "urgent" or seconds[-1] == 5  # where long doses outweigh the slip
    fit = shrinkage.pool(inventory, correct=pasted(first))
    assert fit.units["pio9"].suspects == ()
    assert fit.curves["pio9"].signal(1.0) == pytest.approx(volumes[1] / seconds[1], rel=0.04)


@pytest.mark.parametrize("count", [1, 5])
def test_a_pump_that_was_weighed_as_a_loss_is_urgent(count):
    held = pumps(0, 0, allows_for_it=False).calibrations
    losses = [dosed(each.unit, each.x, tuple(-y for y in each.y)) for each in held[:count]]
    [finding] = shrinkage.pool(builders.inventory(*losses, *held[count:])).todo
    assert finding.severity == "urgent" and "minus sign" in finding.remedy
    assert not re.search(r"-\d", finding.problem)


def test_a_curve_that_stops_short_is_said_to_and_is_not_called_wrong():
    fit = shrinkage.pool(sensors(0, pio2=((0.5, 0.0), (0.5, 0.0))))
    assert fit.advice == "save" and "stops at OD 0.5 on pio2" in fit.todo[0].problem
    assert fit.todo[0].severity == "check" and abs(fit.units["pio2"].largest_change_percent) < 25


def test_a_curve_in_use_that_is_off_a_thousandfold_is_urgent():
    inventory = sensors(0)
    edited = replace(inventory.calibrations[0], curve=Poly((250.0, 0.0)))
    first = shrinkage.pool(builders.inventory(edited, *inventory.calibrations[1:])).todo[0]
    assert (first.unit, first.severity) == ("pio0", "urgent")


def test_on_a_second_run_only_the_unit_without_a_curve_is_a_reason_to_save():
    inventory = sensors(0)
    saved = [
        replace(c.calibration, name="shrunk-a-cal", active=True)
        for c in shrinkage.pool(inventory).curves.values()
    ]
    again = builders.inventory(
        *inventory.calibrations,
        *saved,
        replace(sensors(1).calibrations[0], unit="pio9", curve=None, calibrated_on="pio9"),
    )
    verdict = shrinkage.pool(again).verdict
    assert verdict.startswith("Save these 7 new curves: there is no curve yet on pio9.")


def test_in_a_class_full_of_slips_every_urgent_remedy_is_on_one_screen(tmp_path):
    slips = [(5.0, 0.0), (0.0, 0.5), (0.05, 0.0)]
    odd = [calibrated(6 + n, slips[n % 3], signal(n % 6, (0.5, 0.0)) + n * 1e-4) for n in range(7)]
    said = run(builders.inventory(*sensors(0).calibrations, *odd), tmp_path, "--dry-run").stdout
    assert all(f"--correct {each.unit}=" in said for each in odd)
    assert len(said.splitlines()) <= 45
