"""The append-only record of every write to a worker.

Users keep their journals, so format 1 must open for ever: add optional fields or a new format, and never
change the meaning of what is here. The order of the lines is the order of events, since a Raspberry Pi's
clock can jump backwards.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from ..errors import ShrinkageError

FORMAT = 1
FOLDER_MODE = 0o2775  # the `pioreactor` user and the web services both write here, as members of one group
FILE_MODE = 0o664

Action = Literal["save", "activate", "restore", "delete"]


class _Entry(Struct, frozen=True, kw_only=True, tag_field="event"):
    format: int = FORMAT
    at: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    run: str


class Started(_Entry, frozen=True, kw_only=True, tag="started"):
    version: str
    label: str


class _AboutFile(_Entry, frozen=True, kw_only=True):
    unit: str
    device: str
    name: str  # of the run's own file, whatever the action


class Intent(_AboutFile, frozen=True, kw_only=True, tag="intent"):
    """On disk before the request is sent."""

    action: Action
    previous: str | None = None  # what was active before; for "restore", what is to be active again
    digest: str | None = None  # of the text to be saved
    text: str | None = None  # by which what a power cut leaves of it is told from a user's edit


class Result(_AboutFile, frozen=True, kw_only=True, tag="result"):
    """After the request. "unknown" means the same as no result at all: it may yet happen."""

    action: Action
    result: Literal["done", "refused", "unknown"]
    digest: str | None = None  # of a file that the worker cut short; only where the intent has no text


class Reviewed(_AboutFile, frozen=True, kw_only=True, tag="reviewed"):
    """An undo looked for the file, and had nothing to delete."""

    finding: Literal["absent", "kept"]


Entry = Started | Intent | Result | Reviewed


class _AnyFormat(Struct):
    format: int


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "journal.jsonl"

    @classmethod
    def on_leader(cls) -> "Journal":
        home = Path(os.environ.get("DOT_PIOREACTOR") or "/home/pioreactor/.pioreactor")
        if not (home / "storage").is_dir():
            raise ShrinkageError(
                f"There is no {home / 'storage'}, where a leader keeps its runs. Run this on the leader."
            )
        return cls(home / "storage" / "calibration_shrinkage")

    def entries(self) -> list[Entry]:
        with self.explained("read"):
            lines = self.path.read_bytes().split(b"\n") if self.path.exists() else []
        return [entry for line in lines if (entry := self._decode(line))]

    def append(self, entry: Entry) -> None:
        """Call it under `lock`, from any thread."""
        # With a line break on each side, a write torn by a power cut spoils neither of its neighbours.
        line = b"\n%b\n" % msgspec.json.encode(entry)
        with self.explained("written"), self.path.open("ab", buffering=0) as file:
            if file.write(line) != len(line):
                raise OSError("the disk is full")
            if isinstance(entry, Intent):  # a lost result only makes undo look for itself
                os.fsync(file.fileno())

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """One run or undo at a time. The kernel drops the lock when its process ends, however it ends."""
        import fcntl  # not on Windows, where the commands that work from files still import this module

        with contextlib.ExitStack() as stack:
            with self.explained("written"):
                self.create()
                folder = os.open(self.folder, os.O_RDONLY)
                stack.callback(os.close, folder)
                os.fsync(folder)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ShrinkageError(
                    "Another run or undo is writing to the workers, so this one changed nothing. "
                    "Try again when it has finished."
                ) from None
            yield

    def create(self) -> None:
        self.folder.mkdir(exist_ok=True)
        self.path.open("ab").close()
        group = self.folder.parent.stat().st_gid
        for path, mode in ((self.folder, FOLDER_MODE), (self.path, FILE_MODE)):
            # Only the owner may do these, and the owner did them on creating it.
            with contextlib.suppress(PermissionError):
                os.chown(path, -1, group)
            with contextlib.suppress(PermissionError):
                path.chmod(mode)

    def _decode(self, line: bytes) -> Entry | None:
        try:
            if msgspec.json.decode(line, type=_AnyFormat).format > FORMAT:
                raise ShrinkageError(
                    f"{self.path} was written by a newer version of this plugin. Upgrade it."
                )
            entry: Entry = msgspec.json.decode(line, type=Entry)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None  # torn or damaged: the other lines and the worker make up for it
        return entry

    @contextlib.contextmanager
    def explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ShrinkageError(
                f"The journal could not be {verb} ({error.strerror or error}). Check that the leader's disk "
                f"has room, and that {self.folder} belongs to pioreactor:www-data."
            ) from error
