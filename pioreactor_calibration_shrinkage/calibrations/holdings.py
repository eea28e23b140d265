"""What each unit holds for one device, and which of it stands for the unit by default."""

import re
from collections import defaultdict
from collections.abc import Iterable

from .copies import find_copies, measurement
from .likeness import are_alike
from .record import SHRUNK_PREFIX, Calibration
from .uncalibrated import UNCALIBRATED_NAME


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
        self._copies = find_copies(held for own in self._measured.values() for held in own)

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

    def default(self, unit: str) -> Calibration | None:
        """The one in use, else the newest. A unit's own points come before a copy of another's."""
        if self.orphan(unit):
            return None
        in_use = self.in_use(unit)
        if in_use and not self.copied_from(in_use):
            return in_use
        candidates = self.candidates(unit)
        return next(filter(self.is_own_data, candidates), in_use or next(iter(candidates), None))

    def earlier(self, chosen: Calibration) -> tuple[Calibration, ...]:
        """The unit's like calibrations before `chosen`, oldest first, each measurement once."""
        seen, earlier = {measurement(chosen)}, []
        for held in reversed(self.candidates(chosen.unit)):
            if self._is_history_of(held, chosen) and (key := measurement(held)) not in seen:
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
