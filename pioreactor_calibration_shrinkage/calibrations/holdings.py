"""What each unit holds for one device, and which of it stands for the unit by default."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime

from msgspec.structs import replace

from ..options import Options
from .dates import is_misdated
from .devices import device_of
from .likeness import are_alike
from .organisms import ORGANISM_KEY, identified, is_for, is_species, mentions, presumed
from .record import SHRUNK_PREFIX, Calibration
from .uncalibrated import UNCALIBRATED_NAME

# Two pumps weighed to 0.1 g can agree by chance. This many readings with more than this many digits cannot.
FINE_READINGS = 3
COARSE_DIGITS = 4


def is_shrunk(calibration: Calibration) -> bool:
    """The provenance gives away one that the user has renamed."""
    return calibration.name.startswith(SHRUNK_PREFIX) or calibration.provenance is not None


class Holdings:
    """An index, built once, that keeps choosing linear in the number of units.

    Every calibration that it gives has its organism filled in. `for_drift` presumes that more freely, since
    there a calibration that is kept apart could hide a change.
    """

    def __init__(
        self, calibrations: Iterable[Calibration], options: Options, *, for_drift: bool = False
    ) -> None:
        held = [identified(each, options) for each in calibrations if each.device == options.device]
        # What was said of a calibration's organism when it was shrunk still holds.
        said = {
            (c.unit, str(c.provenance.get("source"))): c.organism
            for c in held
            if c.active and c.provenance and ORGANISM_KEY in c.provenance
        }
        measured = [
            each if each.organism else replace(each, organism=said.get((each.unit, each.name), ""))
            for each in held
            if not is_shrunk(each)
        ]
        self.presumed = {} if options.organism else presumed(measured, beside_named=for_drift)
        self._options, self._use = options, dict(options.use)
        self._measured: dict[str, list[Calibration]] = defaultdict(list)
        for each in measured:
            organism = self.presumed.get((each.unit, each.name))
            self._measured[each.unit].append(replace(each, organism=organism) if organism else each)
        self._active = {each.unit: each for each in sorted(held, key=lambda c: c.created_at) if each.active}
        for own in self._measured.values():
            own.sort(key=lambda each: each.name, reverse=True)
            own[:] = sorted(own, key=self.when, reverse=True)
        self._copies = _find_copies(each for own in self._measured.values() for each in own)

    def when(self, calibration: Calibration) -> tuple[int, datetime | str]:
        """Its place in time. With an impossible date it comes last if it is in use, and otherwise first."""
        if not is_misdated(calibration):
            return 1, calibration.created_at
        return 2 if calibration == self.in_use(calibration.unit) else 0, calibration.name

    def candidates(self, unit: str, organism: str | None = None) -> tuple[Calibration, ...]:
        """Newest first. With an organism, only those for it."""
        return tuple(each for each in self._measured.get(unit, ()) if not organism or is_for(each, organism))

    def named(self, unit: str, name: object) -> Calibration | None:
        return next((held for held in self.candidates(unit) if held.name == name), None)

    def copied_from(self, calibration: Calibration) -> str | None:
        return self._copies.get((calibration.unit, calibration.name))

    def is_own_data(self, calibration: Calibration) -> bool:
        return bool(calibration.x) and self.copied_from(calibration) is None

    def in_use(self, unit: str) -> Calibration | None:
        """The active calibration, or the one that it was shrunk from."""
        if (active := self._active.get(unit)) is None:
            return None
        return self._source_of(active) if is_shrunk(active) else self.named(unit, active.name)

    def active(self, unit: str) -> Calibration | None:
        """A shrunk one is for the organism of its source."""
        active, source = self._active.get(unit), self.in_use(unit)
        return replace(active, organism=source.organism) if active and source else active

    def wanted(self, unit: str) -> str | None:
        """The organism that was asked for, or else the one that the unit runs on. A pump has none."""
        if not (own := self.candidates(unit)) or not device_of(own[0]).depends_on_organism:
            return None
        active = None if unit in self._use else self.active(unit)
        return self._options.organism or (active and active.organism) or None

    def orphan(self, unit: str) -> Calibration | None:
        """The active calibration, if it was shrunk from one that is gone."""
        active = self._active.get(unit)
        if active is None or self.in_use(unit):
            return None
        source = (active.provenance or {}).get("source", active.name)
        return active if source and not str(source).endswith(UNCALIBRATED_NAME) else None

    def is_stuck(self, unit: str) -> bool:
        """Whether its active calibration has lost its source, and no option says what to use instead."""
        orphan, wanted = self.orphan(unit), self.wanted(unit)
        return orphan is not None and unit not in self._use and (not wanted or is_for(orphan, wanted))

    def chosen(self, unit: str) -> Calibration | None:
        """For the wanted organism: the one named, else the one in use, else the newest.

        A unit's own points come before a copy.
        """
        candidates = self.candidates(unit, self.wanted(unit))
        if named := self.named(unit, self._use.get(unit)):
            return named if named in candidates else None
        if self.is_stuck(unit):
            return None
        organism = self._options.organism
        if organism and self.wanted(unit) and not is_species(organism):  # such as one strain among several
            candidates = tuple(each for each in candidates if mentions(each.name, organism)) or candidates
        in_use = next((each for each in candidates if each is self.in_use(unit)), None)
        if in_use and not self.copied_from(in_use):
            return in_use
        return next(filter(self.is_own_data, candidates), in_use or next(iter(candidates), None))

    def by_organism(self, unit: str) -> dict[str, Calibration]:
        """For each organism that the unit has points for, the calibration that stands for it."""
        first = (self.named(unit, self._use.get(unit)), self.chosen(unit), self.in_use(unit))
        found: dict[str, Calibration] = {}
        for each in filter(self.is_own_data, filter(None, (*first, *self.candidates(unit)))):
            found.setdefault(each.organism, each)
        return found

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
            self.when(held) < self.when(chosen)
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
