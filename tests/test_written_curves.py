"""Whatever the input, what is written decodes in the host, is finite, and never reads backwards."""

import warnings

import builders
import host
import numpy as np
import pytest
import simulated
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pioreactor_calibration_shrinkage.analysis import pool_devices
from pioreactor_calibration_shrinkage.calibrations.record import Poly
from pioreactor_calibration_shrinkage.calibrations.yaml_format import encode
from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.options import Options, Point

SEEDED = settings(
    max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
MODELS = st.builds(
    dict,
    model=st.sampled_from(["auto", "auto", "scale"]),
    degree=st.sampled_from([None, None, None, 1, 3, 8]),
    lambda_a=st.sampled_from([None, None, 0, 1e300]),
    operator_error=st.sampled_from([None, None, 0, 30]),
)
MAGNITUDES = st.sampled_from([1, 1, 1, 1e-3, 1e4, 1e-7, 1e9, 1e-300, 1e300])


def pooled(inventory, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # numpy's would reach the user's screen
        [fit] = pool_devices(inventory, Options(**options))
    return fit


def drafts(fit):
    return [curve.calibration for curve in fit.curves.values()]


def assert_sound(fit, inventory):
    """Every unit has a curve or a reason, and the host reads each curve as `Curve.read` says."""
    assert sorted([*fit.curves, *(each.unit for each in fit.left_alone)]) == sorted(inventory.units)
    for new in list(fit.curves.values())[:3]:
        written, curve = host.decode(encode(new.calibration)), new.fitted
        signals = np.sort(curve.y[0] + (curve.y[-1] - curve.y[0]) * np.linspace(-0.02, 1.02, 25))
        if fit.device == "od90":
            signals = np.union1d(signals, new.calibration.y)
            read = [host.read_od(written, signal) for signal in signals]
        else:
            read = [written.y_to_x(float(signal)) for signal in signals]
        span = np.ptp(curve.x)
        assert np.isfinite(read).all()
        assert (curve.sign * np.diff(read) >= -1e-6 * span - 2e-10).all()
        assert np.ptp(read) > 0.99 * span
        assert new.read(signals).value == pytest.approx(read, abs=2e-4 * span + 2e-10)


@st.composite
def simulated_inventories(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    device = draw(st.sampled_from(["od", "od", "od", "pumps", "stirrers"]))
    if device == "od":
        cluster = simulated.od(
            rng,
            draw(st.lists(st.integers(1, 9), min_size=2, max_size=6)),
            family=draw(st.sampled_from(list(simulated.FAMILIES))),
            noise=draw(st.sampled_from([0, 0.02, 0.3])),
            shape_sd=draw(st.sampled_from([0, 0.05, 0.8])),
            blank=draw(st.sampled_from([0, 0.02, 5])),
            log_spaced=draw(st.booleans()),
            own_vials=draw(st.booleans()),
            blunders=draw(st.sampled_from([0, 0.8])),
        )
    else:
        cluster = getattr(simulated, device)(rng, draw(st.integers(2, 5)), visits=draw(st.integers(1, 3)))
    inventory, x_unit, y_unit = cluster.inventory(), draw(MAGNITUDES), draw(MAGNITUDES)
    scaled = (
        replace(each, x=tuple(x * x_unit for x in each.x), y=tuple(y * y_unit for y in each.y))
        for each in inventory.calibrations
    )
    return replace(inventory, calibrations=tuple(scaled))


@st.composite
def arbitrary_inventories(draw):
    """Few distinct values, so that constant data, repeated x and single points come up often."""
    numbers = st.sampled_from([0.0, 0.0, 0.1, 0.5, 1.0, 1.0, 2.0, 30.0, -1.0]) | st.floats(-2, 5)
    build, device = draw(
        st.sampled_from([(builders.od, "od90"), (builders.pump, "media_pump"), (builders.od, "heater")])
    )
    calibrations = []
    for unit in range(draw(st.integers(2, 5))):
        points = draw(st.lists(st.tuples(numbers, numbers), max_size=7))
        x, y = tuple(p[0] for p in points), tuple(p[1] for p in points)
        calibrations.append(build(f"unit{unit}", device=device, x=x, y=y))
    return builders.inventory(*calibrations)


@SEEDED
@given(simulated_inventories(), MODELS)
def test_rough_clusters_give_sound_curves_or_reasons(inventory, model):
    assert_sound(pooled(inventory, **model), inventory)


@SEEDED
@given(arbitrary_inventories(), MODELS)
def test_arbitrary_points_give_sound_curves_or_reasons(inventory, model):
    assert_sound(pooled(inventory, **model), inventory)


@pytest.mark.parametrize("family", simulated.FAMILIES)
@pytest.mark.parametrize("options", [{}, {"model": "scale"}, {"operator_error": 10}])
def test_a_healthy_cluster_gets_a_sound_curve_on_every_unit(family, options):
    inventory = simulated.od(np.random.default_rng(3), family=family).inventory()
    fit = pooled(inventory, **options)
    assert tuple(fit.curves) == inventory.units
    assert_sound(fit, inventory)


@pytest.mark.parametrize("family", ["saturating", "falling"])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e4, 1e-2), (1e-3, 1e5)])
def test_the_host_reads_what_was_fitted(family, x_unit, y_unit):
    cluster = simulated.od(np.random.default_rng(0), family=family)
    for history in cluster.histories:
        history[0] = (history[0][0] * x_unit, history[0][1] * y_unit)
    new = pooled(cluster.inventory()).curves["unit01"]
    curve, written = new.fitted, host.decode(encode(new.calibration))
    read = [host.read_od(written, signal) for signal in curve.y]
    assert read == pytest.approx(curve.x, abs=0.004 * curve.x[-1])


def test_the_core_model_is_written_as_a_polynomial_of_its_degree():
    inventory = simulated.od(np.random.default_rng(0)).inventory()
    curves = [draft.curve for draft in drafts(pooled(inventory, model="scale", degree=3))]
    assert [(type(curve), len(curve.coefficients)) for curve in curves] == [(Poly, 4)] * 8


def test_a_pump_is_a_line_through_the_origin():
    written = drafts(pooled(simulated.pumps(np.random.default_rng(0)).inventory()))
    assert [draft.curve.coefficients for draft in written] == [(pytest.approx(0.09, rel=0.5), 0)] * 12


def test_dropped_and_added_points_are_in_the_provenance():
    cluster = simulated.od(np.random.default_rng(0))
    x, y = cluster.histories[0][0]
    draft = drafts(pooled(cluster.inventory(), drop=(Point("unit01", x[0]),)))[0]
    assert draft.provenance["points_dropped"] == [[x[0], y[0]]]
    [[added_x, added_y]] = draft.provenance["points_added"]
    assert (draft.x, draft.y) == ((*x[1:], added_x), (*y[1:], added_y))
    assert (added_x, added_y) == (x[0], pytest.approx(cluster.truths[0](x[0]), rel=0.05))


def test_a_point_that_is_not_there_cannot_be_dropped():
    inventory = simulated.od(np.random.default_rng(0)).inventory()
    with pytest.raises(ShrinkageError, match=r"unit01 has no such point at 77\. It has points at 0, "):
        pooled(inventory, drop=(Point("unit01", 77.0),))
