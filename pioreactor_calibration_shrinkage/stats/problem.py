"""What is handed to the fit: the readings, the kind of device, and the user's settings."""

from typing import Literal

from msgspec import Struct

from .arrays import Array, Indices, Mask

# "blanked": x starts at a blank, and readings at one x are re-reads of one vial, which share its error.
# "proportional": a line through the origin. "free": any monotone curve.
Form = Literal["blanked", "proportional", "free"]

# Why a unit gets no curve.
Fault = Literal[
    "blank_only",  # nothing that tells the scale
    "stuck",
    "weak",
    "reversed",
    "oversized",
    "clipped",  # stuck above some signal
    "erratic",
    "unconfirmed",  # a far-out scale that rests on one standard
    "not_monotone",
]


class Readings(Struct, frozen=True, kw_only=True):
    """Readings within calibrations within units. A unit's last calibration is the one to improve."""

    x: Array
    y: Array
    calibration: Indices  # of each reading
    trusted: Mask  # readings that the user wants kept, whatever they look like
    unit: Indices  # of each calibration; sorted, and by time within a unit
    days: Array  # of each calibration
    form: Form

    def only(self, readings: Mask) -> "Readings":
        """The same calibrations, with fewer readings."""
        return Readings(
            x=self.x[readings],
            y=self.y[readings],
            calibration=self.calibration[readings],
            trusted=self.trusted[readings],
            unit=self.unit,
            days=self.days,
            form=self.form,
        )


class Settings(Struct, frozen=True, kw_only=True):
    """None leaves a choice to the data."""

    model: Literal["auto", "scale"] = "auto"
    degree: int | None = None
    lambda_a: float | None = None
    operator_error: float | None = None  # a standard deviation, as a fraction


class Unfittable(Exception):
    """The readings cannot define a curve. The message gives the cause and the remedy."""

    def __init__(self, message: str, faults: dict[int, Fault] | None = None) -> None:
        super().__init__(message)
        self.faults = faults or {}  # of the units that were set aside on the way
