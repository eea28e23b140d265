"""The unknowns of the model, shared and of each calibration, and the model made linear about them."""

from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from .frame import Frame
from .problem import Array, Indices, Mask
from .shapes import Shape
from .table import ReadingTable
from .terms import (
    ABOVE_BLANK,
    BEND,
    LEAST_GAIN,
    NOISE,
    SOURCE_OF_TERM,
    VIALS,
    bends_at,
    multiples_of_p,
    terms_at,
)

OFF_SD = 1.0  # of the relative error of a standard that is off
LEAST_LEVER = 0.15  # of the mean slope: where p is flat, what all units share is still put down to the vial


class Shared(Struct, frozen=True, kw_only=True, dict=True):
    """What the units have in common."""

    frame: Frame
    shape: Shape
    coefficients: Array
    standards: Array  # the x of each vial that has an error of its own
    vial_errors: Array
    off: Mask  # the vials whose labels count for nothing
    variances: Array  # one per source in `terms.SOURCES`; 0 where pinned
    mixing: Array  # (terms, terms): makes the effects correlated
    scale_sd: float | None = None  # replaces the spread of A_i where λ_A is stated

    @cached_property
    def prior_sd(self) -> Array:
        return np.append(
            np.ones(self.coefficients.size), np.where(self.off, OFF_SD, self.variances[VIALS] ** 0.5)
        )

    @cached_property
    def vial_sizes(self) -> Array:
        """What each vial's error is relative to: its label, and for the blank the first standard's."""
        return np.maximum(np.abs(self.standards), np.diff(self.standards[:2]).sum() or 1)

    def lever(self, x: Array, slope: Array) -> Array:
        """How far the signal moves with a vial's content. The blank's moves at the mean slope at least."""
        return np.maximum(slope, np.where(x == self.frame.low, 1, LEAST_LEVER))

    def gauges(self, rows: "Rows") -> Array:
        """Each row's A_i - 1 is these times its effects."""
        dead, typical = self.gauge
        return dead + multiples_of_p(self.frame, rows.effects) * (typical - dead)

    @cached_property
    def gauge(self) -> Array:
        """The scale in each term, at gains of 0 and 1: its regression on p, both taken from the blank."""
        frame, count = self.frame, len(self.mixing)
        value, slope = self.curve(frame.grid)
        from_blank = count > ABOVE_BLANK and frame.form == "blanked"
        signal, rate = frame.signal(value)
        rise = (signal - from_blank * signal[0]) * np.sign(frame.y_unit)
        weights = rise / (rise @ rise)
        weights[0] -= from_blank * weights.sum()
        weights = np.full(rise.size, frame.y_unit / rise.size) if frame.is_wide_log else weights * rate
        bends = Design.at(frame.grid, self).bends
        return weights @ terms_at(frame, frame.grid, value, slope, bends, np.array([[0.0], [1.0]]))[0]

    def curve(self, x: Array) -> tuple[Array, Array]:
        """p, and its slope."""
        values, slopes = self.shape.basis(self.frame.position(x))
        return values @ self.coefficients, slopes @ self.coefficients

    @cached_property
    def term_root(self) -> Array:
        """A root of the covariance of a typical unit's effects."""
        return np.sqrt(self.variances[SOURCE_OF_TERM[: len(self.mixing)]])[:, None] * self.mixing


class Rows(Struct, frozen=True):
    """What is particular to each calibration."""

    effects: Array  # (rows, terms)
    noisiness: Array  # its multiple of the cluster's noise variance
    oddness: Array  # its multiple of the cluster's variance in shape
    remoteness: Array  # and of that in scale and offset: 1, unless it lies far out
    operator_mean: Array
    operator_sd: Array
    slips: Mask  # (rows, points)

    @classmethod
    def typical(cls, table: ReadingTable, terms: int, operator_sd: Array) -> "Rows":
        ones, effects = np.ones(len(table.x)), np.zeros((len(table.x), terms))
        return cls(effects, ones, ones, ones, 0 * ones, operator_sd, np.zeros_like(table.used))

    def take(self, which: Indices) -> "Rows":
        return Rows(*(values[which] for values in astuple(self)))


class Design(Struct, frozen=True):
    """All that depends on x and the shape alone. `x` is (rows, points), or one row for all."""

    x: Array
    values: Array  # of the polynomials
    slopes: Array
    bends: Array
    vials: Array  # (rows, points, standards): how far x moves per unit of each vial's error

    @classmethod
    def at(cls, x: Array, shared: Shared, *, vials: bool = True) -> "Design":
        bends = bends_at(shared.frame, x)[..., : max(len(shared.mixing) - BEND, 0)]
        moves = (x[..., None] == shared.standards) * shared.vial_sizes * vials
        return cls(x, *shared.shape.basis(shared.frame.position(x)), bends, moves)


class Linearised(Struct, frozen=True):
    """The model about the present guess: the signal is `base + columns·shared + terms·effects`."""

    base: Array
    columns: Array  # (rows, points, coefficients and vials)
    terms: Array  # (rows, points, terms)
    noise: Array  # (rows, points, sources): the variance of one reading, by source
    slope: Array
    shared_value: Array  # of p, at what the vials really hold

    @classmethod
    def about(cls, design: Design, shared: Shared, rows: Rows) -> "Linearised":
        frame, slope = shared.frame, design.slopes @ shared.coefficients
        lever = shared.lever(design.x, slope)
        value = design.values @ shared.coefficients + lever * (design.vials @ shared.vial_errors)
        scale = multiples_of_p(frame, rows.effects)
        gain = np.maximum(scale, LEAST_GAIN)
        columns = scale[..., None] * np.concatenate([design.values, design.vials * lever[..., None]], axis=2)
        terms, noise = terms_at(frame, design.x, value, slope, design.bends, gain)
        noise = noise * (shared.variances[NOISE] * rows.noisiness[:, None, None])
        return cls((1 - scale) * value, columns, terms, noise, gain * slope, value)
