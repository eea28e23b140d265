"""Waiting on many workers at once. The threads are daemons, so one that hangs never holds up the exit."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, as_completed
from functools import partial
from threading import BoundedSemaphore, Thread
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]  # items done so far, and items in all

MOST_AT_ONCE = 50  # each holds four sockets, and a process may open 1,024 files


def in_background(work: Callable[[], Result]) -> Future[Result]:
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def for_each(
    items: Sequence[Item], work: Callable[[Item], Result], progress: Progress | None = None
) -> list[Result]:
    """The results, in the order of `items`. An exception is raised only after all the work has ended."""
    slots = BoundedSemaphore(MOST_AT_ONCE)
    futures = []
    for item in items:
        slots.acquire()
        futures.append(in_background(partial(work, item)))
        futures[-1].add_done_callback(lambda _: slots.release())
    for done, _ in enumerate(as_completed(futures), start=1):
        if progress:
            progress(done, len(items))
    return [future.result() for future in futures]
