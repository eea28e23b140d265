"""Every calibration's scale and linear range, whether or not the fit would pool it."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Indices
from ..changes.linear_range import LinearRange, linear_range
from ..changes.series import Series
from ..fitting.frame import Frame
from ..fitting.group import LEAST_SCALE, Group, own_scales
from ..fitting.posterior import as_newcomers
from ..fitting.scales import UNKNOWN
from ..problem import Readings
from ..table import Table, tabulate


class Timeline(Struct, frozen=True):
    series: Series
    rows: Indices  # the calibration that each of its rows is
    units: Indices  # the unit that each of its units is
    table: Table  # the readings of its rows, in the frame's units, without the slips that the fit found


def timeline(readings: Readings, group: Group) -> Timeline:
    """The group's rows keep the values that the fit used. A row that tells no scale is left out."""
    table = group.cohort.frame.scaled(tabulate(readings)[0])
    value, variance = np.zeros((2, readings.unit.size))
    known = np.ones(readings.unit.size, dtype=bool)
    value[group.rows], variance[group.rows] = group.series.value, group.series.variance
    table.count[group.rows] = group.cohort.table.count
    if (others := np.setdiff1d(np.arange(readings.unit.size), group.rows)).size:
        part = table.rows(others)
        cohort = replace(group.cohort, table=part, solution=as_newcomers(part, group.cohort.solution))
        own = own_scales(cohort, group.gauge)
        level = np.maximum(own.value, LEAST_SCALE)
        # A dead sensor's scale is near zero, where a small error would be a huge one in log terms.
        value[others], variance[others] = np.log(level), own.variance / np.maximum(level, 1) ** 2
        known[others] = (own.variance < UNKNOWN) & (part.used & (part.x != 0)).any(axis=1)
    rows = np.flatnonzero(known & np.isfinite(value + variance + (table.y**2).sum(axis=1)))
    units, position = np.unique(readings.unit[rows], return_inverse=True)
    return Timeline(
        Series(position, readings.days[rows], value[rows], variance[rows]), rows, units, table.rows(rows)
    )


def linear_ranges(line: Timeline, group: Group) -> list[LinearRange]:
    """Of each unit's last calibration, in the user's units, against the cluster's noise."""
    frame, table = group.cohort.frame, line.table.rows(line.series.last)
    noise = np.sqrt(group.cohort.solution.typical_noise(table.x) / np.maximum(table.count, 1))
    return [
        _unscaled(linear_range(x[used], y[used], sd[used]), frame)
        for x, y, sd, used in zip(table.x, table.y, noise, table.used, strict=True)
    ]


def _unscaled(found: LinearRange, frame: Frame) -> LinearRange:
    return LinearRange(
        found.verdict,
        end=found.end and found.end * frame.x_unit,
        beyond=found.beyond and found.beyond * frame.x_unit,
        slope=found.slope and found.slope * frame.y_unit / frame.x_unit,
        intercept=found.intercept and found.intercept * frame.y_unit,
    )
