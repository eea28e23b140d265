"""One piece of slow work at a time, shared by all who ask for it."""

from collections.abc import Callable, Hashable
from threading import Condition, Thread
from time import monotonic
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")


class SharedWork(Generic[Key, Result]):
    """Nothing is queued: work starts only while someone waits for it, so none piles up."""

    def __init__(self, work: Callable[[Key], Result], *, keep_s: float) -> None:
        self._work, self._keep_s = work, keep_s
        self._changed = Condition()
        self._is_busy = False
        self._results: dict[Key, tuple[float, Result]] = {}  # with the moment that each goes stale

    def result(self, key: Key, *, wait_s: float) -> Result | None:
        """None if it is not ready in time. Work that has started goes on, for the next to ask."""
        deadline = monotonic() + wait_s
        with self._changed:
            self._results = {known: kept for known, kept in self._results.items() if kept[0] > monotonic()}
            while key not in self._results:
                if not self._is_busy:
                    Thread(target=self._run, args=(key,), daemon=True).start()
                    self._is_busy = True
                if not self._changed.wait(deadline - monotonic()):
                    return None
            return self._results[key][1]

    def _run(self, key: Key) -> None:
        try:
            result = self._work(key)
            with self._changed:
                self._results[key] = monotonic() + self._keep_s, result
        finally:
            with self._changed:
                self._is_busy = False
                self._changed.notify_all()
