"""The readings that a fit left out or doubts, traced back to the input."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices, Mask
from ..problem import Readings
from ..table import Table
from .curve import FittedCurve
from .group import Group

Kind = Literal[
    "decimal",
    "swap",
    "stray",  # a bubble, or a misreading
    "bright_blank",
    "reread",  # one read of a vial that disagrees with its other reads
    "standard",  # off on every unit
    "past_turn",
]

REREAD_SD = 5.0
LEAST_REREAD_SD = 0.03  # of the signal above the blank: re-reads scatter more than a vial's median does
FITS_SD = 2.5


class Suspect(Struct, frozen=True, kw_only=True):
    kind: Kind
    unit: int
    readings: tuple[int, ...]
    x: tuple[float, ...]  # the standard, or the two that were swapped
    y: float  # the signal at the first
    fits_x: float  # what that signal reads on the unit's curve; for a decimal, the x that was meant
    fits_y: float  # what the curve expects there
    dropped: bool = True


def suspects_in(
    readings: Readings, raw: Table, columns: Indices, group: Group, row: int, curve: FittedCurve
) -> Iterator[Suspect]:
    """Those of one of the group's rows, which `curve` was fitted to."""
    cohort, calibration = group.cohort, group.rows[row]
    x, y, used = raw.x[calibration], raw.y[calibration], raw.used[calibration]
    own = np.flatnonzero(readings.calibration == calibration)
    unexplained = used.copy()

    def suspect(kind: Kind, cells: list[int], fits_x: float | None = None, dropped: bool = True) -> Suspect:
        unexplained[cells] = False
        return Suspect(
            kind=kind,
            unit=int(readings.unit[calibration]),
            readings=tuple(own[np.isin(columns[own], cells)].tolist()),
            x=tuple(x[cells].tolist()),
            y=float(y[cells[0]]),
            fits_x=float(curve.x_at(y[cells[0]])) if fits_x is None else fits_x,
            fits_y=float(curve.y_at(x[cells[0]])),
            dropped=dropped,
        )

    for blunder in (blunder for blunder in cohort.blunders if blunder.row == row):
        cells = list(blunder.columns)
        if blunder.slip == "decimal":
            yield suspect("decimal", cells, float(x[cells[0]] * blunder.factor))
        elif (
            blunder.slip == "stray"
            and readings.form == "blanked"
            and x[cells[0]] == 0
            and curve.sign * (y[0] - y[1]) > 0
        ):
            yield suspect("bright_blank", cells)
        else:
            yield suspect(blunder.slip, cells)
    for off in cohort.off_standards:
        if cells := np.flatnonzero(unexplained & (x / cohort.frame.x_unit == off)).tolist():
            yield suspect("standard", cells, dropped=not cohort.table.used[row, cells[0]])
    if readings.form == "proportional":
        return
    beyond = np.flatnonzero(unexplained & (x > curve.x[-1] * (1 + 1e-9))).tolist()
    if len(beyond) == 1 and not cohort.frame.turned and _fits(curve, x[beyond] / 10, y[beyond]).all():
        yield suspect("decimal", beyond, float(x[beyond[0]] / 10))
    elif beyond:
        yield suspect("past_turn", beyond)
    if readings.form == "blanked":
        kept = own[unexplained[columns[own]]]
        yield from _rereads(readings, kept, y[columns[kept]], curve)


def _fits(curve: FittedCurve, x: Array, y: Array) -> Mask:
    return np.abs(y - curve.y_at(x)) < FITS_SD * np.interp(x, curve.x, np.hypot(curve.sd, curve.noise))


def _rereads(readings: Readings, own: Indices, medians: Array, curve: FittedCurve) -> Iterator[Suspect]:
    """The fit took each vial's median, so these never moved it, but they could mislead the host's clamps."""
    x, y = readings.x[own], readings.y[own]
    _, vial, reads = np.unique(x, return_inverse=True, return_counts=True)
    repeated = reads[vial] > 2
    if not repeated.any():
        return
    miss = np.abs(y - medians)
    usual = np.hypot(np.interp(x, curve.x, curve.noise), np.quantile(miss[repeated], 0.75))
    usual = np.maximum(usual, LEAST_REREAD_SD * np.abs(medians - curve.y[0]))
    for index in own[repeated & (miss > REREAD_SD * usual) & ~readings.trusted[own]].tolist():
        yield Suspect(
            kind="reread",
            unit=int(readings.unit[readings.calibration[index]]),
            readings=(index,),
            x=(float(readings.x[index]),),
            y=float(readings.y[index]),
            fits_x=float(curve.x_at(readings.y[index])),
            fits_y=float(curve.y_at(readings.x[index])),
        )
