"""Which unit and device a YAML file belongs to, from the folders that it lies in."""

import re
from collections.abc import Sequence

from ..calibrations.devices import OD_DEVICES, PUMP_DEVICES
from ..calibrations.settings import HOST_TYPES

HOST_DEVICES = ("od", *OD_DEVICES, *PUMP_DEVICES, "stirring")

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
    host_type = HOST_TYPES.get(str(fields.get("calibration_type")))
    family = host_type.family if host_type else None
    if folders and _is_device(folders[-1], family, fields.get("calibrated_on_pioreactor_unit")):
        return unit_of(folders[:-1], origin), folders[-1]
    if origin in HOST_DEVICES:
        return None, origin
    if family == "pump":
        return None, None if requested in ("od", *OD_DEVICES, "stirring") else requested
    return None, None if family or requested in HOST_DEVICES else requested


def _is_device(folder: str, family: str | None, made_on: object) -> bool:
    """Plugins name their own devices, so any folder may be one, unless the file shows otherwise."""
    if folder in HOST_DEVICES:
        return True
    if folder == made_on or folder in _STORAGE_FOLDERS:
        return False
    return family != "od" or folder.startswith("od")
