"""What the checks of a fit start from, and the refits that they share."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..model import Array, FittedCurve, Indices, Mask, PoolFit, Unfittable, fit_pool
from ..pooling.fitted_pool import FittedPool
from ..pooling.metric import LARGEST_ERROR, Metric

MOST_LEFT_OUT_SINGLY = 12  # units. Beyond this a refit per unit is slow, and hardly differs from a group's
MUCH_OF_THE_SHAPE = 0.3
PROBE_SHARES = (np.arange(12) + 0.5) / 12  # of a grid: at its very ends the clamps hide any error

Progress = Callable[[int, int], None]  # steps done, and steps in all
Item = TypeVar("Item")


class Subject(Struct, frozen=True, dict=True):
    """A fitted pool, with what several checks need worked out once."""

    fitted: FittedPool

    @property
    def model(self) -> PoolFit:
        return self.fitted.model

    @cached_property
    def metric(self) -> Metric:
        curve, words = self.model.whole.average, self.fitted.words
        return Metric(words.form, words.reads_x, float(np.ptp(curve.x if words.reads_x else curve.y)))

    @cached_property
    def unit_of(self) -> Indices:
        """Each reading's unit."""
        return self.model.readings.unit[self.model.readings.calibration]

    @cached_property
    def own(self) -> dict[int, Indices]:
        """The readings of each unit's chosen calibration, without slips and what lies past the turn."""
        readings = self.model.readings
        rows = np.flatnonzero(self.model.kept & readings.is_last[readings.calibration])
        rows = rows[readings.x[rows] != 0] if readings.form == "proportional" else rows
        units, starts = np.unique(self.unit_of[rows], return_index=True)
        return dict(zip(units.tolist(), np.split(rows, starts[1:]), strict=False))

    def points(self, rows: Indices) -> tuple[Array, Array]:
        return self.model.readings.x[rows], self.model.readings.y[rows]

    def misses(self, curve: FittedCurve, rows: Indices) -> Array:
        return self.metric.misses(curve.x, curve.y, *self.points(rows))

    def errors_from(self, curve: FittedCurve, x: Array, *signals: Array) -> list[Array]:
        """The errors that some amounts of signal, given on the curve's grid, make at x."""
        slope = np.interp(x, (curve.x[1:] + curve.x[:-1]) / 2, np.diff(curve.y) / np.diff(curve.x))
        weight = self.metric.per_signal(x, np.interp(x, curve.x, curve.y), slope)
        return [np.minimum(weight * np.interp(x, curve.x, each), LARGEST_ERROR) for each in signals]

    def operator_error(self, unit: int | None) -> float:
        """How far the unit's whole calibration may be off: as stated, or as the repeats show."""
        stated, usual = self.model.settings.unit_operator_errors, self.model.whole.operator_error
        return usual if unit is None else stated.get(unit, usual)

    def refit(self, keep: Mask | None = None, **settings: Any) -> PoolFit | None:
        """None if those readings define no curve."""
        keep = self.model.offered if keep is None else keep
        key = np.packbits(keep).tobytes(), *settings.items()
        if key not in self._refits:
            # Another λ_A is quickest from a fit to the same readings.
            start = self.refit(keep, lambda_a=0.0) if settings.get("lambda_a") else self.model
            if "lambda_a" in settings:  # as with the option, which stands in for an operator's error
                settings |= {"operator_error": None, "unit_operator_errors": {}}
            try:
                self._refits[key] = start and start.refit(keep, replace(self.model.settings, **settings))
            except (Unfittable, np.linalg.LinAlgError):
                self._refits[key] = None
        return self._refits[key]

    def without(self, units: Sequence[int]) -> PoolFit | None:
        """A refit sets out from this fit's shape. Where these units told much of it, it starts afresh."""
        keep = ~np.isin(self.unit_of, units)
        if sum(self.shape_told[unit] for unit in units) <= MUCH_OF_THE_SHAPE * sum(self.shape_told.values()):
            return self.refit(keep)
        try:
            return fit_pool(self.model.readings.only(keep), self.model.settings, fewest_units=1)
        except Unfittable:
            return None

    @cached_property
    def shape_told(self) -> dict[int, int]:
        """Each unit's standards beyond the two that its own offset and scale take up."""
        return {unit: max(np.unique(self.points(rows)[0]).size - 2, 0) for unit, rows in self.own.items()}

    @cached_property
    def _refits(self) -> dict[object, PoolFit | None]:
        return {}


def probes_on(grid: Array) -> Array:
    """Places to judge a curve at. They are closer where the points of `grid` are."""
    return np.interp(PROBE_SHARES * (grid.size - 1), np.arange(grid.size), grid)


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """At most that many, from the first to the last."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(len(items), most))]


class Steps:
    """Counts the items of several loops towards one total."""

    def __init__(self, progress: Progress | None = None, total: int = 0) -> None:
        self.progress, self.total, self.done = progress, total, 0

    def __call__(self, items: Sequence[Item]) -> Iterator[Item]:
        for item in items:
            if self.progress:
                self.progress(self.done, self.total)
            yield item
            self.done += 1
