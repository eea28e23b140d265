"""A simulated class set of Pioreactors whose true curves are known, for the demo and for tests."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
from msgspec import Struct

from ..calibrations.devices import OD, PUMP, STIRRER, device_named
from ..calibrations.record import Calibration, Inventory, Poly
from ..model import Array
from .cluster import choose_units

UNITS = tuple(f"unit{number:02}" for number in range(1, 9))
FIRST_DAY = datetime(2026, 1, 12, tzinfo=UTC)
UNIT_SPREAD = 0.12  # real units differ by 10 to 15%

STANDARDS = np.array([1.6, 1.2, 0.85, 0.5, 0.2, 0.0])  # the host asks for the blank last
PIPETTING_ERROR = 0.04
SIGNAL_NOISE_V = 0.001
MISTYPED, BUBBLE, SWAPPED, SPARSE = "unit04", "unit06", "unit02", "unit08"

DURATIONS_S = np.repeat([1.0, 1.2, 1.4], [4, 2, 4])
PUMP_VISITS = 6
DAYS_BETWEEN_VISITS = 30
WEAR_PER_VISIT = 0.01
OPERATOR_ERROR = 0.04
WEIGHING_NOISE_ML = 0.02

DUTY_CYCLES = np.linspace(20, 40, 6)
RPM_NOISE = 0.03


class Truth(Struct, frozen=True):
    """A unit's real curve today, on a rising grid."""

    x: Array
    y: Array


class SimulatedStore:
    """One seed always gives the same cluster."""

    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self.truths: dict[tuple[str, str], Truth] = {}  # by (unit, device)
        self._calibrations = [
            calibration
            for unit in UNITS
            for calibration in (self._od(unit), *self._pump_history(unit), self._stirring(unit))
        ]

    def fetch(self, units: Collection[str] = (), exclude: Collection[str] = ()) -> Inventory:
        chosen = choose_units(UNITS, units, exclude)
        held = tuple(calibration for calibration in self._calibrations if calibration.unit in chosen)
        given = OD.defaults | STIRRER.defaults | PUMP.defaults
        return Inventory(units=tuple(chosen), calibrations=held, given_settings=given)

    def _od(self, unit: str) -> Calibration:
        gain, blank, grid = self._factor(UNIT_SPREAD), 0.02 * self._factor(0.2), np.linspace(0, 4, 400)
        truth = self.truths[unit, "od90"] = Truth(grid, blank + 0.3 * gain * grid / (1 + 0.25 * grid))
        x = STANDARDS[[2, -1]] if unit == SPARSE else STANDARDS.copy()
        y = np.interp(x * self._random.lognormal(0, PIPETTING_ERROR, x.size), truth.x, truth.y)
        y += self._random.normal(0, SIGNAL_NOISE_V, x.size)
        if unit == MISTYPED:
            x[2] /= 10
        if unit == BUBBLE:
            y[3] *= 1.6
        if unit == SWAPPED:
            y[[1, 2]] = y[[2, 1]]
        return self._calibration(unit, "od90", x, y, np.polyfit(x, y, min(2, x.size - 1)))

    def _pump_history(self, unit: str) -> Iterator[Calibration]:
        rate = 0.8 * self._factor(UNIT_SPREAD)
        for visits_since in reversed(range(PUMP_VISITS)):
            seen = rate * (1 + WEAR_PER_VISIT * visits_since) * self._factor(OPERATOR_ERROR)
            y = seen * DURATIONS_S + self._random.normal(0, WEIGHING_NOISE_ML, DURATIONS_S.size)
            line = np.array([DURATIONS_S @ y / (DURATIONS_S @ DURATIONS_S), 0])
            yield self._calibration(unit, "media_pump", DURATIONS_S, y, line, visits_since)
        self.truths[unit, "media_pump"] = Truth(np.array([0.0, 10.0]), np.array([0, 10 * rate]))

    def _stirring(self, unit: str) -> Calibration:
        grid = np.linspace(15, 50, 100)
        truth = self.truths[unit, "stirring"] = Truth(
            grid, self._factor(UNIT_SPREAD) * (32 * (grid - 10) - 0.25 * (grid - 10) ** 2)
        )
        y = np.interp(DUTY_CYCLES, truth.x, truth.y) * self._random.lognormal(0, RPM_NOISE, DUTY_CYCLES.size)
        return self._calibration(unit, "stirring", DUTY_CYCLES, y, np.polyfit(DUTY_CYCLES, y, 2))

    def _factor(self, spread: float) -> float:
        return float(self._random.lognormal(0, spread))

    def _calibration(
        self, unit: str, device: str, x: Array, y: Array, own_fit: Array, visits_since: int = 0
    ) -> Calibration:
        known = device_named(device)
        made = FIRST_DAY + timedelta(days=DAYS_BETWEEN_VISITS * (PUMP_VISITS - 1 - visits_since))
        return Calibration(
            unit=unit,
            device=device,
            name=f"simulated-{made:%Y-%m-%d}",
            kind=known.calibration_type,
            created_at=made,
            calibrated_on=unit,
            x_label=known.x_labels[known.calibration_type],
            y_label=known.y_label,
            x=tuple(x.round(4).tolist()),
            y=tuple(y.round(4).tolist()),
            curve=Poly(tuple(own_fit.tolist())),
            settings=dict(known.defaults),
            active=visits_since == 0,
        )
