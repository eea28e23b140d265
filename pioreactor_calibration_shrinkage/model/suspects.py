"""The shared standards' errors, and the readings that were left out, each named after its likely slip."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct

from .curve import FittedCurve
from .learning import Solution
from .problem import Array, Indices, Mask, Readings
from .solver import squares

Kind = Literal[
    "decimal",
    "swap",  # of two vials, one of which may be the blank
    "stray",  # a bubble, or a misreading
    "bright_blank",
    "dropout",  # a read of 0
    "reread",  # one read of a vial that disagrees with its other reads
    "standard",  # off on every unit
    "past_turn",
]

FITS_SD = 3.0


class Suspect(Struct, frozen=True, kw_only=True):
    kind: Kind
    unit: int
    readings: tuple[int, ...]
    x: tuple[float, ...]  # the standard, or the two that were swapped
    y: float  # the signal at the first
    fits_x: float  # what that signal reads on the unit's curve; for a decimal, the x that was meant
    fits_y: float  # what the curve expects there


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


def suspects_in(
    readings: Readings, own: Indices, slipped: Mask, curve: FittedCurve, off: list[Standard]
) -> Iterator[Suspect]:
    """`own` are the readings of one calibration, and `slipped` marks those of them that the fit left out."""
    x, y, unit = readings.x[own], readings.y[own], int(readings.unit[readings.calibration[own[0]]])
    vials = readings.form == "blanked"

    def suspect(kind: Kind, *parts: Mask, fits_x: float | None = None) -> Suspect:
        label, signal = x[parts[0]][0], np.asarray(np.median(y[parts[0]]))
        return Suspect(
            kind=kind,
            unit=unit,
            readings=tuple(own[np.any(parts, axis=0)].tolist()),
            x=tuple(float(x[part][0]) for part in parts),
            y=float(signal),
            fits_x=float(curve.x_at(signal)) if fits_x is None else fits_x,
            fits_y=float(curve.y_at(label)),
        )

    def fits(label: Array, part: Mask) -> bool:
        sd = np.interp(label, curve.x, np.sqrt(curve.sd**2 + curve.noise**2 + curve.vial**2))
        inside = readings.form == "proportional" or label < curve.x[-1] + np.ptp(curve.x) / 10
        return bool(inside and abs(np.median(y[part]) - curve.y_at(label)) < FITS_SD * sd)

    beyond = (x > curve.x[-1] + 1e-9 * np.ptp(curve.x)) & (readings.form != "proportional")
    for standard in off:
        if (part := np.isclose(x, standard.x, rtol=1e-9, atol=0) & ~beyond).any():
            slipped = slipped & ~part
            yield suspect("standard", part)
    dropouts = slipped & (y == 0) & ~beyond
    yield from (suspect("dropout", dropouts & (x == label)) for label in np.unique(x[dropouts]))
    parts = [part for label in np.unique(x[slipped]) if (part := slipped & ~dropouts & (x == label)).any()]
    while parts:
        part = parts.pop()
        label = x[part][0]
        partner = next(
            (i for i, other in enumerate(parts) if fits(label, other) and fits(x[other][0], part)), None
        )
        meant = [label * factor for factor in (0.1, 10) if label and fits(label * factor, part)]
        if partner is not None:
            yield suspect("swap", parts.pop(partner), part)
        elif vials and (~slipped & (x == label)).any():
            yield suspect("reread", part)
        elif meant:
            yield suspect("decimal", part, fits_x=float(meant[0]))
        elif beyond[part].any():
            continue
        elif vials and label == 0 and curve.sign * (y[part][0] - curve.y[0]) > 0:
            yield suspect("bright_blank", part)
        else:
            yield suspect("stray", part)
        beyond &= ~part
    if beyond.any():
        yield suspect("past_turn", *(x == label for label in np.unique(x[beyond])))
