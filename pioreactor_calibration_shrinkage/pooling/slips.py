"""Points that look like slips, as findings in the user's terms."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

import numpy as np

from ..calibrations.devices import Device
from ..model import Suspect
from ..options import EVERY_UNIT, Correction, Point
from ..results import Finding
from ..words import TYPED_DIGITS, listed, number
from .drafts import Draft

FAR_OFF = 1 / 3  # of a curve's rise: more than noise, or the pull towards the cluster, accounts for
NEAR = 0.5  # real units differ by 10 to 15%, and seldom by half
SHARED_KINDS = ("standard", "past_turn")


def own_slips(draft: Draft, keep: Sequence[Point], words: Device) -> Iterator[Finding]:
    for suspect in draft.suspects:
        if suspect.kind not in SHARED_KINDS:
            problem, remedy = _slip(draft.unit, suspect, words)
            fate = f"{'Both are' if suspect.kind == 'swap' else 'It is'} left out."
            yield Finding(draft.unit, "check", f"{draft.unit}, {problem} {fate}", remedy)
    curve, named = draft.fit.curve, {x for suspect in draft.suspects for x in suspect.x}
    for x, y in dict.fromkeys(draft.kept):  # among very few points the fit cannot say which one is the slip
        expected = float(curve.y_at(np.array(x)))
        if x not in named and abs(y - expected) > FAR_OFF * np.ptp(curve.y):
            problem = (
                f"{words.x(x, TYPED_DIGITS)}: {words.y(y)}, but its new curve gives {words.y(expected)}."
            )
            yield Finding(draft.unit, "check", f"{draft.unit}, {problem}", "Check this unit's points.")
    if lost := [x for x, y in draft.dropped if any(point.matches(draft.unit, x, y) for point in keep)]:
        yield Finding(
            draft.unit,
            "check",
            f"{draft.unit}'s point at {words.x(min(lost), TYPED_DIGITS)} cannot be kept, since "
            "the signal has "
            "stopped changing or turned back by then.",
            "Dilute cultures that are as dense as that.",
        )


def shared_slips(drafts: Sequence[Draft], words: Device) -> Iterator[Finding]:
    """What the units have in common is said once."""
    standards, past_turn = defaultdict(list), []
    for draft in drafts:
        for suspect in draft.suspects:
            if suspect.kind == "standard":
                standards[suspect.x[0]].append(suspect)
            elif suspect.kind == "past_turn":
                past_turn.append(draft)
    for suspects in standards.values():
        yield _off_standard(suspects, words)
    if past_turn:
        top = words.x(median(draft.fit.curve.x[-1] for draft in past_turn))
        who = "every unit" if len(past_turn) == len(drafts) else listed([draft.unit for draft in past_turn])
        yield Finding(
            past_turn[0].unit if len(past_turn) == 1 else None,
            "check",
            f"The signal levels off or turns over near {top} on {who}, so the new curve stops there.",
            "Stay below that: higher values may pass for lower ones.",
        )


def _slip(unit: str, suspect: Suspect, words: Device) -> tuple[str, str]:
    x, again = suspect.x, f"Measure that {words.point} again when you can."
    place, measured = words.x(x[0], TYPED_DIGITS), words.y(suspect.y)
    if suspect.kind in ("decimal", "stray") and (found := _decimal(unit, suspect, words)):
        return found
    match suspect.kind:
        case "swap":
            what = "Was the blank swapped with it?" if 0 in x else "Two swapped?"
            problem = f"{place} and {number(x[1], TYPED_DIGITS)}: each fits the other. {what}"
            back = correcting(unit, {x[0]: x[1], x[1]: x[0]})  # a pump's would move its other doses too
            return problem, f"To use them, swap them back {back}." if words.reads_x else again
        case "bright_blank":
            return (
                f"the blank: {measured}, which is past the first standard. A dirty vial, or a bubble?",
                again,
            )
        case "dropout":
            cause = "was the vial not in place" if words.reads_x else "did it stall"
            return f"{place}: a reading of 0. Was it skipped, or {cause}?", again
        case "reread":
            return f"{place}: one read, {measured}, disagrees with the other reads of that vial.", again
    cause = "A bubble, or a misreading?" if words.reads_x else "A misreading?"
    return f"{place}: {measured}, where {words.y(suspect.fits_y)} was expected. {cause}", again


def _decimal(unit: str, suspect: Suspect, words: Device) -> tuple[str, str] | None:
    """What people type is a sensor's standard, but a pump's or a stirrer's result."""
    typed, fits = (suspect.x[0], suspect.fits_x) if words.reads_x else (suspect.y, suspect.fits_y)
    meant = next((each for each in decimal_shifts(typed) if abs(each - fits) < NEAR * abs(each)), None)
    if meant is None:
        return None
    what = "the signal" if words.reads_x else f"{words.y(typed, TYPED_DIGITS)}, where the curve"
    problem = f"{words.x(suspect.x[0], TYPED_DIGITS)}: {what} fits {number(meant, TYPED_DIGITS)}."
    return f"{problem} A misplaced decimal?", f"Correct it if so {correcting(unit, {typed: meant})}."


def decimal_shifts(typed: float) -> list[float]:
    return [float(f"{typed * factor:.{TYPED_DIGITS}g}") for factor in (0.1, 10, 0.01, 100) if typed]


def correcting(unit: str, values: Mapping[float, float]) -> str:
    """What to type, for the end of a remedy."""
    options = (f"--correct {shlex.quote(str(Correction(unit, *pair)))}" for pair in values.items())
    return f"(`{' '.join(options)}`)"


def _off_standard(suspects: list[Suspect], words: Device) -> Finding:
    typed = suspects[0].x[0]
    subject = f"The standard {words.x(typed, TYPED_DIGITS)}"
    fits = float(f"{median(suspect.fits_x for suspect in suspects):.3g}")
    return Finding(
        None,
        "check",
        f"{subject} is off on every unit that read it: it fits {number(fits)}. It is left out.",
        f"Make it up afresh, or correct its label {correcting(EVERY_UNIT, {typed: fits})}.",
    )
