"""Which standards to measure next, and on which unit."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct

from ..calibrations.devices import Device
from ..pooling.fitted_pool import FittedPool
from ..results import Finding, Result, worst_first
from ..stats.checks.vials import Advice, advise_members, advise_newcomer
from ..words import listed, percent
from .subject import Subject

CLASS_VIALS = 2  # as many as a verdict speaks of
FEWEST_TO_SHOW_SHAPE = 4  # readings on one unit
WORTHWHILE_PERCENT = 0.5  # a smaller gain is not worth a trip to the bench


class NextVials(Struct, frozen=True):
    standards: tuple[float, ...]  # in the order to measure them
    error_percent: tuple[float, ...]  # to expect now, and after each
    measured: int = 0  # how many the unit has

    not_in_json: ClassVar[tuple[str, ...]] = ("measured",)

    @property
    def gain(self) -> float:
        """From one more, in percentage points."""
        return self.error_percent[0] - self.error_percent[:2][-1]


class Vials(Result, frozen=True, kw_only=True):
    units: dict[str, NextVials] = {}
    new_unit: NextVials
    gains_most: str


def next_vials(fitted: FittedPool) -> Vials:
    subject, words = Subject(fitted), fitted.words
    given = fitted.model, subject.data, subject.use
    newcomer, members = advise_newcomer(*given), advise_members(*given)
    sizes = dict(zip(subject.data.units.tolist(), subject.data.table.sizes.tolist(), strict=True))
    units = {
        fitted.name(u): _next(members.get(u, newcomer), sizes.get(u, 0)) for u in sorted(fitted.model.units)
    }
    best = max(units, key=lambda unit: units[unit].gain)
    return Vials(
        device=fitted.pool.device,
        words=words,
        heading=f"{fitted.pool.title}: which {words.point}s should I measure next?",
        verdict=_verdict(_next(newcomer, 0), best, units[best], words),
        todo=worst_first(_findings(units, fitted)),
        units=units,
        new_unit=_next(newcomer, 0),
        gains_most=best,
    )


def standard_text(x: float, words: Device) -> str:
    return "the blank" if words.reads_x and x == 0 else words.x(x, 4)


def _next(advice: Advice, measured: int) -> NextVials:
    return NextVials(advice.standards, tuple(100 * error for error in advice.errors), measured)


def _verdict(newcomer: NextVials, unit: str, own: NextVials, words: Device) -> str:
    standards = newcomer.standards[:CLASS_VIALS]
    which = listed([standard_text(x, words) for x in dict.fromkeys(standards)])
    which += " twice" if len(set(standards)) < len(standards) else ""
    text = f"A new unit should measure {which}, for an error of about "
    text += f"{percent(newcomer.error_percent[len(standards)] / 100)}."
    if own.gain < WORTHWHILE_PERCENT:
        return f"{text} No calibrated unit would gain much from one more."
    before, after = (percent(error / 100) for error in own.error_percent[:2])
    return f"{text} {unit} would gain most from one more: {standard_text(own.standards[0], words)} " + (
        f"takes its error from {before} to {after}."
    )


def _findings(units: dict[str, NextVials], fitted: FittedPool) -> Iterator[Finding]:
    model, point = fitted.model, fitted.words.point
    if (
        max(each.measured for each in units.values()) < FEWEST_TO_SHOW_SHAPE
        and fitted.words.form != "proportional"
    ):
        problem = f"No unit has enough {point}s to show the curve's shape."
        yield Finding(None, "check", problem, "Calibrate three units fully first.")
    if model.kinds:
        problem = "This cluster has two kinds of unit, and a new one may be of either."
        yield Finding(None, "note", problem, f"Give it a {point} in the middle of the range too.")
    if error := model.whole.operator_error:
        problem = f"A whole calibration may be off by {percent(error)}, however many {point}s it has."
        yield Finding(None, "note", problem, "Only calibrating again, from the start, takes that away.")
