"""From a pool's readings to fitted groups: set aside what is broken, and split it if it holds two kinds."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .frame import frames_for, mistyped
from .group import Group, group_of, stated_errors
from .health import faults_after_fit, faults_before_fit
from .learning import first_solution, relearn
from .problem import Fault, Indices, Readings, Settings, Unfittable
from .subgroups import EITHER, kinds_of, two_kinds
from .table import ReadingTable, tabulate


class GroupFitter(Struct, frozen=True):
    readings: Readings
    settings: Settings
    raw: ReadingTable  # in the user's units, with a row per calibration
    columns: Indices  # of each reading in it; -1 for none

    @classmethod
    def of(cls, readings: Readings, settings: Settings) -> "GroupFitter":
        raw, columns = tabulate(readings)
        raw = raw if readings.form == "proportional" else raw.without(mistyped(raw))
        return cls(readings, settings, raw, columns)

    def group(self, calibrations: Indices, start: Group | None = None) -> Group:
        """`start` must have had all of these calibrations. Its range and scales are kept."""
        raw, settings = self.raw.rows(calibrations), self.settings
        errors = np.nan_to_num(stated_errors(self.readings, settings)[calibrations])
        if start is None:
            learnt = first_solution(raw, frames_for(raw, self.readings.form, settings), settings, errors)
        elif replace(start.settings, lambda_a=None) != replace(settings, lambda_a=None):
            frame = start.learnt.shared.frame
            learnt = first_solution(
                raw, [frame.without_logs() if settings.is_plain else frame], settings, errors
            )
        else:
            learnt = relearn(start.learnt, np.searchsorted(start.calibrations, calibrations), raw, settings)
        return group_of(learnt, calibrations, self.readings, settings)

    def with_last(self, calibrations: Indices) -> Indices:
        """Those that have readings, of the units whose last calibration is among them."""
        unit, calibrations = self.readings.unit, calibrations[self.raw.sizes[calibrations] > 0]
        return calibrations[
            np.isin(unit[calibrations], unit[calibrations[self.readings.is_last[calibrations]]])
        ]

    def sound_group(self, fewest_units: int) -> tuple[Group, dict[int, Fault]]:
        """An unsound earlier calibration is passed over. An unsound last one leaves its unit out."""
        unit, is_last, rows = self.readings.unit, self.readings.is_last, np.flatnonzero(self.raw.sizes > 0)
        found = faults_before_fit(self.raw.rows(rows), self.readings.form)
        faults: dict[int, Fault] = {}
        while True:
            faults |= {int(unit[rows[row]]): fault for row, fault in found.items() if is_last[rows[row]]}
            rows = self.with_last(np.delete(rows, list(found)))
            if np.unique(unit[rows]).size < fewest_units:
                raise Unfittable(
                    "fewer than two units have a sound calibration. Calibrate another unit", faults
                )
            group = self.group(rows)
            if not (found := faults_after_fit(group)):
                return group, faults

    def kinds(self, whole: Group) -> tuple[Group, ...]:
        """Nothing, or the two subgroups."""
        kind = None if whole.is_core else two_kinds(whole)
        if kind is None:
            return ()
        position = np.searchsorted(whole.units, self.readings.unit[whole.calibrations])

        def groups() -> tuple[Group, ...]:
            return tuple(self.group(whole.calibrations[kind[position] == each], whole) for each in (0, 1))

        kinds, sparse = groups(), kind == EITHER
        if sparse.any():
            kind[sparse] = kinds_of(kinds, self.raw.rows(whole.calibrations[whole.last[sparse]]))
        return groups() if (kind[sparse] != EITHER).any() else kinds
