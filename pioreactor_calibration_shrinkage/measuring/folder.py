"""The sessions' files on the leader."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ..errors import ShrinkageError
from .session import Session


class SessionFolder:
    """A file for each session, so that starting another loses nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def latest(self) -> Session | None:
        # They are numbered, since a Raspberry Pi's clock can jump backwards.
        if not (files := sorted(self.path.glob("session-*.json"))):
            return None
        try:
            return msgspec.json.decode(files[-1].read_bytes(), type=Session)
        except (OSError, msgspec.DecodeError) as error:
            raise ShrinkageError(f"{files[-1]} cannot be read ({error}). Move it away.") from None

    def keep(self, session: Session) -> None:
        """Call it under `lock`."""
        latest = self.latest()
        numbers = [int(path.stem.rpartition("-")[2]) for path in self.path.glob("session-*.json")]
        is_new = latest is None or latest.started != session.started
        self.write(f"session-{max(numbers, default=0) + is_new:05}.json", msgspec.json.encode(session))

    def write(self, name: str, content: bytes) -> None:
        """After a power cut the file is the old one or the new one, whole."""
        with self._explained(), (self.path / f".{name}").open("wb") as scratch:
            scratch.write(content)
            scratch.flush()
            os.fsync(scratch.fileno())
            Path(scratch.name).replace(self.path / name)

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        import fcntl  # not on Windows, where the demo still imports this module

        with self._explained():
            self.path.mkdir(parents=True, exist_ok=True)
            file = (self.path / "lock").open("ab")
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ShrinkageError(
                    "The cluster is being measured already, in a terminal or a browser. Let that finish."
                ) from None
            yield

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ShrinkageError(
                f"{self.path} could not be written to ({error.strerror}). Check that the leader's disk has "
                "room, and that the folder belongs to the user pioreactor."
            ) from error
