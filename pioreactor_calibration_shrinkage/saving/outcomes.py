"""What became of each file, and the work that saving and undoing share."""

from collections.abc import Callable, Sequence
from threading import Event
from typing import Any, Literal, TypeVar

from msgspec import Struct

from ..sources.cluster import ClusterStore
from ..sources.host import LogLine, Refused, WorkerError
from ..sources.threads import for_each, in_background
from .journal import Intent, Journal, Result, Reviewed
from .plan import NewFile
from .runs import Written

Item = TypeVar("Item")
ShouldStop = Callable[[], bool]

Status = Literal[
    "saved",
    "activated",
    "not_activated",  # saved, though activation was asked for
    "unconfirmed",  # sent, and may arrive later
    "removed",
    "absent",  # there was nothing to remove
    "awaited",  # nothing to remove yet
    "kept",  # not removed, for the user's sake
    "failed",
    "interrupted",  # Ctrl-C came first
]


class Outcome(Struct, frozen=True, kw_only=True):
    unit: str
    device: str
    name: str
    status: Status
    message: str  # whole sentences that name the worker, and the remedy where there is one
    has_written: bool = False  # an undo changed the worker, or may have, whatever became of the file

    @property
    def is_failure(self) -> bool:
        return self.status in ("not_activated", "unconfirmed", "failed", "interrupted")

    @property
    def changed_nothing(self) -> bool:
        return not self.has_written and self.status in ("absent", "awaited", "kept", "failed", "interrupted")


def carry_out(
    items: Sequence[Item],
    work: Callable[[Item, ShouldStop], Outcome],
    should_stop: ShouldStop = lambda: False,
) -> tuple[Outcome, ...]:
    """Work on all at once. Ctrl-C tells the work to stop, then waits, so that requests are journalled."""
    interrupted = Event()

    def stop() -> bool:
        return interrupted.is_set() or should_stop()

    outcomes = in_background(lambda: for_each(items, lambda item: work(item, stop)))
    while True:
        try:
            return tuple(outcomes.result())
        except KeyboardInterrupt:
            interrupted.set()


class FileJob:
    """The saving or the undoing of one file of a run: its journal lines, its requests and its outcome."""

    def __init__(self, run: str, file: NewFile | Written, store: ClusterStore, journal: Journal) -> None:
        self.run, self.store, self.journal = run, store, journal
        self.unit, self.device, self.name = file.unit, file.device, file.name
        self.subject = f"{file.unit}'s {file.device} calibration {file.name}"

    def record(self, entry: type[Intent | Result | Reviewed], **fields: Any) -> None:
        self.journal.append(entry(run=self.run, unit=self.unit, device=self.device, name=self.name, **fields))

    def request(self, action: Literal["activate", "restore", "delete"], previous: str | None = None) -> None:
        """Send it, with its intent in the journal before and its result after."""
        self.record(Intent, action=action, previous=previous)
        try:
            if action == "delete":
                self.store.delete(self.unit, self.device, self.name)
            else:
                self.store.activate(self.unit, self.device, previous if action == "restore" else self.name)
        except WorkerError as error:
            self.record(Result, action=action, result="refused" if isinstance(error, Refused) else "unknown")
            raise
        self.record(Result, action=action, result="done")

    def outcome(self, status: Status, message: str) -> Outcome:
        return Outcome(unit=self.unit, device=self.device, name=self.name, status=status, message=message)


def log_changes(store: ClusterStore, subject: str, outcomes: Sequence[Outcome]) -> None:
    store.log(
        [
            LogLine(unit=each.unit, message=f"{subject}: {each.message}", is_warning=each.is_failure)
            for each in outcomes
            if each.is_failure or not each.changed_nothing
        ]
    )
