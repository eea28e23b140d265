"""Which standards to measure next, and on which unit."""

from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from msgspec import Struct

from ..calibrations.devices import Device
from ..model import Array, PoolFit
from ..pooling.fitted_pool import FittedPool
from ..pooling.metric import LARGEST_ERROR, MEAN_ABSOLUTE
from ..results import Finding, Result, worst_first
from ..words import listed, percent
from .subject import Progress, Steps, Subject, evenly, probes_on

VAGUE_PERCENT = 4.0  # an expected error that is worth a warning
SETTLED = 1 / 3  # of it: what one more standard must take away to be the remedy
MOST_VIALS = 3
MOST_CANDIDATES = 24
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


def next_vials(subject: Subject, progress: Progress | None = None) -> Vials:
    """A new unit is offered the standards that the cluster used, since those have been made up before."""
    fitted, model, words = subject.fitted, subject.model, subject.fitted.words
    known, offered = candidates(subject)
    newcomer = plan(subject, model, None, known if known.size >= MOST_VIALS else offered)
    units = {
        fitted.name(unit): plan_for_member(subject, unit, offered)
        if unit in subject.own
        else _without_points(subject, unit, newcomer)
        for unit in Steps(progress, len(model.units))(sorted(model.units))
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


def candidates(subject: Subject) -> tuple[Array, Array]:
    """The cluster's standards; and those with a round number in each gap."""
    standards = [subject.points(rows)[0] for rows in subject.own.values()]
    if (
        subject.metric.form == "proportional"
    ):  # the longest dose tells most, and the usual one is known to work
        doses = np.full(MOST_VIALS, float(f"{np.median([x.max() for x in standards]):.2g}"))
        return doses, doses
    known = np.array(evenly(np.unique(np.concatenate(standards)).tolist(), MOST_CANDIDATES))
    between = [float(f"{x:.2g}") for x in (known[1:] + known[:-1]) / 2]
    return known, np.union1d(known, np.clip(between, known[0], known[-1]))


def plan_for_member(subject: Subject, unit: int, offered: Array) -> NextVials:
    x = subject.points(subject.own[unit])[0]
    if subject.metric.form != "blanked":
        return plan(subject, subject.model, unit, offered, x.size)
    # The fit takes two readings at one OD for the same vial, read twice.
    is_new = ~np.isin(offered, x) & (offered <= subject.model.units[unit].curve.x[-1] * (1 + 1e-9))
    return plan(subject, subject.model, unit, offered[is_new], np.unique(x).size)


def plan(subject: Subject, fit: PoolFit, unit: int | None, offered: Array, measured: int = 0) -> NextVials:
    """Each next standard is the one that leaves the least error, so that a user can stop after any.

    A reading's worth depends on where it is taken and not on what it says, so this needs none.
    """
    curve, count = fit.whole.average if unit is None else fit.units[unit].curve, offered.size
    x = np.append(offered, probes_on(curve.x))
    belief = fit.newcomer_belief([(x[:0], x[:0])], x) if unit is None else fit.belief(unit, x)
    covariance, noise = belief.root[0] @ belief.root[0].T, belief.noise[0] ** 2 + belief.vial[0] ** 2
    weight = subject.metric.per_signal(x, belief.mean[0], belief.slope[0])[count:]
    now = np.maximum(covariance.diagonal()[count:], 1e-300)
    # No further vial takes away what the curve keeps of an error of the whole calibration.
    error, spread = subject.operator_error(unit), fit.whole.scale_spread
    floor = np.minimum((error * x * belief.slope[0])[count:] ** 2 / (1 + (error / spread) ** 2), now)

    def expected(variance: Array) -> Array:
        sd = np.sqrt(floor + (1 - floor / now) * np.maximum(variance, 0))
        return 100 * np.minimum(MEAN_ABSOLUTE * weight * sd, LARGEST_ERROR).mean(axis=-1)

    picks, errors = list[int](), [float(expected(now))]
    for _ in range(min(MOST_VIALS, count)):
        variance = covariance.diagonal()
        total = np.maximum(variance + noise, 1e-300)
        after = expected(variance[count:] - covariance[:count, count:] ** 2 / total[:count, None])
        after[picks] = np.inf
        picks.append(best := int(after.argmin()))
        errors.append(float(after[best]))
        covariance = covariance - np.outer(covariance[best], covariance[best]) / total[best]
    return NextVials(tuple(offered[picks].tolist()), tuple(errors), measured)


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
        problem = "This cluster has two kinds of unit, and a new one may be of either."
        yield Finding(None, "note", problem, f"Give it a {point} in the middle of the range too.")
    if error := model.whole.operator_error:
        problem = f"A whole calibration may be off by {percent(error)}, however many {point}s it has."
        yield Finding(None, "note", problem, "Only calibrating again, from the start, takes that away.")
