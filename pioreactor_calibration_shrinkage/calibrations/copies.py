"""Telling a measurement from its copies, so that it counts once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from .record import Calibration

# Two pumps weighed to 0.1 g can agree by chance. This many readings with more than this many digits cannot.
FINE_READINGS = 3
COARSE_DIGITS = 4


def measurement(calibration: Calibration) -> Hashable:
    """Equal for a calibration and its copies, even renamed ones. A copy keeps its maker and its date."""
    points = tuple(sorted(zip(calibration.x, calibration.y, strict=True)))
    fine = {y for y in calibration.y if f"{y:.{COARSE_DIGITS}g}" != f"{y:.12g}"}
    if len(fine) >= FINE_READINGS:
        return points
    return points, calibration.calibrated_on, calibration.created_at


def find_copies(calibrations: Iterable[Calibration]) -> dict[tuple[str, str], str]:
    """(unit, name) -> the unit it was made on, for each calibration whose points are another unit's."""
    holders = defaultdict(list)
    for calibration in calibrations:
        if calibration.x:
            holders[measurement(calibration)].append(calibration)
    copies: dict[tuple[str, str], str] = {}
    for same in holders.values():
        maker = _maker(same)
        copies |= {(held.unit, held.name): maker for held in same if held.unit != maker}
    return copies


def _maker(same: Sequence[Calibration]) -> str:
    """Points that only one unit holds are its own: units get renamed, and files get used as templates."""
    if len({held.unit for held in same}) == 1:
        return same[0].unit
    first = min(same, key=lambda held: (held.calibrated_on != held.unit, held.created_at, held.unit))
    return first.calibrated_on
