"""Readings as a padded table with a row per calibration, so that all rows are solved at once."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .problem import Array, Form, Indices, Mask, Readings

# Beyond this many points in a calibration, neighbours are averaged. The curve loses nothing that matters,
# and one huge calibration cannot pad every other row to its size.
MOST_COLUMNS = 120
REREAD_SD = 8.0  # in median differences between reads of one vial
LEAST_REREAD_MISS = 0.1  # of the vial's signal above the calibration's first
FLICKER = 0.05  # of the whole signal: the most that a lamp's drift explains


class ReadingTable(Struct, frozen=True):
    """Each row is sorted by x. `count` is how many independent readings a cell stands for: 0 if none."""

    x: Array
    y: Array
    count: Array
    trusted: Mask

    @classmethod
    def of(cls, calibrations: Sequence[tuple[Array, Array]], form: Form) -> "ReadingTable":
        x, y = (np.concatenate(each).astype(float) for each in zip(*calibrations, strict=True))
        rows, trusted = np.arange(len(calibrations)), np.zeros(x.size, dtype=bool)
        calibration = np.repeat(rows, [len(each) for each, _ in calibrations])
        return tabulate(
            Readings(
                x=x, y=y, calibration=calibration, trusted=trusted, unit=rows, days=0.0 * rows, form=form
            )
        )[0]

    @classmethod
    def empty(cls, rows: int) -> "ReadingTable":
        zeros = np.zeros((rows, 1))
        return cls(zeros, zeros, zeros, zeros > 0)

    @property
    def used(self) -> Mask:
        return self.count > 0

    @property
    def sizes(self) -> Indices:
        return self.used.sum(axis=1)

    def spread(self, values: Array) -> Array:
        """Each row's range of `values`: 0 for a row with fewer than two cells."""
        highest = np.max(values, axis=1, where=self.used, initial=-np.inf)
        return np.maximum(highest - np.min(values, axis=1, where=self.used, initial=np.inf), 0)

    def rows(self, which: Mask | Indices) -> "ReadingTable":
        return ReadingTable(self.x[which], self.y[which], self.count[which], self.trusted[which])

    def without(self, cells: Mask) -> "ReadingTable":
        return replace(self, count=np.where(cells, 0.0, self.count))


def tabulate(readings: Readings) -> tuple[ReadingTable, Indices]:
    """The table, and each reading's column in it: -1 for a read that its vial's other reads contradict."""
    order = np.lexsort((readings.y, readings.x, readings.calibration))
    starts_cell = np.ones(order.size, dtype=bool)
    if readings.form == "blanked" and order.size:
        order, starts_cell = _vials(readings, order)
    row, x, y = readings.calibration[order], readings.x[order], readings.y[order]
    first, reads, median = _runs(starts_cell, y)

    cells = np.bincount(row[first], minlength=readings.unit.size)
    rank = np.arange(first.size) - (np.cumsum(cells) - cells)[row[first]]
    column = rank // np.ceil(cells / MOST_COLUMNS).astype(np.intp)[row[first]]
    shape = (cells.size, int(column.max(initial=0)) + 1)
    count, sum_x, sum_y = (
        np.bincount(row[first] * shape[1] + column, values, shape[0] * shape[1]).reshape(shape)
        for values in (np.ones(first.size), x[first], median)
    )
    columns, trusted = np.full(readings.x.size, -1), np.zeros(shape, dtype=bool)
    columns[order] = np.repeat(column, reads)
    trusted[readings.calibration[readings.trusted], columns[readings.trusted]] = True
    return ReadingTable(sum_x / count.clip(1), sum_y / count.clip(1), count.astype(float), trusted), columns


def _vials(readings: Readings, order: Indices) -> tuple[Indices, Mask]:
    """The reads that stay, and which of them start a cell. A vial's reads share its error, and so a cell.

    Of reads that disagree, a 0 or a minority goes. Otherwise each gets a cell, and the fit decides.
    """
    row, x, y = readings.calibration[order], readings.x[order], readings.y[order]
    starts = np.append(True, (np.diff(row) != 0) | (np.diff(x) != 0))
    if starts.all():
        return order, starts
    first, reads, median = _runs(starts, y)
    vial = np.cumsum(starts) - 1
    miss, signal = np.abs(y - median[vial]), np.abs(median[vial] - y[np.searchsorted(row, row)])
    usual = np.median(np.diff(y)[~starts[1:]])
    least = LEAST_REREAD_MISS * np.maximum(signal, LEAST_REREAD_MISS * np.median(signal))
    apart = miss > np.maximum(REREAD_SD * usual, np.maximum(least, FLICKER * np.abs(median[vial])))
    outvoted = (2 * np.add.reduceat(apart, first) < reads)[vial]
    dropout = (y == 0) & (np.maximum.reduceat(np.abs(y), first)[vial] > least)
    stays = ~(dropout | (apart & outvoted)) | readings.trusted[order]
    cell = np.cumsum(starts | apart | np.append(False, apart[:-1] & stays[:-1]))
    cell = np.where(apart & stays | ~outvoted, cell, -vial)[stays]
    return order[stays], np.append(True, np.diff(cell) != 0)


def _runs(starts: Mask, y: Array) -> tuple[Indices, Indices, Array]:
    """The start, length and median of each sorted run."""
    first = np.flatnonzero(starts)
    length = np.diff(first, append=y.size)
    return first, length, (y[first + (length - 1) // 2] + y[first + length // 2]) / 2
