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
MAY_STILL_ARRIVE = ("unconfirmed", "awaited")


class Written(Struct, frozen=True, kw_only=True):
    """One file that a run sent."""

    unit: str
    device: str
    name: str
    previous: str | None  # what was active before
    digests: tuple[str, ...]  # content that is the run's own
    state: FileState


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
            if written := _advance(files[entry.run].get(key), entry):
                files[entry.run][key] = written
    return [
        replace(run, files=tuple(file for _, file in sorted(files[name].items())))
        for name, run in runs.items()
    ]


def _advance(file: Written | None, entry: Intent | Result | Reviewed) -> Written | None:
    if isinstance(entry, Intent) and entry.action == "save" and entry.digest:
        return Written(
            unit=entry.unit,
            device=entry.device,
            name=entry.name,
            previous=entry.previous,
            digests=(entry.digest,),
            state="unconfirmed",
        )
    if file is None:
        return None
    match entry:
        case Result(action="save", digest=str(cut_short)):
            return replace(file, digests=(*file.digests, cut_short))
        case Result(action="save", result="refused"):
            return replace(file, state="refused")
        case Result(action="save", result="done") | Intent(action="restore" | "delete"):
            return replace(file, state="saved")  # an undo acts only on a file that it has seen
        case Intent(action="activate"):
            return replace(file, previous=entry.previous)
        case Result(action="activate", result="done"):
            return replace(file, state="activated")
        case Result(action="delete", result="done"):
            return replace(file, state="removed")
        case Reviewed(finding="kept"):
            return replace(file, state="kept")
        case Reviewed(finding="absent"):
            return replace(file, state="awaited" if file.state in MAY_STILL_ARRIVE else "removed")
    return file
