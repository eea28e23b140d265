"""Reverse a run. What is done follows from what is on the worker now, so an undo can always be repeated."""

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Literal

from ..calibrations.names import is_valid_name
from ..errors import ShrinkageError
from ..sources.target import Snapshot, Target, WorkerError
from ..sources.threads import for_each
from ..words import printable, quoted
from .journal import Action, Intent, Journal, Reviewed, digest
from .outcomes import Outcome, ShouldStop, Status, carry_out, journalled, log_changes
from .runs import MAY_STILL_ARRIVE, Run, Written, replay


def choose_run(name: str | None, store: Target, journal: Journal) -> Run:
    """The run of that name. By default the last with something to undo, else the last of all."""
    runs = replay(journal.entries())
    if name is not None:
        return runs[_position(name, runs)]
    if not (runs := [run for run in runs if run.files]):
        raise ShrinkageError("There is nothing to undo: no run has written to a worker.")
    return next((run for run in reversed(runs) if not run.is_undone or _has_late_file(run, store)), runs[-1])


def undo(
    run: str,
    store: Target,
    journal: Journal,
    *,
    dry_run: bool = False,
    should_stop: ShouldStop = lambda: False,
) -> tuple[Outcome, ...]:
    """One outcome per file that the run sent. With `dry_run`, what they would be."""
    with contextlib.nullcontext() if dry_run else journal.lock():
        runs = replay(journal.entries())
        position = _position(run, runs)

        def reverse(stop: ShouldStop, file: Written) -> Outcome:
            return _Reversal(run, file, runs[:position], store, None if dry_run else journal).attempt(stop)

        outcomes = carry_out(runs[position].files, reverse, should_stop)
    if not dry_run:
        log_changes(store, f"Undo of run {run}", outcomes)
    return outcomes


def _position(name: str, runs: Sequence[Run]) -> int:
    for position, run in enumerate(runs):
        if run.run == name:
            return position
    raise ShrinkageError(f"There is no run {quoted(name)}. `history` lists the runs.")


def _has_late_file(run: Run, store: Target) -> bool:
    def has_arrived(file: Written) -> bool:
        try:
            return (file.device, file.name) in store.snapshot(file.unit).files
        except WorkerError:
            return False

    return any(for_each([file for file in run.files if file.state == "awaited"], has_arrived))


class _Reversal:
    """Without a journal, it only says what it would do."""

    def __init__(
        self, run: str, file: Written, earlier: Sequence[Run], store: Target, journal: Journal | None
    ) -> None:
        self._run, self._file, self._earlier, self._store, self._journal = run, file, earlier, store, journal
        self._subject = f"{file.unit}'s {file.device} calibration {file.name}"
        self._is = "is" if journal else "would be"

    def attempt(self, stop: ShouldStop) -> Outcome:
        file, again = self._file, f"Then repeat `undo {self._run}`."
        if file.state in ("removed", "refused"):
            why = "is already gone" if file.state == "removed" else "was never saved"
            return self._outcome("absent", f"{self._subject} {why}.")
        try:
            snapshot = None if stop() else self._store.snapshot(file.unit)
            if snapshot is None or stop():
                return self._outcome("interrupted", f"Stopped before {file.unit}. Repeat `undo {self._run}`.")
            return self._reverse(snapshot)
        except ShrinkageError as error:
            return self._outcome("failed", f"{self._subject} could not be removed. {error} {again}")

    def _reverse(self, snapshot: Snapshot) -> Outcome:
        file = self._file
        content = snapshot.files.get((file.device, file.name))
        if content is None:
            return self._absent()
        if digest(content) not in file.digests:
            return self._keep("it has been edited or replaced since. Delete it yourself if it is not needed")
        if snapshot.active.get(file.device) != file.name:
            return self._delete("")
        previous = self._to_restore(snapshot)
        if previous is None:
            return self._delete(", and as before the run, none is active")
        if (file.device, previous) not in snapshot.files or not is_valid_name(previous):
            return self._keep(
                f"it is in use, and {printable(previous)}, which was active before, is gone. "
                f"Activate another, then repeat `undo {self._run}`"
            )
        # First, so that a pump is never without a calibration.
        self._request("restore", previous)
        return self._delete(f", and {previous} {self._is} active again")

    def _to_restore(self, snapshot: Snapshot) -> str | None:
        """What was active before. If an earlier run made that and it is gone, what was active before that."""
        file, name = self._file, self._file.previous
        for run in reversed(self._earlier):
            for made in run.files:
                if (made.unit, made.device, made.name) != (file.unit, file.device, name):
                    continue
                if made.state != "removed" and (made.device, made.name) in snapshot.files:
                    return name
                name = made.previous
        return name

    def _absent(self) -> Outcome:
        self._review("absent")
        if self._file.state in MAY_STILL_ARRIVE:
            return self._outcome(
                "awaited",
                f"{self._subject} has not arrived. It still may, if the task queue (huey) there is stopped: "
                f"repeat `undo {self._run}` once that runs.",
            )
        return self._outcome("absent", f"{self._subject} is already gone.")

    def _keep(self, why: str) -> Outcome:
        self._review("kept")
        return self._outcome("kept", f"{self._subject} {self._is} kept: {why}.")

    def _delete(self, consequence: str) -> Outcome:
        self._request("delete")
        return self._outcome("removed", f"{self._subject} {self._is} removed{consequence}.")

    def _request(self, action: Action, previous: str | None = None) -> None:
        if self._journal:
            unit, device, name = self._file.unit, self._file.device, self._file.name
            intent = Intent(
                run=self._run, unit=unit, device=device, name=name, action=action, previous=previous
            )
            send = self._store.activate if action == "restore" else self._store.delete
            journalled(self._journal, intent, partial(send, unit, device, previous or name))

    def _review(self, finding: Literal["absent", "kept"]) -> None:
        if self._journal:
            unit, device, name = self._file.unit, self._file.device, self._file.name
            self._journal.append(
                Reviewed(run=self._run, unit=unit, device=device, name=name, finding=finding)
            )

    def _outcome(self, status: Status, message: str) -> Outcome:
        file = self._file
        return Outcome(unit=file.unit, device=file.device, name=file.name, status=status, message=message)
