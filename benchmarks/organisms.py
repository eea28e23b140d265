"""How good a curve is that was carried to a new organism, on simulated clusters of ten units.

python benchmarks/organisms.py [--draws N] [--seed N]
"""

import argparse
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
from simulated import FAMILIES, SETTINGS

import pioreactor_calibration_shrinkage as shrinkage
from pioreactor_calibration_shrinkage.calibrations.record import Calibration, Inventory, Poly

STANDARDS = np.array([1.6, 1.2, 0.8, 0.5, 0.25, 0.1, 0.0])
PROBES = np.linspace(0.08, 1.5, 12)
UNTUNED = ("hyperbolic", "power", "s-shaped", "falling")  # the intervals were set on two other families


def sensors(rng, units=10, *, family="saturating", own_response=0.0):
    """unit -> its true signal at x, for the old and for the new organism.

    The new one scatters more or less light, and bends the curve. `own_response` is how far each unit's
    response to it departs from the others'.
    """
    shape, brightness, bend = rng.uniform(0.7, 1.4), np.exp(rng.uniform(-0.7, 0.4)), rng.uniform(0.8, 1.2)
    shape_sd, response = rng.uniform(0, 0.08), FAMILIES[family]

    def sensor():
        gain, dark = 0.3 * rng.lognormal(0, 0.15), 0.006 * rng.lognormal(0, 0.3)
        k, own = shape * rng.lognormal(0, shape_sd), brightness * rng.lognormal(0, own_response)
        return (
            lambda x: dark + gain * response(x / STANDARDS[0], k),
            lambda x: dark + gain * response(own * x / STANDARDS[0], k * bend),
        )

    return {f"pio{unit + 1:02}": sensor() for unit in range(units)}


def calibration(rng, unit, name, day, signal, *, noise=0.02, vials=1.0):
    """`vials` is how far the shared standards are from their labels. Its curve is the unit's own parabola."""
    y = signal(STANDARDS * vials * rng.lognormal(0, noise, STANDARDS.size))
    y += rng.normal(0, 4e-4, y.size)
    return Calibration(
        unit=unit,
        device="od90",
        name=name,
        kind="od600",
        created_at=datetime(2025, 3, 3, tzinfo=UTC) + timedelta(days=day),
        calibrated_on=unit,
        x_label="OD600",
        y_label="Voltage",
        x=tuple(STANDARDS.tolist()),
        y=tuple(y.tolist()),
        curve=Poly(tuple(np.polyfit(STANDARDS, y, 2).tolist())),
        settings=SETTINGS["od90"],
    )


def new_organism(rng, references=2, names=("yeast-march", "Ecoli_june"), **traits):
    """All units know the first organism, and `references` of them the second. Also gives its true curves."""
    truths, noise, vial_error = sensors(rng, **traits), rng.uniform(0.01, 0.03), rng.uniform(0, 0.02)
    calibrations = []
    for which, count in enumerate((len(truths), references)):
        vials = rng.lognormal(0, vial_error, STANDARDS.size)
        calibrations += [
            calibration(rng, unit, names[which], 90 * which, truths[unit][which], noise=noise, vials=vials)
            for unit in list(truths)[:count]
        ]
    inventory = Inventory(units=tuple(truths), calibrations=tuple(calibrations))
    return inventory, {unit: new for unit, (_, new) in truths.items()}


def scores(rng, references, **traits):
    """For each carried unit: its error, the share of its intervals that hold the truth, their half width,
    and the error of the references' average curve."""
    inventory, truths = new_organism(rng, references, **traits)
    fit = shrinkage.pool(inventory, organism="ecoli", include_uncalibrated=True)
    size, average = PROBES + 0.05 * STANDARDS[0], fit.fitted[0].model.whole.average
    for unit in inventory.units[references:]:
        if unit not in fit.curves:
            yield [np.nan] * 4
            continue
        curve, signal = fit.curves[unit], truths[unit](PROBES)
        low, high = curve.fitted.x_interval(curve.fitted.x_at(signal))
        yield np.mean(
            [
                np.abs(curve.read(signal).value - PROBES) / size,
                (low <= PROBES) & (high >= PROBES),
                (high - low) / 2 / size,
                np.abs(average.x_at(signal) - PROBES) / size,
            ],
            axis=1,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20, help="for each curve family")
    parser.add_argument("--seed", type=int, default=950, help="of the first draw")
    parser.add_argument("--families", nargs="+", default=UNTUNED, choices=FAMILIES)
    given = parser.parse_args()
    print("references  own response  error  coverage  half width  average curve's error  no curve")
    for references, own in product((2, 3), (0.0, 0.02, 0.03)):
        rows = [
            row
            for seed, family in product(range(given.seed, given.seed + given.draws), given.families)
            for row in scores(
                np.random.default_rng([seed, list(FAMILIES).index(family)]),
                references,
                family=family,
                own_response=own,
            )
        ]
        error, coverage, _, average = np.nanmean(rows, axis=0)
        width, refused = np.nanmedian(rows, axis=0)[2], np.isnan(rows).any(axis=1).mean()
        print(
            f"{references:10}{own:14.0%}{error:7.1%}{coverage:10.0%}{width:12.1%}{average:23.1%}{refused:10.1%}"
        )


if __name__ == "__main__":
    main()
