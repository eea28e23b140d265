"""The clusters that are scored: simulated ones, and measured ones with points held back."""

import csv
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import simulated

Points = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Draw:
    device: str
    seen: dict[str, list[Points]]  # each unit's calibrations, oldest first
    unseen: dict[str, Points]  # the units that are scored


# ---- simulated clusters ----------------------------------------------------------------------------


def od_sensor(rng: np.random.Generator, bend: float, bend_sd: float, volts: float) -> Callable:
    gain, blank = volts * rng.lognormal(0, 0.12), 0.02 * volts * rng.lognormal(0, 0.3)
    bend *= rng.lognormal(0, bend_sd)
    return lambda od: blank + gain * (1 - np.exp(-bend * od)) / bend


def od_cluster(
    rng: np.random.Generator,
    standards: list[int],
    noise: float,
    bend_sd: float = 0.04,
    own_vials: bool = False,
    blunders: float = 0.0,
    second_kind: bool = False,
    score_from: int = 0,
) -> Draw:
    """`standards` counts each unit's vials besides the blank, which is recorded last."""
    top, volts = rng.uniform(1.2, 3.0), 10 ** rng.uniform(-1.3, 0.3)
    bend = rng.uniform(0.7, 1.3) / top
    seen, unseen = {}, {}
    for i, count in enumerate(standards):
        sensor = od_sensor(rng, bend * (2.2 if second_kind and i % 2 else 1), bend_sd, volts)
        od = top * (np.arange(count, 0, -1) / count) ** 1.7
        if own_vials:
            od[1:] *= rng.uniform(0.85, 1.15, count - 1)
        od = np.append(od.round(3), 0.0)
        signal = sensor(od * rng.lognormal(0, noise, od.size))
        signal += rng.normal(0, 0.001 * volts * top, od.size)
        if count > 2 and rng.random() < blunders:  # a misplaced decimal point, two vials swapped, a bubble
            j = rng.integers(1, count - 1)
            match rng.integers(3):
                case 0:
                    od[j] /= 10
                case 1:
                    signal[[j, j + 1]] = signal[[j + 1, j]]
                case 2:
                    signal[j] *= 1.6
        seen[f"unit{i:02}"] = [(od, signal)]
        if i >= score_from:
            grid = top * np.linspace(0.15, 0.95, 12) ** 1.7
            unseen[f"unit{i:02}"] = (grid, sensor(grid))
    return Draw("od90", seen, unseen)


def pump_cluster(
    rng: np.random.Generator, visits: int, visit_sd: float, retubed: float = 0.0, wear: float = 0.0
) -> Draw:
    """The host's default design, weighed to 0.1 g. `visit_sd` is an error common to one calibration."""
    seen, unseen = {}, {}
    for i in range(12):
        rate = 0.09 * rng.lognormal(0, 0.12)
        retubed_at = rng.integers(1, visits) if rng.random() < retubed else None
        loss = wear * rng.uniform(0, 2)
        history = []
        for visit in range(visits):
            rate *= 1.3 if visit == retubed_at else 1 - loss
            seconds = (np.repeat([0.8, 0.95, 1.1], [4, 2, 4]) / rate * rng.lognormal(0, 0.1)).round(2)
            ml = rate * rng.lognormal(0, visit_sd) * seconds * rng.lognormal(0, 0.03, 10)
            history.append((seconds, ml.round(1)))
        doses = np.array([0.1, 0.5, 1.0, 2.0, 5.0])
        seen[f"unit{i:02}"], unseen[f"unit{i:02}"] = history, (doses / rate, doses)
    return Draw("media_pump", seen, unseen)


def stirring_cluster(rng: np.random.Generator) -> Draw:
    seen, unseen = {}, {}
    for i in range(8):
        gain, stall = 90 * rng.lognormal(0, 0.08), rng.normal(12, 1)
        levels, grid = np.linspace(20, 40, 5), np.linspace(22, 38, 9)
        duty = np.concatenate([levels[::-1], levels, levels[::-1]])
        rpm = gain * (duty - stall) ** 0.7 * rng.lognormal(0, 0.025, 15)
        seen[f"unit{i:02}"], unseen[f"unit{i:02}"] = [(duty, rpm)], (grid, gain * (grid - stall) ** 0.7)
    return Draw("stirring", seen, unseen)


def other_family(rng: np.random.Generator, make: Callable = simulated.od, **options: object) -> Draw:
    """Units with a single standard are the ones scored, if there are any."""
    cluster = make(rng, **options)
    seen = {f"unit{i:02}": history for i, history in enumerate(cluster.histories)}
    fewest = min(history[-1][0].size for history in cluster.histories)
    unseen = {
        unit: (cluster.probes, truth(cluster.probes))
        for (unit, history), truth in zip(seen.items(), cluster.truths, strict=True)
        if history[-1][0].size == fewest
    }
    return Draw(cluster.device, seen, unseen)


# ---- measured clusters -----------------------------------------------------------------------------


def read_measured(path: Path) -> dict[str, Points]:
    """Each unit's mean reading per standard, as the host records it, up to the cluster's turning point."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    last_run = max(row.get("run", "") for row in rows)
    readings: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.get("run", "") == last_run:
            readings[row["unit"]][float(row["x"])].append(float(row["y"]))
    x = np.array(sorted(next(iter(readings.values()))))
    y = {unit: np.array([np.mean(by_x[level]) for level in x]) for unit, by_x in readings.items()}
    mean = np.mean(list(y.values()), axis=0)
    end = int(np.argmax(np.abs(mean - mean[0]))) + 1
    return {unit: (x[:end], values[:end]) for unit, values in y.items()}


def measured_cluster(rng: np.random.Generator, units: dict[str, Points], plan: str) -> Draw:
    """Every unit keeps its lowest and highest standard, so that no baseline has to extrapolate.

    two-vials: three units keep everything, the others nothing more. most: each loses two at random.
    """
    seen, unseen = {}, {}
    complete = set(rng.permutation(list(units))[: min(3, len(units) - 2)])
    for unit, (x, y) in units.items():
        inner = np.arange(1, x.size - 1)
        if plan == "most":
            hidden = rng.permutation(inner)[: min(2, inner.size - 2)]
        else:
            hidden = inner[:0] if unit in complete else inner
        seen[unit] = [(np.delete(x, hidden), np.delete(y, hidden))]
        if hidden.size:
            unseen[unit] = (x[hidden], y[hidden])
    return Draw("od90", seen, unseen)
