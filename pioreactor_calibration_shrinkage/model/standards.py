"""The errors of the standards that several units read."""

import numpy as np
from msgspec import Struct

from .learning import Solution
from .solver import squares


class Standard(Struct, frozen=True, kw_only=True):
    x: float  # its label
    fits_x: float  # what the units read it as
    error: float  # relative to the label, or for the blank to the first standard
    sd: float  # of `error`
    off: bool  # so far out that its label is ignored


def standards_of(solution: Solution) -> tuple[Standard, ...]:
    shared, frame = solution.shared, solution.shared.frame
    labels, moves = shared.standards, shared.vial_sizes * shared.vial_errors
    sds = (np.sqrt(squares(solution.sweep.root)) * shared.prior_sd)[shared.coefficients.size :]
    # The fit takes a vial's error to first order. What it reads as comes from the curve itself.
    values, slopes = shared.curve(labels)
    signal, curve = (
        values + shared.lever(labels, slopes) * moves,
        np.maximum.accumulate(shared.curve(frame.grid)[0]),
    )
    fits = np.where(
        (signal > curve[0]) & (signal < curve[-1]), np.interp(signal, curve, frame.grid), labels + moves
    )
    columns = (
        labels * frame.x_unit,
        fits * frame.x_unit,
        (fits - labels) / shared.vial_sizes,
        sds,
        shared.off & (labels <= frame.top),
    )
    readers = solution.design.vials[solution.table.used].astype(bool).sum(axis=0)
    return tuple(
        Standard(x=x, fits_x=fits_x, error=error, sd=sd, off=off)
        for x, fits_x, error, sd, off in zip(*(each[readers > 1].tolist() for each in columns), strict=True)
    )
