import contextlib
import math
from datetime import UTC, datetime

import host
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pioreactor_calibration_shrinkage.calibrations.record import Poly
from pioreactor_calibration_shrinkage.calibrations.settings import check_given
from pioreactor_calibration_shrinkage.calibrations.yaml_format import encode
from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.tables.calibrations import read_sheets
from pioreactor_calibration_shrinkage.tables.roles import Request
from pioreactor_calibration_shrinkage.tables.sheets import csv_sheet

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
CLEAN = "unit,x,y\na,0,0.02\na,1.5,1.234\nb,0,0.03\nb,1.5,1.5\n"


def read_with_notes(text, device="od", **given):
    return read_sheets([csv_sheet(text.encode(), "file")], Request(device, settings=check_given(given)))


def read(text, device="od", **given):
    return read_with_notes(text, device, **given)[0]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "Yeast, March\n\n" + CLEAN.replace("\nb", "\n,,\n\nb") + "Total,3,2.8\n",
        CLEAN.replace("unit,x,y", " Pioreactor , OD600 , Voltage (V)").replace("a,1", "A.,1"),
        CLEAN.replace("b,0,", "unit,x,y\nb,0,"),
        "notes|Signal [mV]|Unit|OD 600\nok|20|a|0\n|1 234|a|1,5\n|30|b|0\n|1.5 V|b|1,5\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(text):
    assert read(text) == read(CLEAN)
    assert [(each.unit, each.y) for each in read(text)] == [("a", (0.02, 1.234)), ("b", (0.03, 1.5))]


@pytest.mark.parametrize(
    ("header", "device", "found"),
    [
        ("Unit,OD600,Voltage", None, "od90"),
        ("Unit,Duration,Volume (mL)", "od", "media_pump"),
        ("Unit,Duration,volume_ml", "waste_pump", "waste_pump"),
        ("Unit,DC %,RPM", None, "stirring"),
        ("unit,x,y", "od135", "od135"),
    ],
)
def test_the_columns_tell_the_device_and_the_host_loads_the_result(header, device, found):
    (calibration,) = read(f"{header}\na,0,0\na,2,1", device)
    assert calibration.device == found
    assert host.decode(encode(replace(calibration, curve=Poly((0.5, 0.0))))).y_to_x(0.5) == pytest.approx(1)


def test_settings_come_from_columns_then_options_then_defaults():
    (calibration,) = read("unit,x,y,angle\na,0,0,45\na,2,1,", "od45", ir_led_intensity="70")
    assert calibration.settings == {"angle": "45", "ir_led_intensity": 70.0, "pd_channel": "2"}
    assert (calibration.assumed, calibration.curve) == (("pd_channel",), None)
    assert host.read_od(host.decode(encode(replace(calibration, curve=Poly((0.5, 0.0))))), 0.5) == 1


@pytest.mark.parametrize("given", [{"colour": "red"}, {"angle": "91"}, {"dc": "101"}, {"hz": "nan"}])
def test_bad_settings_are_refused(given):
    with pytest.raises(ShrinkageError, match=f"--set.*{next(iter(given))}"):
        check_given(given)


def test_every_replicate_is_kept_so_that_a_dropped_read_can_be_seen():
    (found,) = read("unit,x,y,replicate\na,1,2,1\na,1,0,2\n")
    assert (found.x, found.y) == ((1, 1), (2, 0))


def test_organisms_are_separate_calibrations_that_share_an_unmarked_blank():
    found = read("unit,x,y,Species\na,0,1,\na,1,2,Yeast\na,2,3,yeast\na,1,4,E. coli\na,2,5,e coli\n")
    assert [(each.organism, each.y) for each in found] == [("Yeast", (1, 2, 3)), ("E. coli", (1, 4, 5))]
    with pytest.raises(ShrinkageError, match="row 3 has no organism"):
        read("unit,x,y,strain\na,1,2,K12\na,2,3,\n")


def test_runs_and_sittings_are_separate_calibrations():
    runs = read("unit,x,y,Run ID\na,1,1,10\na,2,2,10\na,1,2,9\n")
    assert max(runs, key=lambda each: each.created_at).name == "measured-run-10"
    dated = read("unit,x,y,date\na,1,1,2026-03-02 23:50\na,2,2,2026-03-03 00:10\na,1,3,2026-04-01\n")
    assert [each.y for each in dated] == [(1, 2), (3,)]


def test_one_afternoon_is_one_calibration_even_where_a_row_has_no_time():
    (found,) = read("unit,x,y,date\na,1,1,2026-03-02\na,2,2,2026-03-02 13:20\na,3,3,2026-03-02 16:40\n")
    assert found.y == (1, 2, 3)


def test_single_doses_are_a_history_only_on_different_days():
    assert len(read("unit,x,y,date\na,1,1,2026-03-02\na,1,2,2026-04-02\n", "media_pump")) == 2
    with pytest.raises(ShrinkageError, match="rows 2 and 3 differ in run"):
        read("unit,x,y,run\na,1,1,1\na,1,2,2\n", "media_pump")


def test_a_pump_column_keeps_the_pumps_apart():
    found = read("Unit,Time,Pump,Duration,Volume\na,13:00,Alt-media,1,2\na,13:05,waste pump,1,3\n", None)
    assert [(each.device, each.y) for each in found] == [("alt_media_pump", (2,)), ("waste_pump", (3,))]


