"""The calibrations of a cluster over time, as one number each."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

LEAST_VARIANCE = 1e-8  # no calibration is better than 0.01%, even if its points lie exactly on a line
LONGEST_GAP = 730.0  # days. A longer one is a wrong date or a spell on the shelf, and says nothing of wear


class Series(Struct, frozen=True, dict=True):
    """One row per calibration, sorted by unit and then by time. An undated row stays where it is put."""

    unit: Indices  # 0..U-1, every unit present
    days: Array  # from any origin; NaN where the date is unknown
    value: Array  # log of the calibration's own scale, relative to the cluster's curve
    variance: Array  # of `value`, from the calibration's points alone

    def __post_init__(self) -> None:
        columns = (self.unit, self.days, self.value, self.variance)
        if not self.unit.size or any(column.shape != (self.unit.size,) for column in columns):
            raise ValueError("A series needs at least one calibration, and four columns of one length.")
        if not np.isfinite(columns[2:]).all() or np.isinf(self.days).any() or (self.variance < 0).any():
            raise ValueError("A series needs finite numbers, and variances that are not negative.")
        if self.unit[0] != 0 or (np.diff(self.unit) != ~self.is_repeat[1:]).any():
            raise ValueError("A series must be sorted by unit, numbered from 0 with none missing.")
        if (self._dated_gaps[0] < 0).any():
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
        return np.append(False, self.unit[1:] == self.unit[:-1])

    @cached_property
    def _dated_gaps(self) -> tuple[Array, Indices]:
        """The days from each dated row to its unit's next, and how many rows on that is."""
        rows = np.flatnonzero(~np.isnan(self.days))
        same_unit = np.diff(self.unit[rows]) == 0
        return np.diff(self.days[rows])[same_unit], np.diff(rows)[same_unit]

    @cached_property
    def interval(self) -> float:
        """The mean days between calibrations, the model's unit of time. 0 if the dates say nothing."""
        days, rows = self._dated_gaps
        return float(days[days <= LONGEST_GAP].sum() / max(1, rows[days <= LONGEST_GAP].sum()))

    @cached_property
    def dates(self) -> Array:
        """`days`, with undated rows spaced evenly. Without any interval, the order is the only clock."""
        if not self.interval:
            return np.arange(self.unit.size, dtype=np.float64) - self.last[self.unit]
        dates, latest = self.days.copy(), np.nanmax(self.days)
        for unit in set(self.unit[np.isnan(dates)].tolist()):
            days = dates[self.first[unit] : self.last[unit] + 1]
            even, known = self.interval * np.arange(1 - days.size, 1), ~np.isnan(days)
            offset = np.interp(even, even[known], (days - even)[known]) if known.any() else latest
            days[~known] = (even + offset)[~known]
        return dates

    @cached_property
    def time(self) -> Array:
        """A clock that counts intervals. Only its differences within a unit mean anything."""
        gaps, interval = np.append(0.0, np.diff(self.dates)), self.interval or 1.0
        return np.cumsum(np.where(gaps > LONGEST_GAP, 1.0, gaps / interval) * self.is_repeat)

    def noise(self, operator_error: Array | float = 0.0) -> Array:
        """Each value's variance about the unit's true level. The error may be given per unit."""
        error = np.broadcast_to(operator_error, self.counts.shape)[self.unit]
        return np.maximum(self.variance, LEAST_VARIANCE) + error**2
