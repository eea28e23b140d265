"""A calibration's curve, evaluated and inverted as the host does it, for many values at once."""

from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from ..calibrations.devices import device_of
from ..calibrations.record import Calibration, CurveData, Poly
from ..errors import ShrinkageError
from ..model import Array, FittedCurve, Mask

# Where to look for a solution, as shares of the recorded range. Low values get extra places.
_INSIDE = np.union1d(np.linspace(0, 1, 513), np.geomspace(1e-5, 0.1, 128))
_OUTSIDE = np.append(0, np.geomspace(1e-3, 1e6, 640))


class Reading(Struct, frozen=True):
    """What a curve makes of some signals. Each field has their shape."""

    value: Array  # what the host will give
    low: Array  # this and the next: the 90% interval for the truth behind one reading, its noise included
    high: Array
    in_range: Mask  # False beyond the calibrated range, where an OD is only that of the nearer end


class Curve(Struct, frozen=True, dict=True):
    """A unit's curve: one that the host has, or a new one. Only a new one has intervals."""

    calibration: Calibration
    fitted: FittedCurve | None = None

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest x that it was calibrated for."""
        x = self.calibration.x
        return (min(x), max(x)) if x else (0.0, 1.0)

    def signal(self, x: ArrayLike) -> Array:
        """The signal at an OD, the volume from a duration, or the speed at a duty cycle."""
        assert self.calibration.curve is not None
        return evaluate(self.calibration.curve, _numbers(x))

    def read(self, signal: ArrayLike) -> Reading:
        """The OD behind a signal, the duration for a volume, or the duty cycle for a speed."""
        y = _numbers(signal)
        value, in_range = self._solve(y)
        if (fitted := self.fitted) is None:
            return Reading(value, value * np.nan, value * np.nan, in_range)
        low, high = fitted.reading_interval(y)
        if device_of(self.calibration).form == "blanked" and self.range[0] >= 0:
            low = np.maximum(low, 0)  # nothing is thinner than a blank
        return Reading(value, np.minimum(low, value), np.maximum(high, value), in_range)

    def __repr__(self) -> str:
        device = device_of(self.calibration)
        return f"<{self.calibration.unit}'s {self.calibration.device} curve, {device.x.between(*self.range)}>"

    def _solve(self, y: Array) -> tuple[Array, Mask]:
        """The lowest solution in the range. Failing that, the host clamps an OD and extrapolates the rest."""
        (low, high), record = self.range, self.calibration
        inside = self._first_crossing(*self._inside, y)
        in_range = ~np.isnan(inside)
        if in_range.all():
            return inside, in_range
        if device_of(record).form == "blanked" and record.x:
            dimmest, brightest = np.argmin(record.y), np.argmax(record.y)
            is_dim = y < (record.y[dimmest] + record.y[brightest]) / 2
            outside = np.where(np.isnan(y), np.nan, np.where(is_dim, record.x[dimmest], record.x[brightest]))
        else:
            steps = ((high - low) or 1) * _OUTSIDE
            below, above = (self._first_crossing(x, self.signal(x), y) for x in (low - steps, high + steps))
            outside = np.where(np.isnan(above) | (low - below < above - high), below, above)
        return np.where(in_range, inside, outside), in_range

    @cached_property
    def _inside(self) -> tuple[Array, Array]:
        low, high = self.range
        knots = np.clip(getattr(self.calibration.curve, "knots", ()), low, high)
        x = np.union1d(low + (high - low) * _INSIDE, knots)
        return x, self.signal(x)

    def _first_crossing(self, x: Array, heights: Array, y: Array) -> Array:
        """Where the curve first reaches each y along `x`. NaN if it never does."""
        rising = np.searchsorted(np.maximum.accumulate(heights), y)
        falling = np.searchsorted(-np.minimum.accumulate(heights), -y)
        after = np.maximum(rising, falling)
        right = np.minimum(after, x.size - 1)
        left = np.maximum(right - 1, 0)
        rise = heights[right] - heights[left]
        run = (x[right] - x[left]) / np.where(rise == 0, np.inf, rise)
        guess = np.where(after < x.size, x[left] + (y - heights[left]) * run, np.nan)
        better = guess + (y - self.signal(guess)) * run
        return np.where((better - x[left]) * (better - x[right]) <= 0, better, guess)


def evaluate(curve: CurveData, x: Array) -> Array:
    if isinstance(curve, Poly):
        return np.asarray(np.polyval(curve.coefficients, x), dtype=float)
    return evaluate_pieces(np.array(curve.knots), np.array(curve.coefficients), x)


def evaluate_pieces(knots: Array, pieces: Array, x: Array) -> Array:
    piece = np.clip(np.searchsorted(knots, x, side="right") - 1, 0, len(pieces) - 1)
    return np.polynomial.polynomial.polyval(x - knots[piece], pieces.T[:, piece], tensor=False)


def _numbers(values: ArrayLike) -> Array:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ShrinkageError(f"A curve takes only numbers ({error}). Give a number or a list.") from None
