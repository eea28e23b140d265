"""Send a plan: look again, save, read back, and only then activate."""

from collections.abc import Mapping
from concurrent.futures import Future
from time import monotonic, sleep

from .. import __version__
from ..calibrations.record import Snapshot, UnitSetup
from ..errors import ShrinkageError
from ..sources.cluster import ClusterStore, read_calibration
from ..sources.host import Refused, WorkerError
from ..sources.threads import in_background
from ..words import printable
from .activation import obstacle
from .journal import Intent, Journal, Result, Started, digest
from .outcomes import FileJob, Outcome, ShouldStop, carry_out, log_changes
from .plan import NewFile, Plan
from .runs import MAY_STILL_ARRIVE, replay

ARRIVAL_WAIT_S = 5.0  # some hosts answer as soon as the write is queued
ARRIVAL_POLL_S = 0.1
FRESH_S = 1.0  # too short for a person to save or activate anything
WORKER_FOLDER = "/home/pioreactor/.pioreactor/storage/calibrations"


def apply(
    plan: Plan,
    store: ClusterStore,
    journal: Journal,
    *,
    activate: bool,
    should_stop: ShouldStop = lambda: False,
    just_seen: Mapping[str, Snapshot] | None = None,
) -> tuple[Outcome, ...]:
    """One outcome per change, also after Ctrl-C. Raises ShrinkageError only before anything is sent.

    `should_stop` is asked before each write, from several threads. Once it is true, no other write starts.
    `just_seen` spares a second look at the workers, if no user has had time to change them since.
    """
    with journal.lock():
        runs = replay(journal.entries())
        if any(run.run == plan.run for run in runs):
            raise ShrinkageError(f"Run {plan.run} has been sent already. Start again for a new one.")
        queued = {
            (file.unit, file.device, file.name)
            for run in runs
            for file in run.files
            if file.state in MAY_STILL_ARRIVE
        }
        journal.append(Started(run=plan.run, version=__version__, label=plan.label))

        def deliver(change: NewFile, stop: ShouldStop) -> Outcome:
            is_queued = (change.unit, change.device, change.name) in queued
            return _Delivery(plan.run, change, store, journal, stop).send(
                activate, is_queued, (just_seen or {}).get(change.unit)
            )

        outcomes = carry_out(plan.changes, deliver, should_stop)
    log_changes(store, f"Run {plan.run}", outcomes)
    return outcomes


def require_folder(store: ClusterStore, unit: str, device: str) -> None:
    if not store.has_folder(unit, device):
        raise ShrinkageError(
            f"{unit} has no folder for {device}. Calibrate it once, or make the folder on {unit} "
            f"(`install -d -m 2775 -g www-data {WORKER_FOLDER}/{device}`). Then run again."
        )


