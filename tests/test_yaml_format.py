import contextlib
import math
from datetime import UTC, datetime

import host
import numpy as np
import pytest
import yaml
from builders import od, pump
from hypothesis import given, settings
from hypothesis import strategies as st

from pioreactor_calibration_shrinkage import words
from pioreactor_calibration_shrinkage.calibrations import names
from pioreactor_calibration_shrinkage.calibrations.record import Akima, Poly, Spline
from pioreactor_calibration_shrinkage.calibrations.yaml_format import decode, encode
from pioreactor_calibration_shrinkage.errors import ShrinkageError

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
TODAY = yaml.safe_load(encode(od(x=(1.0, 0.0), y=(0.5, 0.01))))


def read(device="od90", **changes):
    return decode(yaml.safe_dump(TODAY | changes).encode(), unit="unit01", device=device)


@pytest.mark.parametrize(
    "calibration",
    [
        od(),
        pump(),
        od(name="1e5", curve=Poly((1e-05, 1e22)), y=(1e-300, 1e-05, 1.0, 1e16, 1e300)),
        od(curve=Spline((0.0, 2.0), ((0.0, 1.0, 0.0, 0.0),)), provenance={"source": "cal"}),
        od(curve=Akima((0.0, 2.0), ((0.0, 1.0, 0.0, 0.0),)), settings={"lab": {"bench": [1, "β"]}}),
    ],
)
def test_what_is_written_reads_back_here_and_in_the_host(calibration):
    text = encode(calibration)
    assert decode(text.encode(), unit="unit01", device=calibration.device) == calibration
    loaded = host.decode(text)
    assert (loaded.calibration_name, loaded.created_at) == (calibration.name, calibration.created_at)
    assert loaded.recorded_data == {"x": list(calibration.x), "y": list(calibration.y)}


def test_the_host_reads_od_through_it_and_clamps():
    text = encode(od(curve=Poly((np.float64(0.5), 0.0)), x=(2.0, 0.0), y=(1.0, 0.0), settings={"angle": 90}))
    assert [host.read_od(host.decode(text), signal) for signal in (0.25, 9)] == pytest.approx([0.5, 2])


@pytest.mark.parametrize(
    ("labels", "points", "curve", "expected"),
    [
        (("voltages", "od600s"), ([0.5, 0.01], [1, 0]), [2.0, 0.0], None),
        (("voltages", "od600s"), ([0.5, 0.01], [1, 0]), [], None),
        (("od600s", "voltages"), ([1, 0], [0.5, 0.01]), [], None),
        (("OD600", "Voltage"), ([1, 0], [0.5, 0.01]), [0.5, 0.0], Poly((0.5, 0.0))),
    ],
)
def test_older_releases_come_out_in_todays_form(labels, points, curve, expected):
    old = read(
        "od",
        calibration_type="od",
        curve_type="poly",
        curve_data_=curve,
        x=labels[0],
        y=labels[1],
        recorded_data={"x": points[0], "y": points[1]},
    )
    assert (old.device, old.x_label, old.y_label, old.curve) == ("od90", "OD600", "Voltage", expected)
    assert (old.x, old.y, old.notes) == ((1, 0), (0.5, 0.01), ())
    assert "curve_type" not in encode(old)


def test_another_plugins_type_keeps_its_fields():
    calibration = read("ph", calibration_type="ph", x="pH", angle="steep")
    assert yaml.safe_load(encode(calibration))["angle"] == "steep"


def test_hand_edited_values_mean_what_they_say():
    text = encode(od()).replace("name: cal", "name: 1.10").replace("'90'", "90").replace("+00:00", "")
    calibration = decode(text.replace("- 0.25", "- 25e-2").encode(), unit=None, device=None)
    assert (calibration.name, calibration.device, calibration.x) == ("1.10", "od90", od().x)
    assert calibration.created_at == datetime(2026, 3, 2, tzinfo=UTC)


def test_points_and_curves_that_are_not_finite_are_left_out_aloud():
    calibration = read(
        recorded_data={"x": [1, 2, float("inf"), 4], "y": [1, float("nan"), 3, None]},
        curve_data_={"type": "poly", "coefficients": [float("nan")]},
    )
    assert (calibration.x, calibration.curve) == ((1,), None)
    assert "3 of its 4 points" in calibration.notes[0]
    assert "curve" in calibration.notes[1]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BOMB, "more than 100,000 values"),
        ("[" * 200_000, "nest"),
        ("[" * 30 + "]" * 30, "nested more than 20"),
        ("a: &a [*a]", "alias"),
        ("<html>Bad gateway</html>", "not a Pioreactor calibration"),
        ('{"calibration_type": "od', "not valid YAML"),
        ("created_at: 2026-13-45", "impossible value"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        (encode(od()) + "angle: '45'\n", "given again"),
        (encode(od()).replace("- 0.25\n", "- 0,25\n"), "x value 4 is '0,25'"),
        (encode(od()).replace("  - 0.25\n", ""), "4 x values but 5"),
        (encode(od()).replace("pd_channel", "channel"), "lacks pd_channel"),
        (encode(od(x=(1.0,) * 10_001)), "10,000 points"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_refused_with_the_cause(text, cause):
    with pytest.raises(ShrinkageError, match=cause):
        decode(text.encode(), unit="unit01", device="od90")


def test_names_and_labels_are_made_safe():
    calibration = read(calibration_name="../\x1b[2J", x="OD\u202e")
    assert names.is_valid_name(calibration.name)
    assert (calibration.x_label + "".join(calibration.notes)).isprintable()
    assert read(calibration_name="дрожжи").name != read(calibration_name="среда").name
    with pytest.raises(ShrinkageError, match="name of a unit"):
        decode(encode(od()).encode(), unit="..", device="od90")


@quick
@given(st.text() | st.text("a1 .-_/"))
def test_the_name_rule_is_the_hosts(text):
    assert names.is_valid_name(text) == host.structs.is_valid_unix_filename(text)
    assert names.is_valid_name(names.calibration_name(text))
    assert words.printable(text).isprintable()


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.datetimes() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["x", "y", "type"]), inner),
    max_leaves=5,
)


@quick
@given(st.sampled_from([key for key in TODAY if key != "calibration_type"]), values)
def test_any_value_in_any_field_is_refused_or_gives_a_file_that_the_host_loads(key, value):
    with contextlib.suppress(ShrinkageError):
        calibration = read(**{key: value})
        assert host.decode(encode(calibration)).calibration_name == calibration.name


@quick
@given(st.lists(st.tuples(st.floats(), st.floats() | st.sampled_from([math.nan, math.inf, -math.inf]))))
def test_exactly_the_finite_points_are_kept(points):
    found = read(recorded_data={"x": [x for x, _ in points], "y": [y for _, y in points]})
    finite = [point for point in points if all(map(math.isfinite, point))]
    assert list(zip(found.x, found.y, strict=True)) == finite
    assert bool(found.notes) == (len(finite) < len(points))
