"""The plan and the journal, with no cluster."""

import shutil
import stat
from datetime import UTC, date, datetime
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pioreactor_calibration_shrinkage.calibrations import yaml_format
from pioreactor_calibration_shrinkage.calibrations.names import is_valid_name
from pioreactor_calibration_shrinkage.calibrations.record import Calibration, Inventory, Poly, Snapshot
from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.saving.apply import apply
from pioreactor_calibration_shrinkage.saving.journal import Journal, Started
from pioreactor_calibration_shrinkage.saving.plan import Plan, make_plan
from pioreactor_calibration_shrinkage.saving.runs import replay
from pioreactor_calibration_shrinkage.saving.undo import undo
from pioreactor_calibration_shrinkage.sources.host import Refused

FORMAT_1 = Path(__file__).with_name("journal_format_1.jsonl")  # users have such files: never edit it
EMPTY = Inventory(units=("a",), calibrations=())


def draft(name="own"):
    return Calibration(
        unit="a",
        device="ph",
        name=name,
        kind="ph",
        created_at=datetime(2020, 1, 1, tzinfo=UTC),
        calibrated_on="a",
        x_label="pH",
        y_label="Voltage",
        x=(4.0, 7.0),
        y=(1.0, 2.0),
        curve=Poly((1 / 3, -1 / 3)),
        settings={"opened": date(2026, 1, 2)},
        provenance={"source": name},
    )


class FullDisk:
    """A worker that writes half of each file, and then reports an error."""

    def __init__(self):
        self.files = {}

    def snapshot(self, unit, with_active=True):
        return Snapshot(files=dict(self.files), active={})

    def has_folder(self, unit, device):
        return True

    def can_load(self, unit, device, name):
        return False

    def activate(self, unit, device, name):
        assert name is None

    def save(self, unit, device, text):
        self.files[device, "shrunk-x-own"] = text.encode()[:100]
        raise Refused("a answered with error 500.", 500)

    def delete(self, unit, device, name):
        del self.files[device, name]

    def log(self, lines):
        pass


def test_a_plan_survives_json():
    plan = make_plan([draft()], EMPTY)
    restored = msgspec.json.decode(msgspec.json.encode(plan), type=Plan)
    calibration = yaml_format.decode(
        restored.changes[0].text.encode(), unit=None, device=restored.changes[0].device
    )
    assert restored == plan
    assert (calibration.name, calibration.created_at) == (f"shrunk-{plan.run}-own", plan.created_at)
    assert (calibration.curve, calibration.settings) == (draft().curve, draft().settings)


@given(st.text(max_size=300) | st.text("ab ", min_size=240, max_size=260))
def test_any_source_name_gives_a_valid_name_that_is_free(source):
    first = make_plan([draft(source)], EMPTY, label="x").changes[0].name
    inventory = Inventory(units=("a",), calibrations=(), taken=frozenset({("a", "ph", first)}))
    second = make_plan([draft(source)], inventory, label="x").changes[0].name
    assert is_valid_name(first)
    assert is_valid_name(second)
    assert first != second


@pytest.mark.parametrize("label", ["", "../up", "two  spaces", "x" * 61, "\x1b[2J"])
def test_a_bad_label_is_refused(label):
    with pytest.raises(ShrinkageError, match="label"):
        make_plan([draft()], EMPTY, label=label)


def test_a_file_cut_short_is_not_activated_and_undo_removes_it(tmp_path):
    plan, worker, journal = make_plan([draft()], EMPTY, label="x"), FullDisk(), Journal(tmp_path)
    (outcome,) = apply(plan, worker, journal, activate=True)
    assert (outcome.status, len(worker.files)) == ("unconfirmed", 1)
    assert (undo(plan.run, worker, journal)[0].status, worker.files) == ("removed", {})


def test_a_caller_can_stop_a_run(tmp_path):
    plan, worker = make_plan([draft()], EMPTY, label="x"), FullDisk()
    (outcome,) = apply(plan, worker, Journal(tmp_path), activate=True, should_stop=lambda: True)
    assert (outcome.status, worker.files) == ("interrupted", {})


def test_a_plan_is_sent_once(tmp_path):
    plan = make_plan([draft()], EMPTY, label="x")
    apply(plan, FullDisk(), Journal(tmp_path), activate=False)
    with pytest.raises(ShrinkageError, match="sent already"):
        apply(plan, FullDisk(), Journal(tmp_path), activate=False)


def test_nothing_is_sent_without_a_journal(tmp_path):
    (tmp_path / "journal.jsonl").mkdir()
    worker = FullDisk()
    with pytest.raises(ShrinkageError, match="journal could not be written"):
        apply(make_plan([draft()], EMPTY), worker, Journal(tmp_path), activate=False)
    assert worker.files == {}


def test_format_1_still_opens(tmp_path):
    journal = Journal(tmp_path)
    shutil.copy(FORMAT_1, journal.path)
    assert len(journal.entries()) == FORMAT_1.read_text().count('"event"')
    first, second = replay(journal.entries())
    assert [(file.unit, file.previous, file.state) for file in first.files] == [
        ("worker01", "own", "awaited"),
        ("worker02", "own", "kept"),
        ("worker03", "own", "removed"),
    ]
    assert (second.label, [file.state for file in second.files]) == ("b", ["activated"] * 3)


def test_a_write_torn_at_any_byte_costs_only_itself(tmp_path):
    journal, whole = Journal(tmp_path), FORMAT_1.read_bytes()
    journal.path.write_bytes(whole)
    kept = journal.entries()[:-1]
    following = Started(run="next", version="2.0.0", label="next")
    for end in range(whole.rindex(b"\n{"), whole.rindex(b"}")):
        journal.path.write_bytes(whole[:end] + b"\0\xff" * (end % 2))
        journal.append(following)
        assert journal.entries() == [*kept, following]


def test_a_newer_format_is_refused(tmp_path):
    journal = Journal(tmp_path)
    journal.path.write_text('{"format": 2, "event": "unheard of"}')
    with pytest.raises(ShrinkageError, match="newer version"):
        journal.entries()


def test_the_web_services_can_write_it_too(tmp_path):
    journal = Journal(tmp_path / "new")
    with journal.lock():
        modes = [stat.filemode(path.stat().st_mode) for path in (journal.folder, journal.path)]
    assert modes == ["drwxrwsr-x", "-rw-rw-r--"]