class _Delivery(FileJob):
    def __init__(
        self, run: str, change: NewFile, store: ClusterStore, journal: Journal, stop: ShouldStop
    ) -> None:
        super().__init__(run, change, store, journal)
        self.change, self.content, self.stop = change, change.text.encode(), stop

    def send(self, activate: bool, is_queued: bool, seen: Snapshot | None) -> Outcome:
        try:
            before = None if self.stop() else self._look_again(is_queued, seen)
            if before is None or self.stop():
                return self.outcome("interrupted", f"Stopped before {self.unit} was written to.")
            previous, text = before.active.get(self.device), self.change.text
            self.record(Intent, action="save", previous=previous, digest=digest(self.content), text=text)
        except ShrinkageError as error:
            return self.outcome("failed", f"{self.subject} was not saved. {error}")
        try:
            failure = self._save()
            setup = (
                in_background(lambda: self.store.setup(self.unit)) if activate else None
            )  # in the same round trip
            after = self._read_back(failure, with_active=activate)
        except Refused as refusal:
            return self.outcome("failed", f"{self.subject} was not saved. {refusal}")
        except ShrinkageError as error:
            return self.outcome(
                "unconfirmed",
                f"{self.subject} was sent, but not confirmed or activated. {error} "
                f"Undoing this run removes it, even if it arrives later (`undo {self.run}`).",
            )
        return self._activate(after, setup) if setup else self.outcome("saved", f"{self.subject} is saved.")

    def _look_again(self, is_queued: bool, seen: Snapshot | None) -> Snapshot:
        """A preview may have been open for hours, and the host overwrites without asking."""
        snapshot = seen if seen and monotonic() - seen.taken_at < FRESH_S else self.store.snapshot(self.unit)
        if (self.device, self.name) in snapshot.files:
            raise ShrinkageError("That name has been taken since the preview. Run again for a new one.")
        if is_queued:
            raise ShrinkageError(
                "An earlier run's file of that name may still arrive. Run again under another "
                "name (`--label`)."
            )
        if not any(device == self.device for device, _ in snapshot.files):
            require_folder(self.store, self.unit, self.device)
        return snapshot

    def _save(self) -> WorkerError | None:
        """A failure is not yet raised, since only the reply may be lost, or a part may be left behind."""
        try:
            self.store.save(self.unit, self.device, self.change.text)
        except WorkerError as error:
            return error
        return None

    def _read_back(self, failure: WorkerError | None, *, with_active: bool) -> Snapshot:
        """Raises `Refused` only if nothing was written, and WorkerError if that is unknown."""
        try:
            snapshot = self._await_file(0 if failure else ARRIVAL_WAIT_S, with_active)
        except WorkerError as error:
            raise self._unconfirmed(str(error)) from None
        found = snapshot.files.get((self.device, self.name))
        if found == self.content:
            self.record(Result, action="save", result="done")
            return snapshot
        if found is not None:
            raise self._unconfirmed(f"What was read back differs. Check that {self.unit}'s disk has room.")
        if isinstance(failure, Refused):
            self.record(Result, action="save", result="refused")
            raise failure
        raise self._unconfirmed(
            f"Check that the task queue on {self.unit} is running (`systemctl status huey`)."
        )

    def _await_file(self, wait_s: float, with_active: bool) -> Snapshot:
        deadline = monotonic() + wait_s
        while True:
            snapshot = self.store.snapshot(self.unit, with_active=with_active)
            has_arrived = snapshot.files.get((self.device, self.name)) == self.content
            if has_arrived or monotonic() >= deadline or self.stop():
                return snapshot
            sleep(ARRIVAL_POLL_S)

    def _unconfirmed(self, why: str) -> WorkerError:
        self.record(Result, action="save", result="unknown")
        return WorkerError(why)

    def _activate(self, snapshot: Snapshot, setup: Future[UnitSetup]) -> Outcome:
        if why := self._why_not_activate(setup):
            return self.outcome("not_activated", f"{self.subject} is saved, but is not active. {why}")
        try:
            if self.stop():
                raise ShrinkageError("The run was stopped.")
            if self._active_has_changed(snapshot):
                now = printable(snapshot.active.get(self.device, "none"))
                raise ShrinkageError(f"The active one has changed since the preview, to {now}.")
            self.request("activate", snapshot.active.get(self.device))
        except ShrinkageError as error:
            is_unknown = isinstance(error, WorkerError) and not isinstance(error, Refused)
            return self.outcome(
                "not_activated",
                f"{self.subject} is saved, but {'may not be' if is_unknown else 'is not'} active. {error} "
                "You can activate it on the Calibrations page.",
            )
        return self.outcome("activated", f"{self.subject} is saved and active.")

    def _why_not_activate(self, setup: Future[UnitSetup]) -> str | None:
        """What the preview ruled out stays so, since nobody agreed to it."""
        change = self.change
        try:
            found = obstacle(change, setup.result()) or (change.setup and obstacle(change, change.setup))
        except ShrinkageError as error:
            return f"It could not be checked against {self.unit}'s configuration. {error} Then run again."
        return f"{found.problem} {found.remedy}" if found else None

    def _active_has_changed(self, snapshot: Snapshot) -> bool:
        name, was_active = snapshot.active.get(self.device), self.change.was_active
        if name is None or name == was_active or (self.device, name) not in snapshot.files:
            return name != was_active
        try:
            read_calibration(snapshot, self.unit, self.device, name)
        except ShrinkageError:
            return was_active is not None  # a plan sees an unreadable active file as none
        return True
