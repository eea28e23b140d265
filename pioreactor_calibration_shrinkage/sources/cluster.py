"""The live cluster: read through each worker's own API, since the leader's cache may be 10 s stale."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from http import HTTPStatus
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..calibrations import yaml_format
from ..calibrations.configured import Configuration, model_text, setup_from
from ..calibrations.devices import OD
from ..calibrations.names import NAME_RULE, is_valid_name
from ..calibrations.record import Calibration, Inventory, Snapshot, UnitSetup
from ..errors import ShrinkageError
from ..words import listed, printable, quoted
from .host import Host, LogLine, Refused, Request, WorkerError
from .threads import Progress, for_each, in_background
from .worker_files import read_files

_HOSTNAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,252}")  # it goes into a URL, a header and an MQTT topic


class _Worker(Struct):
    pioreactor_unit: str
    is_active: int | bool | None = 1
    model_name: str | None = None
    model_version: str | None = None


class _Active(Struct):
    calibration_name: str
    pd_channel: Any = None  # another plugin's type may mean something else by it


class ClusterStore:
    """The workers' calibrations. Raises ShrinkageError on anything but a cluster's leader.

    A request to one unit raises WorkerError. Unless that is `Refused`, a write may still happen.
    """

    def __init__(self) -> None:
        self._host = Host()

    def fetch(
        self, units: Collection[str] = (), exclude: Collection[str] = (), progress: Progress | None = None
    ) -> Inventory:
        """Read every device of `units` (all, if empty) less `exclude`."""
        workers = {
            each.pioreactor_unit: each for each in self._host.ask_leader("/api/workers").json(list[_Worker])
        }
        wanted = choose_units(sorted(workers), units, exclude)
        chosen = [workers[unit] for unit in wanted if units or workers[unit].is_active]
        parked = tuple(unit for unit in wanted if not (units or workers[unit].is_active))
        if not chosen:
            raise ShrinkageError(_parked_note(parked))
        if progress:
            progress(0, len(chosen))
        parts = for_each(chosen, self._read, progress)
        return Inventory(
            units=tuple(unit for part in parts for unit in part.units),
            calibrations=tuple(calibration for part in parts for calibration in part.calibrations),
            unreachable={unit: why for part in parts for unit, why in part.unreachable.items()},
            notes=(
                *([_parked_note(parked)] if parked else []),
                *(note for part in parts for note in part.notes),
            ),
            taken=frozenset(key for part in parts for key in part.taken),
            setups={unit: setup for part in parts for unit, setup in part.setups.items()},
            snapshots={unit: snapshot for part in parts for unit, snapshot in part.snapshots.items()},
            parked=parked,
        )

    def snapshot(self, unit: str, *, with_active: bool = True) -> Snapshot:
        """Asking which are active costs the worker a request, and the loading of each of them."""
        return self._snapshot(
            unit, self._host.ask(unit, "GET", "active_calibrations") if with_active else None
        )

    def setup(self, unit: str) -> UnitSetup:
        return self._setup(unit, self._host.ask(unit, "GET", "active_calibrations"))

    def has_folder(self, unit: str, device: str) -> bool:
        return self._host.ask(unit, "GET", f"calibrations/{device}").is_found()

    def save(self, unit: str, device: str, text: str) -> None:
        """Overwrites without notice, and may return before the file is there."""
        self._host.ask(unit, "POST", f"calibrations/{device}", {"calibration_data": text}).reply()

    def can_load(self, unit: str, device: str, name: str) -> bool:
        """Whether the host itself can load a file that is there."""
        try:
            return self._host.ask(unit, "GET", f"calibrations/{device}/{name}").is_found()
        except Refused as refusal:
            if refusal.status != HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            return False

    def activate(self, unit: str, device: str, name: str | None) -> None:
        """With None, none is active afterwards."""
        method, path = ("PATCH", f"{device}/{name}") if name else ("DELETE", device)
        self._host.ask(unit, method, f"active_calibrations/{path}").json(dict[str, Any])

    def delete(self, unit: str, device: str, name: str) -> None:
        """If it was the active one, none is active afterwards."""
        self._host.ask(unit, "DELETE", f"calibrations/{device}/{name}").json(dict[str, Any])

    def log(self, lines: Sequence[LogLine]) -> None:
        self._host.log(lines)

    def _read(self, worker: _Worker) -> Inventory:
        """One round trip: all the requests are sent before any is waited for."""
        unit = worker.pioreactor_unit
        if not _HOSTNAME.fullmatch(unit):
            why = f"{quoted(unit)} is not a host name. Remove it on the leader's Inventory page."
            return Inventory(units=(), calibrations=(), unreachable={printable(unit): why})
        try:
            listing = self._host.ask(unit, "GET", "active_calibrations")
            setup = in_background(partial(self._setup, unit, listing))
            snapshot = self._snapshot(unit, listing)
            model = model_text(worker.model_name, worker.model_version)
            return _inventory(snapshot, replace(setup.result(), model=model))
        except WorkerError as error:
            why = f"{str(error).removesuffix('.')}, or leave it out (`--exclude {unit}`)."
            return Inventory(units=(), calibrations=(), unreachable={unit: why})

    def _setup(self, unit: str, listing: Request) -> UnitSetup:
        merged = self._host.ask(unit, "GET", "config/merged")
        estimators = self._host.ask(unit, "GET", "active_estimators")
        if merged.is_found():
            configuration = merged.json(Configuration)
        else:  # a worker that does not serve its configuration has it kept by the leader
            kept = self._host.ask_leader(f"/api/units/{unit}/configuration").json(dict[str, Configuration])
            configuration = kept.get(unit, {})
        if not configuration:
            raise WorkerError(
                f"{unit}'s configuration could not be read. Check it on the Configuration page."
            )
        channels = {
            device: str(each.pd_channel) for device, each in _active(listing).items() if device in OD.names
        }
        is_fused = estimators.is_found() and "od_fused" in estimators.json(dict[str, Any])
        return setup_from(unit, configuration, channels, is_fused=is_fused)

    def _snapshot(self, unit: str, listing: Request | None) -> Snapshot:
        files = read_files(self._host, unit)
        if files is None or listing is None:
            return Snapshot(files=files or {}, active={})
        names = {
            device: _file_name(files, device, each.calibration_name)
            for device, each in _active(listing).items()
        }
        return Snapshot(files=files, active=names)


def choose_units(known: Sequence[str], units: Collection[str], exclude: Collection[str]) -> list[str]:
    if not known:
        raise ShrinkageError("The cluster has no workers. Add them on the leader's Inventory page.")
    if unknown := sorted({*units, *exclude} - set(known)):
        raise ShrinkageError(
            f"The cluster has no worker named {', '.join(map(quoted, unknown))}. "
            f"Choose from {', '.join(map(printable, known))}."
        )
    if not (chosen := [unit for unit in known if (not units or unit in units) and unit not in exclude]):
        raise ShrinkageError("Every worker is left out. Leave out fewer (`--exclude`).")
    return chosen


def _parked_note(parked: Sequence[str]) -> str:
    return (
        f"Skipped as inactive on the Inventory page: {listed([*map(printable, parked)])}. "
        "To include a worker, make it active there, or ask for it by name (`--units`)."
    )


def _active(listing: Request) -> dict[str, _Active]:
    return listing.json(dict[str, _Active]) if listing.is_found() else {}


def _file_name(files: dict[tuple[str, str], bytes], device: str, name: str) -> str:
    """The host reports the name inside the active file, but goes by the file's own, which may differ."""
    if (device, name) in files:
        return name
    pattern = re.compile(rb"^calibration_name: *['\"]?%b['\"]?\s*$" % re.escape(name.encode()), re.MULTILINE)
    return next((key[1] for key, raw in files.items() if key[0] == device and pattern.search(raw)), name)


