"""Which calibrations are fitted together."""

from msgspec import Struct

from .record import Calibration


class Member(Struct, frozen=True, kw_only=True):
    """One unit's part in a pool."""

    source: Calibration  # for an uncalibrated unit: its own settings, and no points
    earlier: tuple[Calibration, ...] = ()  # like calibrations made on this unit before, oldest first

    @property
    def unit(self) -> str:
        return self.source.unit


class Pool(Struct, frozen=True, kw_only=True):
    """Like calibrations, of which at least two units have points."""

    device: str
    description: str  # what sets it apart from the device's other pools, such as "LED 70%"; else empty
    members: tuple[Member, ...]


class LeftAlone(Struct, frozen=True, kw_only=True):
    unit: str
    device: str
    reason: str  # completes "unit07 is left alone: ...", with the remedy where there is one


class Selection(Struct, frozen=True, kw_only=True):
    pools: tuple[Pool, ...]
    left_alone: tuple[LeftAlone, ...] = ()
    notes: tuple[str, ...] = ()  # sentences about choices that the user might not expect
