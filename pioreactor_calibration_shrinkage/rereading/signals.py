"""From a batch's cells to each photodiode's readings, and from those back to the raw signal."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import IO, NamedTuple

import numpy as np

from ..calibrations.limits import MAX_UNITS, check_limit
from ..calibrations.record import Calibration
from ..model.problem import Array, Indices, Mask
from ..pooling.curve import Curve
from ..tables.values import Column, read_dates, read_numbers
from .experiments import TIME, UNIT, VALUE, Batch, Blanks

_NEXT_READING_S = 60  # the host reads every 5 s by default
_CLEARLY = 4  # times nearer to the last calibrated value than to its signal
_AT_THE_END = 1e-6  # of a calibration's range: a spreadsheet may have rounded the value


class Sensor(NamedTuple):
    """One photodiode in one experiment. What the rows do not say is empty."""

    experiment: str
    unit: str
    channel: str
    angle: str


def sensors_in(batch: Batch) -> Iterator[tuple[Sensor, Indices]]:
    """Each with the places of its rows."""
    empty = [""] * len(batch.columns[UNIT])
    cells = (batch.columns.get(name, empty) for name in ("experiment", UNIT, "channel", "angle"))
    numbers: dict[tuple[object, ...], int] = defaultdict(count().__next__)
    owners = np.fromiter(map(numbers.__getitem__, zip(*cells, strict=True)), np.int16)
    check_limit(len(numbers), MAX_UNITS, "photodiodes in one experiment")
    groups = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])
    for key, rows in zip(numbers, groups, strict=True):
        experiment, unit, *wiring = (" ".join(str(cell or "").split()) for cell in key)
        yield Sensor(experiment, unit, *(each.replace(",", ".").partition(".")[0] for each in wiring)), rows


def times_and_values(batch: Batch) -> tuple[Array, Array]:
    """Seconds since 1970, and NaN for an empty cell. The host's own spelling takes the quick way."""
    try:
        with warnings.catch_warnings(action="ignore"):  # that it has turned an offset into UTC
            datetime.strptime(batch.columns[TIME][0][:10], "%Y-%m-%d")  # numpy takes any number for a year
            moments = np.array([cell.removesuffix("Z") for cell in batch.columns[TIME]], "datetime64[us]")
        times = (moments - np.datetime64("1970")) / np.timedelta64(1, "s")
    except (ValueError, TypeError, AttributeError):
        dates = read_dates(_column(batch, TIME))
        times = np.array([each.timestamp() if each else np.nan for each in dates])
    try:
        values = np.array([None if cell == "" else cell for cell in batch.columns[VALUE]], float)
    except ValueError:
        values = np.array(read_numbers(_column(batch, VALUE), batch.separator), float)
    return times, np.where(np.isfinite(values), values, np.nan)


def _column(batch: Batch, title: str) -> Column:
    cells = ["" if cell is None else str(cell).strip() for cell in batch.columns[title]]
    return Column(title, cells, range(batch.first_row, batch.first_row + len(cells)))


class RawSignals:
    """The signals behind the calibrated readings. They wait in a file, so the tables' order is free."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        # For each piece of the file: its first and last time, its offset and its size.
        self._pieces: dict[tuple[str, ...], Array] = defaultdict(lambda: np.empty((0, 4)))
        self._last: dict[Sensor, tuple[float, float, float]] = {}
        self.unmatched = 0

    def add(self, batch: Batch) -> None:
        pairs = np.column_stack(times_and_values(batch))
        for sensor, rows in sensors_in(batch):
            own = pairs[rows]
            span = np.fmin.reduce(own[:, 0]), np.fmax.reduce(own[:, 0])
            piece = (*span, self._file.tell(), own.nbytes)
            self._pieces[sensor[:3]] = np.vstack([self._pieces[sensor[:3]], piece])
            self._file.write(own.tobytes())
            self.unmatched += rows.size

    def behind(self, sensor: Sensor, times: Array, values: Array) -> Array:
        """A reading with no raw signal beside it is raw itself, unless that signal was lost: then NaN."""
        start, end = np.fmin.reduce(times), np.fmax.reduce(times)
        parts = [np.array([np.inf, np.nan]).tobytes()]
        pieces = self._pieces[sensor[:3]]
        overlapping = pieces[(pieces[:, 1] >= start) & (pieces[:, 0] <= end)]
        for offset, size in overlapping[:, 2:].astype(np.int64).tolist():
            self._file.seek(offset)
            parts.append(self._file.read(size))
        known, raw = np.frombuffer(b"".join(parts)).reshape(-1, 2).T
        order = np.argsort(known, kind="stable")
        nearest = order[np.minimum(np.searchsorted(known[order], times), order.size - 1)]
        is_paired = known[nearest] == times
        self.unmatched -= int(is_paired.sum())
        signals = np.where(is_paired, raw[nearest], np.where(np.isnan(times), np.nan, values))
        self._mark_lost(sensor, times, values, signals, is_paired)
        return signals

    def _mark_lost(
        self, sensor: Sensor, times: Array, values: Array, signals: Array, is_paired: Mask
    ) -> None:
        """A message can be lost, and the host exports one table after the other while readings go on.

        Then the values carry on from the calibrated ones. When a calibration is switched off, they jump.
        """
        edges = np.flatnonzero(np.diff(~is_paired, prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            if start:
                self._last[sensor] = times[start - 1], values[start - 1], signals[start - 1]
            time, value, signal = self._last.get(sensor, (np.nan,) * 3)
            is_alike = _CLEARLY * abs(values[start] - value) < abs(values[start] - signal)
            if 0 <= times[start] - time <= _NEXT_READING_S and (is_alike or np.isnan(signal)):
                signals[start:stop] = np.nan
        self._last[sensor] = times[-1], values[-1], signals[-1]


def subtracted(blanks: Blanks, sensor: Sensor, times: Array) -> Array:
    """The OD blank that the host took off the signal at each time."""
    changes = blanks.get(sensor.unit, [])
    volts = np.array([0.0, *(each.get(sensor.channel, 0.0) for _, each in changes)])
    return volts[np.searchsorted([since for since, _ in changes], times, side="right")]


def signals_under(old: Calibration, values: Array) -> Array:
    """NaN at the ends of the range: the host gives those for every signal beyond them too."""
    low, high = (min(old.x), max(old.x)) if old.x else (0.0, np.inf)
    margin = _AT_THE_END * (high - low if old.x else 1)
    is_known = (values > low + margin) & (values < high - margin)
    for extreme in (np.argmin, np.argmax) if old.x else ():  # the dimmest point need not be the lowest OD
        is_known &= abs(values - old.x[extreme(old.y)]) > margin
    return np.where(is_known, Curve(old).signal(values), np.nan)
