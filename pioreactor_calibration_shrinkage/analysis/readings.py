"""From a pool of calibrations to the arrays that the fit takes."""

from collections.abc import Collection
from math import isclose

import numpy as np
from msgspec import Struct

from ..calibrations.devices import (
    device_of,
)
from ..calibrations.pools import Pool
from ..calibrations.record import Calibration
from ..stats.arrays import Array
from ..stats.problem import Readings

SECONDS_PER_DAY = 86400


class Point(Struct, frozen=True):
    """Points of a unit's chosen calibration, as a user names them: all at `x`, or just those at `y`."""

    unit: str
    x: float
    y: float | None = None

    def matches(self, unit: str, x: float, y: float) -> bool:
        return unit == self.unit and isclose(x, self.x) and (self.y is None or isclose(y, self.y))


class Gathered(Struct, frozen=True):
    readings: Readings  # units are numbered as the pool's members
    calibrations: tuple[Calibration, ...]  # as `readings.calibration` numbers them
    positions: tuple[int, ...]  # of each reading in its calibration's points


def gather(pool: Pool, keep: Collection[Point] = (), drop: Collection[Point] = ()) -> Gathered:
    rows = [(unit, c, c is m.source) for unit, m in enumerate(pool.members) for c in (*m.earlier, m.source)]
    points = [
        (row, position, x, y, chosen and _named(keep, calibration.unit, x, y))
        for row, (_, calibration, chosen) in enumerate(rows)
        for position, (x, y) in enumerate(zip(calibration.x, calibration.y, strict=True))
        if not (chosen and _named(drop, calibration.unit, x, y))
    ]
    row, position, x, y, trusted = np.array(points, dtype=float).reshape(-1, 5).T
    readings = Readings(
        x=_without_dust(x),
        y=_without_dust(y),
        calibration=row.astype(np.intp),
        trusted=trusted.astype(bool),
        unit=np.array([unit for unit, _, _ in rows]),
        days=np.array([calibration.created_at.timestamp() / SECONDS_PER_DAY for _, calibration, _ in rows]),
        form=device_of(pool.members[0].source).form,
    )
    return Gathered(readings, tuple(c for _, c, _ in rows), tuple(position.astype(int).tolist()))


def _without_dust(values: Array) -> Array:
    """A spreadsheet's 1e-17 is a zero, and dividing by it would overflow."""
    return np.where(np.abs(values) > 1e-12 * np.abs(values).max(initial=0), values, 0.0)


def _named(points: Collection[Point], unit: str, x: float, y: float) -> bool:
    return bool(points) and any(point.matches(unit, x, y) for point in points)
