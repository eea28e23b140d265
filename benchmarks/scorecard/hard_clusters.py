"""Simulated clusters on which pooling is hard: badly made vials, and curves modelled on measured ones."""

import numpy as np

from .clusters import Draw, Points, od_sensor


def two_shapes(rng: np.random.Generator) -> dict[str, Points]:
    """Half the units start flat and half are straight. Their end points do not tell which."""
    t = np.linspace(0, 1, 15) ** 1.6
    powers = [(2 if i % 2 else 1.15) * rng.lognormal(0, 0.06) for i in range(14)]
    return {
        f"u{i}": (
            1.2 * t,
            4 * rng.lognormal(0, 0.04) - rng.lognormal(0, 0.15) * t**power + rng.normal(0, 0.02, t.size),
        )
        for i, power in enumerate(powers)
    }


def plateau(rng: np.random.Generator) -> dict[str, Points]:
    """Flat, or dipping, between two middle standards."""
    x = np.r_[0, 10 * 3.0 ** np.arange(-7, 1)]
    rise = -0.11 * np.expm1(-x / 0.08) + 1.58 * x**1.6 / (x**1.6 + 30)
    dip = 0.02 * np.exp(-2 * np.log((x + 1e-9) / 1.1) ** 2) + 0.07 * x / (x + 0.6) * np.exp(-x / 4)
    blanks = [0.02 + 0.06 * rng.lognormal(0, 0.5) * np.exp(-x / 0.1) for _ in range(5)]
    return {
        f"u{i}": (x, blank + rng.lognormal(0, 0.1) * (rise - dip) * rng.lognormal(0, 0.04, x.size))
        for i, blank in enumerate(blanks)
    }


def noisy_narrow(rng: np.random.Generator) -> dict[str, Points]:
    """Five standards, over which a noisy signal only halves."""
    x = np.linspace(0, 0.3, 5)
    return {
        f"u{i}": (
            x,
            rng.lognormal(0, 0.12) * np.exp(-2.6 * rng.lognormal(0, 0.05) * x) * rng.lognormal(0, 0.04, 5),
        )
        for i in range(8)
    }


def decades(rng: np.random.Generator) -> dict[str, Points]:
    """A transmittance that falls a thousandfold, with noise in proportion."""
    x = np.geomspace(0.05, 5, 9)
    shapes = [np.exp(-4 * rng.lognormal(0, 0.04) * x) + 0.015 / (1 + x) ** 1.7 for _ in range(5)]
    return {
        f"u{i}": (x, rng.lognormal(0, 0.15) * shape * rng.lognormal(0, 0.05, 9))
        for i, shape in enumerate(shapes)
    }


KINDS = (two_shapes, plateau, noisy_narrow, decades)


def shared_vials(rng: np.random.Generator, vial_sd: float) -> Draw:
    """Ten units read one set of nine vials, each of which is off its label by about `vial_sd`."""
    top = rng.uniform(1.2, 3.0)
    labels, grid = (top * np.linspace(1, 0, 10) ** 1.7).round(3), top * np.linspace(0.15, 0.95, 12) ** 1.7
    vials, bend = labels * rng.lognormal(0, vial_sd, labels.size), rng.uniform(0.7, 1.3) / top
    sensors = {f"unit{i:02}": od_sensor(rng, bend, 0.04, 0.3) for i in range(10)}
    seen = {
        u: [(labels, s(vials * rng.lognormal(0, 0.01, 10)) + rng.normal(0, 3e-4, 10))]
        for u, s in sensors.items()
    }
    return Draw("od90", seen, {unit: (grid, sensor(grid)) for unit, sensor in sensors.items()})
