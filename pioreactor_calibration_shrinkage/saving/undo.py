"""Reverse a run. What is done follows from what is on the worker now, so an undo can always be repeated."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from msgspec.structs import replace

from ..calibrations import yaml_format
from ..calibrations.names import is_valid_name
from ..calibrations.record import Snapshot
from ..errors import ShrinkageError
from ..sources.cluster import ClusterStore
from ..sources.host import WorkerError
from ..sources.threads import for_each
from ..words import printable, quoted
from . import bookmark
from .journal import Journal, Reviewed, digest
from .outcomes import FileJob, Outcome, ShouldStop, Status, carry_out, log_changes
from .runs import MAY_STILL_ARRIVE, NOT_EXPECTED, Run, Written, replay


def choose_run(name: str | None, store: ClusterStore, journal: Journal) -> Run:
    """The run of that name. By default one left unfinished, the last with something to undo, or the last."""
    runs = replay(journal.entries())
    if name is not None:
        return runs[_position(name, runs)]
    if unfinished := bookmark.unfinished_run(journal, runs):
        return unfinished
    if not (runs := [run for run in runs if run.files]):
        raise ShrinkageError("There is nothing to undo: no run has written to a worker.")
    held: dict[str, dict[tuple[str, str], bytes]] = {}
    for run in reversed(runs):
        if not run.is_undone:
            return run
        # The worker has the last word: a file may have arrived late, or come back with its folder.
        files = [file for file in run.files if file.state != "kept"]
        units = list({file.unit for file in files} - set(held))
        held.update(zip(units, for_each(units, partial(_files_on, store)), strict=True))
        if any(_is_own(run.run, file, held[file.unit].get((file.device, file.name))) for file in files):
            return run
    return runs[-1]


def preview(run: str, store: ClusterStore, journal: Journal) -> tuple[Outcome, ...]:
    """The outcomes that `undo` would have."""
    return carry_out(_reversals(run, store, journal, dry_run=True), _Reversal.attempt)


def undo(
    run: str,
    store: ClusterStore,
    journal: Journal,
    *,
    should_stop: ShouldStop = lambda: False,
    report: Callable[[Sequence[Outcome]], None] = lambda _: None,
) -> tuple[Outcome, ...]:
    """One outcome per file that the run sent.

    The run stays the next to be undone until all went well and `report` has told the user so.
    """
    with journal.lock():
        reversals = _reversals(run, store, journal, dry_run=False)
        bookmark.place(journal, run)
        outcomes = carry_out(reversals, _Reversal.attempt, should_stop)
        log_changes(store, f"Undo of run {run}", outcomes)
        report(outcomes)
        if not (should_stop() or any(each.is_failure for each in outcomes)):
            with contextlib.suppress(ShrinkageError):  # a bookmark left behind only makes undo careful
                bookmark.place(journal, None)
    return outcomes


def _reversals(run: str, store: ClusterStore, journal: Journal, *, dry_run: bool) -> list["_Reversal"]:
    runs = replay(journal.entries())
    if run == bookmark.UNNAMED:
        return []
    position = _position(run, runs)
    return [_Reversal(run, file, store, journal, runs[:position], dry_run) for file in runs[position].files]


def _position(name: str, runs: Sequence[Run]) -> int:
    for position, run in enumerate(runs):
        if run.run == name:
            return position
    raise ShrinkageError(f"There is no run {quoted(name)}. Pick one from the list of runs (`history`).")


def _files_on(store: ClusterStore, unit: str) -> dict[tuple[str, str], bytes]:
    try:
        return store.snapshot(unit, with_active=False).files
    except WorkerError:
        return {}


def _is_own(run: str, file: Written, content: bytes | None) -> bool:
    """True if it is what the run sent, or what a power cut left of that: so removing it loses nothing."""
    if content is None:
        return False
    if not file.digests:  # that line of the journal is damaged, but the file names its run
        with contextlib.suppress(ShrinkageError):
            provenance = yaml_format.decode(content, unit=file.unit, device=file.device).provenance
            return (provenance or {}).get("run") == run
    if file.state in NOT_EXPECTED or digest(content) in file.digests:  # a later run may have reused the name
        return digest(content) in file.digests
    sent = file.text.encode().ljust(len(content), b"\0")
    return all(found in (byte, 0) for found, byte in zip(content, sent, strict=False))


class _Reversal(FileJob):
    def __init__(
        self,
        run: str,
        file: Written,
        store: ClusterStore,
        journal: Journal,
        earlier: Sequence[Run],
        dry_run: bool,
    ) -> None:
        super().__init__(run, file, store, journal)
        self.file, self.earlier, self.dry_run = file, earlier, dry_run
        self._is = "would be" if dry_run else "is"
        self._again = f"undo this run again (`undo {run}`)"
        self._has_written = False

    def attempt(self, stop: ShouldStop) -> Outcome:
        file = self.file
        try:
            snapshot = None if stop() else self.store.snapshot(file.unit)
            if snapshot is None or stop():
                return self.outcome("interrupted", f"Stopped before {file.unit}. To finish, {self._again}.")
            return self._reverse(snapshot)
        except ShrinkageError as error:
            if file.state in NOT_EXPECTED and not self._has_written:
                return self._not_expected(f" {file.unit} could not be asked again. {error}")
            return self.outcome("failed", f"{self.subject} could not be removed. {error} Then {self._again}.")

    def _reverse(self, snapshot: Snapshot) -> Outcome:
        file = self.file
        content, active = snapshot.files.get((file.device, file.name)), snapshot.active.get(file.device)
        is_own = _is_own(self.run, file, content)
        if file.state in NOT_EXPECTED and not is_own:
            return self._not_expected("")
        is_empty = not any(device == file.device for device, _ in snapshot.files)
        if is_empty and (file.previous or not self.store.has_folder(file.unit, file.device)):
            raise ShrinkageError(
                f"{file.unit}'s {file.device} folder is missing or empty, so none is active. "
                "Put its calibrations back, or make a new one."
            )
        # The host reports no active calibration while its table names a file that it cannot load.
        is_lost = active is None and (
            file.was_activated
            if content is None
            else not self.store.can_load(file.unit, file.device, file.name)
        )
        sequel = ""
        if is_lost or (is_own and active == file.name):
            if not file.knows_previous:
                raise ShrinkageError(
                    "The journal has lost what was active before. Activate the one you want."
                )
            previous = self._to_restore(snapshot)
            if previous is None:
                sequel = ", and as before the run, none is active"
            elif self._is_usable(previous, snapshot):
                sequel = f", and {previous} {self._is} active again"
            else:
                gone = f"{printable(previous)}, which was active before, is gone or damaged. Activate another"
                if not is_lost:
                    return self._keep(f"it is in use, and {gone}, then {self._again}")
                sequel, previous = f", and none is active, since {gone}", None
            if previous or is_lost:
                self._request("restore", previous)  # first, so that a pump is never without a calibration
        elif active is None and file.previous:
            sequel = ", and none is active. Choose one on the Calibrations page"
        if content is None:
            return self._absent(sequel)
        if not is_own:
            why = "cannot be loaded" if is_lost else "has been edited or replaced since"
            return self._keep(f"it {why}{sequel}. Delete it yourself if it is not needed")
        self._request("delete")
        return self.outcome("removed", f"{self.subject} {self._is} removed{sequel}.")

    def _to_restore(self, snapshot: Snapshot) -> str | None:
        """What was active before. If an earlier run made that and it is gone, what was active before that."""
        file, name = self.file, self.file.previous
        for run in reversed(self.earlier):
            for made in run.files:
                if (made.unit, made.device, made.name) != (file.unit, file.device, name):
                    continue
                content = snapshot.files.get((made.device, made.name))
                is_there = made.state != "removed" or _is_own(run.run, made, content)
                if not made.knows_previous or (is_there and self._is_usable(made.name, snapshot)):
                    return name
                name = made.previous
        return name

    def _is_usable(self, name: str, snapshot: Snapshot) -> bool:
        is_there = (self.device, name) in snapshot.files and is_valid_name(name)
        return is_there and self.store.can_load(self.unit, self.device, name)

    def _not_expected(self, remark: str) -> Outcome:
        why = "was removed earlier" if self.file.state == "removed" else "was never saved"
        return self.outcome("absent", f"{self.subject} {why}.{remark}")

    def _absent(self, sequel: str) -> Outcome:
        self._review("absent")
        if self.file.state in MAY_STILL_ARRIVE and not self.file.was_activated:
            return self.outcome(
                "awaited",
                f"{self.subject} has not arrived. It still may, if the task queue (huey) there is stopped: "
                f"once that runs, {self._again}.",
            )
        return self.outcome("absent", f"{self.subject} is already gone{sequel}.")

    def _keep(self, why: str) -> Outcome:
        self._review("kept")
        return self.outcome("kept", f"{self.subject} {self._is} kept: {why}.")

    def _request(self, action: Literal["restore", "delete"], previous: str | None = None) -> None:
        if not self.dry_run:
            self._has_written = True
            self.request(action, previous)

    def _review(self, finding: Literal["absent", "kept"]) -> None:
        if not self.dry_run:
            self.record(Reviewed, finding=finding)

    def outcome(self, status: Status, message: str) -> Outcome:
        return replace(super().outcome(status, message), has_written=self._has_written)
