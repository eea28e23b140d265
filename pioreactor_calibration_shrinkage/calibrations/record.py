"""One calibration, and everything that a store found."""

from datetime import UTC, datetime
from time import monotonic
from typing import Any

from msgspec import Struct, field

SHRUNK_PREFIX = "shrunk-"
UNDATED = datetime(
    2000, 1, 1, tzinfo=UTC
)  # for a table without dates: fixed, so that it always gives one result


class Poly(Struct, frozen=True, tag="poly"):
    """Coefficients run from the highest power down."""

    coefficients: tuple[float, ...]


class Spline(Struct, frozen=True, tag="spline"):
    """Each row holds rising powers of (x - left knot). The end pieces extrapolate."""

    knots: tuple[float, ...]
    coefficients: tuple[tuple[float, float, float, float], ...]


class Akima(Spline, frozen=True, tag="akima"):
    """Fitted differently by the host, but evaluated as a spline."""


CurveData = Poly | Spline | Akima  # the forms that the host stores under `curve_data_`
Pair = tuple[float, float]


def in_utc(moment: datetime) -> datetime:
    """The host's clock is UTC, so that is what a time without a zone means."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)


class Calibration(Struct, frozen=True, kw_only=True):
    """A calibration in today's form, whichever release or file it came from.

    `x` is what the user sets or wants to know (OD, seconds, duty cycle) and `y` is what was measured.
    Both are finite and of one length.
    """

    unit: str  # the unit that holds it
    device: str
    name: str
    kind: str  # the host's `calibration_type`
    created_at: datetime  # with a time zone
    calibrated_on: str  # differs from `unit` for a copy
    x_label: str
    y_label: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    curve: CurveData | None  # None where the file has no usable curve
    organism: str = ""  # from a table's column. For the host's files, choosing takes it from the name
    settings: dict[str, Any] = {}  # every other top-level key: `angle`, `hz`, unknown fields
    assumed: tuple[str, ...] = ()  # the settings that the input lacked, and that took the host's default
    provenance: dict[str, Any] | None = None  # on calibrations that this plugin made
    active: bool = False
    optics: tuple[str, ...] = ()  # for OD on a cluster, its unit's `UnitSetup.optics`. No file records them
    notes: tuple[str, ...] = ()  # sentences about what reading it changed, such as a NaN left out

    @property
    def points(self) -> tuple[Pair, ...]:
        return tuple(zip(self.x, self.y, strict=True))


class UnitSetup(Struct, frozen=True, kw_only=True):
    """What bears on a unit's calibrations and is in none of them. Settings are text, as in its config.ini."""

    unit: str
    model: str = ""  # from the leader's inventory, in words
    angles: dict[str, str]  # by photodiode channel, without the reference
    ir_led_intensity: str | None
    signal_scale: str  # how the signal is normalised, in words
    pwm_hz: str | None  # the stirrer's
    pwm_roles: tuple[str, ...]  # "media", "waste", "stirring"...
    calibrated_channels: dict[str, str] = {}  # OD device -> the pd_channel of its active calibration
    has_fused_estimator: bool = False

    @property
    def optics(self) -> tuple[str, ...]:
        """Units that differ in these give different signals for one culture."""
        return self.model, self.signal_scale


class Snapshot(Struct, frozen=True, kw_only=True):
    """One unit's disk at one moment."""

    files: dict[tuple[str, str], bytes]  # by (device, name), whether or not they can be read
    active: dict[str, str]  # device -> name
    taken_at: float = field(default_factory=monotonic)


class Inventory(Struct, frozen=True, kw_only=True):
    """What a store holds, for every device."""

    units: tuple[str, ...]  # all that were read, with or without calibrations
    calibrations: tuple[Calibration, ...]
    unreachable: dict[str, str] = {}  # unit -> a sentence with the cause and the remedy
    notes: tuple[str, ...] = ()  # sentences about whatever was passed over, such as an unreadable file
    taken: frozenset[tuple[str, str, str]] = frozenset()  # (unit, device, name) of files, readable or not
    setups: dict[str, UnitSetup] = {}  # by unit. Files hold none
    snapshots: dict[str, Snapshot] = {}  # likewise
    given_settings: dict[str, Any] = {}  # what the user has set, for the units without a setup
    parked: tuple[str, ...] = ()  # marked inactive on the leader, and so not contacted
    excluded: tuple[str, ...] = ()  # by the user, and so not read
    lenders: tuple[str, ...] = ()  # units whose points are fitted, and which get no new curve
    device: str | None = None  # the one that was asked for
    origin: str = ""  # completes "Report on ...", such as "the cluster of 5 units"

    def __repr__(self) -> str:
        devices = ", ".join(sorted({each.device for each in self.calibrations}))
        return f"<{len(self.calibrations)} calibrations ({devices}) of {len(self.units)} units>"
