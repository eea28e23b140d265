"""A unit's finished curve, in the user's units, and what can be read from it."""

import numpy as np
from msgspec import Struct

from .problem import BLANK_ALLOWANCE, Array

Z_90 = 1.645
DETECTION_SD = 3.0  # the usual limit of detection
DEEPEST_DIP = 0.4  # of the whole rise
WIDEST_USEFUL = 0.25  # half of an interval, as a share of the reading


class FittedCurve(Struct, frozen=True, kw_only=True):
    """On a grid that runs over its whole range."""

    x: Array
    y: Array  # what is written: strictly monotone, and its inverse is the best estimate of x
    mean: Array  # the signal to be expected, which may dip where `y` may not
    sd: Array  # of `mean`
    noise: Array  # the standard deviation of one reading
    vial: Array  # what the error of one shared standard adds to that

    @property
    def sign(self) -> float:
        return 1.0 if self.y[-1] > self.y[0] else -1.0

    @property
    def is_sound(self) -> bool:
        """Finite, strictly monotone, and not far from the signal that it stands for."""
        dip = np.maximum.accumulate(self.sign * self.mean) - self.sign * self.mean
        rises = (self.sign * np.diff(self.y) > 0).all() and dip.max() < DEEPEST_DIP * np.ptp(self.mean)
        return bool(rises and np.isfinite([self.y, self.sd]).all())

    def y_at(self, x: Array) -> Array:
        return _continued(x, self.x, self.y)

    def x_at(self, y: Array) -> Array:
        """Continues straight beyond the range."""
        return _continued(self.sign * y, self.sign * self.y, self.x)

    def y_interval(self, x: Array) -> tuple[Array, Array]:
        """90% for the true signal at `x`."""
        y, margin = (
            self.y_at(x) + np.interp(x, self.x, self.mean - self.y),
            Z_90 * np.interp(x, self.x, self.sd),
        )
        return y - margin, y + margin

    def x_interval(self, x: Array) -> tuple[Array, Array]:
        """90% for the truth, where the curve reads `x`. The noise of that one reading comes on top."""
        return self._within(self.y_at(x), self.sd)

    def reading_interval(self, signal: Array) -> tuple[Array, Array]:
        """90% for the truth behind one reading, its noise and a vial's error included."""
        return self._within(signal, np.sqrt(self.sd**2 + self.noise**2 + self.vial**2))

    @property
    def detection_floor(self) -> float:
        """The least x from which on the signal stands clear of the signal at the bottom of the range."""
        clear = self.mean[0] + self.sign * DETECTION_SD * np.hypot(self.sd[0], self.noise[0])
        return float(min(self._within(np.array(clear), np.zeros_like(self.sd))[1], self.x[-1]))

    @property
    def usable_top(self) -> float | None:
        """The last x before the interval grows too wide for use. None if it is too wide everywhere."""
        low, high = self.x_interval(self.x)
        width = (high - low) / 2 / (np.abs(self.x) + BLANK_ALLOWANCE * np.ptp(self.x))
        best = int(np.argmin(width))
        too_wide = np.flatnonzero(np.append(width[best:] > WIDEST_USEFUL, True))[0]
        return float(self.x[best + too_wide - 1]) if too_wide else None

    def _within(self, signal: Array, sd: Array) -> tuple[Array, Array]:
        """The first and last x that could have given `signal`. The curve's own reading is always between."""
        rising, level, estimate = self.sign * self.mean, self.sign * signal, self.x_at(signal)
        slopes = np.abs(np.diff(self.y) / np.diff(self.x))[[0, -1]]
        upper = np.maximum.accumulate(rising + Z_90 * sd)
        lower = np.minimum.accumulate((rising - Z_90 * sd)[::-1])[::-1]
        low, high = (_continued(level, band, self.x, 1 / slopes) for band in (upper, lower))
        return np.minimum(low, estimate), np.maximum(high, estimate)


def _continued(at: Array, known_at: Array, known: Array, slopes: Array | None = None) -> Array:
    first, last = np.diff(known)[[0, -1]] / np.diff(known_at)[[0, -1]] if slopes is None else slopes
    beyond = first * np.minimum(at - known_at[0], 0) + last * np.maximum(at - known_at[-1], 0)
    return np.interp(at, known_at, known) + beyond
