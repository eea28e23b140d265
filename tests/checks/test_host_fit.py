"""Our idea of a unit's own fit, and of reading an OD off it, against the host's."""

import builders
import host
import numpy as np
import pytest
from pioreactor.utils.splines import spline_eval, spline_fit

from pioreactor_calibration_shrinkage.calibrations.record import Spline
from pioreactor_calibration_shrinkage.calibrations.yaml_format import encode
from pioreactor_calibration_shrinkage.stats.checks.host_fit import host_curves, knot_counts
from pioreactor_calibration_shrinkage.stats.checks.use import Use
from pioreactor_calibration_shrinkage.stats.table import Table


@pytest.mark.parametrize("replicates", [1, 3])
def test_rows_of_any_length_get_the_hosts_spline(replicates):
    rng = np.random.default_rng(replicates)
    x = np.repeat(np.sort(rng.uniform(0, 1, (40, 14)) ** 2 * 3), replicates, axis=1)
    y = np.sin(1.2 * x) + rng.normal(0, 10 ** rng.uniform(-3, -1, (40, 1)), x.shape)
    used = np.repeat(np.arange(14) < rng.integers(2, 15, (40, 1)), replicates, axis=1)
    table = Table(x, y, used.astype(float))
    at = np.array([np.linspace(row[0], row[kept][-1], 9) for row, kept in zip(x, used, strict=True)])
    ours = host_curves(table, "free", at)
    assert len(set(knot_counts(table))) > 3
    for row, kept in enumerate(used):
        theirs = spline_fit(x[row, kept].tolist(), y[row, kept].tolist())
        assert ours[row] == pytest.approx([spline_eval(theirs, each) for each in at[row]], abs=1e-6)


def test_a_pump_gets_the_least_squares_line_through_the_origin():
    table = Table(np.array([[1.0, 2.0, 9.0]]), np.array([[1.0, 3.0, 9.0]]), np.array([[1.0, 1.0, 0.0]]))
    assert host_curves(table, "proportional", np.array([0.0, 10.0]))[0] == pytest.approx([0, 14])


def test_reading_an_od_clamps_as_the_host_does():
    x = np.linspace(0, 2, 8)
    y = 1 - np.exp(-x) + 0.02
    fitted = spline_fit(x.tolist(), y.tolist())
    curve = Spline(tuple(fitted.knots), tuple(map(tuple, fitted.coefficients)))
    calibration = host.decode(encode(builders.od(x=tuple(x.tolist()), y=tuple(y.tolist()), curve=curve)))
    grid, signals = np.linspace(0, 2, 200), np.array([0.001, 0.1, 0.5, 0.85, 0.9])
    curves = host_curves(Table(x[None], y[None], np.ones((1, 8))), "blanked", grid)
    read = Use(reads_x=True, span=2).estimate(grid, curves, signals, signals)
    assert read == pytest.approx([host.read_od(calibration, each) for each in signals], abs=1e-3)
    assert (read[0], read[-1]) == (0, 2)
