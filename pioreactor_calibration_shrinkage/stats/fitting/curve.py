"""A unit's finished curve, in the user's units, and what can be read from it."""

import numpy as np
from msgspec import Struct

from ..arrays import Array
from .model import BLANK_ALLOWANCE

Z_90 = 1.645
DETECTION_SD = 3.0  # the usual limit of detection
WIDEST_USEFUL = 0.25  # half of an interval, as a share of the reading


class FittedCurve(Struct, frozen=True, kw_only=True):
    """Strictly monotone, on a grid that runs over its whole range."""

    x: Array
    y: Array
    sd: Array  # of `y`, widened for what is not known of the variances
    noise: Array  # the standard deviation of one reading

    @property
    def sign(self) -> float:
        return 1.0 if self.y[-1] > self.y[0] else -1.0

    @property
    def is_sound(self) -> bool:
        return bool(np.isfinite([self.y, self.sd]).all() and (self.sign * np.diff(self.y) > 0).all())

    def y_at(self, x: Array) -> Array:
        return _continued(x, self.x, self.y)

    def x_at(self, y: Array) -> Array:
        """Continues straight beyond the range."""
        return _continued(self.sign * y, self.sign * self.y, self.x)

    def y_interval(self, x: Array) -> tuple[Array, Array]:
        """90% for the true signal at `x`."""
        y, margin = self.y_at(x), Z_90 * np.interp(x, self.x, self.sd)
        return y - margin, y + margin

    def x_interval(self, x: Array) -> tuple[Array, Array]:
        """90% for the truth, where the curve reads `x`. The noise of that one reading comes on top."""
        first, second = (self.x_at(y) for y in self.y_interval(x))
        return np.minimum(first, second), np.maximum(first, second)

    @property
    def detection_floor(self) -> float:
        """The least x whose signal stands clear of the signal at the bottom of the range."""
        clear = self.y[0] + self.sign * DETECTION_SD * np.hypot(self.sd[0], self.noise[0])
        return float(min(self.x_at(np.array(clear)), self.x[-1]))

    @property
    def usable_top(self) -> float | None:
        """The last x before the interval grows too wide for use. None if it is too wide everywhere."""
        low, high = self.x_interval(self.x)
        width = (high - low) / 2 / (np.abs(self.x) + BLANK_ALLOWANCE * np.ptp(self.x))
        best = int(np.argmin(width))
        too_wide = np.flatnonzero(np.append(width[best:] > WIDEST_USEFUL, True))[0]
        return float(self.x[best + too_wide - 1]) if too_wide else None


def _continued(at: Array, known_at: Array, known: Array) -> Array:
    first, last = np.diff(known)[[0, -1]] / np.diff(known_at)[[0, -1]]
    beyond = first * np.minimum(at - known_at[0], 0) + last * np.maximum(at - known_at[-1], 0)
    result: Array = np.interp(at, known_at, known) + beyond
    return result
