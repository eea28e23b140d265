"""Saving, on the host's real servers."""

import shutil
import signal
from datetime import date

import rig

from pioreactor_calibration_shrinkage import __version__


def test_saves_under_a_new_name_and_activates_nothing(operator, cluster):
    operator.calibrate("worker01", "own", pd_channel="1", strain="K-12 µ", made=date(2026, 3, 2))
    original = cluster.path("worker01", "od90", "own").read_bytes()
    status, output = operator.push("--label", "a")
    saved = cluster.read("worker01", "od90", "shrunk-a-own")
    assert (status, operator.active()) == (0, ["own"] * 3)
    assert "3 saved" in output
    assert (saved["pd_channel"], saved["strain"], saved["made"]) == ("1", "K-12 µ", date(2026, 3, 2))
    provenance = [saved["shrinkage"][key] for key in ("source", "run", "version")]
    assert provenance == ["own", operator.runs()[0]["run"], __version__]
    assert cluster.path("worker01", "od90", "own").read_bytes() == original


def test_activates_on_request_and_logs_each_change(operator, cluster):
    with cluster.host_log() as log:
        status, output = operator.push("--label", "a", "--activate")
        rig.wait_for("the log", lambda: sum("shrunk-a-own" in entry["message"] for _, entry in log) == 3)
    assert (status, operator.active()) == (0, ["shrunk-a-own"] * 3)
    assert "when OD reading next starts" in output
    assert "pioreactor/worker02/$experiment/logs/calibration_shrinkage/notice" in dict(log)


def test_a_frozen_broker_stops_nothing(operator, cluster):
    cluster.pause("broker")
    assert operator.push("--label", "a")[0] == 0
    assert operator.undo("--yes")[0] == 0


def test_a_broker_that_is_down_stops_nothing(operator, cluster):
    cluster.configure("leader", {"mqtt": {"broker_address": cluster.units["dead"].address}})
    status, output = operator.push("--label", "a", "--activate")
    assert (status, operator.active()) == (0, ["shrunk-a-own"] * 3)
    assert "Unable to connect to MQTT broker" in output  # the host says so, once


def test_dead_and_hanging_workers_are_named_and_the_rest_are_done(operator, cluster):
    cluster.enlist(*operator.units, "dead", "hanging")
    status, output = operator.push("--label", "a", "--activate")
    assert (status, operator.active()) == (3, ["shrunk-a-own"] * 3)
    assert "hanging did not answer within 5 s. Check that it is on, or leave it out" in output
    assert "dead could not be reached" in output


def test_changes_made_during_the_preview_are_respected(operator, cluster):
    process = operator.preview("--label", "a", "--activate")
    cluster.path("worker01", "od90", "shrunk-a-own").write_text("not: [a calibration")
    operator.calibrate("worker02", "fresh")
    cluster.pause("web", "worker03")
    status, output = operator.finish(process, "y\n")
    assert (status, operator.active()) == (3, ["own", "fresh", "own"])
    assert cluster.path("worker01", "od90", "shrunk-a-own").read_text() == "not: [a calibration"
    assert cluster.names("worker02", "od90") == ["fresh", "own", "shrunk-a-own"]
    assert "worker01's od90 calibration shrunk-a-own was not saved. That name has been taken" in output
    assert "changed since the preview, to fresh" in output
    assert "worker03 did not answer" in output


def test_running_out_of_answers_changes_nothing(operator, cluster):
    before = cluster.contents()
    status, output = operator.finish(operator.start(), "\n\n")
    assert (status, cluster.contents(), operator.runs()) == (1, before, [])
    assert "--yes" in output


def test_an_unreadable_file_keeps_its_name(operator, cluster):
    cluster.path("worker01", "od90", "shrunk-a-own").write_text("?")
    assert operator.push("--label", "a")[0] == 0
    assert cluster.names("worker01", "od90") == ["own", "shrunk-a-2-own", "shrunk-a-own"]
    assert cluster.path("worker01", "od90", "shrunk-a-own").read_text() == "?"


def test_uncalibrated_workers_need_a_folder(operator, cluster):
    cluster.enlist("worker01", "worker02", "worker04", "worker05")
    od = {
        "od_config.photodiode_channel": {"1": "REF", "2": "90"},
        "od_reading.config": {"ir_led_intensity": "70"},
    }
    for unit in ("worker04", "worker05"):
        cluster.configure(unit, od)
    (cluster.storage("worker04") / "calibrations/od90").mkdir()
    shutil.rmtree(cluster.storage("worker05") / "calibrations")
    before = cluster.contents()
    status, output = operator.push("--label", "a", "--activate", "--include-uncalibrated")
    assert (status, cluster.active("worker04")) == (3, {"od90": "shrunk-a-uncalibrated"})
    assert "worker05 has no folder for od90" in output
    assert "install -d" in output
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_a_write_that_the_worker_cannot_do_is_reported(operator, cluster):
    for unit in operator.units:
        cluster.path(unit, "od90", "shrunk-a-own").mkdir()  # not in the zip, and impossible to write to
    status, output = operator.push("--label", "a", "--activate")
    assert (status, operator.active()[0]) == (1, "own")
    assert "worker01 answered with error 500" in output


def test_with_huey_stopped_undo_finds_the_late_file(operator, cluster):
    before = cluster.contents()
    status, output = operator.finish(operator.stall())
    assert (status, operator.active()[0]) == (3, "own")
    assert "the task queue on worker01 is running" in output
    status, output = operator.undo("--yes")
    assert (status, cluster.contents()) == (0, before)
    assert "worker01's od90 calibration shrunk-a-own has not arrived" in output
    operator.let_late_file_arrive()
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_ctrl_c_finishes_what_is_under_way_and_starts_nothing(operator, cluster):
    before = cluster.contents()
    process = operator.stall()
    process.send_signal(signal.SIGINT)
    operator.let_late_file_arrive()
    status, output = operator.finish(process)
    assert (status, operator.active()[0]) == (3, "own")
    assert "worker01's od90 calibration shrunk-a-own is saved, but is not active" in output
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_two_runs_at_once_and_kill_9(operator, cluster):
    before = cluster.contents()
    second = operator.preview("--label", "b")
    first = operator.stall()
    first.send_signal(signal.SIGSTOP)  # so that it holds the lock for as long as the test needs
    status, output = operator.finish(second, "y\nn\n")
    assert status == 1
    assert "Another run or undo is writing" in output
    assert operator.undo("--yes")[0] == 1
    first.kill()
    first.wait()
    operator.let_late_file_arrive()
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_a_name_that_may_still_arrive_is_not_used_again(operator, cluster):
    first = operator.stall()
    first.kill()
    first.wait()
    assert operator.undo("--yes")[0] == 0
    status, output = operator.push("--label", "a")
    assert (status, cluster.queued("worker01")) == (3, 1)
    assert "may still arrive. Run again under another name" in output
    operator.let_late_file_arrive()
