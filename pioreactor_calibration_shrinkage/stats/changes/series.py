"""The calibrations of a cluster over time, as one number each."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices, Mask

# No calibration is better than 0.01%. Points that lie exactly on a line must not get infinite weight.
LEAST_VARIANCE = 1e-8


class Series(Struct, frozen=True, dict=True):
    """One row per calibration, sorted by unit and then by time."""

    unit: Indices  # 0..U-1, every unit present
    days: Array  # from any origin
    value: Array  # log of the calibration's own scale, relative to the cluster's curve
    variance: Array  # of `value`, from the calibration's points alone

    def __post_init__(self) -> None:
        columns = (self.unit, self.days, self.value, self.variance)
        if not self.unit.size or any(column.shape != (self.unit.size,) for column in columns):
            raise ValueError("A series needs at least one calibration, and four columns of one length.")
        if not all(np.isfinite(column).all() for column in columns) or (self.variance < 0).any():
            raise ValueError("A series needs finite numbers, and variances that are not negative.")
        if self.unit[0] != 0 or not np.isin(np.diff(self.unit), (0, 1)).all():
            raise ValueError("A series must be sorted by unit, numbered from 0 with none missing.")
        if (self.gaps < 0).any():
            raise ValueError("Each unit's calibrations must be sorted by time.")

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.unit)

    @cached_property
    def last(self) -> Indices:
        """Each unit's last row."""
        return np.cumsum(self.counts) - 1

    @cached_property
    def first(self) -> Indices:
        """Each unit's first row."""
        return self.last - self.counts + 1

    @cached_property
    def is_repeat(self) -> Mask:
        """Whether the row's unit has an earlier calibration."""
        repeats: Mask = np.diff(self.unit, prepend=-1) == 0
        return repeats

    @cached_property
    def gaps(self) -> Array:
        """Days since the unit's previous calibration, and 0 for its first."""
        return np.where(self.is_repeat, np.diff(self.days, prepend=0.0), 0.0)

    @cached_property
    def interval(self) -> float:
        """The mean gap in days, which is the unit of time of the model. 0 if the dates say nothing."""
        return float(self.gaps.sum()) / max(1, int(self.is_repeat.sum()))

    @cached_property
    def elapsed(self) -> Array:
        """`gaps` in intervals. Where the dates are all alike, the order is the only clock there is."""
        interval = self.interval
        return self.gaps / interval if interval else self.is_repeat.astype(np.float64)

    def noise(self, operator_error: float = 0.0) -> Array:
        """Each value's variance about the unit's true level."""
        noise: Array = np.maximum(self.variance, LEAST_VARIANCE) + operator_error**2
        return noise
