"""The units that get no new calibration, and why."""

from collections import defaultdict
from collections.abc import Sequence

from ..calibrations.pools import LeftAlone
from ..calibrations.record import Inventory
from ..words import listed
from .blocks import Text


def describe_left_alone(left_alone: Sequence[LeftAlone]) -> list[str]:
    """One sentence per reason, however many units share it."""
    units = defaultdict(list)
    for each in left_alone:
        units[each.device, each.reason].append(each.unit)
    return [
        f"{names[0]} is left alone for {device}: {reason}"
        if len(names) == 1
        else f"{listed(names)} are left alone for {device}. For each: {reason}"
        for (device, reason), names in units.items()
    ]


def left_alone_warnings(left_alone: Sequence[LeftAlone]) -> list[Text]:
    return [Text(sentence, "warning") for sentence in describe_left_alone(left_alone)]


def remarks(
    inventory: Inventory, left_alone: Sequence[LeftAlone] = (), notes: Sequence[str] = ()
) -> tuple[str, ...]:
    """All that is missing from the results and why, for a reader who has no terminal."""
    return (*inventory.unreachable.values(), *inventory.notes, *notes, *describe_left_alone(left_alone))
