"""Units that get no new curve, and what is wrong with the curve that they still run on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..calibrations.devices import Device
from ..calibrations.pools import LeftAlone
from ..results import Finding, Severity
from ..words import listed, number
from .changes import misses
from .curve import Curve
from .drafts import Draft
from .faults import BROKEN
from .slips import NEAR

FAR_OFF = 0.15  # an error of the curve in use that spoils an experiment
MOST_ALIKE = 4  # urgent findings that are each given a line


def left_alone_findings(
    left_alone: Sequence[LeftAlone], in_use: Mapping[str, Curve], peers: Sequence[Draft], words: Device
) -> Iterator[Finding]:
    """Those with one reason share a finding, except that a few on a bad curve each get their own."""
    alike = defaultdict(list)
    for each in left_alone:
        danger, size = _danger(each, in_use[each.unit], peers, words) if each.unit in in_use else ("", 0.0)
        severity: Severity = "urgent" if danger else "check" if each.needs_work else "note"
        alike[severity, f"{each.problem} {danger}".strip(), each.remedy, size].append(each.unit)
    for (severity, problem, remedy, size), units in alike.items():
        if len(units) > (MOST_ALIKE if severity == "urgent" else 1):
            yield Finding(
                None, severity, f"{listed(units)} are left alone. For each: {problem}", remedy, size
            )
        else:
            yield from (Finding(u, severity, f"{u} is left alone: {problem}", remedy, size) for u in units)


def misreading(truth: float, said: float, words: Device) -> str:
    """Completes "The curve in use ..."."""
    if words.reads_x:
        return f"reads {words.x(truth, 2)} as {number(said, 2)}"
    return f"gives {words.y(truth, 2)} when asked for {words.y(said, 2)}"


def _danger(left: LeftAlone, today: Curve, peers: Sequence[Draft], words: Device) -> tuple[str, float]:
    """What is wrong with the curve in use, if anything, and by how much."""
    record = today.calibration
    if left.fault in BROKEN:
        useless = "Its readings are useless" if words.reads_x else "What it delivers cannot be trusted"
        return f"{useless} on the curve in use.", np.inf
    tests = []
    if left.fault and peers and peers[0].member.source.organism == record.organism:
        # Within the signals that it was calibrated on, since the host cuts off the rest.
        ends = peers[0].curve.read(record.y).value if words.reads_x and record.x else peers[0].curve.range
        x = np.linspace(min(ends), max(ends), 9)[1:-1]
        y = np.median([each.curve.signal(x) for each in peers], axis=0)
        tests.append(("Then the" if left.fault == "slip" else "If it is like the others, the", x, y, NEAR))
    if left.fault != "slip":  # these points have their own noise too
        tests.insert(0, ("The", np.array(record.x), np.array(record.y), 2 * FAR_OFF))
    for opening, x, y, limit in (each for each in tests if each[1].size):
        truth, said, errors = misses(today, x, y, words)
        if abs(errors[worst := np.argmax(np.abs(errors))]) > limit:
            return f"{opening} curve in use {misreading(truth[worst], said[worst], words)}.", abs(
                errors[worst]
            )
    return "", 0.0
