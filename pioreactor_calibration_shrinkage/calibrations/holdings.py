"""What each unit holds for one device, and which of it stands for the unit by default."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from ..options import Options
from .likeness import are_alike
from .record import SHRUNK_PREFIX, Calibration
from .uncalibrated import UNCALIBRATED_NAME

# Two pumps weighed to 0.1 g can agree by chance. This many readings with more than this many digits cannot.
FINE_READINGS = 3
COARSE_DIGITS = 4


def is_shrunk(calibration: Calibration) -> bool:
    """The provenance gives away one that the user has renamed."""
    return calibration.name.startswith(SHRUNK_PREFIX) or calibration.provenance is not None


def newest_first(calibrations: Iterable[Calibration]) -> list[Calibration]:
    return sorted(calibrations, key=lambda held: (held.created_at, held.name), reverse=True)


class Holdings:
    """An index, built once, that keeps choosing linear in the number of units."""

    def __init__(self, calibrations: Iterable[Calibration], device: str) -> None:
        self._measured: dict[str, list[Calibration]] = defaultdict(list)
        self._active: dict[str, Calibration] = {}
        for held in newest_first(held for held in calibrations if held.device == device):
            if held.active:
                self._active.setdefault(held.unit, held)
            if not is_shrunk(held):
                self._measured[held.unit].append(held)
        self._copies = _find_copies(held for own in self._measured.values() for held in own)

    def candidates(self, unit: str) -> tuple[Calibration, ...]:
        """Newest first."""
        return tuple(self._measured.get(unit, ()))

    def named(self, unit: str, name: object) -> Calibration | None:
        return next((held for held in self.candidates(unit) if held.name == name), None)

    def copied_from(self, calibration: Calibration) -> str | None:
        return self._copies.get((calibration.unit, calibration.name))

    def is_own_data(self, calibration: Calibration) -> bool:
        return bool(calibration.x) and self.copied_from(calibration) is None

    def in_use(self, unit: str) -> Calibration | None:
        """The active calibration, or the one that it was shrunk from."""
        active = self._active.get(unit)
        return self._source_of(active) if active and is_shrunk(active) else active

    def orphan(self, unit: str) -> Calibration | None:
        """The active calibration, if it was shrunk from one that is gone."""
        active = self._active.get(unit)
        if active is None or self.in_use(unit):
            return None
        source = (active.provenance or {}).get("source", active.name)
        return active if source and not str(source).endswith(UNCALIBRATED_NAME) else None

    def chosen(self, unit: str, options: Options) -> Calibration | None:
        """The one named, else the one in use, else the newest. A unit's own points come before a copy."""
        if named := self.named(unit, dict(options.use).get(unit)):
            return named
        if self.orphan(unit):
            return None
        in_use = self.in_use(unit)
        if in_use and not self.copied_from(in_use):
            return in_use
        candidates = self.candidates(unit)
        return next(filter(self.is_own_data, candidates), in_use or next(iter(candidates), None))

    def earlier(self, chosen: Calibration) -> tuple[Calibration, ...]:
        """The unit's like calibrations before `chosen`, oldest first, each measurement once."""
        seen, earlier = {_measurement(chosen)}, []
        for held in reversed(self.candidates(chosen.unit)):
            if self._is_history_of(held, chosen) and (key := _measurement(held)) not in seen:
                seen.add(key)
                earlier.append(held)
        return tuple(earlier)

    def _is_history_of(self, held: Calibration, chosen: Calibration) -> bool:
        return (
            held.created_at < chosen.created_at
            and held.calibrated_on in (chosen.unit, chosen.calibrated_on)
            and held.settings.get("pd_channel") == chosen.settings.get("pd_channel")  # one photodiode
            and self.is_own_data(held)
            and are_alike(held, chosen)
        )

    def _source_of(self, shrunk: Calibration) -> Calibration | None:
        if shrunk.provenance and "source" in shrunk.provenance:
            return self.named(shrunk.unit, shrunk.provenance["source"])
        # The label may hold hyphens, and a number may have been added to make the name new.
        for name in (shrunk.name, re.sub(r"-\d+$", "", shrunk.name)):
            if matches := [held for held in self.candidates(shrunk.unit) if name.endswith(f"-{held.name}")]:
                return max(matches, key=lambda held: len(held.name))
        return None


def _measurement(calibration: Calibration) -> Hashable:
    """Equal for a calibration and its copies, even renamed ones. A copy keeps its maker and its date."""
    points = tuple(sorted(calibration.points))
    fine = {y for y in calibration.y if f"{y:.{COARSE_DIGITS}g}" != f"{y:.12g}"}
    if len(fine) >= FINE_READINGS:
        return points
    return points, calibration.calibrated_on, calibration.created_at


def _find_copies(calibrations: Iterable[Calibration]) -> dict[tuple[str, str], str]:
    """(unit, name) -> the unit it was made on, for each calibration whose points are another unit's."""
    holders = defaultdict(list)
    for calibration in calibrations:
        if calibration.x:
            holders[_measurement(calibration)].append(calibration)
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
