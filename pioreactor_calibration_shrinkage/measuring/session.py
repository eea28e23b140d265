"""All that a measuring session knows. What to do next follows from this alone."""

import re
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..calibrations.record import Calibration
from ..errors import OptionError
from ..options import parse_number
from ..results import Finding
from ..words import number, quoted
from .rounds import TRAIN, Pairing, Placement

ANGLES = ("od45", "od90", "od135")  # the host's protocol reads no others
MAX_STANDARDS = 30
MAX_OD = 1000
MAX_SETS = 50
RPM_RANGE = (100, 2000)  # slower does not keep cells in suspension, and the host goes no faster

Signals = dict[str, float]  # by device
# A round of the plan; a second try with the vials where they are; what the plan missed; an optional one.
RoundKind = Literal["planned", "again", "owed", "offered"]


class Setup(Struct, frozen=True, kw_only=True):
    """What the user asked for."""

    standards: tuple[float, ...]  # rising
    device: str = "od"
    sets: int = 1
    rpm: float | None = None  # None: the speed that the units are set to
    organism: str | None = None
    target: float = 3.0  # expected error, in percent
    units: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not TRAIN <= len(self.standards) <= MAX_STANDARDS:
            raise OptionError(f"Give {TRAIN} to {MAX_STANDARDS} standards, such as 0, 0.1, 0.4, 0.8, 1.6.")
        if twice := [od for od in self.standards if self.standards.count(od) > 1]:
            raise OptionError(
                f"OD {number(twice[0])} is among the standards twice. Give each once, with a point for "
                "decimals. More vials of each count as more sets."
            )
        if self.device not in ("od", *ANGLES):
            raise OptionError(
                f"{quoted(self.device)} cannot be measured with vials. Choose od, or one angle."
            )
        if not 1 <= self.sets <= MAX_SETS:
            raise OptionError(f"The number of sets must be from 1 to {MAX_SETS}.")
        if self.rpm is not None and not RPM_RANGE[0] <= self.rpm <= RPM_RANGE[1]:
            raise OptionError(f"The stirring speed must be from {RPM_RANGE[0]} to {RPM_RANGE[1]} RPM.")
        if not 0 < self.target <= 100:
            raise OptionError("The target error must be above 0%, and at most 100%.")


def parse_standards(text: str) -> tuple[float, ...]:
    """From ODs with commas, semicolons or spaces between them, in any order."""
    wanted = f"ODs from 0 to {MAX_OD}, such as 0, 0.1, 0.4, 0.8, 1.6"
    if re.search(r"\d,\d", text) and re.search(r"[\s;]", text.strip()) and "." not in text:
        raise OptionError(
            "It is not clear which commas are decimals. Write decimals with a point, as in 0.25."
        )
    words = re.findall(r"[^\s,;]+", text)
    return tuple(sorted(parse_number(word, wanted, 0, MAX_OD) + 0.0 for word in words))


class Round(Struct, frozen=True, kw_only=True):
    """One that has been read, or skipped."""

    kind: RoundKind
    at: datetime
    placed: Placement  # every vial that was in a unit, read or not
    signals: dict[str, Signals] = {}  # by unit
    failed: dict[str, str] = {}  # unit -> a sentence with the cause and the remedy
    skipped: dict[str, float] = {}  # unit -> the standard that the user chose not to read


class Reading(Struct, frozen=True):
    signals: Signals
    round: int  # its place in `Session.rounds`


class Session(Struct, frozen=True, kw_only=True):
    started: datetime
    setup: Setup
    rpm: float
    sensors: tuple[Calibration, ...]  # for each unit and angle, a calibration that has no points yet
    peers: tuple[Calibration, ...] = ()  # of calibrated units, which lend the shape of their curve
    plan: tuple[Placement, ...] = ()
    rounds: tuple[Round, ...] = ()
    dropped: dict[str, str] = {}  # units that the session goes on without, and why
    findings: tuple[Finding, ...] = ()  # on the dead sensors, which are no longer among `sensors`
    is_complete: bool = False  # every unit has been read, and holds its readings

    @property
    def units(self) -> list[str]:
        """Those that can still be read."""
        return sorted({each.unit for each in self.sensors} - self.dropped.keys())

    @property
    def placed(self) -> Placement:
        """Where the vials are."""
        return self.rounds[-1].placed if self.rounds else {}

    @property
    def readings(self) -> dict[Pairing, list[Reading]]:
        """Oldest first. The last one counts, and those before it were in doubt."""
        readings: dict[Pairing, list[Reading]] = {}
        for place, done in enumerate(self.rounds):
            for unit, signals in done.signals.items():
                readings.setdefault((unit, done.placed[unit].od), []).append(Reading(signals, place))
        return readings

    @property
    def calibrations(self) -> list[Calibration]:
        """Each sensor's readings so far, with no curve."""
        readings, calibrations = self.readings, []
        for sensor in self.sensors:
            own = {
                od: readings[key][-1] for od in self.setup.standards if (key := (sensor.unit, od)) in readings
            }
            if own:
                y = tuple(each.signals[sensor.device] for each in own.values())
                at = self.rounds[max(each.round for each in own.values())].at
                calibrations.append(replace(sensor, x=tuple(own), y=y, created_at=at))
        return calibrations
