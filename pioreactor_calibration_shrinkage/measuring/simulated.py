"""A simulated bench, for the demo, the tests and the benchmark."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from ..calibrations.configured import Configuration, setup_from
from ..calibrations.record import Calibration, Inventory
from ..fit import Fit
from ..sources.cluster import choose_units
from .session import Session, Signals

Sensor = Callable[[str, float], Signals]  # a unit and the label of the vial in it -> what it reads

DEMO_UNITS = tuple(f"unit{number:02}" for number in range(1, 17))
DEMO_STANDARDS = (0.0, 0.1, 0.25, 0.5, 0.8, 1.2, 1.6)
SWAP_AT, BUBBLE_AT = 2, 6  # the demo's slips, as counts of the rounds before them
RPM = 500.0


class SimulatedBench:
    """A `Bench` whose vials always go where they should. It keeps everything in memory."""

    def __init__(self, units: Sequence[str], sensor: Sensor, angles: Sequence[str] = ("90",)) -> None:
        self.units, self.sensor = list(units), sensor
        self.calibrations: list[Calibration] = []
        wiring: dict[str, str | None] = {
            str(channel): each for channel, each in enumerate(("REF", *angles), 1)
        }
        self._configuration: Configuration = {
            "od_config.photodiode_channel": wiring,
            "od_reading.config": {"ir_led_intensity": "70"},
        }

    def fetch(self, units: Collection[str] = (), exclude: Collection[str] = ()) -> Inventory:
        chosen = choose_units(self.units, units, exclude)
        return Inventory(
            units=tuple(chosen),
            calibrations=tuple(each for each in self.calibrations if each.unit in chosen),
            setups={unit: setup_from(unit, self._configuration, {}, is_fused=False) for unit in chosen},
            origin="a simulated cluster",
        )

    def in_use(self, units: Sequence[str]) -> dict[str, str]:
        return {}

    def usual_rpm(self, units: Sequence[str]) -> float:
        return RPM

    def read(self, session: Session, standards: Mapping[str, float]) -> dict[str, Signals | str]:
        return {unit: self.sensor(unit, od) for unit, od in standards.items()}

    def save(self, calibration: Calibration) -> str:
        self.calibrations.append(replace(calibration, organism=""))  # as a file would
        return calibration.name

    def keep(self, session: Session) -> None:
        pass


class DemoBench(SimulatedBench):
    """Sensors that differ as real ones do, vials that are a little off, one swap and one bubble."""

    def __init__(self, units: Sequence[str], standards: Sequence[float]) -> None:
        super().__init__(units, self._noisy)
        self._random, self._top = np.random.default_rng(0), standards[-1]
        self._vials = {od: od * self._random.lognormal(0, 0.02) for od in standards}
        self._sensors = {unit: self._random.lognormal(0, (0.3, 0.12, 0.05)) for unit in units}

    def true_signal(self, unit: str, od: float) -> float:
        blank, gain, bend = self._sensors[unit]
        return float(0.01 * blank + 0.5 * gain * od / (self._top + 0.4 * bend * od))

    def true_error(self, fit: Fit) -> float:
        """The mean relative error of the new curves, from a tenth of the highest standard up."""
        ods = np.linspace(0.1, 1, 10) * self._top
        read = [
            curve.read([self.true_signal(unit, od) for od in ods]).value for unit, curve in fit.curves.items()
        ]
        return float(np.abs(np.array(read) / ods - 1).mean())

    def read(self, session: Session, standards: Mapping[str, float]) -> dict[str, Signals | str]:
        seen, (first, *others) = dict(standards), standards
        if len(session.rounds) == SWAP_AT and others:
            seen[first], seen[others[0]] = seen[others[0]], seen[first]
        answers = super().read(session, seen)
        if len(session.rounds) == BUBBLE_AT:
            answers[first] = {"od90": self.true_signal(first, seen[first]) + 0.15}
        return answers

    def _noisy(self, unit: str, od: float) -> Signals:
        signal = self.true_signal(unit, self._vials[od] * self._random.lognormal(0, 0.01))
        return {"od90": signal + self._random.normal(0, 0.0003)}
