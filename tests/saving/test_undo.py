"""Undo and history, on the host's real servers."""

import json

import pytest


def test_undo_puts_everything_back_and_can_be_repeated(operator, cluster):
    before = cluster.contents()
    operator.push("--label", "a", "--activate")
    status, output = operator.undo(answers="what\ny\n")
    assert (status, cluster.contents()) == (0, before)
    assert "would be removed, and own would be active again" in output
    assert "3 removed" in output
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)
    assert operator.runs()[0]["state"] == "undone"


@pytest.mark.parametrize(
    ("arguments", "answers", "expected"),
    [((), "", 1), ((), "\n", 1), (("--dry-run",), "", 0), (("--yes", "no-such-run"), "", 1)],
)
def test_undo_changes_nothing_unless_told_to(operator, cluster, arguments, answers, expected):
    operator.push("--activate")
    before = cluster.contents(), operator.runs()
    assert operator.undo(*arguments, answers=answers)[0] == expected
    assert (cluster.contents(), operator.runs()) == before


def test_with_no_runs(operator, cluster):
    assert operator.undo("--yes") == (1, "Error: There is nothing to undo: no run has written to a worker.")
    assert cluster.shrinkage("history").stdout == "No runs yet.\n"


@pytest.mark.parametrize(("order", "between"), [((0, 1), "shrunk-b-own"), ((1, 0), "shrunk-a-own")])
def test_stacked_runs_in_either_order(operator, cluster, order, between):
    before = cluster.contents()
    operator.push("--label", "a", "--activate")
    operator.push("--label", "b", "--activate")
    first, second = (operator.runs()[index]["run"] for index in order)
    assert (operator.undo("--yes", first)[0], operator.active()) == (0, [between] * 3)
    assert (operator.undo("--yes", second)[0], cluster.contents()) == (0, before)


def test_a_name_that_a_later_run_reused_is_not_mistaken_for_the_earlier_one(operator):
    operator.push("--label", "a", "--activate")
    operator.push("--label", "b", "--activate")
    first, second = (run["run"] for run in operator.runs())
    operator.undo("--yes", first)
    operator.push("--label", "a")
    assert (operator.undo("--yes", second)[0], operator.active()) == (0, ["own"] * 3)


def test_undo_respects_what_the_user_did_since(operator, cluster):
    operator.push("--label", "a", "--activate")
    with cluster.path("worker01", "od90", "shrunk-a-own").open("a") as file:
        file.write("note: checked\n")
    operator.calibrate("worker02", "fresh")
    cluster.path("worker03", "od90", "own").unlink()
    result = cluster.shrinkage("undo", "--yes", "--json")
    outcomes = json.loads(result.stdout)["devices"]["od90"]["outcomes"]
    assert (result.returncode, [each["status"] for each in outcomes]) == (0, ["kept", "removed", "kept"])
    assert operator.active() == ["shrunk-a-own", "fresh", "shrunk-a-own"]
    assert cluster.names("worker02", "od90") == ["fresh", "own"]


def test_undo_restores_after_the_user_activated_by_hand(operator, cluster):
    before = cluster.contents()
    operator.push("--label", "a")
    cluster.activate("worker01", "od90", "shrunk-a-own")
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_undo_restores_a_file_that_was_renamed_on_disk(operator, cluster):
    cluster.path("worker01", "od90", "own").rename(cluster.path("worker01", "od90", "my best"))
    cluster.activate("worker01", "od90", "my best")
    before = cluster.contents()
    assert operator.push("--label", "a", "--activate")[0] == 0
    assert operator.active()[0] == "shrunk-a-my best"
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_a_worker_that_is_away_is_undone_later(operator, cluster):
    before = cluster.contents()
    operator.push("--label", "a", "--activate")
    cluster.configure("leader", {"cluster.addresses": {"worker02": cluster.units["dead"].address}})
    status, output = operator.undo("--yes")
    assert (status, operator.active()) == (3, ["own", "shrunk-a-own", "own"])
    assert "worker02 could not be reached" in output
    history = cluster.shrinkage("history").stdout
    assert "partly undone  a\n  od90: 2 removed, 1 activated" in history
    cluster.configure("leader", {})
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_undo_needs_no_numpy(operator, cluster):
    operator.push("--activate")
    result = cluster.run("pio-shrinkage", "undo", "--yes", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0
    assert "saving.journal" in result.stderr
    assert "numpy" not in result.stderr
    assert "scipy" not in result.stderr
