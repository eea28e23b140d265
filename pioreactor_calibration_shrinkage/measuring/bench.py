"""What a session asks of the units, and the live cluster's way of doing it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from statistics import median_low
from threading import Event
from typing import Protocol

from msgspec.structs import replace

from ..calibrations import yaml_format
from ..calibrations.configured import Configuration
from ..calibrations.record import Calibration, Inventory
from ..calibrations.settings import as_number
from ..saving.apply import require_folder
from ..saving.journal import Journal
from ..sources.cluster import ClusterStore
from ..sources.host import Host, WorkerError
from ..sources.threads import for_each, in_background
from .folder import SessionFolder
from .session import Session, Signals
from .worker_protocol import WorkerProtocol, busy

HOSTS_DEFAULT_RPM = 500.0


class Bench(Protocol):
    def fetch(self, units: Collection[str] = (), exclude: Collection[str] = ()) -> Inventory:
        """As `ClusterStore.fetch` does."""

    def in_use(self, units: Sequence[str]) -> dict[str, str]:
        """Those that must not be touched now, each with a sentence that says why."""

    def usual_rpm(self, units: Sequence[str]) -> float:
        """The speed that their experiments stir at."""

    def read(self, session: Session, standards: Mapping[str, float]) -> dict[str, Signals | str]:
        """Read these units at once. One that fails gives a sentence in place of its signals."""

    def save(self, calibration: Calibration) -> str:
        """Put it on its unit, inactive, and return the name that it has there. Raises WorkerError."""

    def keep(self, session: Session) -> None:
        """Put the session where a power cut cannot lose it."""


class ClusterBench:
    """Whatever writes or reads a vial must run under `taken`."""

    def __init__(self) -> None:
        self._host, self._store = Host(), ClusterStore()
        self.folder = SessionFolder(Journal.on_leader().folder / "measuring")

    def fetch(self, units: Collection[str] = (), exclude: Collection[str] = ()) -> Inventory:
        return replace(self._store.fetch(units, exclude), origin="the cluster")

    @contextmanager
    def taken(self) -> Iterator[None]:
        """For one session at a time. It first closes what an earlier one left open."""

        def close(unit: str) -> None:
            with suppress(WorkerError):
                self._protocol(unit).close_leftover()

        with self.folder.lock():
            for_each(WorkerProtocol.left_open(self.folder), close)
            yield

    def in_use(self, units: Sequence[str]) -> dict[str, str]:
        def why(unit: str) -> str:
            try:
                return busy(unit, jobs) if (jobs := self._protocol(unit).busy_with()) else ""
            except WorkerError as error:
                return str(error)

        return {unit: reason for unit, reason in zip(units, for_each(units, why), strict=True) if reason}

    def usual_rpm(self, units: Sequence[str]) -> float:
        def own(unit: str) -> float | None:
            with suppress(WorkerError):
                configuration = self._host.ask(unit, "GET", "config/merged").json(Configuration)
                return as_number(configuration.get("stirring.config", {}).get("initial_target_rpm"))
            return None

        return median_low([rpm for rpm in for_each(units, own) if rpm] or [HOSTS_DEFAULT_RPM])

    def read(self, session: Session, standards: Mapping[str, float]) -> dict[str, Signals | str]:
        stop = Event()

        def read_one(unit: str) -> Signals | str:
            sensors = [each for each in session.sensors if each.unit == unit]
            try:
                return self._protocol(unit).read(sensors, standards[unit], session.rpm, stop)
            except WorkerError as error:
                return str(error)

        everything = in_background(partial(for_each, list(standards), read_one))
        try:
            return dict(zip(standards, everything.result(), strict=True))
        finally:  # after Ctrl-C, each unit must still be told to stop
            stop.set()
            wait([everything])

    def save(self, calibration: Calibration) -> str:
        unit, device = calibration.unit, calibration.device
        held = self._store.snapshot(unit).files
        for number in count(1):  # the host overwrites without asking
            name = calibration.name if number == 1 else f"{calibration.name}-{number}"
            text = yaml_format.encode(replace(calibration, name=name))
            if held.get((device, name)) == text.encode():
                return name
            if (device, name) not in held:
                break
        require_folder(self._store, unit, device)
        self._store.save(unit, device, text)
        if self._store.snapshot(unit).files.get((device, name)) != text.encode():
            raise WorkerError(f"{unit} did not keep its readings. Check that its disk has room.")
        return name

    def keep(self, session: Session) -> None:
        self.folder.keep(session)

    def _protocol(self, unit: str) -> WorkerProtocol:
        return WorkerProtocol(self._host, unit, self.folder)
