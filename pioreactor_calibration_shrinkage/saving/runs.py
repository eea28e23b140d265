"""The journal, replayed into runs and the state of each file that they made."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from .journal import Entry, Intent, Result, Reviewed, Started

FileState = Literal[
    "unconfirmed",  # sent, and not seen on the worker
    "refused",
    "saved",
    "activated",
    "removed",  # by an undo, or found gone by one
    "kept",  # by an undo, for the user's sake
    "awaited",  # never seen, not even by an undo, and perhaps still in the worker's queue
]
NOT_YET_UNDONE = ("unconfirmed", "saved", "activated")
NOT_EXPECTED = ("removed", "refused")
MAY_STILL_ARRIVE = ("unconfirmed", "awaited")


class Written(Struct, frozen=True, kw_only=True):
    """One file that a run sent."""

    unit: str
    device: str
    name: str
    previous: str | None = None  # what was active before
    knows_previous: bool = False  # False if the lines that said so are damaged
    digests: tuple[str, ...] = ()  # content that is the run's own
    text: str = ""  # as sent; older journals lack it
    was_activated: bool = False  # the run asked for that, and no undo has taken it back
    state: FileState = "unconfirmed"


class Run(Struct, frozen=True, kw_only=True):
    run: str
    label: str
    started_at: datetime
    version: str
    files: tuple[Written, ...] = ()

    @property
    def is_undone(self) -> bool:
        return not any(file.state in NOT_YET_UNDONE for file in self.files)


def replay(entries: Iterable[Entry]) -> list[Run]:
    """Oldest first."""
    runs: dict[str, Run] = {}
    files: dict[str, dict[tuple[str, str, str], Written]] = {}
    for entry in entries:
        if entry.run not in runs:
            # Should the first line of a run be damaged, its files can still be undone.
            label, version = (entry.label, entry.version) if isinstance(entry, Started) else ("", "")
            runs[entry.run] = Run(run=entry.run, label=label, started_at=entry.at, version=version)
            files[entry.run] = {}
        if not isinstance(entry, Started):
            key = (entry.unit, entry.device, entry.name)
            # Any line about a file is enough to look for it, should the others be damaged.
            file = files[entry.run].get(key) or Written(unit=entry.unit, device=entry.device, name=entry.name)
            files[entry.run][key] = _advance(file, entry)
    return [
        replace(run, files=tuple(file for _, file in sorted(files[name].items())))
        for name, run in runs.items()
    ]


def _advance(file: Written, entry: Intent | Result | Reviewed) -> Written:
    match entry:
        case Intent(action="save", digest=str(whole)):
            file = replace(file, digests=(whole,), text=entry.text or "")
            return replace(file, previous=entry.previous, knows_previous=True)
        case Result(action="save", digest=str(cut_short)):
            return replace(file, digests=(*file.digests, cut_short))
        case Result(action="save", result="refused"):
            return replace(file, state="refused")
        case Result(action="save", result="done") | Intent(action="restore" | "delete"):
            return replace(file, state="saved")  # an undo acts only on a file that did arrive
        case Intent(action="activate"):
            return replace(file, previous=entry.previous, knows_previous=True, was_activated=True)
        case Result(action="activate", result="done"):
            return replace(file, state="activated", was_activated=True)
        case Result(action="restore", result="done"):
            return replace(file, was_activated=False)
        case Result(action="delete", result="done"):
            return replace(file, state="removed", was_activated=False)
        case Reviewed(finding="kept"):
            return replace(file, state="kept")
        case Reviewed(finding="absent"):
            return replace(file, state="awaited" if file.state in MAY_STILL_ARRIVE else "removed")
    return file
