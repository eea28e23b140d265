"""Should these be saved, which units need attention, and what will change?"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from ..calibrations.devices import UNKNOWN_VOLTAGE, Device
from ..options import Options
from ..results import LIKELY_GAIN, Advice, Contest, Finding, worst_first
from ..words import counted, listed, number, percent
from .changes import UnitChange
from .left_alone import FAR_OFF, misreading
from .slips import own_slips, shared_slips

FEWEST_TO_CHECK = 3  # standards: a unit's own scale and offset can take up any two
NOTICEABLE = 0.03  # an error of the curve in use, beyond all doubt, that is worth a new one
SLIGHT_PERCENT = 1.0  # a change that nobody could pipette or weigh
LEAST_GAIN_PERCENT = 0.5  # a smaller expected gain is not worth a new calibration
ODD_SCALE = 2.5  # times the average unit's response, or that much less
MOST_NAMED = 4  # in a verdict
UNNAMED = "a curve that names no organism"


def unit_findings(
    changes: Sequence[UnitChange],
    in_use: Collection[str],
    evidence: Contest | None,
    options: Options,
    words: Device,
) -> Iterator[Finding]:
    """`in_use` has the units that really run on the curve which they are compared with."""
    unexplained, has_lost = [], evidence and evidence.outcome == "loss"
    remedy = "Calibrate again." if has_lost else "Save and activate the new curves."
    for change in changes:
        slips = list(own_slips(change.draft, options.keep, words))
        if change.unit in in_use and _error_today(change) > FAR_OFF:
            off = _curve_in_use(change, remedy, words)
            if slips:  # the likely cause
                cause = slips.pop(0)
                problem = f"{off.problem} {cause.problem.replace(f'{change.unit},', 'At', 1)}"
                yield replace(off, problem=problem, remedy=f"{cause.remedy} {off.remedy}")
            else:
                unexplained.append(off)
        yield from slips
    yield from _said_once(unexplained)
    yield from _short_ranges(changes, words)
    yield from _odd_scales(changes, words)
    yield from shared_slips([each.draft for each in changes], words)
    yield from _switches(changes)
    yield from _subgroups(changes)
    yield from _assumed(changes)
    if vague := _too_uncertain(changes, words):
        problem = f"On {_who(vague, changes)}, the new curve is too uncertain to rely on anywhere."
        yield Finding(_only(vague), "check", problem, "Look for a slip, or measure more standards.")
    if carried := [each for each in changes if each.carried_from]:
        names = [each.unit for each in carried]
        problem = (
            f"The {carried[0].organism} curve is carried over to {listed(names, MOST_NAMED)} "
            "through each one's "
            "calibration for another organism. That is untested on measured data."
        )
        yield Finding(_only(names), "note", problem, f"Check one with a {words.point}.")
    if borrowers := [each.unit for each in changes if not (each.source or each.carried_from)]:
        problem = f"With no data, these get the average curve and a wide interval: {listed(borrowers)}."
        yield Finding(_only(borrowers), "note", problem, "Calibrate them when you can.")
    sparse = [each.unit for each in changes if 0 < len(set(each.draft.member.source.x)) < FEWEST_TO_CHECK]
    if sparse and words.form != "proportional":
        problem = f"With under {FEWEST_TO_CHECK} {words.point}s, a slip can go unseen on {listed(sparse)}."
        yield Finding(_only(sparse), "note", problem, f"One more {words.point} is the check.")


def _curve_in_use(change: UnitChange, remedy: str, words: Device) -> Finding:
    assert change.sweep is not None
    at = np.argmax(change.sweep.beyond_doubt)
    pair = change.sweep.new[at], change.sweep.today[at]
    problem = f"{change.unit}'s curve in use {misreading(*(pair if words.reads_x else pair[::-1]), words)}."
    return Finding(change.unit, "urgent", problem, remedy, _error_today(change))


def _said_once(findings: Sequence[Finding]) -> Sequence[Finding]:
    """Many alike would crowd out the rest of the list."""
    if len(findings) <= MOST_NAMED:
        return findings
    worst, *rest = worst_first(findings)
    problem = f"{worst.problem} Those of {listed([str(each.unit) for each in rest])} are far off too."
    return [Finding(None, "urgent", problem, worst.remedy, worst.size)]


def _short_ranges(changes: Sequence[UnitChange], words: Device) -> Iterator[Finding]:
    if tops := _stopping_short(changes):
        low, high = min(tops.values()), max(tops.values())
        problem = (
            f"Today's curve stops at {words.x(low) if low == high else words.x.between(low, high)} on "
            f"{_who(list(tops), changes)}, and anything higher reads as that."
        )
        yield Finding(_only(list(tops)), "check", problem, "The new curves go further.")


def _stopping_short(changes: Sequence[UnitChange]) -> dict[str, float]:
    return {each.unit: each.sweep.stops_at for each in changes if each.sweep and each.sweep.stops_at}


def _odd_scales(changes: Sequence[UnitChange], words: Device) -> Iterator[Finding]:
    """Such a unit is sound by its own points, and gets its curve. Only its user can tell why it differs."""
    for each in changes:
        if each.source and not 1 / ODD_SCALE < each.scale < ODD_SCALE:
            amount = f"{number(each.scale, 2)} times the usual"
            problem = (
                f"{each.unit}'s {words.noun} has {words.gave.format(amount)}, and its new curve "
                "allows for that."
            )
            yield Finding(each.unit, "check", problem, f"{words.repair}, unless you know why.")


def advise(
    changes: Sequence[UnitChange], todo: Sequence[Finding], evidence: Contest | None, words: Device
) -> tuple[Advice, str]:
    """The advice, and the verdict that gives its reason and says what will change."""
    advice, reason = _advice(changes, todo, evidence, words)
    return advice, " ".join(filter(None, [reason, _what_changes(changes, words)]))


def _advice(
    changes: Sequence[UnitChange], todo: Sequence[Finding], evidence: Contest | None, words: Device
) -> tuple[Advice, str]:
    urgent = [each for each in todo if each.severity == "urgent"]
    if doubt := next((each.doubt for each in todo if each.doubt), ""):
        return "fix_first", f"Fix this first: {doubt}, so the new curves are in doubt."
    if len(_too_uncertain(changes, words)) > len(changes) / 2:
        return "fix_first", "Fix this first: most of the new curves are too uncertain to rely on."
    is_worth_saving, why = _case_for_saving(changes, evidence)
    if is_worth_saving:
        return "save", f"Save these {counted(len(changes), 'new curve')}: {why}."
    if urgent:
        named = list(dict.fromkeys(each.unit or "" for each in urgent))
        units = listed(named, MOST_NAMED) if all(named) else "the units below"
        return "fix_first", f"Fix {units} first. For the rest there is no need to save: {why}."
    return "no_gain", f"No need to save: {why}."


def _case_for_saving(changes: Sequence[UnitChange], evidence: Contest | None) -> tuple[bool, str]:
    if not changes:
        return False, "no unit would get a better curve than it has"
    if switched := [each for each in changes if each.switches_from is not None and each.organism]:
        who = _who([each.unit for each in switched], changes)
        return True, f"a curve for {switched[0].organism} is not yet in use on {who}"
    short = list(_stopping_short(changes))
    without = [each.unit for each in changes if each.today is None]
    no_curve = f"there is no curve yet on {_who(without, changes)}".replace("all units", "any unit")
    moves = [
        abs(each.largest_change_percent or 0) if each.sweep else np.inf for each in changes if each.today
    ]
    if moves and max(moves) < SLIGHT_PERCENT and not short:
        return (True, no_curve) if without else (False, "the units already have these curves, or nearly")
    figures = evidence.figures if evidence else ""
    if evidence and evidence.outcome == "loss":
        return False, f"the new curves do worse than each unit's own ({figures})"
    if far_off := [each.unit for each in changes if _error_today(each) > FAR_OFF]:
        return True, f"today's curve is far off on {listed(far_off, MOST_NAMED)}"
    if evidence and evidence.is_likely_gain:
        return True, f"they {'do' if evidence.outcome == 'gain' else 'probably do'} better ({figures})"
    if off := [each.unit for each in changes if _error_today(each) > NOTICEABLE]:
        return True, f"today's curve is off on {listed(off, MOST_NAMED)}"
    if short:
        return True, f"today's curve stops short on {_who(short, changes)}"
    if expected := [each.sweep.expected for each in changes if each.sweep]:
        before, after = np.mean(expected, axis=0)
        # Held-out points cannot show this gain where it comes from correcting whole calibrations.
        if after < LIKELY_GAIN * before and 100 * (before - after) > LEAST_GAIN_PERCENT:
            return (
                True,
                f"they should do better (an expected error of {percent(after)}, against "
                f"{percent(before)} today)",
            )
    if without:
        return True, no_curve
    if evidence is None:
        return False, "there are too few points to show that the new curves are better"
    return False, f"the new curves are not clearly better ({figures})"


def _what_changes(changes: Sequence[UnitChange], words: Device) -> str:
    if not (compared := [each for each in changes if each.sweep]):
        return ""
    most = max(compared, key=lambda each: abs(each.largest_change_percent or 0))
    if (size := percent(abs(most.largest_change_percent or 0) / 100)) == percent(0):
        return ""
    text = (
        f"{words.outputs} change by up to {size} ({most.unit} at "
        f"{words.used(most.largest_change_at or 0, 2)})"
    )
    if rates := [abs(rate) for each in changes if (rate := each.growth_rate_change_percent) is not None]:
        text += f", and growth rates by up to {percent(max(rates) / 100)}"
    return f"{text}."


def _error_today(change: UnitChange) -> float:
    return float(change.sweep.beyond_doubt.max()) if change.sweep else 0.0


def _too_uncertain(changes: Sequence[UnitChange], words: Device) -> list[str]:
    return [each.unit for each in changes if words.reads_x and each.usable_range is None]


def _switches(changes: Sequence[UnitChange]) -> Iterator[Finding]:
    units = defaultdict(list)
    for each in changes:
        if each.switches_from is not None:
            units[each.switches_from or UNNAMED, each.organism or UNNAMED].append(each.unit)
    for (old, new), names in units.items():
        problem = f"Activating switches {_who(names, changes)} from {old} to {new}."
        yield Finding(_only(names), "check", problem, "Activate only where that is what will grow next.")


def _subgroups(changes: Sequence[UnitChange]) -> Iterator[Finding]:
    first, second, either = ([c.unit for c in changes if c.draft.subgroup == which] for which in (0, 1, None))
    if first and second:
        problem = (
            f"The units fall into two subgroups, pooled apart: (1) {listed(first)}; (2) {listed(second)}."
        )
        unknown = f" {listed(either)} could be in either." if either else ""
        yield Finding(
            None, "check", problem + unknown, "Look for different hardware, or a different culture."
        )


def _assumed(changes: Sequence[UnitChange]) -> Iterator[Finding]:
    units = defaultdict(list)
    for each in changes:
        if known := {key: value for key, value in each.assumed.items() if value != UNKNOWN_VOLTAGE}:
            settings = ", ".join(f"{key}={str(value).removesuffix('.0')}" for key, value in known.items())
            units[settings].append(each.unit)
    for settings, names in units.items():
        yield Finding(
            _only(names),
            "check",
            f"Not in the input, so assumed for {_who(names, changes)}: {settings}.",
            "A calibration works only with the unit's real settings, so check them (`--set KEY=VALUE`).",
        )


def _who(names: Sequence[str], changes: Sequence[UnitChange]) -> str:
    return "all units" if len(names) == len(changes) else listed(names, MOST_NAMED)


def _only(names: Sequence[str]) -> str | None:
    return names[0] if len(names) == 1 else None
