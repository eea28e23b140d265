"""Reading folders within the limits, and which unit and device a YAML file in one belongs to."""

import os
import re
from collections.abc import Sequence
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from ..calibrations.archives import YAML_SUFFIXES, is_litter
from ..calibrations.devices import HOST_NAMES, OD, OTHER, PUMP, Device, device_named, device_of_type
from ..calibrations.limits import MAX_BYTES, MAX_FILES, check_limit

HOST_DEVICES = (OD.family, *HOST_NAMES)

_WORKERS_ZIP = re.compile(r"(.+?)_(?:calibrations|dot_pioreactor)(?: ?\(\d+\)| \d+)?(?:\.zip)?")
_STORAGE_FOLDERS = ("calibrations", "storage", ".pioreactor")


def read_file(path: Path, limit: int) -> bytes:
    """At most one byte more than `limit`, which is enough for the format's reader to refuse it."""
    with path.open("rb") as file:
        return file.read(limit + 1)


def list_folder(root: Path) -> tuple[list[PurePosixPath], list[PurePosixPath]]:
    """The YAML files and the folders below `root`, relative to it."""
    files, entries, size = [], 0, 0
    folders: dict[Path, PurePosixPath] = {}
    # People gather units' folders with links, so those are followed, but each folder is visited once.
    for name, children, names in os.walk(root, onerror=_raise, followlinks=True):
        folder = Path(name)
        if folder.resolve() in folders:
            children.clear()
            continue
        folders[folder.resolve()] = relative = PurePosixPath(folder.relative_to(root).as_posix())
        children[:] = sorted(filterfalse(is_litter, children))
        entries += 1 + len(names)
        check_limit(entries, MAX_FILES, "files in one folder")
        for each in sorted(filterfalse(is_litter, names)):
            if each.lower().endswith(YAML_SUFFIXES) and (folder / each).is_file():
                files.append(relative / each)
                size += (folder / each).stat().st_size
        check_limit(size, MAX_BYTES, "bytes of YAML in one folder")
    return files, list(folders.values())


def _raise(error: OSError) -> None:
    raise error


def unit_of(folders: Sequence[str], origin: str) -> str | None:
    """`folders` lead from the zip or folder called `origin` to a device's folder, which is not among them.

    None leaves it to the file, which names the unit that it was made on.
    """
    inner = next((name for name in reversed(folders) if name not in _STORAGE_FOLDERS), None)
    download = _WORKERS_ZIP.fullmatch(inner or origin)
    if download and (inner or origin.endswith(".zip")):
        return download[1]
    return inner


def place(
    document: object, folders: Sequence[str], origin: str, requested: str | None
) -> tuple[str | None, str | None]:
    """The unit and the device. Either is None where the file itself must say."""
    fields = document if isinstance(document, dict) else {}
    device = device_of_type(str(fields.get("calibration_type")))
    if folders and _is_device(folders[-1], device, fields.get("calibrated_on_pioreactor_unit")):
        return unit_of(folders[:-1], origin), folders[-1]
    if origin in HOST_DEVICES:
        return None, origin
    may_be_requested = device in (PUMP, OTHER) and device_named(requested) in (device, OTHER)
    return None, requested if may_be_requested else None


def _is_device(folder: str, device: Device, made_on: object) -> bool:
    """Plugins name their own devices, so any folder may be one, unless the file shows otherwise."""
    if folder in HOST_DEVICES:
        return True
    if folder == made_on or folder in _STORAGE_FOLDERS:
        return False
    return device is not OD or folder.startswith("od")
