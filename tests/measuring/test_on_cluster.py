"""`measure` from end to end: the host's real servers and its real protocol, on photodiodes that we set."""

import json
import re
import signal
import time

import pytest
import rig
from browser import Tab, chromium
from truth import Truth
from web.dialog import PHONE, SAVE_AND_ACTIVATE, Dialog

from pioreactor_calibration_shrinkage.calibrations import yaml_format
from pioreactor_calibration_shrinkage.pooling.curve import Curve

UNITS = ("leader", "worker01", "worker02", "worker03", "worker04")
XRS = ("worker02", "worker03")
FOUR = ("--standards", "0,0.3,0.8,1.6")
PROMPT = "Press Enter when"


@pytest.fixture(scope="module")
def hardware(leader_python):
    with rig.start_cluster(leader_python, 4, hardware=True, xr=XRS) as cluster:
        yield cluster


@pytest.fixture
def bench(hardware):
    hardware.reset()
    Person.truth = Truth(UNITS)  # so that a test's noise does not depend on which tests ran before it
    rig.wait_for("the last test's readings to end", lambda: not any(map(hardware.running_jobs, UNITS)))
    hardware.enlist(*UNITS)
    for unit in UNITS:
        for device in ("od45", "od90", "od135"):  # as the Pioreactor's image makes them
            (hardware.storage(unit) / "calibrations" / device).mkdir()
    return hardware


class Person:
    """Runs the command, and puts each vial where the screen says."""

    def __init__(self, cluster, *arguments):
        self.cluster, self.heard = cluster, ""
        self.process = cluster.start(
            "pio", "calibrations", "shrinkage", "measure", "--yes", "--json", *arguments
        )

    def next_screen(self):
        """Its text and unit -> OD, or None once the command has ended."""
        text = ""
        while PROMPT not in text or not text.endswith(": "):
            if not (letter := self.process.stderr.read(1)):
                self.heard += text
                return None
            text += letter
        self.heard += text
        rows = re.findall(r"^(?:blank|OD ([\d.]+)) +\S+ +(?!rack)(\S+)$", text, re.MULTILINE)
        return " ".join(text.split()), {unit: float(od or 0) for od, unit in rows}

    def place(self, vials):
        for unit in UNITS:
            self.cluster.shine(unit, **self.truth.read(unit, vials[unit]) if unit in vials else {})
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def go_on(self, rounds):
        for _ in range(rounds):
            self.place(self.next_screen()[1])

    def finish(self):
        while screen := self.next_screen():
            self.place(screen[1])
        output = self.process.stdout.read()
        assert output, self.heard
        return self.process.wait(), json.loads(output)


def is_at_rest(cluster, unit):
    is_open = any(
        each["status"] != "aborted"
        for each in cluster.protocol_sessions(unit)
        if each["protocol_name"] == "standards"
    )
    return not is_open and not cluster.running_jobs(unit)


def error(cluster, unit, device="od90"):
    raw = cluster.path(unit, device, cluster.active(unit)[device]).read_bytes()
    return Person.truth.worst_error(unit, Curve(yaml_format.decode(raw, unit=unit, device=device)), device)


def test_a_clean_run_calibrates_every_angle_and_undo_keeps_the_readings(bench):
    options = (*FOUR, "--organism", "yeast", "--rpm", "450")
    planned = json.loads(bench.shrinkage("measure", *options, "--dry-run", "--json").stdout)["rounds"]
    assert not bench.journal_folder.exists()
    status, result = Person(bench, *options, "--target", "20", "--activate").finish()

    assert (status, result["rounds"]) == (0, planned)
    for unit in UNITS:
        assert is_at_rest(bench, unit)
        assert bench.protocol_sessions(unit)[-1]["data"]["rpm"] == 450
        assert set(bench.active(unit)) == ({"od45", "od90", "od135"} if unit in XRS else {"od90"})
        assert max(error(bench, unit, device) for device in bench.active(unit)) < 0.05

    assert bench.shrinkage("undo", "--yes").returncode == 0
    for unit in UNITS:
        [name] = bench.names(unit, "od90")
        own = bench.read(unit, "od90", name)
        assert (name.startswith("measured-yeast-"), own["stirring_rpm"], bench.active(unit)) == (
            True,
            450,
            {},
        )
        assert "shrinkage" not in own
    assert bench.read("worker02", "od45", name)["pd_channel"] == "4"
    later = json.loads(bench.shrinkage("--device", "od90", "--dry-run", "--json").stdout)
    assert {each["source"] for each in later["devices"]["od90"]["units"].values()} == {name}

    bench.activate("worker04", "od90", name)
    for od, expected in ((0.8, 0.8), (-0.02, 0), (3, 1.6)):  # the host's own job, on the unit's own readings
        bench.shine("worker04", od90=Person.truth.signal("worker04", od))
        reading = json.loads(bench.pio("run", "od_reading", "--snapshot", unit="worker04").stdout)
        assert reading["ods"]["2"]["od"] == pytest.approx(expected, abs=0.03)


def test_swapped_vials_are_caught_at_once_and_read_again(bench):
    person = Person(bench, *FOUR, "--activate")
    person.go_on(1)
    _, vials = person.next_screen()
    first, second = max(vials, key=vials.get), min(vials, key=vials.get)
    person.place(vials | {first: vials[second], second: vials[first]})
    text, again = person.next_screen()
    assert re.search(f"Read again.*{first} read OD 1.6 too low", text)
    assert again == vials
    person.place(again)
    assert person.finish()[0] == 0
    assert max(error(bench, unit) for unit in UNITS) < 0.05


