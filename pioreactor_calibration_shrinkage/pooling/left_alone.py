"""Units that get no new curve, and what is wrong with the curve that they still run on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..calibrations.devices import Device
from ..calibrations.pools import LeftAlone
from ..calibrations.record import Calibration
from ..options import Correction
from ..results import Finding
from ..words import listed, number
from .changes import misses
from .curve import Curve
from .drafts import Draft
from .faults import BROKEN

FAR_OFF = 0.15  # an error of the curve in use that spoils an experiment
FAR_FROM_OTHERS = 0.5  # real units differ by 10 to 15%, and seldom by half


def left_alone_findings(
    left_alone: Sequence[LeftAlone], in_use: Mapping[str, Curve], peers: Sequence[Draft], words: Device
) -> Iterator[Finding]:
    """One each for those that run on a bad curve, and one for each other reason."""
    by_reason = defaultdict(list)
    for each in left_alone:
        if each.unit in in_use and (danger := _danger(each, in_use[each.unit], peers, words)):
            yield danger
        else:
            by_reason[each.problem, each.remedy, each.needs_work].append(each.unit)
    for (problem, remedy, needs_work), units in by_reason.items():
        subject = (
            f"{units[0]} is left alone:" if len(units) == 1 else f"{listed(units)} are left alone. For each:"
        )
        unit = units[0] if len(units) == 1 else None
        yield Finding(unit, "check" if needs_work else "note", f"{subject} {problem}", remedy)


def misreading(truth: float, said: float, words: Device) -> str:
    """Completes "The curve in use ..."."""
    if words.reads_x:
        return f"reads {words.x(truth, 2)} as {number(said, 2)}"
    return f"gives {words.y(truth, 2)} when asked for {words.y(said, 2)}"


def _danger(left: LeftAlone, today: Curve, peers: Sequence[Draft], words: Device) -> Finding | None:
    unit, record = left.unit, today.calibration
    subject = f"{unit} is left alone: {left.problem}"
    if left.fault in BROKEN:
        useless = "Its readings are useless" if words.reads_x else "What it delivers cannot be trusted"
        return Finding(unit, "urgent", f"{subject} {useless} on the curve in use.", left.remedy, np.inf)
    if record.x:
        truth, said, errors = misses(today, np.array(record.x), np.array(record.y), words)
        if abs(errors[worst := np.argmax(np.abs(errors))]) > 2 * FAR_OFF:  # the point has its own noise too
            problem = f"{subject} The curve in use {misreading(truth[worst], said[worst], words)}."
            return Finding(unit, "urgent", problem, left.remedy, abs(errors[worst]))
    if left.fault and peers and peers[0].member.source.organism == record.organism:
        x = np.linspace(*peers[0].curve.range, 9)[1:-1]
        truth, said, errors = misses(
            today, x, np.median([each.curve.signal(x) for each in peers], axis=0), words
        )
        if abs(errors[worst := np.argmax(np.abs(errors))]) > FAR_FROM_OTHERS:
            problem = (
                f"If it is like the others, the curve in use {misreading(truth[worst], said[worst], words)}."
            )
            remedy = _decimal_remedy(record, peers, words) or left.remedy
            return Finding(unit, "urgent", f"{subject} {problem}", remedy, abs(errors[worst]))
    return None


def _decimal_remedy(record: Calibration, peers: Sequence[Draft], words: Device) -> str:
    """With so few points, only the other units can show that a decimal was misplaced."""
    for x, y in record.points:
        typed, usual = (
            (x, np.median([each.curve.read(y).value for each in peers]))
            if words.reads_x
            else (y, np.median([each.curve.signal(x) for each in peers]))
        )
        for meant in (float(f"{typed * factor:.6g}") for factor in (0.1, 10)):
            if abs(usual - meant) < FAR_FROM_OTHERS * meant:
                return (
                    f"If {number(typed)} is a misplaced decimal, correct it "
                    f"(`--correct {Correction(record.unit, typed, meant)}`), or else recalibrate."
                )
    return ""
