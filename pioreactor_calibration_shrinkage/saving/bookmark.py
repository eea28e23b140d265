"""Which run was last begun, or last being undone, and not finished.

The journal cannot tell a run that was killed before its first write from no run at all, nor an undo that was
killed after its last write from a finished one. After either, `undo` would go one run too far back.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import msgspec
from msgspec import Struct, field

from ..errors import ShrinkageError
from ..whole_files import replacing
from .journal import Journal
from .runs import Run, replay

FILE_NAME = "bookmark.json"
UNNAMED = ""  # a run gets its id only once it has been fitted


class _Bookmark(Struct, frozen=True, kw_only=True):
    run: str | None = None  # None if nothing is unfinished
    after: str | None = None  # the journal's last run at the time; any newer one outdates the bookmark
    at: datetime = field(default_factory=lambda: datetime.now(UTC))


def unfinished_run(journal: Journal, runs: list[Run]) -> Run | None:
    """The run that `undo` must take before any other, though it may have nothing left to undo."""
    bookmark = _read(journal)
    if runs and runs[-1].run != bookmark.after:
        return None if runs[-1].files else runs[-1]
    if bookmark.run == UNNAMED:
        return Run(run=UNNAMED, label="", started_at=bookmark.at, version="")
    return next((run for run in runs if run.run == bookmark.run), None)


@contextlib.contextmanager
def preparing_run(*, asks: bool) -> Iterator[None]:
    """Wrap all of a run that may write to workers. Only one that is cut off leaves its bookmark behind."""
    # Where questions are asked, Ctrl-C is a way to decline.
    endings = (ShrinkageError, KeyboardInterrupt) if asks else (ShrinkageError,)
    withdraw = mark_new_run()
    try:
        yield
    except endings:
        withdraw()
        raise
    withdraw()


def mark_new_run() -> Callable[[], None]:
    """As `place`, for a run that has no id yet."""
    try:
        return place(Journal.on_leader(), UNNAMED)
    except ShrinkageError:  # saving reports it, if the run gets that far
        return lambda: None


def place(journal: Journal, run: str | None) -> Callable[[], None]:
    """Bookmark `run`, or with None nothing. The function returned puts the earlier bookmark back."""
    runs = replay(journal.entries())
    earlier, own = _read(journal), _Bookmark(run=run, after=runs[-1].run if runs else None)
    _write(journal, own)

    def withdraw() -> None:
        if _read(journal) == own:
            with contextlib.suppress(ShrinkageError):  # a bookmark left behind only makes undo careful
                _write(journal, earlier)

    return withdraw


def _read(journal: Journal) -> _Bookmark:
    try:
        return msgspec.json.decode((journal.folder / FILE_NAME).read_bytes(), type=_Bookmark)
    except (OSError, ValueError, msgspec.DecodeError):
        return _Bookmark()


def _write(journal: Journal, bookmark: _Bookmark) -> None:
    with journal.explained("written"):
        journal.create()
        with replacing(journal.folder / FILE_NAME) as scratch, scratch.open("wb") as file:
            file.write(msgspec.json.encode(bookmark))
            file.flush()
            os.fsync(file.fileno())
