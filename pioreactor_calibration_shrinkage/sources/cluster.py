"""The live cluster: read through each worker's own API, since the leader's cache may be 10 s stale."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from ..calibrations import yaml_format
from ..calibrations.devices import OD
from ..calibrations.limits import MAX_FILES
from ..calibrations.names import NAME_RULE, is_valid_name
from ..calibrations.record import Calibration, Inventory, UnitSetup
from ..errors import ShrinkageError
from ..words import listed, printable, quoted
from .archives import is_litter, read_zip
from .configuration import Configuration, model_text, setup_from
from .host import Host, Request, garbled, wrong_address
from .interface import Progress, choose_units
from .target import LogLine, Refused, Snapshot, WorkerError
from .threads import for_each, in_background

_HOSTNAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,252}")  # it goes into a URL, a header and an MQTT topic
_ZIP_SUFFIX = "_calibrations.zip"
_FOLDER = "system/path/storage/calibrations"


class _Worker(Struct):
    pioreactor_unit: str
    is_active: int | bool | None = 1
    model_name: str | None = None
    model_version: str | None = None


class _Folder(Struct):
    dirs: list[str]
    files: list[str]


class _Active(Struct):
    calibration_name: str
    pd_channel: Any = None  # another plugin's type may mean something else by it


class ClusterStore:
    """A `Source` and a `Target`. Raises ShrinkageError on anything but a cluster's leader."""

    def __init__(self) -> None:
        self._host = Host()

    def fetch(
        self, units: Collection[str] = (), exclude: Collection[str] = (), progress: Progress | None = None
    ) -> Inventory:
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
            parked=parked,
        )

    def snapshot(self, unit: str) -> Snapshot:
        return self._snapshot(unit, self._host.ask(unit, "GET", "active_calibrations"))

    def setup(self, unit: str) -> UnitSetup:
        return self._setup(unit, self._host.ask(unit, "GET", "active_calibrations"))

    def has_folder(self, unit: str, device: str) -> bool:
        return _is_found(self._host.ask(unit, "GET", f"calibrations/{device}"))

    def save(self, unit: str, device: str, text: str) -> None:
        self._host.ask(unit, "POST", f"calibrations/{device}", {"calibration_data": text}).reply()

    def can_load(self, unit: str, device: str, name: str) -> bool:
        try:
            return _is_found(self._host.ask(unit, "GET", f"calibrations/{device}/{name}"))
        except Refused as refusal:
            if refusal.status != HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            return False

    def activate(self, unit: str, device: str, name: str | None) -> None:
        method, path = ("PATCH", f"{device}/{name}") if name else ("DELETE", device)
        self._host.ask(unit, method, f"active_calibrations/{path}").json(dict[str, Any])

    def delete(self, unit: str, device: str, name: str) -> None:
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
            why = f"{str(error).removesuffix('.')}, or pass --exclude {unit}."
            return Inventory(units=(), calibrations=(), unreachable={unit: why})

    def _setup(self, unit: str, listing: Request) -> UnitSetup:
        merged = self._host.ask(unit, "GET", "config/merged")
        estimators = self._host.ask(unit, "GET", "active_estimators")
        if _is_found(merged):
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
        is_fused = _is_found(estimators) and "od_fused" in estimators.json(dict[str, Any])
        return setup_from(unit, configuration, channels, is_fused=is_fused)

    def _snapshot(self, unit: str, listing: Request) -> Snapshot:
        """Unlike the JSON listings, the zip has unknown keys and unreadable files too."""
        archive = self._host.ask(unit, "GET", "zipped_calibrations")
        try:
            if not _is_found(archive):
                return Snapshot(files={}, active={})  # it has no calibrations folder yet
            files = _files(archive, unit)
        except Refused as refusal:
            if refusal.status != HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            files = self._files_one_by_one(unit)
        names = {
            device: _file_name(files, device, each.calibration_name)
            for device, each in _active(listing).items()
        }
        return Snapshot(files=files, active=names)

    def _files_one_by_one(self, unit: str) -> dict[tuple[str, str], bytes]:
        """The host cannot zip a file dated before 1980. Its file browser gives the same bytes, slowly."""

        def ask(*parts: str) -> Request:
            return self._host.ask(unit, "GET", "/".join([_FOLDER, *(quote(part, safe="") for part in parts)]))

        def read_folder(device: str) -> dict[tuple[str, str], bytes]:
            names = [
                name
                for name in ask(device).json(_Folder).files
                if name.endswith(".yaml") and not is_litter(name)
            ]
            if len(names) > MAX_FILES:
                raise garbled(unit)
            requests = ((name.removesuffix(".yaml"), ask(device, name)) for name in names)
            return {(device, name): each.reply().body for name, each in requests if _is_found(each)}

        health, top = self._host.ask(unit, "GET", "health"), ask()
        if health.json(_Worker).pioreactor_unit != unit:
            raise WorkerError(wrong_address(unit))
        try:
            folders = for_each([name for name in top.json(_Folder).dirs if not is_litter(name)], read_folder)
        except Refused as refusal:
            if refusal.status != HTTPStatus.FORBIDDEN:
                raise
            raise WorkerError(
                f"{unit} cannot send its calibrations, most likely because one is dated before 1980. "
                f"Run `touch ~/.pioreactor/storage/calibrations/*/*.yaml` on {unit}."
            ) from None
        return {key: content for folder in folders for key, content in folder.items()}


def _parked_note(parked: Sequence[str]) -> str:
    return (
        f"Skipped as inactive on the Inventory page: {listed([*map(printable, parked)])}. "
        "To include a worker, make it active there or name it with --units."
    )


def _active(listing: Request) -> dict[str, _Active]:
    return listing.json(dict[str, _Active]) if _is_found(listing) else {}


def _is_found(request: Request) -> bool:
    try:
        request.reply()
    except Refused as refusal:
        if refusal.status != HTTPStatus.NOT_FOUND:
            raise
        return False
    return True


def _files(archive: Request, unit: str) -> dict[tuple[str, str], bytes]:
    reply = archive.reply()
    # The host checks whom a write was meant for, but not a read. The zip is named after its sender.
    sent_as = reply.headers.get_filename("")
    if sent_as.endswith(_ZIP_SUFFIX) and sent_as != unit + _ZIP_SUFFIX:
        raise WorkerError(wrong_address(unit))
    try:
        entries = read_zip(reply.body)
    except ShrinkageError:
        raise garbled(unit) from None
    return {(path.parts[0], path.stem): raw for path, raw in entries.items() if len(path.parts) == 2}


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
