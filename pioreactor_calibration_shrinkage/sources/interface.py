"""What the rest of the plugin may ask of a place that holds calibrations."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from ..calibrations.record import Inventory
from ..errors import ShrinkageError
from ..words import printable, quoted

Progress = Callable[[int, int], None]  # units read so far, and units in all


class Source(Protocol):
    def fetch(
        self, units: Collection[str] = (), exclude: Collection[str] = (), progress: Progress | None = None
    ) -> Inventory:
        """Read every device of `units` (all, if empty) less `exclude`. An unknown name is an error."""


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
