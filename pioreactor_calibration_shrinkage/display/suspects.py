"""Points that look like slips, in the user's terms."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

import numpy as np

from ..analysis.results import PoolResult, UnitResult
from ..calibrations.devices import (
    Device,
)
from ..stats.fitting.suspects import Suspect
from ..words import listed, number
from .quantities import axes_of

TYPED_DIGITS = 6  # a standard is shown as it was typed, so that it can be given to --keep
FAR_OFF = 1 / 3  # of a curve's rise: more than noise, or the pull towards the cluster, accounts for


def describe_suspects(result: PoolResult) -> list[str]:
    """What all units have in common is said once, and first."""
    axes = axes_of(result.pool)
    standards, past_turn, own = defaultdict(list), [], []
    for unit in result.units:
        for suspect in unit.suspects:
            if suspect.kind == "standard":
                standards[suspect.x[0]].append(suspect)
            elif suspect.kind == "past_turn":
                past_turn.append(unit)
            else:
                own.append(f"{unit.unit}, {_slip(suspect, axes)} {_fate(suspect)}")
        own += _far_off(unit, axes)
    common = [_off_standard(suspects, axes) for suspects in standards.values()]
    if past_turn:
        top = axes.x(median(unit.fit.curve.x[-1] for unit in past_turn))
        who = "every unit" if len(past_turn) == len(result.units) else listed([u.unit for u in past_turn])
        common.append(
            f"The signal levels off or turns over near {top} on {who}, so the new curve stops there and the "
            "points above are left out. Higher values cannot be read, and may pass for lower ones."
        )
    return common + own


def _slip(suspect: Suspect, axes: Device) -> str:
    place, measured, expected = axes.x(suspect.x[0], TYPED_DIGITS), axes.y(suspect.y), axes.y(suspect.fits_y)
    fits = f"the {'signal' if axes.reads_x else 'result'} fits {number(suspect.fits_x)}"
    match suspect.kind:
        case "decimal":
            return f"{place}: {fits}. A misplaced decimal?"
        case "swap":
            return f"{place} and {number(suspect.x[1], TYPED_DIGITS)}: each fits the other. Two swapped?"
        case "bright_blank":
            return f"the blank: {measured}, which is past the first standard. A dirty vial, or a bubble?"
        case "reread":
            return f"{place}: one read, {measured}, disagrees with the other reads of that vial. A bubble?"
    cause = "A bubble, or a misreading?" if axes.reads_x else "A misreading?"
    return f"{place}: {measured}, where {expected} was expected. {cause}"


def _fate(suspect: Suspect) -> str:
    return "Left out." if suspect.dropped else "Kept."


def _off_standard(suspects: list[Suspect], axes: Device) -> str:
    subject = f"The standard {axes.x(suspects[0].x[0], TYPED_DIGITS)}"
    if not suspects[0].dropped:  # the curves pass through it, so they cannot say what it fits
        return (
            f"{subject} looks off on every unit that read it. It is kept, so the curves bend to it. If it "
            "was made up or labelled wrongly, leave it out: adjust in the wizard, or use --drop."
        )
    fits = number(median(suspect.fits_x for suspect in suspects))
    finding = f"{subject} is off on every unit that read it: it fits {fits}."
    return f"{finding} Made up or labelled wrongly? Left out."


def _far_off(unit: UnitResult, axes: Device) -> Iterator[str]:
    """Among very few points the fit cannot say which one is the slip, so it names none."""
    curve, source = unit.fit.curve, unit.member.source
    for x, y in dict.fromkeys(zip(source.x, source.y, strict=True)):
        is_named = (x, y) in unit.dropped or any(x in suspect.x for suspect in unit.suspects)
        expected = float(curve.y_at(np.array(x)))
        if not is_named and abs(y - expected) > FAR_OFF * np.ptp(curve.y):
            yield (
                f"{unit.unit}, {axes.x(x, TYPED_DIGITS)}: {axes.y(y)}, but its new curve gives "
                f"{axes.y(expected)} there. Check this unit's points before you use the curve."
            )
