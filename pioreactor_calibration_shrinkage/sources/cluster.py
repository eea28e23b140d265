"""The live cluster: read through each worker's own API, since the leader's cache may be 10 s stale."""

import re
from collections.abc import Collection, Sequence
from http import HTTPStatus
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..calibrations import yaml_format
from ..calibrations.names import NAME_RULE, is_valid_name
from ..calibrations.record import Calibration, Inventory
from ..errors import ShrinkageError
from ..words import printable, quoted
from .archives import read_zip
from .configuration import settings_from
from .host import Host, Request, garbled, wrong_address
from .interface import Progress, choose_units
from .target import LogLine, Refused, Snapshot, WorkerError
from .threads import for_each

_HOSTNAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,252}")  # it goes into a URL, a header and an MQTT topic
_ZIP_SUFFIX = "_calibrations.zip"

_Configuration = dict[str, dict[str, str | None]]


class _Worker(Struct):
    pioreactor_unit: str


class _Active(Struct):
    calibration_name: str


class ClusterStore:
    """A `Source` and a `Target`. Raises ShrinkageError on anything but a cluster's leader."""

    def __init__(self) -> None:
        self._host = Host()

    def fetch(
        self, units: Collection[str] = (), exclude: Collection[str] = (), progress: Progress | None = None
    ) -> Inventory:
        workers = self._host.ask_leader("/api/workers").json(list[_Worker])
        chosen = choose_units(sorted({worker.pioreactor_unit for worker in workers}), units, exclude)
        if progress:
            progress(0, len(chosen))
        parts = for_each(chosen, self._read, progress)
        return Inventory(
            units=tuple(unit for part in parts for unit in part.units),
            calibrations=tuple(calibration for part in parts for calibration in part.calibrations),
            unreachable={unit: why for part in parts for unit, why in part.unreachable.items()},
            notes=tuple(note for part in parts for note in part.notes),
            taken=frozenset(key for part in parts for key in part.taken),
        )

    def own_settings(self, unit: str, device: str) -> dict[str, Any]:
        merged = self._host.ask(unit, "GET", "config/merged")
        if _is_found(merged):
            configuration = merged.json(_Configuration)
        else:  # a worker that does not serve its configuration has it kept by the leader
            kept = self._host.ask_leader(f"/api/units/{unit}/configuration").json(dict[str, _Configuration])
            configuration = kept.get(unit, {})
        return settings_from(configuration, unit, device)

    def snapshot(self, unit: str) -> Snapshot:
        """One round trip. Unlike the JSON listings, the zip has unknown keys and unreadable files too."""
        archive = self._host.ask(unit, "GET", "zipped_calibrations")
        listing = self._host.ask(unit, "GET", "active_calibrations")
        if not _is_found(archive):
            return Snapshot(files={}, active={})  # it has no calibrations folder yet
        files = _files(archive, unit)
        active = listing.json(dict[str, _Active]) if _is_found(listing) else {}
        names = {device: _file_name(files, device, each.calibration_name) for device, each in active.items()}
        return Snapshot(files=files, active=names)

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

    def _read(self, unit: str) -> Inventory:
        if not _HOSTNAME.fullmatch(unit):
            why = f"{quoted(unit)} is not a host name. Remove it on the leader's Inventory page."
            return Inventory(units=(), calibrations=(), unreachable={printable(unit): why})
        try:
            return _inventory(unit, self.snapshot(unit))
        except WorkerError as error:
            why = f"{str(error).removesuffix('.')}, or pass --exclude {unit}."
            return Inventory(units=(), calibrations=(), unreachable={unit: why})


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


def _inventory(unit: str, snapshot: Snapshot) -> Inventory:
    calibrations, notes = [], []
    for device, name in snapshot.files:
        try:
            calibrations.append(read_calibration(snapshot, unit, device, name))
        except ShrinkageError as error:
            notes.append(f"{unit}'s {printable(f'{device}/{name}')}.yaml was not read: {error}")
    return Inventory(
        units=(unit,),
        calibrations=tuple(calibrations),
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
