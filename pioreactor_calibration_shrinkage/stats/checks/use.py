"""Errors in the direction of use: |estimate - truth| / (truth + 5% of the range)."""

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices
from ..fitting.group import Group
from ..fitting.model import BLANK_ALLOWANCE

MEAN_ABSOLUTE = (2 / np.pi) ** 0.5  # of a standard normal variable
PROBES = 12
PROBE_SHARES = (np.arange(PROBES) + 0.5) / PROBES  # of the grid: at its very ends the clamps hide any error


class Use(Struct, frozen=True):
    """Curves come as values on a grid, which is their last axis. The other axes broadcast with x and y."""

    reads_x: bool  # a sensor turns y into x, within its range. A pump or a stirrer delivers y, without bounds
    span: float  # of the quantity that is read or delivered

    def truth(self, x: Array, y: Array) -> Array:
        return x if self.reads_x else y

    def estimate(self, grid: Array, curves: Array, x: Array, y: Array) -> Array:
        return _read(grid, curves, y) if self.reads_x else _tangent(grid, curves, x)[0]

    def relative(self, difference: Array, truth: Array) -> Array:
        return difference / (np.abs(truth) + BLANK_ALLOWANCE * self.span)

    def misses(self, grid: Array, curves: Array, x: Array, y: Array) -> Array:
        """Signed, and as fractions."""
        truth = self.truth(x, y)
        return self.relative(self.estimate(grid, curves, x, y) - truth, truth)

    def per_signal(self, grid: Array, curves: Array, x: Array) -> Array:
        """The error that one unit of signal makes at x."""
        height, slope = _tangent(grid, curves, x)
        rate = 1 / np.maximum(np.abs(slope), 1e-100) if self.reads_x else np.ones_like(height)
        return self.relative(rate, self.truth(x, height))


def use_of(group: Group, reads_x: bool) -> Use:
    return Use(reads_x, float(np.ptp(grid_of(group) if reads_x else group.shared_curve)))


def grid_of(group: Group) -> Array:
    """In the user's units."""
    return group.grid.x * group.cohort.frame.x_unit


def probes_on(grid: Array) -> Array:
    """Places to judge a curve at. They are closer where the points of `grid` are."""
    return np.interp(PROBE_SHARES * (grid.size - 1), np.arange(grid.size), grid)


def _read(grid: Array, curves: Array, signal: Array) -> Array:
    """As the host: the lowest x that gives the signal, else the end whose signal is nearer."""
    above = curves - signal[..., None]
    crosses = np.diff(above > 0)
    step = crosses.argmax(axis=-1)[..., None]
    (left, right), (before, after) = _pair(grid, step), _pair(above, step)
    found = crosses.any(axis=-1)
    inside = left + (right - left) * before / np.where(found, before - after, 1)
    end = np.where(np.abs(above[..., 0]) < np.abs(above[..., -1]), grid[..., 0], grid[..., -1])
    return np.where(found, inside, end)


def _tangent(grid: Array, curves: Array, x: Array) -> tuple[Array, Array]:
    """The height and the slope at x. Beyond the grid the curve continues straight."""
    step = (grid[..., 1:-1] <= x[..., None]).sum(axis=-1, keepdims=True)
    step = np.broadcast_to(step, np.broadcast_shapes(step.shape, (*curves.shape[:-1], 1)))
    (left, right), (before, after) = _pair(grid, step), _pair(curves, step)
    slope = (after - before) / (right - left)
    return before + slope * (x - left), slope


def _pair(values: Array, step: Indices) -> tuple[Array, Array]:
    values = np.broadcast_to(values, (*step.shape[:-1], values.shape[-1]))
    ends = np.take_along_axis(values, step + np.arange(2), axis=-1)
    return ends[..., 0], ends[..., 1]
