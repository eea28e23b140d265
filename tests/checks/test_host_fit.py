"""Our idea of a unit's own fit, and of reading an OD off it, against the host's."""

import builders
import host
import numpy as np
import pytest
from pioreactor.utils.splines import spline_eval, spline_fit

from pioreactor_calibration_shrinkage.calibrations.record import Spline
from pioreactor_calibration_shrinkage.calibrations.yaml_format import encode
from pioreactor_calibration_shrinkage.checks.host_fit import host_fits
from pioreactor_calibration_shrinkage.pooling.metric import Metric


@pytest.mark.parametrize("replicates", [1, 3])
def test_calibrations_of_any_length_get_the_hosts_spline(replicates):
    rng, calibrations = np.random.default_rng(replicates), []
    for size in rng.integers(2, 15, 40):
        x = np.repeat(np.sort(rng.uniform(0, 1, size) ** 2 * 3), replicates)
        calibrations.append((x, np.sin(1.2 * x) + rng.normal(0, 10 ** rng.uniform(-3, -1), x.size)))
    ours = host_fits(calibrations, "free")
    assert len({each.knots for each in ours}) > 3
    for (x, y), fit in zip(calibrations, ours, strict=True):
        theirs = spline_fit(x.tolist(), y.tolist())
        assert fit.y == pytest.approx([spline_eval(theirs, each) for each in fit.x], abs=1e-6)


def test_a_pump_gets_the_least_squares_line_through_the_origin_and_its_error_is_in_volume():
    [fit] = host_fits([(np.array([1.0, 2.0]), np.array([1.0, 3.0]))], "proportional")
    misses = Metric("proportional", reads_x=False, span=2).misses(
        fit.x, fit.y, np.array([10]), np.array([12])
    )
    assert misses == pytest.approx([(14 - 12) / 12.1])


def test_reading_an_od_clamps_as_the_host_does():
    x = np.linspace(0, 2, 8)
    y = 1 - np.exp(-x) + 0.02
    fitted = spline_fit(x.tolist(), y.tolist())
    curve = Spline(tuple(fitted.knots), tuple(map(tuple, fitted.coefficients)))
    calibration = host.decode(encode(builders.od(x=tuple(x.tolist()), y=tuple(y.tolist()), curve=curve)))
    [fit], signals = host_fits([(x, y)], "blanked"), np.array([0.001, 0.1, 0.5, 0.85, 0.9])
    read = np.array([host.read_od(calibration, each) for each in signals])
    assert (read[0], read[-1]) == (0, 2)
    misses = Metric("blanked", reads_x=True, span=2).misses(fit.x, fit.y, read, signals)
    assert misses == pytest.approx(np.zeros(5), abs=1e-3)
