"""Readings as a padded table with a row per calibration, so that all rows are solved at once."""

import numpy as np
from msgspec import Struct

from .arrays import Array, Indices, Mask
from .problem import Readings

# Beyond this many points in a calibration, neighbours are averaged. The curve loses nothing that matters,
# and one huge calibration cannot pad every other row to its size.
MOST_COLUMNS = 120


class Table(Struct, frozen=True):
    """Each row is sorted by x. `count` is how many independent readings a cell stands for: 0 if none."""

    x: Array
    y: Array
    count: Array

    @property
    def used(self) -> Mask:
        return self.count > 0

    @property
    def sizes(self) -> Indices:
        sizes: Indices = self.used.sum(axis=1)
        return sizes

    def spread(self, values: Array) -> Array:
        """Each row's range of `values`: 0 for a row with fewer than two cells."""
        highest = np.max(values, axis=1, where=self.used, initial=-np.inf)
        spread: Array = np.maximum(highest - np.min(values, axis=1, where=self.used, initial=np.inf), 0)
        return spread

    def rows(self, which: Mask | Indices) -> "Table":
        return Table(self.x[which], self.y[which], self.count[which])

    def without(self, cells: Mask) -> "Table":
        return Table(self.x, self.y, np.where(cells, 0.0, self.count))


def tabulate(readings: Readings) -> tuple[Table, Indices]:
    """The table, and each reading's column in it."""
    order = np.lexsort((readings.y, readings.x, readings.calibration))
    row, x, y = readings.calibration[order], readings.x[order], readings.y[order]
    starts_vial = np.ones(x.size, dtype=bool)
    if readings.form == "blanked":
        starts_vial[1:] = (np.diff(row) != 0) | (np.diff(x) != 0)
    first = np.flatnonzero(starts_vial)
    reads = np.diff(first, append=x.size)
    median = (y[first + (reads - 1) // 2] + y[first + reads // 2]) / 2

    vials = np.bincount(row[first], minlength=readings.unit.size)
    rank = np.arange(first.size) - (np.cumsum(vials) - vials)[row[first]]
    column = rank // np.ceil(vials / MOST_COLUMNS).astype(np.intp)[row[first]]
    shape = (vials.size, int(column.max(initial=0)) + 1)
    cell = row[first] * shape[1] + column
    count, sum_x, sum_y = (
        np.bincount(cell, values, shape[0] * shape[1]).reshape(shape)
        for values in (np.ones(first.size), x[first], median)
    )
    columns = np.empty(x.size, dtype=np.intp)
    columns[order] = np.repeat(column, reads)
    return Table(sum_x / np.maximum(count, 1), sum_y / np.maximum(count, 1), count.astype(float)), columns
