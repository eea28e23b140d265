"""What is handed to the fit: the readings, the kind of device, and the user's settings."""

from typing import Any, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# "blanked": x is the label on a vial. Readings at one x are re-reads of it, and units may share it.
# "proportional": a line through the origin. "free": any monotone curve, on an x that is set exactly.
Form = Literal["blanked", "proportional", "free"]

# Why a unit gets no curve.
Fault = Literal[
    "blank_only",  # nothing that tells the scale
    "negative",  # a pump's volumes are below zero
    "stuck",
    "weak",  # a dim signal that is lost in its own noise
    "reversed",
    "oversized",
    "clipped",  # stuck above some signal
    "erratic",
    "unconfirmed",  # a far-out scale that rests on one standard
    "not_monotone",
]

# Errors in x count relative to x plus this share of the range, so that the blank has a finite one.
BLANK_ALLOWANCE = 0.05


class Readings(Struct, frozen=True, kw_only=True):
    """Readings within calibrations within units. A unit's last calibration is the one to improve."""

    x: Array
    y: Array
    calibration: Indices  # of each reading
    trusted: Mask  # readings that the user wants kept, whatever they look like
    unit: Indices  # of each calibration; sorted, and by time within a unit
    days: Array  # of each calibration
    form: Form

    @property
    def is_last(self) -> Mask:
        """Whether each calibration is its unit's last."""
        return np.append(np.diff(self.unit) != 0, True)

    def only(self, which: Mask) -> "Readings":
        """The same calibrations, with fewer readings."""
        x, y, calibration, trusted = (a[which] for a in (self.x, self.y, self.calibration, self.trusted))
        return replace(self, x=x, y=y, calibration=calibration, trusted=trusted)


class Settings(Struct, frozen=True, kw_only=True):
    """None leaves a choice to the data."""

    model: Literal["auto", "scale"] = "auto"
    degree: int | None = None
    lambda_a: float | None = None
    operator_error: float | None = None  # a standard deviation, as a fraction
    unit_operator_errors: dict[int, float] = {}  # for the units that have a value of their own

    @property
    def is_plain(self) -> bool:
        """Whether p is a plain polynomial in x, fitted to the signal itself."""
        return self.model == "scale" or self.degree is not None


class Unfittable(Exception):
    """The readings cannot define a curve. The message gives the cause and the remedy."""

    def __init__(self, message: str, faults: dict[int, Fault] | None = None) -> None:
        super().__init__(message)
        self.faults = faults or {}  # of the units that were set aside on the way
