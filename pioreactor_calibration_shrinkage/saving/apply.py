"""Send a plan: look again, save, read back, and only then activate."""

from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from time import monotonic, sleep

from .. import __version__
from ..calibrations.record import Snapshot, UnitSetup
from ..errors import ShrinkageError
from ..sources.cluster import ClusterStore, read_calibration
from ..sources.host import Refused, WorkerError
from ..sources.threads import in_background
from ..words import printable
from .activation import obstacle
from .journal import Action, Intent, Journal, Started, digest
from .outcomes import Outcome, ShouldStop, Status, carry_out, journalled, log_changes, result_of
from .plan import Change, Plan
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

        def deliver(stop: ShouldStop, change: Change) -> Outcome:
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


class _Delivery:
    def __init__(
        self, run: str, change: Change, store: ClusterStore, journal: Journal, stop: ShouldStop
    ) -> None:
        self._run, self._change, self._store, self._journal, self._stop = run, change, store, journal, stop
        self._key = (change.device, change.name)
        self._content = change.text.encode()
        self._subject = f"{change.unit}'s {change.device} calibration {change.name}"

    def send(self, activate: bool, is_queued: bool, seen: Snapshot | None) -> Outcome:
        try:
            before = None if self._stop() else self._look_again(is_queued, seen)
            if before is None or self._stop():
                return self._outcome("interrupted", f"Stopped before {self._change.unit} was written to.")
            intent = self._intent("save", before)
            self._journal.append(intent)
        except ShrinkageError as error:
            return self._outcome("failed", f"{self._subject} was not saved. {error}")
        try:
            after, setup = self._save(intent, activate)
        except Refused as refusal:
            return self._outcome("failed", f"{self._subject} was not saved. {refusal}")
        except ShrinkageError as error:
            return self._outcome(
                "unconfirmed",
                f"{self._subject} was sent, but not confirmed or activated. {error} "
                f"Undoing this run removes it, even if it arrives later (`undo {self._run}`).",
            )
        return self._activate(after, setup) if setup else self._outcome("saved", f"{self._subject} is saved.")

    def _look_again(self, is_queued: bool, seen: Snapshot | None) -> Snapshot:
        """A preview may have been open for hours, and the host overwrites without asking."""
        unit, device = self._change.unit, self._change.device
        snapshot = seen if seen and monotonic() - seen.taken_at < FRESH_S else self._store.snapshot(unit)
        if self._key in snapshot.files:
            raise ShrinkageError("That name has been taken since the preview. Run again for a new one.")
        if is_queued:
            raise ShrinkageError(
                "An earlier run's file of that name may still arrive. Run again under another "
                "name (`--label`)."
            )
        if not any(held == device for held, _ in snapshot.files):
            require_folder(self._store, unit, device)
        return snapshot

    def _save(self, intent: Intent, activate: bool) -> tuple[Snapshot, Future[UnitSetup] | None]:
        """What is read back and, if it is to be activated, the unit's setup from the same round trip."""
        change, failure = self._change, None
        try:
            self._store.save(change.unit, change.device, change.text)
        except WorkerError as error:
            failure = error  # look once all the same: only the reply may be lost, or a part left behind
        setup = in_background(lambda: self._store.setup(change.unit)) if activate else None
        try:
            snapshot = self._await_file(0 if failure else ARRIVAL_WAIT_S)
        except WorkerError as error:
            self._journal.append(result_of(intent, "unknown"))
            raise WorkerError(str(error)) from None  # never `Refused`, since the write may have happened
        self._check_arrival(intent, snapshot.files.get(self._key), failure)
        return snapshot, setup

    def _check_arrival(self, intent: Intent, found: bytes | None, failure: WorkerError | None) -> None:
        unit = self._change.unit
        if found == self._content:
            self._journal.append(result_of(intent, "done"))
        elif found is not None:
            self._journal.append(result_of(intent, "unknown"))
            raise WorkerError(f"What was read back differs. Check that {unit}'s disk has room.")
        elif isinstance(failure, Refused):
            self._journal.append(result_of(intent, "refused"))
            raise failure
        else:
            self._journal.append(result_of(intent, "unknown"))
            raise WorkerError(f"Check that the task queue on {unit} is running (`systemctl status huey`).")

    def _await_file(self, wait_s: float) -> Snapshot:
        deadline = monotonic() + wait_s
        while True:
            snapshot = self._store.snapshot(self._change.unit)
            has_arrived = snapshot.files.get(self._key) == self._content
            if has_arrived or monotonic() >= deadline or self._stop():
                return snapshot
            sleep(ARRIVAL_POLL_S)

    def _activate(self, snapshot: Snapshot, setup: Future[UnitSetup]) -> Outcome:
        change = self._change
        if why := self._why_not_activate(setup):
            return self._outcome("not_activated", f"{self._subject} is saved, but is not active. {why}")
        try:
            if self._stop():
                raise ShrinkageError("The run was stopped.")
            if self._active_has_changed(snapshot):
                now = printable(snapshot.active.get(change.device, "none"))
                raise ShrinkageError(f"The active one has changed since the preview, to {now}.")
            request = partial(self._store.activate, change.unit, change.device, change.name)
            journalled(self._journal, self._intent("activate", snapshot), request)
        except ShrinkageError as error:
            is_unknown = isinstance(error, WorkerError) and not isinstance(error, Refused)
            return self._outcome(
                "not_activated",
                f"{self._subject} is saved, but {'may not be' if is_unknown else 'is not'} active. {error} "
                "You can activate it on the Calibrations page.",
            )
        return self._outcome("activated", f"{self._subject} is saved and active.")

    def _why_not_activate(self, setup: Future[UnitSetup]) -> str | None:
        """What the preview ruled out stays so, since nobody agreed to it."""
        change = self._change
        try:
            found = obstacle(change, setup.result()) or (change.setup and obstacle(change, change.setup))
        except ShrinkageError as error:
            return f"It could not be checked against {change.unit}'s configuration. {error} Then run again."
        return f"{found.problem} {found.remedy}" if found else None

    def _active_has_changed(self, snapshot: Snapshot) -> bool:
        unit, device = self._change.unit, self._change.device
        name = snapshot.active.get(device)
        if name is None or name == self._change.was_active or (device, name) not in snapshot.files:
            return name != self._change.was_active
        try:
            read_calibration(snapshot, unit, device, name)
        except ShrinkageError:
            return self._change.was_active is not None  # a plan sees an unreadable active file as none
        return True

    def _intent(self, action: Action, snapshot: Snapshot) -> Intent:
        change = self._change
        return Intent(
            run=self._run,
            unit=change.unit,
            device=change.device,
            name=change.name,
            action=action,
            previous=snapshot.active.get(change.device),
            digest=digest(self._content) if action == "save" else None,
            text=change.text if action == "save" else None,
        )

    def _outcome(self, status: Status, message: str) -> Outcome:
        change = self._change
        return Outcome(
            unit=change.unit, device=change.device, name=change.name, status=status, message=message
        )