def test_a_worker_that_dies_in_mid_round_is_left_behind_and_can_be_finished_later(bench):
    person = Person(bench, *FOUR, "--device", "od90", "--activate", "--target", "20")  # no optional round
    person.go_on(1)
    _, vials = person.next_screen()
    victim = "worker01"  # one of those that see every standard
    with bench.holding(victim) as is_reading:
        person.place(vials)
        is_reading()
        bench.pause("web", victim)
    status, result = person.finish()
    assert (status, list(result["unreachable"])) == (3, [victim])
    assert f"The rounds go on without {victim}." in " ".join(person.heard.split())
    assert sum(sum(unit in each for each in result["rounds"]) == 4 for unit in UNITS) == 2
    assert max(error(bench, unit) for unit in UNITS if unit != victim) < 0.05

    bench.resume("web", victim)
    assert Person(bench, "--resume", "--activate").finish()[0] == 0
    assert error(bench, victim) < 0.05
    assert all(is_at_rest(bench, unit) for unit in UNITS)
    assert sum(name.startswith("measured") for name in bench.names("worker04", "od90")) == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, signal.SIGHUP])
def test_a_run_that_is_ended_in_mid_round_loses_nothing_and_leaves_nothing_running(bench, ending):
    person = Person(bench, *FOUR, "--device", "od90")
    person.go_on(2)
    _, vials = person.next_screen()
    unit = max(vials)
    with bench.holding(unit) as is_reading:
        person.place(vials)
        is_reading()
        assert bench.has_a_motor_on(unit)
        assert "being measured already" in bench.shrinkage("measure", *FOUR).stderr
        person.process.send_signal(ending)
        person.process.wait()
        if ending != signal.SIGKILL:
            rig.wait_for("the stirring to stop", lambda: not bench.has_a_motor_on(unit))
            assert "--resume" in person.process.stderr.read()
            assert bench.protocol_sessions(unit)[-1]["status"] == "aborted"
            return

    person = Person(bench, "--resume", "--activate")
    text, asked = person.next_screen()
    assert ("Round 3 of" in text, asked) == (True, vials)
    assert all(is_at_rest(bench, unit) for unit in UNITS)
    person.place(asked)
    assert person.finish()[0] == 0
    assert max(error(bench, unit) for unit in UNITS) < 0.05


def test_units_that_are_not_ready_are_named_and_an_experiment_goes_on(bench):
    bench.enlist(*UNITS, "dead")
    bench.configure("worker02", {"od_reading.config": {"ir_led_intensity": "auto"}})
    bench.configure("worker03", {"od_config.photodiode_channel": {"1": ""}})
    stirring = bench.start("pio", "run", "stirring", unit="worker04")
    rig.wait_for("the stirring to start", lambda: bench.running_jobs("worker04"))
    try:
        status, result = Person(bench, *FOUR).finish()
        assert bench.running_jobs("worker04") == ["stirring"]
    finally:
        stirring.terminate()
        stirring.wait()
    causes = {"dead": "not be reached", "worker02": "is auto", "worker03": "no REF", "worker04": "in use"}
    for unit, cause in causes.items():
        assert cause in result["unreachable"][unit]
    assert (status, list(result["devices"]["od90"]["units"])) == (3, ["leader", "worker01"])


def test_a_worker_that_still_uses_its_old_led_level_is_not_believed(bench):
    bench.configure("leader", {"od_reading.config": {"ir_led_intensity": "50"}})
    person = Person(bench, *FOUR, "--units", "leader,worker01")
    _, vials = person.next_screen()
    with bench.holding("leader") as is_reading:
        person.place(vials)
        is_reading()
        time.sleep(1)  # a real reading takes ten
    assert "leader read with another LED level" in person.next_screen()[0]


def test_on_a_phone_no_second_tap_passes_for_a_move_and_a_closed_tab_loses_nothing(bench):
    bench.enlist("leader", "worker01")
    title = "Calibrate every OD sensor at once"

    def move(text, expected):
        for od, unit in re.findall(r"^(?:blank|OD ([\d.]+)): .* (?!rack)(\S+)$", text, re.MULTILINE):
            bench.shine(unit, **Person.truth.read(unit, float(od or 0)))
        dialog.pick("The vials", "They are in place")
        return dialog.press("Go on", expected)

    with chromium() as browser:
        tab = Tab(browser)
        tab.page.set_viewport_size(PHONE)
        dialog = Dialog(tab, bench, "od90", title)
        dialog.press("Continue", "Describe the vials")
        dialog.box.get_by_label("OD of each vial").fill("0, 0.3, 0.8, 1.6")
        move(dialog.press("Continue", "Round 1 of 4"), "Round 2 of 4")
        dialog.press("Go on", "pick from the list")
        assert all(is_at_rest(bench, unit) for unit in UNITS)

        tab.page.evaluate("sessionStorage.clear()")
        dialog = Dialog(tab, bench, "od90", title)
        dialog.press("Continue", "is unfinished")
        dialog.pick("What now?", "Go on with that session")
        text = dialog.press("Continue", "Round 2 of 4")
        for expected in ("Round 3 of 4", "Round 4 of 4", "All read"):
            assert "--" not in text
            text = move(text, expected)
        dialog.press("Continue", "Save 2 new calibrations?")
        dialog.answer(SAVE_AND_ACTIVATE, "Save", "2 activated")
    assert max(error(bench, unit) for unit in ("leader", "worker01")) < 0.05
