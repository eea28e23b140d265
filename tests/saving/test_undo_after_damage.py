"""Undo goes by what is on the worker, whatever has become of the files and the journal."""

import json
import re
import shutil
from pathlib import Path

import pytest

from pioreactor_calibration_shrinkage.calibrations import yaml_format

# Written by version 2.0.0 from simulated data. Users have such files: never edit them.
RELEASED = Path(__file__).with_name("run_of_2.0.0")


def ours(cluster, unit, label="a"):
    return cluster.path(unit, "od90", f"shrunk-{label}-own")


def damage(path, change):
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    "changes",
    [
        (lambda _: b"", lambda text: text[:200], lambda text: bytes(len(text))),
        # The host can still load the first of these.
        (lambda text: text[:-30], lambda text: text[:200] + bytes(4096), lambda text: bytes(99) + text[99:]),
    ],
)
def test_what_a_power_cut_left_is_removed_and_the_previous_is_active(operator, cluster, changes):
    before = cluster.contents()
    operator.push("--label", "a", "--activate")
    for unit, change in zip(operator.units, changes, strict=True):
        damage(ours(cluster, unit), change)
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_an_edit_that_the_host_cannot_load_is_kept_but_is_no_longer_active(operator, cluster):
    operator.push("--label", "a", "--activate")
    damage(ours(cluster, "worker01"), lambda text: text + b"note: [unclosed\n")
    damage(ours(cluster, "worker02"), lambda text: text.replace(b"pd_channel", b"channel"))
    status, output = operator.undo("--yes")
    assert (status, operator.active()) == (0, ["own"] * 3)
    assert output.count("is kept: it cannot be loaded, and own is active again") == 2
    assert b"unclosed" in ours(cluster, "worker01").read_bytes()


def test_a_deleted_active_file_gives_way_to_the_previous_one(operator, cluster):
    operator.push("--label", "a", "--activate")
    for unit in operator.units:
        ours(cluster, unit).unlink()
    operator.calibrate("worker02", "fresh")
    cluster.path("worker03", "od90", "own").write_text("")
    status, output = operator.undo(answers="y\n")
    assert (status, operator.active()) == (0, ["own", "fresh", None])
    assert "is already gone, and own would be active again" in output
    assert "none is active, since own, which was active before, is gone or damaged" in output


def test_a_damaged_file_of_an_earlier_run_is_not_made_active(operator, cluster):
    operator.push("--label", "a", "--activate")
    operator.push("--label", "b", "--activate")
    ours(cluster, "worker01").write_text("")
    cluster.path("worker02", "od90", "own").write_text("")
    assert (operator.undo("--yes")[0], operator.active()) == (0, ["own", "shrunk-a-own", "shrunk-a-own"])
    assert (operator.undo("--yes")[0], operator.active()) == (0, ["own", "shrunk-a-own", "own"])


@pytest.mark.parametrize("leaves_an_empty_one", [False, True])
def test_a_folder_that_was_away_is_undone_when_it_is_back(operator, cluster, leaves_an_empty_one):
    operator.push("--label", "earlier")
    before = cluster.contents()
    operator.push("--label", "a", "--activate")
    folder = ours(cluster, "worker01").parent
    away = folder.rename(cluster.storage("worker01") / "away")
    if leaves_an_empty_one:
        folder.mkdir()
    status, _ = operator.undo("--yes")
    away.replace(folder)
    assert (status, operator.undo("--yes")[0]) == (3, 0)
    assert cluster.contents() == before


def test_a_file_that_was_found_gone_and_is_back_is_undone_before_earlier_runs(operator, cluster):
    operator.push("--label", "earlier")
    before = cluster.contents()
    operator.push("--label", "a", "--activate")
    away = ours(cluster, "worker01").rename(cluster.storage("worker01") / "away")
    operator.undo("--yes")
    away.rename(ours(cluster, "worker01"))
    cluster.activate("worker01", "od90", "shrunk-a-own")
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


@pytest.mark.parametrize("line", range(5))
def test_any_one_line_of_the_journal_may_be_damaged(operator, cluster, line):
    before = cluster.contents()
    operator.push("--label", "a", "--activate")
    text = operator.journal().read_text()
    lines = re.findall(r'.*(?:"started"|"unit":"worker02").*', text)
    assert len(lines) == 5
    operator.journal().write_text(text.replace(lines[line], "\0" * len(lines[line])))
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)


def test_what_the_journal_has_lost_is_not_guessed(operator, cluster):
    operator.push("--label", "a")
    cluster.activate("worker02", "od90", "shrunk-a-own")
    damage(operator.journal(), lambda text: re.sub(rb'.*"intent".*"unit":"worker02".*', b"?", text))
    status, output = operator.undo("--yes")
    assert (status, operator.active()) == (3, ["own", "shrunk-a-own", "own"])
    assert "The journal has lost what was active before" in output


def test_a_run_of_the_released_version_is_listed_read_and_undone(operator, cluster):
    before = cluster.contents()
    cluster.journal_folder.mkdir()
    shutil.copy(RELEASED / "journal.jsonl", operator.journal())
    for unit in operator.units:
        shutil.copy(RELEASED / unit / "od90/shrunk-june-own.yaml", ours(cluster, unit, "june"))
        cluster.activate(unit, "od90", "shrunk-june-own")
    (run,) = operator.runs()
    started = json.loads((RELEASED / "journal.jsonl").read_text().split()[0])
    assert (run["run"], run["label"], run["state"]) == (started["run"], "june", "in place")
    assert [file["state"] for file in run["devices"]["od90"]["files"]] == ["activated"] * 3
    for unit in operator.units:
        calibration = yaml_format.decode(ours(cluster, unit, "june").read_bytes(), unit=unit, device="od90")
        assert calibration.provenance == cluster.read(unit, "od90", "shrunk-june-own")["shrinkage"]
        provenance = [calibration.provenance[key] for key in ("run", "version", "source")]
        assert provenance == [run["run"], "2.0.0", "own"]
    ours(cluster, "worker03", "june").write_text("")
    assert (operator.undo("--yes")[0], cluster.contents()) == (0, before)
