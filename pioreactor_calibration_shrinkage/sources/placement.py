"""Which unit and device a YAML file belongs to, from the folders that it lies in."""

import re
from collections.abc import Sequence

from ..calibrations.devices import (
    HOST_NAMES,
    OD,
    OTHER,
    PUMP,
    Device,
    device_named,
    device_of_type,
)

HOST_DEVICES = (OD.family, *HOST_NAMES)

_WORKERS_ZIP = re.compile(r"(.+?)_(?:calibrations|dot_pioreactor)(?: ?\(\d+\)| \d+)?(?:\.zip)?")
_STORAGE_FOLDERS = ("calibrations", "storage", ".pioreactor")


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
