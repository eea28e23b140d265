"""What saving and undoing may ask of a place that takes calibrations."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from ..calibrations.record import Snapshot, UnitSetup
from ..errors import ShrinkageError


class WorkerError(ShrinkageError):
    """A request failed. The message names the worker, the cause and the remedy."""


class Refused(WorkerError):
    """The worker answered with an error, so it did not act on the request."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class LogLine(Struct, frozen=True, kw_only=True):
    unit: str
    message: str
    is_warning: bool


class Target(Protocol):
    """Every method but `log` raises WorkerError. Unless that is `Refused`, a write may still happen."""

    def snapshot(self, unit: str) -> Snapshot: ...

    def setup(self, unit: str) -> UnitSetup: ...

    def has_folder(self, unit: str, device: str) -> bool: ...

    def save(self, unit: str, device: str, text: str) -> None:
        """Overwrites without notice, and may return before the file is there."""

    def can_load(self, unit: str, device: str, name: str) -> bool:
        """Whether the host itself can load a file that is there."""

    def activate(self, unit: str, device: str, name: str | None) -> None:
        """With None, none is active afterwards."""

    def delete(self, unit: str, device: str, name: str) -> None:
        """If it was the active one, none is active afterwards."""

    def log(self, lines: Sequence[LogLine]) -> None: ...
