"""Seeded, simulated clusters whose true curves are known. Tests and benchmarks `import simulated`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from pioreactor_calibration_shrinkage.calibrations.record import Calibration, Inventory
from pioreactor_calibration_shrinkage.calibrations.yaml_format import encode
from pioreactor_calibration_shrinkage.model import FittedCurve, Readings
from pioreactor_calibration_shrinkage.saving.output import write_texts

Points = tuple[np.ndarray, np.ndarray]
DAYS_BETWEEN_VISITS = 21

# The signal above the blank, at a share s of the top standard, for a unit whose shape is k (about 1).
FAMILIES = {
    "saturating": lambda s, k: (1 - np.exp(-k * s)) / k,
    "hyperbolic": lambda s, k: 2 * s / (1 + 1.5 * k * s),
    "s-shaped": lambda s, k: s**2 / (s**2 + (0.5 * k) ** 2) + 0.15 * s,
    "power": lambda s, k: (s + 0.01) ** (0.8 * k**0.3),
    "straight": lambda s, k: s * (1 - 0.03 * k * s),
    "falling": lambda s, k: np.exp(-2.5 * k * s),
    "turning": lambda s, k: 4 * s * np.exp(-1.6 * k**0.5 * s),  # peaks near s = 0.6
}
SETTINGS = {
    "od90": {"ir_led_intensity": 70.0, "angle": "90", "pd_channel": "2"},
    "media_pump": {"hz": 250.0, "dc": 100.0, "voltage": 12.0},
    "stirring": {"pwm_hz": 200.0, "voltage": 5.0},
}
DEVICES = {  # the form of the curve, the host's type, and the axes
    "od90": ("blanked", "od600", "OD600", "Voltage"),
    "media_pump": ("proportional", "simple_peristaltic_pump", "Duration", "Volume"),
    "stirring": ("free", "simple_stirring", "DC %", "RPM"),
}


@dataclass(frozen=True)
class Cluster:
    device: str
    histories: list[list[Points]]  # each unit's calibrations, oldest first
    truths: list[Callable[[np.ndarray], np.ndarray]]  # each unit's signal at x, as of its last calibration
    probes: np.ndarray  # the x at which to judge a curve

    def readings(self) -> Readings:
        rows = [
            (unit, visit, p) for unit, history in enumerate(self.histories) for visit, p in enumerate(history)
        ]
        x, y = np.concatenate([np.array(points, dtype=float) for _, _, points in rows], axis=1)
        return Readings(
            x=x,
            y=y,
            calibration=np.repeat(np.arange(len(rows)), [len(points[0]) for _, _, points in rows]),
            trusted=np.zeros(x.size, dtype=bool),
            unit=np.array([unit for unit, _, _ in rows]),
            days=np.array([float(DAYS_BETWEEN_VISITS * visit) for _, visit, _ in rows]),
            form=DEVICES[self.device][0],
        )

    def inventory(self) -> Inventory:
        """Units are named unit01, unit02 and so on. The calibrations have no curves."""
        _, kind, x_label, y_label = DEVICES[self.device]
        names = tuple(f"unit{unit + 1:02}" for unit in range(len(self.histories)))
        calibrations = tuple(
            Calibration(
                unit=name,
                device=self.device,
                name=f"cal-{visit + 1}",
                kind=kind,
                created_at=datetime(2026, 1, 5, tzinfo=UTC)
                + timedelta(days=DAYS_BETWEEN_VISITS * visit, minutes=unit),
                calibrated_on=name,
                x_label=x_label,
                y_label=y_label,
                x=tuple(x.tolist()),
                y=tuple(y.tolist()),
                curve=None,
                settings=SETTINGS[self.device],
            )
            for unit, (name, history) in enumerate(zip(names, self.histories, strict=True))
            for visit, (x, y) in enumerate(history)
        )
        return Inventory(units=names, calibrations=calibrations)

    def error(self, unit: int, x_at: Callable[[np.ndarray], np.ndarray]) -> float:
        """In percent of the truth plus 5% of the range, for a way of turning a signal into x."""
        estimate = x_at(self.truths[unit](self.probes))
        return 100 * float(
            np.mean(np.abs(estimate - self.probes) / (self.probes + 0.05 * np.ptp(self.probes)))
        )

    def coverage(self, unit: int, curve: FittedCurve) -> float:
        """The share of the probes at which the curve's 90% interval holds the truth."""
        low, high = curve.y_interval(self.probes)
        truth = self.truths[unit](self.probes)
        return float(np.mean((low <= truth) & (truth <= high)))


