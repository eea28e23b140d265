"""The one measure of error: |estimate - truth| / (truth + 5% of the range), in the direction of use."""

import numpy as np
from msgspec import Struct

from ..model import BLANK_ALLOWANCE, Array, Form

MEAN_ABSOLUTE = (2 / np.pi) ** 0.5  # of a standard normal variable
LARGEST_ERROR = 1.0  # where a curve is flat the straight-line error has no bound, but the clamps give it one


def size_of(truth: Array, span: float | None = None) -> Array:
    """What an error is relative to. The allowance gives the blank a finite one."""
    return np.abs(truth) + (BLANK_ALLOWANCE * (np.abs(truth).max() if span is None else span) or 1)


def common_factor(errors: Array, shares: Array) -> float:
    """The error of scale that best explains some errors. `shares` is each one's truth over its size."""
    return float(shares @ errors / (shares @ shares or 1))


class Metric(Struct, frozen=True):
    """A sensor turns y into x, within its range. A pump or a stirrer delivers y."""

    form: Form
    reads_x: bool
    span: float  # of the quantity that is read or delivered

    def truth(self, x: Array, y: Array) -> Array:
        return x if self.reads_x else y

    def size(self, x: Array, y: Array) -> Array:
        return size_of(self.truth(x, y), self.span)

    def misses(self, grid: Array, heights: Array, x: Array, y: Array) -> Array:
        """The signed errors at some points, of a curve that is given by its heights on a grid."""
        if self.reads_x:
            sign = np.sign(heights[-1] - heights[0])
            said = np.interp(sign * y, np.maximum.accumulate(sign * heights), grid)
        else:
            said = x * heights[-1] / grid[-1] if self.form == "proportional" else np.interp(x, grid, heights)
        return (said - self.truth(x, y)) / self.size(x, y)

    def per_signal(self, x: Array, y: Array, slope: Array) -> Array:
        """The error that one unit of signal makes, where a curve has this slope."""
        return 1 / (self.size(x, y) * (np.maximum(np.abs(slope), 1e-100) if self.reads_x else 1))
