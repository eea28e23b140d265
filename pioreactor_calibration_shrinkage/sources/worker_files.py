"""A worker's calibration files, byte for byte. The JSON listings drop unknown keys and unreadable files."""

from http import HTTPStatus
from urllib.parse import quote

from msgspec import Struct

from ..calibrations.archives import is_litter, read_zip
from ..calibrations.limits import MAX_FILES
from ..errors import ShrinkageError
from .host import Host, Refused, Request, WorkerError, garbled, wrong_address
from .threads import for_each

_ZIP_SUFFIX = "_calibrations.zip"
_FOLDER = "system/path/storage/calibrations"


class _Health(Struct):
    pioreactor_unit: str


class _Folder(Struct):
    dirs: list[str]
    files: list[str]


def read_files(host: Host, unit: str) -> dict[tuple[str, str], bytes] | None:
    """By (device, name). None if the worker has no calibrations folder yet."""
    archive = host.ask(unit, "GET", "zipped_calibrations")
    try:
        return _unzipped(archive, unit) if archive.is_found() else None
    except Refused as refusal:
        if refusal.status != HTTPStatus.INTERNAL_SERVER_ERROR:
            raise
    return _files_one_by_one(host, unit)


def _unzipped(archive: Request, unit: str) -> dict[tuple[str, str], bytes]:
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


def _files_one_by_one(host: Host, unit: str) -> dict[tuple[str, str], bytes]:
    """The host cannot zip a file dated before 1980. Its file browser gives the same bytes, slowly."""

    def ask(*parts: str) -> Request:
        return host.ask(unit, "GET", "/".join([_FOLDER, *(quote(part, safe="") for part in parts)]))

    def read_folder(device: str) -> dict[tuple[str, str], bytes]:
        names = [
            name for name in ask(device).json(_Folder).files if name.endswith(".yaml") and not is_litter(name)
        ]
        if len(names) > MAX_FILES:
            raise garbled(unit)
        requests = ((name.removesuffix(".yaml"), ask(device, name)) for name in names)
        return {(device, name): each.reply().body for name, each in requests if each.is_found()}

    health, top = host.ask(unit, "GET", "health"), ask()
    if health.json(_Health).pioreactor_unit != unit:
        raise WorkerError(wrong_address(unit))
    try:
        folders = for_each([name for name in top.json(_Folder).dirs if not is_litter(name)], read_folder)
    except Refused as refusal:
        if refusal.status != HTTPStatus.FORBIDDEN:
            raise
        raise WorkerError(
            f"{unit} cannot send its calibrations, most likely because one is dated before 1980. "
            f"Give the files on {unit} today's date (`touch ~/.pioreactor/storage/calibrations/*/*.yaml`)."
        ) from None
    return {key: content for folder in folders for key, content in folder.items()}
