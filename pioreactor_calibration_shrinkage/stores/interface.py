"""What the rest of the plugin may ask of a place that holds calibrations."""

from collections.abc import Callable, Collection
from typing import Any, Protocol

from ..calibrations.record import Inventory

Progress = Callable[[int, int], None]  # units read so far, and units in all


class Source(Protocol):
    def fetch(
        self, units: Collection[str] = (), exclude: Collection[str] = (), progress: Progress | None = None
    ) -> Inventory:
        """Read every device of `units` (all, if empty) less `exclude`. An unknown name is an error."""

    def own_settings(self, unit: str, device: str) -> dict[str, Any]:
        """The settings that a calibration of `device` needs, from the unit's own configuration.

        Raises ShrinkageError, with the reason, where they cannot be known.
        """
