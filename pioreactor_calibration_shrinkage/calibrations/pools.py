"""Which calibrations are fitted together, and which units are left alone."""

from typing import ClassVar

from msgspec import Struct

from ..options import Correction
from ..words import printable
from .devices import Device, device_of
from .record import Calibration


class Member(Struct, frozen=True, kw_only=True):
    """One unit's part in a pool."""

    source: Calibration  # for an uncalibrated unit: its own settings, and no points
    earlier: tuple[Calibration, ...] = ()  # like calibrations made on this unit before, oldest first
    corrections: tuple[Correction, ...] = ()  # that have been made in `source`
    carried_from: Calibration | None = None  # with no points: its calibration for another organism

    @property
    def unit(self) -> str:
        return self.source.unit


class Pool(Struct, frozen=True, kw_only=True):
    """Like calibrations."""

    device: str
    description: str  # what sets it apart from the device's other pools, such as "LED 70%"; else empty
    members: tuple[Member, ...]
    other_organisms: tuple["Pool", ...] = ()  # those that members' curves are carried over from

    @property
    def title(self) -> str:
        return printable(f"{self.device} ({self.description})" if self.description else self.device)

    @property
    def words(self) -> Device:
        return device_of(self.members[0].source)


class LeftAlone(Struct, frozen=True):
    unit: str
    device: str
    reason: str  # completes "unit07 is left alone: ...". If there are more sentences, the last is the remedy
    fault: str | None = None  # as the model names it
    needs_work: bool = True

    not_in_json: ClassVar[tuple[str, ...]] = ("fault", "needs_work")

    @property
    def remedy(self) -> str:
        return self.reason.rpartition(". ")[2] if ". " in self.reason else ""

    @property
    def problem(self) -> str:
        return self.reason.removesuffix(self.remedy).strip()


class Selection(Struct, frozen=True, kw_only=True):
    """One device's units, each in one pool or left alone."""

    pools: tuple[Pool, ...]
    left_alone: tuple[LeftAlone, ...] = ()
    notes: tuple[str, ...] = ()  # sentences about choices that the user might not expect
