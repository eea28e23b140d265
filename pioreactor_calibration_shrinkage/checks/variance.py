"""Why readings are not independent: how much of their variance each level holds, and how they go together."""

import numpy as np
from msgspec import Struct

from ..model import Array, Indices
from .held_out import means_by
from .subject import Subject

MOST_LAGS = 5
FEWEST_PAIRS = 4  # any fewer are nearly always correlated


class Variances(Struct, frozen=True):
    reactor: float  # with the calibration's, where there are no repeats to tell the two apart
    calibration: float | None
    reading: float


class Levels(Struct, frozen=True):
    variances: Variances | None  # None where the readings are too few
    along_readings: dict[int, float]  # lag -> correlation
    across_calibrations: dict[int, float]


def levels_of(subject: Subject) -> Levels:
    """Of the errors that the cluster's one curve would make, in the order of the standards."""
    model, curve = subject.model, subject.model.whole.average
    x, calibration = model.readings.x, model.readings.calibration
    inside = (x > curve.x[0]) & (x < curve.x[-1] * (1 - 1e-9)) | (not subject.metric.reads_x)
    rows = np.flatnonzero(model.kept & inside)
    rows = rows[np.lexsort((x[rows], calibration[rows]))]
    misses = subject.misses(curve, rows)
    return Levels(
        nested_variances(misses, calibration[rows], subject.unit_of[rows]),
        lag_correlations(misses, calibration[rows]),
        lag_correlations(model.series.value, model.series.unit),
    )


def lag_correlations(values: Array, run: Indices) -> dict[int, float]:
    """Pearson's, of the pairs that lie a lag apart in one run. The usual estimator is low on a short run."""
    found = {}
    for lag in range(1, MOST_LAGS + 1):
        first = np.flatnonzero(run[:-lag] == run[lag:])
        if first.size >= FEWEST_PAIRS and np.ptp(values[first]) > 0 and np.ptp(values[first + lag]) > 0:
            found[lag] = float(np.corrcoef(values[first], values[first + lag])[0, 1])
    return found


def nested_variances(values: Array, calibration: Indices, unit: Indices) -> Variances | None:
    """By the method of moments, for groups of any sizes. A negative estimate counts as zero."""
    (_, calibration, sizes), (_, unit, totals) = (
        np.unique(label, return_inverse=True, return_counts=True) for label in (calibration, unit)
    )
    if totals.size < 2 or values.size == sizes.size or not np.ptp(values):
        return None
    of_calibration, of_unit = means_by(calibration, values)[calibration], means_by(unit, values)[unit]
    reading = ((values - of_calibration) ** 2).sum() / (values.size - sizes.size)
    within, overall = (sizes[calibration] / totals[unit]).sum(), (sizes**2).sum() / values.size
    repeats, between = sizes.size - totals.size, None
    if repeats:
        between = (((of_calibration - of_unit) ** 2).sum() - repeats * reading) / (values.size - within)
    reactor = ((of_unit - values.mean()) ** 2).sum() - (totals.size - 1) * reading
    reactor = (reactor - (within - overall) * (between or 0)) / (
        values.size - (totals**2).sum() / values.size
    )
    return Variances(max(float(reactor), 0), between and max(float(between), 0), float(reading))