def _inventory(snapshot: Snapshot, setup: UnitSetup) -> Inventory:
    unit, calibrations, notes = setup.unit, [], []
    for device, name in snapshot.files:
        try:
            calibrations.append(read_calibration(snapshot, unit, device, name))
        except ShrinkageError as error:
            notes.append(f"{unit}'s {printable(f'{device}/{name}')}.yaml was not read: {error}")
    return Inventory(
        units=(unit,),
        calibrations=tuple(
            replace(each, optics=setup.optics) if each.device in OD.names else each for each in calibrations
        ),
        setups={unit: setup},
        snapshots={unit: snapshot},
        notes=(*notes, *(note for calibration in calibrations for note in calibration.notes)),
        taken=frozenset((unit, device, name) for device, name in snapshot.files),
    )


def read_calibration(snapshot: Snapshot, unit: str, device: str, name: str) -> Calibration:
    """It takes the name of its file, since that is what the host activates and deletes by."""
    if not is_valid_name(name):
        raise ShrinkageError(f"the host cannot load a file of that name. {NAME_RULE}.")
    calibration = yaml_format.decode(snapshot.files[device, name], unit=unit, device=device)
    # A file in the retired folder `od` is filed under its angle, where the host does not use it.
    is_active = snapshot.active.get(device) == name and calibration.device == device
    return replace(calibration, name=name, active=is_active)
