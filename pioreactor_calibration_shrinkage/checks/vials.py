"""Which standards to measure next, and on which unit."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from ..calibrations.devices import Device
from ..pooling.fitted_pool import FittedPool
from ..pooling.metric import MEAN_ABSOLUTE
from ..results import Finding, Result, worst_first
from ..words import listed, percent
from .design import MOST_VIALS, NextVials, candidates, plan, plan_for_member
from .new_reactor import as_new_reactors, errors_of, folds_of
from .subject import Progress, Steps, Subject, probes_on

VAGUE_PERCENT = 4.0  # an expected error that is worth a warning
SETTLED = 1 / 3  # of it: what one more standard must take away to be the remedy
CLASS_VIALS = 2  # as many as a verdict speaks of
FEWEST_TO_SHOW_SHAPE = 4  # readings on one unit
WORTHWHILE_PERCENT = 0.5  # a smaller gain is not worth a trip to the bench


class Vials(Result, frozen=True, kw_only=True):
    units: dict[str, NextVials] = {}
    new_unit: NextVials
    gains_most: str


def next_vials(subject: Subject, progress: Progress | None = None) -> Vials:
    """A new unit is offered the standards that the cluster used, since those have been made up before."""
    fitted, model, words = subject.fitted, subject.model, subject.fitted.words
    known, offered = candidates(subject)
    parts, hoped = (
        folds_of(subject),
        plan(subject, model, None, known if known.size >= MOST_VIALS else offered),
    )
    steps = Steps(progress, len(parts) + len(model.units))
    # What the fit expects runs low where units differ more than it knows. Leaving reactors out shows that.
    found = errors_of(subject, (each for part in steps(parts) for each in as_new_reactors(subject, part)))
    pairs = [(found[n].curve, error) for n, error in enumerate(hoped.error_percent) if n and n in found]
    factor = max(sum(each[0] for each in pairs) / sum(each[1] for each in pairs), 1) if pairs else 1

    def raised(advice: NextVials) -> NextVials:
        return replace(advice, error_percent=tuple(min(factor * each, 100) for each in advice.error_percent))

    errors = np.maximum.accumulate([hoped.error_percent[0], *raised(hoped).error_percent[1:]][::-1])[::-1]
    newcomer = replace(hoped, error_percent=tuple(errors.tolist()))
    units = {
        fitted.name(unit): raised(plan_for_member(subject, unit, offered))
        if unit in subject.own
        else _without_points(subject, unit, newcomer)
        for unit in steps(sorted(model.units))
    }
    best = max(units, key=lambda unit: units[unit].gain)
    return Vials(
        device=fitted.pool.device,
        words=words,
        heading=f"{fitted.pool.title}: which {words.point}s should I measure next?",
        verdict=_verdict(newcomer, best, units[best], words),
        todo=worst_first(_findings(units, fitted)),
        units=units,
        new_unit=newcomer,
        gains_most=best,
    )


def unsettled(subject: Subject) -> Iterator[Finding]:
    """The units whose curves the data cannot tell, and the standard that would settle them."""
    words, offered = subject.fitted.words, None
    units: dict[float, dict[str, float]] = defaultdict(dict)
    for unit in subject.own:
        curve = subject.model.units[unit].curve
        if (
            100 * MEAN_ABSOLUTE * np.mean(subject.errors_from(curve, probes_on(curve.x), curve.sd))
            > VAGUE_PERCENT
        ):
            offered = candidates(subject)[1] if offered is None else offered
            if (found := plan_for_member(subject, unit, offered)).gain > SETTLED * found.error_percent[0]:
                units[found.standards[0]][subject.fitted.name(unit)] = found.error_percent[0] / 100
    for x, errors in units.items():
        names, worst = list(errors), max(errors.values())
        problem = (
            f"The data cannot tell the curve of {listed(names)}, so errors of {percent(worst)} are likely."
        )
        remedy = f"Measure {standard_text(x, words)} there too, which would settle much of it."
        yield Finding(names[0] if len(names) == 1 else None, "check", problem, remedy, worst)


def standard_text(x: float, words: Device) -> str:
    return "the blank" if words.reads_x and x == 0 else words.x(x, 4)


def _without_points(subject: Subject, unit: int, newcomer: NextVials) -> NextVials:
    """A unit's own points replace a carried curve, so they are advised only if they do better."""
    if not subject.fitted.pool.members[unit].carried_from:
        return newcomer
    curve = subject.model.units[unit].curve
    now = 100 * MEAN_ABSOLUTE * float(subject.errors_from(curve, probes_on(curve.x), curve.sd)[0].mean())
    if newcomer.error_percent[-1] >= now:
        return NextVials((), (now,))
    return NextVials(newcomer.standards, (now, *newcomer.error_percent[1:]))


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
        problem = "There are two kinds of unit, and a new one may be of either."
        yield Finding(None, "note", problem, f"Give it a {point} in the middle of the range too.")
    if error := model.whole.operator_error:
        problem = f"A whole calibration may be off by {percent(error)}, however many {point}s it has."
        yield Finding(None, "note", problem, "Only calibrating again, from the start, takes that away.")
