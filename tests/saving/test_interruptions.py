"""Runs and undos that are stopped or killed, on the host's real servers."""

import re
import signal

import pytest
import rig


def start_and_hang(operator, cluster, *arguments):
    """Start a run, and return while it waits for a worker's calibrations."""
    bookmark = cluster.journal_folder / "bookmark.json"
    cluster.pause("web", "worker03")
    process = operator.start(*arguments)
    rig.wait_for("the run to begin", lambda: bookmark.exists() and '"run":""' in bookmark.read_text())
    return process


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGHUP])
def test_a_run_cut_off_before_its_first_write_is_the_one_undone(operator, cluster, number):
    before = cluster.contents()
    operator.push("--label", "a", "--activate")
    process = start_and_hang(operator, cluster, "--yes")
    process.send_signal(number)
    process.wait()
    cluster.resume("web", "worker03")
    operator.undo("--dry-run")
    status, output = operator.undo("--yes")
    assert (status, operator.active()) == (0, ["shrunk-a-own"] * 3)
    assert "That run saved nothing" in output
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_a_run_killed_while_pio_is_still_loading_is_the_one_undone(operator, cluster):
    operator.push("--label", "a", "--activate")
    killed = cluster.run(
        "python", "-c", "import os; os.kill(os.getpid(), 9)", "calibrations", "shrinkage", "--yes"
    )
    assert killed.returncode == -signal.SIGKILL
    assert "That run saved nothing" in operator.undo("--yes")[1]
    assert operator.active() == ["shrunk-a-own"] * 3


def test_a_run_killed_just_after_its_first_journal_line_is_the_one_undone(operator):
    operator.push("--label", "a", "--activate")
    with operator.journal().open("a") as journal:
        journal.write('{"event":"started","format":1,"run":"270102-0000","version":"2.0.0","label":"b"}\n')
    assert "That run saved nothing" in operator.undo("--yes")[1]
    assert operator.active() == ["shrunk-a-own"] * 3


def test_runs_that_never_meant_to_save_do_not_stand_in_the_way(operator, cluster):
    before = cluster.contents()
    operator.push("--label", "a", "--activate")
    assert operator.push("--dry-run")[0] == 0
    assert operator.push("--units", "nobody")[0] == 1
    assert operator.push("--no-such-option")[0] == 2
    assert operator.finish(operator.preview(), "n\n")[0] == 1
    process = operator.preview()
    process.send_signal(signal.SIGINT)
    assert process.wait() == 1
    status, output = operator.undo("--yes")
    assert (status, cluster.contents()) == (0, before)
    assert re.match(rf"Undoing run {operator.runs()[0]['run']} of [\d-]+ \d\d:\d\d UTC:", output)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_an_undo_cut_off_after_its_last_delete_is_repeated_and_only_then_goes_back(operator, cluster, number):
    before = cluster.contents()
    operator.push("--label", "a", "--activate")
    operator.push("--label", "b", "--activate")
    cluster.pause("broker")  # so that the undo lingers over its log
    process = cluster.start("pio-shrinkage", "undo", "--yes")
    rig.wait_for("the deletes", lambda: operator.journal().read_text().count('"delete","result":"done"') == 3)
    process.send_signal(number)
    assert process.wait() == (3 if number == signal.SIGHUP else -number)
    cluster.resume("broker")
    assert (operator.undo("--yes")[0], operator.active()) == (0, ["shrunk-a-own"] * 3)
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_no_number_of_signals_hides_what_was_changed(operator, cluster, number):
    before = cluster.contents()
    process = operator.stall()
    rig.wait_for("the run to end", lambda: process.send_signal(number) or process.poll() is not None)
    status, output = operator.finish(process)
    assert status == 3
    assert f"undo {operator.runs()[0]['run']}" in output
    assert re.findall(r"(\w+)'s od90 calibration \S+ is saved and active", output) == ["worker02", "worker03"]
    operator.let_late_file_arrive()
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_with_the_terminal_gone_the_host_s_log_has_the_run(operator, cluster):
    with cluster.host_log() as log:
        process = operator.stall()
        process.stdout.close()
        process.stderr.close()
        process.send_signal(signal.SIGHUP)
        operator.let_late_file_arrive()
        assert process.wait() == 3
        run = operator.runs()[0]["run"]
        rig.wait_for("the log", lambda: sum(f"Run {run}" in entry["message"] for _, entry in log) == 3)
