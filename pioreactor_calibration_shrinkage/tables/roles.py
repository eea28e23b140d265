"""Which columns hold the unit, x, y and the rest, going by their headers and by --column."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from ..calibrations.devices import DEVICES, HOST_NAMES, INSTRUMENT, OD, OTHER, PUMP, Device, device_named
from ..errors import ShrinkageError, UnknownColumns
from ..words import printable, quoted, squashed
from .headers import LABELS, SETTINGS, Heading, matching, split
from .sheets import as_cell

ROLES = ("x", "y", *LABELS, *SETTINGS)
_REPEATABLE = ("x", "y", "unit", "organism", "replicate")

# A role for each header or list of headers: as a dict, as pairs, or as "role=header".
Columns = Mapping[str, Any] | Iterable[str | tuple[str, str]]
Roles = dict[str, list[int]]  # the columns that each role has


class Request(Struct, frozen=True):
    """What the user has said about the tables."""

    device: str | None = None
    columns: tuple[tuple[str, str], ...] = ()  # (role, header). An empty header says that there is none
    sheet: str | None = None
    settings: dict[str, Any] = {}  # have passed `check_given`

    @property
    def kind(self) -> Device | None:
        return None if self.device is None else table_device(self.device)


@lru_cache
def table_device(name: str) -> Device:
    if (device := device_named(name)) is not OTHER:
        return device
    stem = split(name)[0]
    if re.fullmatch(r"od\d{0,2}|pump", stem) or any(
        split(own)[0] in (stem, f"{stem}pump") for own in HOST_NAMES
    ):
        names = ", ".join(HOST_NAMES)
        raise ShrinkageError(
            f"the device {quoted(name)} is close to a Pioreactor's. Use {names}, or another word."
        )
    return INSTRUMENT


def check_columns(columns: Columns) -> tuple[tuple[str, str], ...]:
    pairs = []
    for each in columns.items() if isinstance(columns, Mapping) else columns:
        if isinstance(each, str) and "=" not in each:
            raise ShrinkageError(f"{quoted(each)} is not a role and a header. Write it like unit=Bench.")
        role, headers = each.split("=", 1) if isinstance(each, str) else each
        for header in headers if isinstance(headers, list | tuple) else [headers]:
            pairs.append((str(role).strip().lower(), as_cell(header)))
    checked = tuple(dict.fromkeys(pairs))
    for role, _ in checked:
        if role not in ROLES:
            raise ShrinkageError(f"--column does not know the role {quoted(role)}. Use {', '.join(ROLES)}.")
        if role not in _REPEATABLE and sum(other == role for other, _ in checked) > 1:
            raise ShrinkageError(f"--column names more than one {role}. Keep one.")
    return checked


def as_options(columns: Iterable[tuple[str, str]]) -> str:
    """As they are typed in a shell."""
    return " ".join(
        f"--column {role}={shlex.quote(printable(header)) if header else ''}" for role, header in columns
    )


def column_names(heads: Sequence[Heading]) -> list[str]:
    """As --column takes them."""
    return [head.text or f"column {index + 1}" for index, head in enumerate(heads)]


def given_roles(heads: Sequence[Heading], request: Request) -> Roles:
    roles: Roles = {role: [] for role, _ in request.columns}
    names = column_names(heads)
    spellings = [
        {
            squashed(text)
            for text in (name, head.title, head.group, re.split(r"[(\[]", name)[0], f"column {index + 1}")
        }
        for index, (name, head) in enumerate(zip(names, heads, strict=True))
    ]
    for role, header in request.columns:
        found = [at for at, name in enumerate(names) if name == header]
        found = found or [at for at, texts in enumerate(spellings) if header and squashed(header) in texts]
        if header and not found:
            raise UnknownColumns(f"no column is headed {quoted(header)}")
        if len(found) > 1 and role not in ("x", "y"):
            raise UnknownColumns(
                f"columns {found[0] + 1} and {found[1] + 1} are both headed {quoted(header)}"
            )
        if any(index in taken for index in found for taken in roles.values()):
            raise ShrinkageError(f"--column gives {quoted(header)} two roles. Keep one.")
        roles[role] += found
    return roles


def find_axes(
    heads: Sequence[Heading], given: Roles, requested: Device | None
) -> tuple[Device | None, list[int], list[int]]:
    """The device and the columns of x and y. The headers decide, so that --device cannot relabel volumes.

    Stirring and pumps come before OD, since their tables may have a Voltage column for the supply.
    """
    free = free_columns(heads, given)
    plain_x = given.get("x", matching(OTHER.x_header, heads, free))
    plain_y = given.get("y", matching(OTHER.y_header, heads, free))
    pairs = [(device, device.x_header, device.y_header) for device in reversed(DEVICES)]
    if requested is INSTRUMENT:
        pairs = [(INSTRUMENT, each.x_header, INSTRUMENT.y_header) for each in (INSTRUMENT, OD)] + pairs
    # Columns that the user has named, or that are called x and y, stay. Then only the device is sought.
    is_x_fixed, is_y_fixed = (role in given or bool(plain_x and plain_y) for role in "xy")
    options = []
    for device, x_header, y_header in pairs:
        xs = matching(x_header, heads, plain_x if is_x_fixed else free)
        ys = matching(y_header, heads, plain_y if is_y_fixed else [at for at in free if at not in xs])
        # A Time is the time of day, unless it is all that a pump's table has for a duration.
        untimed = [at for at in xs if split(heads[at].title)[0] != "time"]
        if untimed or not (ys or requested is PUMP):
            xs = untimed
        found = (plain_x if is_x_fixed else xs or plain_x, plain_y if is_y_fixed else ys or plain_y)
        rank = (*map(bool, found), bool(xs) + bool(ys))
        options.append((rank, device if (xs or ys) and requested is not INSTRUMENT else requested, *found))
    return max(options, key=lambda option: option[0])[1:]


def find_labels(heads: Sequence[Heading], roles: Roles, device: Device | None) -> Roles:
    """`roles`, with the columns that label a row or give its settings."""
    roles = dict(roles)
    for role, header in (LABELS | ({} if device is INSTRUMENT else SETTINGS)).items():
        if role not in roles and (found := matching(header, heads, free_columns(heads, roles))):
            if role not in ("organism", "replicate"):
                require_one(heads, found, role)
            roles[role] = found
    return roles


def require_one(heads: Sequence[Heading], found: Sequence[int], role: str) -> None:
    if len(found) > 1:
        titles = " and ".join(quoted(heads[index].text) for index in found[:2])
        raise UnknownColumns(f"the columns {titles} could both be the {role}")


def free_columns(heads: Sequence[Heading], roles: Roles) -> list[int]:
    taken = {index for found in roles.values() for index in found}
    return [index for index in range(len(heads)) if index not in taken]
