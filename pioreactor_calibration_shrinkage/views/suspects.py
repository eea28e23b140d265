"""Points that look like slips, in the user's terms."""

from collections import defaultdict
from statistics import median

from ..analysis.results import PoolResult
from ..stats.fitting.suspects import Suspect
from .quantities import Axes, axes_of, listed, number

TYPED_DIGITS = 6  # a standard is shown as it was typed, so that it can be given to --keep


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
    common = [_off_standard(suspects, axes) for suspects in standards.values()]
    if past_turn:
        top = axes.x(median(unit.fit.curve.x[-1] for unit in past_turn))
        who = "every unit" if len(past_turn) == len(result.units) else listed([u.unit for u in past_turn])
        common.append(
            f"The signal levels off or turns over near {top} on {who}, so the new curve stops there and the "
            "points above are left out. Higher values cannot be read, and may pass for lower ones."
        )
    return common + own


def _slip(suspect: Suspect, axes: Axes) -> str:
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


def _off_standard(suspects: list[Suspect], axes: Axes) -> str:
    fits = median(suspect.fits_x for suspect in suspects)
    return (
        f"The standard {axes.x(suspects[0].x[0], TYPED_DIGITS)} is off on every unit that read it: it fits "
        f"{number(fits)}. Made up or labelled wrongly? {_fate(suspects[0])}"
    )