def write_files(calibrations: Sequence[Calibration], folder: Path) -> list[Path]:
    """In the host's layout, for `--from`."""
    return write_texts({(each.unit, each.device, each.name): encode(each) for each in calibrations}, folder)


def od(
    rng: np.random.Generator,
    standards: Sequence[int] = (6,) * 8,
    *,
    family: str = "saturating",
    noise: float = 0.03,
    scale_sd: float = 0.12,
    shape_sd: float = 0.05,
    blank: float = 0.02,
    blank_sd: float = 0.3,
    log_spaced: bool = False,
    own_vials: bool = False,
    operator_error: float = 0.0,
    blunders: float = 0.0,
    second_kind: float = 1.0,
    visits: int = 1,
) -> Cluster:
    """`standards` counts each unit's vials besides the blank. `second_kind` scales every other shape."""
    top, volts, shape = rng.uniform(1, 4), 10 ** rng.uniform(-1.3, 0.3), rng.uniform(0.7, 1.4)
    histories, truths = [], []
    for unit, count in enumerate(standards):
        gain, dark = volts * rng.lognormal(0, scale_sd), volts * blank * rng.lognormal(0, blank_sd)
        k = shape * rng.lognormal(0, shape_sd) * (second_kind if unit % 2 else 1)
        truths.append(lambda x, gain=gain, dark=dark, k=k: dark + gain * FAMILIES[family](x / top, k))
        histories.append([])
        for _ in range(visits):
            shares = np.geomspace(1, 0.02, count) if log_spaced else np.arange(count, 0, -1) / count
            shares[1:] *= rng.uniform(0.88, 1.12, count - 1) if own_vials else 1
            x = np.append((top * shares).round(3), 0.0)
            true_x = x * rng.lognormal(0, operator_error) * rng.lognormal(0, noise, x.size)
            y = truths[-1](true_x) + rng.normal(0, 0.002 * volts * min(noise / 0.01, 1), x.size)
            if count > 2 and rng.random() < blunders:
                _blunder(rng, x, y)
            histories[-1].append((x, y))
    reach = 0.45 if family == "turning" else 0.92
    return Cluster("od90", histories, truths, top * np.linspace(0.05, reach, 12))


def _blunder(rng: np.random.Generator, x: np.ndarray, y: np.ndarray) -> None:
    vial = rng.integers(x.size - 2)
    match rng.integers(3):
        case 0:
            x[vial] *= rng.choice([0.1, 10])
        case 1:
            y[[vial, vial + 1]] = y[[vial + 1, vial]]
        case 2:
            y[vial] *= rng.choice([0.6, 1.5])


def pumps(
    rng: np.random.Generator,
    units: int = 12,
    *,
    visits: int = 1,
    operator_error: float = 0.0,
    step: float = 0.0,
    wear: float = 0.0,
) -> Cluster:
    """Ten doses near 1 mL, weighed to 0.1 g. Every third pump steps once; `wear` is a loss per visit."""
    histories, truths = [], []
    for unit in range(units):
        rate, loss = 0.09 * rng.lognormal(0, 0.12), wear * rng.uniform(0.5, 1.5)
        step_at = rng.integers(1, visits) if step and unit % 3 == 0 else None
        histories.append([])
        for visit in range(visits):
            rate *= 1 + step if visit == step_at else 1 - loss
            seconds = (np.repeat([0.8, 1.0, 1.2], [4, 2, 4]) / rate * rng.lognormal(0, 0.1)).round(2)
            ml = rate * rng.lognormal(0, operator_error) * seconds * rng.lognormal(0, 0.025, 10)
            histories[-1].append((seconds, ml.round(1)))
        truths.append(lambda x, rate=rate: rate * x)
    return Cluster("media_pump", histories, truths, np.linspace(2, 14, 7))


def stirrers(rng: np.random.Generator, units: int = 8, *, visits: int = 1, noise: float = 0.02) -> Cluster:
    """Five duty cycles, each read three times, on motors that stall at about 10%."""
    histories, truths = [], []
    duty = np.tile(np.linspace(20, 40, 5), 3)
    for _ in range(units):
        gain, stall = 1400 * rng.lognormal(0, 0.1), rng.normal(10, 1.2)
        truths.append(lambda x, gain=gain, stall=stall: gain * (x - stall) / (x - stall + 25))
        histories.append(
            [(duty, truths[-1](duty) * rng.lognormal(0, noise, duty.size)) for _ in range(visits)]
        )
    return Cluster("stirring", histories, truths, np.linspace(21, 39, 10))