@pytest.mark.parametrize(
    ("header", "key", "value"),
    [
        ("OD,V,PD angle", "angle", "45"),
        ("OD,V,IR intensity", "ir_led_intensity", 45),
        ("DC,RPM,Hz", "pwm_hz", 45),
        ("Duration,Volume,PWM frequency (Hz)", "hz", 45),
    ],
)
def test_settings_under_their_everyday_headers(header, key, value):
    assert read(f"Unit,{header}\na,1,1,45\n")[0].settings[key] == value


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("unit,x,y\na,1,1\nChecked by Ann", "row 3 is left out: outside the table"),
        ("unit,x,y,medium\na,1,1,LB", "nothing under 'medium' is used"),
        ("unit,x,y\na,1,1\n\x1b[1ma,2,2", r"'\x1b[1ma' as 1ma"),
        ("unit,x,y,date\na,1,1,2026-03-02\na,2,2,2026-03-02\na,3,3,2026-03-03", "12 hours apart"),
    ],
)
def test_what_may_surprise_is_noted(text, note):
    (said,) = read_with_notes(text)[1]
    assert note in said


@pytest.mark.parametrize(
    "dates",
    [
        ("2026/3/2", "2026/3/17"),
        ("02/03/2026", "17/03/2026"),
        ("3/2/26 12:00 AM", "3/17/26 12:00 AM"),
        ("Monday, March 2nd, 2026", "17-Mar-26"),
        ("46083", "46098"),
    ],
)
def test_dates_are_settled_by_their_column(dates):
    found = read("unit;x;y;date\na;1;1;{}\nb;1;1;{}".format(*dates))
    assert [each.created_at for each in found] == [datetime(2026, 3, day, tzinfo=UTC) for day in (2, 17)]


def test_missing_values_are_left_out_aloud():
    found, notes = read_with_notes(CLEAN + "b,2,NaN\nb,,1\n")
    assert found == read(CLEAN)
    assert "rows 6 and 7 are left out" in notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('unit,dc,rpm\na,20,900\na,30,"1,234"', "row 3: '1,234' under rpm could be 1.234 or 1234"),
        ("unit;dc;rpm\na;20;900\na;30;1.234", "row 3.*could be"),
        ("unit,x,y,date\na,1,1,01/02/2026", "row 2.*2 January 2026 or 1 February 2026"),
        ("unit,x,y\na,0,5,1,5", "row 2 has more cells"),
        ('unit,x,y\na,"1,1\nb,2,2\n', "row 2"),
        ("unit,x,y\n\na,1,high", "row 3: 'high'"),
        ("unit,x,y\na,0,0\na,1,1\n,2,2\nb,1,1", "row 4 names no unit"),
        ("unit,x,y\na,0,0\nb,0,0\na,1,1\n,1,1\na,2,2\nb,2,2", "row 5 names no unit"),
        ("unit,x,y\na/1,1,1\na#1,2,2", "cannot be told from"),
        ("unit,x,y,name\na,0,1,blank\na,1,2,vial 1", "rows 2 and 3 differ in name"),
        ("unit,x,y,date\na,0,1,2026-03-02\na,1,2,2026-03-03", "rows 2 and 3 differ in date"),
        ("unit,x,y\n" + "a,1,1\n" * 10_001, "10,000 points"),
        ("unit,x,y,y\na,1,1,2", "could both be"),
        ("unit,x,y,led\na,1,1,70\na,2,2,80", "row 3 has another ir_led_intensity"),
        ("unit,duration,volume (oz)\na,1,1", "unknown measure"),
        ("a,1,1", "no row names the columns"),
        ("unit,x,y\n" + "".join(f"u{n},1,1\n" for n in range(2001)), "2,000 units"),
    ],
    ids=lambda value: value[:24],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(text, cause):
    with pytest.raises(ShrinkageError, match=cause):
        read(text)


@quick
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(".,"))
def test_every_magnitude_survives_either_decimal_mark(values, mark):
    text = "unit;x;y\n" + "".join(f"a;0.5;{value!r}\n" for value in values)
    assert read(text.replace(".", mark))[0].y == tuple(values)


@quick
@given(st.lists(st.tuples(st.floats(), st.floats() | st.sampled_from([math.nan, math.inf, -math.inf]))))
def test_exactly_the_finite_rows_are_kept(drawn):
    points = [(0.5, 0.5), *drawn]
    (found,), notes = read_with_notes("unit,x,y\n" + "".join(f"a,{x!r},{y!r}\n" for x, y in points))
    finite = [point for point in points if all(map(math.isfinite, point))]
    assert list(zip(found.x, found.y, strict=True)) == finite
    assert bool(notes) == (len(finite) < len(points))


@quick
@given(st.lists(st.lists(st.text('019.,-/:e "a\x1b', max_size=6), min_size=3, max_size=5), max_size=3))
def test_any_cells_give_a_message_or_finite_points(rows):
    with contextlib.suppress(ShrinkageError):
        for each in read("unit;x;y;date;name\n" + "\n".join(map(";".join, rows))):
            assert all(map(math.isfinite, each.x + each.y))
            assert host.decode(encode(each)).calibration_name.isprintable()
