"""All that differs by device. A new kind of device is one more entry in `DEVICES`."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ..words import number
from .record import Calibration

UNKNOWN_VOLTAGE = -1.0  # what the host records when the supply was not measured

VOLTS = {"v": 1.0, "volt": 1.0, "volts": 1.0, "mv": 1e-3}
PERCENT = {"%": 1.0, "percent": 1.0}
OD_HEADERS = r"(?:od|opticaldensity)([2-9]\d\d)?(?:nm)?s?"  # with a wavelength, which od135 is not
_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "min": 60.0, "minutes": 60.0}
_MILLILITRES = {"ml": 1.0, "ul": 1e-3, "μl": 1e-3, "l": 1e3}
_KNOWN = "(?:known|true|measured|actual|standard|std|ref|reference)?"


class Axis(Struct, frozen=True):
    """A quantity in the user's words. Call it for a value with its unit: "OD 0.85", "0.96 mL"."""

    label: str  # for a chart or a column
    prefix: str = ""
    suffix: str = ""

    def __call__(self, value: float, digits: int = 3) -> str:
        return f"{self.prefix}{number(value, digits)}{self.suffix}"

    @property
    def short(self) -> str:
        """For a narrow column: "OD", "mL"."""
        return self.prefix.strip() or self.suffix.strip() or self.label

    def between(self, low: float, high: float) -> str:
        return f"{self.prefix}{number(low)} to {number(high)}{self.suffix}"


class Header(Struct, frozen=True):
    """How people head a quantity's column in a table."""

    pattern: str  # for a header in lower case, less its spaces, punctuation and anything in brackets
    measures: dict[str, float] = {}  # each with the factor that brings it to the host's


class Device(Struct, frozen=True, kw_only=True):
    """A kind of device: how the host stores and uses its calibrations, how they are fitted, and its words."""

    family: str  # with --device, it stands for all of `names`
    names: tuple[str, ...] = ()  # as the host's folders have them
    x_labels: dict[str, str] = {}  # for each of the host's calibration types. A table gets the first
    y_label: str = "y"
    defaults: dict[str, Any] = {}  # every setting that the host requires
    configured: tuple[str, ...] = ()  # the settings that only a unit's own config.ini can give
    x_header: Header = Header("x|xvalues?")
    y_header: Header = Header("y|yvalues?")

    form: Literal["blanked", "proportional", "free"]  # of the curve: see `Readings`
    reads_x: bool  # a sensor turns y into x. A pump or a stirrer is asked for y, and is driven at x
    uses_history: bool = False  # by default
    depends_on_organism: bool = False

    x: Axis
    y: Axis
    noun: str
    point: str  # what one measured x is called
    outputs: str  # completes "... change by up to 5%"
    gave: str  # completes "Its pump has ... since May", with "29% less" in the braces
    takes_effect: str  # completes "An activated calibration takes effect ..."
    repair: str  # what to try when it has changed or looks broken

    @property
    def used(self) -> Axis:
        """The quantity that the user cares about: OD, mL or RPM."""
        return self.x if self.reads_x else self.y

    @property
    def calibration_type(self) -> str:
        """The host's type for a calibration that is made from a table."""
        return next(iter(self.x_labels))


