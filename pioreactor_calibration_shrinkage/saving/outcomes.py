"""What became of each file, and the plumbing that saving and undoing share."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Event
from typing import Literal, TypeVar

from msgspec import Struct

from ..sources.cluster import ClusterStore
from ..sources.host import LogLine, Refused, WorkerError
from ..sources.threads import for_each, in_background
from .journal import Intent, Journal, Result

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
    work: Callable[[ShouldStop, Item], Outcome],
    should_stop: ShouldStop = lambda: False,
) -> tuple[Outcome, ...]:
    """Work on all at once. Ctrl-C tells the work to stop, then waits, so that requests are journalled."""
    stop = Event()
    outcomes = in_background(partial(for_each, items, partial(work, lambda: stop.is_set() or should_stop())))
    while True:
        try:
            return tuple(outcomes.result())
        except KeyboardInterrupt:
            stop.set()


def journalled(journal: Journal, intent: Intent, request: Callable[[], None]) -> None:
    journal.append(intent)
    try:
        request()
    except WorkerError as error:
        journal.append(result_of(intent, "refused" if isinstance(error, Refused) else "unknown"))
        raise
    journal.append(result_of(intent, "done"))


def result_of(intent: Intent, result: Literal["done", "refused", "unknown"]) -> Result:
    return Result(
        run=intent.run,
        unit=intent.unit,
        device=intent.device,
        name=intent.name,
        action=intent.action,
        result=result,
    )


def log_changes(store: ClusterStore, subject: str, outcomes: Sequence[Outcome]) -> None:
    store.log(
        [
            LogLine(unit=each.unit, message=f"{subject}: {each.message}", is_warning=each.is_failure)
            for each in outcomes
            if each.is_failure or not each.changed_nothing
        ]
    )