OD = Device(
    family="od",
    names=("od45", "od90", "od135", "od180"),
    x_labels={"od600": "OD600", "od": "OD"},
    y_label="Voltage",
    defaults={"ir_led_intensity": 80.0, "angle": "90", "pd_channel": "2"},
    configured=("ir_led_intensity", "pd_channel"),
    x_header=Header(f"{_KNOWN}(?:{OD_HEADERS}|concentration|density)|spectrophotometer"),
    y_header=Header("voltages?|volts?|v|signal|reading", VOLTS),
    form="blanked",
    reads_x=True,
    depends_on_organism=True,
    x=Axis("OD", prefix="OD "),
    y=Axis("Signal (V)", suffix=" V"),
    noun="OD sensor",
    point="standard",
    outputs="Readings",
    gave="given {} signal",
    takes_effect="when OD reading next starts",
    repair="Check that its LED and photodiode are plugged in and seated",
)
PUMP = Device(
    family="pump",
    names=("media_pump", "alt_media_pump", "waste_pump"),
    x_labels={"simple_peristaltic_pump": "Duration"},
    y_label="Volume",
    defaults={"hz": 250.0, "dc": 100.0, "voltage": UNKNOWN_VOLTAGE},
    x_header=Header("durations?|seconds|time|runtime", _SECONDS),
    y_header=Header("volumes?|vol|ml", _MILLILITRES),
    form="proportional",
    reads_x=False,
    uses_history=True,
    x=Axis("Duration (s)", suffix=" s"),
    y=Axis("Volume (mL)", suffix=" mL"),
    noun="pump",
    point="dose",
    outputs="Doses",
    gave="delivered {}",
    takes_effect="at once, from the next dose",
    repair="Check its tubing",
)
STIRRER = Device(
    family="stirring",
    names=("stirring",),
    x_labels={"simple_stirring": "DC %"},
    y_label="RPM",
    defaults={"pwm_hz": 200.0, "voltage": UNKNOWN_VOLTAGE},
    configured=("pwm_hz",),
    x_header=Header("dc|duty|dutycycle", PERCENT),
    y_header=Header("rpm|measuredrpm|speed", {"rpm": 1.0}),
    form="free",
    reads_x=False,
    uses_history=True,
    x=Axis("Duty cycle (%)", suffix="% duty"),
    y=Axis("RPM", suffix=" RPM"),
    noun="stirrer",
    point="speed",
    outputs="Speeds",
    gave="given {} speed",
    takes_effect="when stirring next starts",
    repair="Check its fan and magnets",
)
DEVICES = (OD, PUMP, STIRRER)
HOST_NAMES = tuple(name for device in DEVICES for name in device.names)

# Another plugin's device. `device_of` gives it its own axes.
OTHER = Device(
    family="other",
    form="free",
    reads_x=True,
    x=Axis("x"),
    y=Axis("y"),
    noun="sensor",
    point="standard",
    outputs="Readings",
    gave="given {} signal",
    takes_effect="when its plugin next loads it",
    repair="Check its wiring",
)
# Any other instrument, known from a table alone. It is no device of the host's, so nothing is saved for it.
INSTRUMENT = replace(
    OTHER,
    family="instrument",
    x_labels={"table": "x"},
    x_header=Header(f"{_KNOWN}(?:conc|concentration|density|dose)"),
    y_header=Header(
        "(?:raw)?(?:voltages?|volts?|m?v|signal|reading|response|counts?|adc|raw|intensity|fluorescence|rfu|rlu)"
        rf"|luminescence|abs|absorbance|(?:a|abs|absorbance)\d{{3}}(?:nm)?|{OD_HEADERS}"
    ),
    form="blanked",
    depends_on_organism=True,
    noun="instrument",
    repair="Check the instrument",
)


def device_named(name: str | None) -> Device:
    """The entry for a name such as od90, or od. `OTHER` if the host has no such device."""
    return next((each for each in DEVICES if name in each.names or name == each.family == "od"), OTHER)


def device_of_type(calibration_type: str) -> Device:
    """The entry for one of the host's calibration types. `OTHER` for any other."""
    return next((each for each in DEVICES if calibration_type in each.x_labels), OTHER)


def device_of(calibration: Calibration) -> Device:
    """An unknown device goes by its own labels, and counts as a sensor unless it has a pump's type."""
    if device_of_type(calibration.kind) is PUMP:
        return PUMP
    if (device := device_named(calibration.device)) is not OTHER:
        return device
    x, y = calibration.x_label, calibration.y_label
    device = INSTRUMENT if calibration.kind == INSTRUMENT.calibration_type else OTHER
    return replace(device, x=Axis(x, prefix=f"{x} "), y=Axis(y, prefix=f"{y} "))
