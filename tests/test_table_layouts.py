"""The same readings, laid out as different labs would, give the same calibrations."""

import io
import re
import shlex
import sys
import zipfile
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pytest

from pioreactor_calibration_shrinkage.calibrations.devices import INSTRUMENT, device_of
from pioreactor_calibration_shrinkage.errors import ShrinkageError, UnknownColumns
from pioreactor_calibration_shrinkage.sources.files import FileStore
from pioreactor_calibration_shrinkage.tables import workbooks

# Each table holds these. A slash ends a row.
POINTS = {"p1": [(0, 1), (0, 2), (0.5, 5), (0.5, 6)], "p2": [(0, 3), (0, 4), (0.5, 7), (0.5, 9)]}
LAYOUTS = {
    "column for each unit": "Week 12,, / OD600,p1,p2 / 0,1,3 / 0,2,4 / 0.5,5,7 / 0.5,6,9",
    "with asides": "Tube,OD600,p1 (V),p2 voltage,Mean,Temp / S1,blank,1,3,2,30 / S1,0,2,4,3,30 / "
    "S2,0.5,5,7,6,30 / S2,0.5,6,9,7,31 / ,Mean,3,5,4,30 / Measured by Ann",
    "measure in the title": "Signal in mV / OD,p1,p2 / 0,1000,3000 / 0,2000,4000 / "
    ".5,5000,7000 / .5,6000,9000",
    "row of measures": "Unit,OD,Rep 1,Rep 2 / ,-,mV,mV / p1,0,1000,2000 / ,.5,5000,6000 / p2,0,3000,4000 / "
    ",.5,7000,9000",
    "replicates across": "Unit,OD600,Voltage 1,Voltage 2,SD / p1,0,1,2,1 / p1,0.5,5,6,1 / "
    "p2,0,3,4,1 / p2,0.5,7,9,1",
    "unit on its first row": "Sleeve,OD600,Read A,Read B / p1,0,1,2 / ,0.5,5,6 / p2,0,3,4 / ,0.5,7,9",
    "replicates under y": "Unit,OD600,Voltage, / ,,1,2 / p1,0,1,2 / p1,0.5,5,6 / p2,0,3,4 / p2,0.5,7,9",
    "both, x above": "OD600,p1,,p2, / ,1,2,1,2 / 0,1,2,3,4 / 0.5,5,6,7,9",
    "both, x below": ",p1,,,p2,, / OD600,r1,r2,mean,r1,r2,mean / 0,1,2,8,3,4,8 / 0.5,5,6,8,7,9,8",
    "both, in one row": "OD600,p1 rep 1,p1 rep 2,p2_rep1,p2_rep2 / 0,1,2,3,4 / 0.5,5,6,7,9",
    "both, by repeating": "OD600,p1,p1,p2,p2 / 0,1,2,3,4 / 0.5,5,6,7,9",
    "measure over the units": "OD,Signal mV, / ,p1,p2 / 0,1000,3000 / 0,2000,4000 / "
    ".5,5000,7000 / .5,6000,9000",
    "standard on its first row": "OD,Rep,p1,p2 / 0,1,1,3 / ,2,2,4 / 0.5,1,5,7 / ,2,6,9",
    "a grid for each read": "Read 1 / Unit,0,0.5 / p1,1,5 / p2,3,7 / Read 2 / Unit,0,0.5 / p1,2,6 / p2,4,9",
    "slopes below": "Unit,0,0.5 / p1,1,5 / p1,2,6 / p2,3,7 / p2,4,9 / Unit,Slope,Intercept / p1,8,1.5",
    "side by side": "p1,,,p2, / OD600,Voltage,,OD600,Voltage / 0,1,,0.5,7 / 0,2,,0.5,9 / "
    "0.5,5,,0,3 / 0.5,6,,0,4",
    "one below another": "p1 / OD,V / 0,1 / 0,2 / 0.5,5 / 0.5,6 / p2 / OD,V / 0,3 / 0,4 / 0.5,7 / 0.5,9",
    "standards across": "Vial,OD 0,OD 0.5 / p1,1,5 / p1,2,6 / p2,3,7 / p2,4,9 / Mean,2,6",
    "standards, no corner": ",0,0.5 / p1,1,5 / p1,2,6 / p2,3,7 / p2,4,9",
    "standards, x in the corner": "OD600,Blank,0.5 / p1,1,5 / p1,2,6 / p2,3,7 / p2,4,9",
    "standards and replicates": "Unit,0,,0.5, / ,a,b,a,b / p1,1,2,5,6 / p2,3,4,7,9",
    "standards that change": "Unit,0,0.5 / p1,1,5 / p1,2,6 / Unit,0.5,0 / p2,7,3 / p2,9,4",
}


def rows_of(text):
    def typed(cell):
        return float(cell) if re.fullmatch(r"[\d.]+", cell) else cell or None

    return [list(map(typed, row.split(","))) for row in text.split(" / ")]


def workbook(path, merge=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows_of(rows) if isinstance(rows, str) else rows:
            sheet.append(row)
    for cells in merge:
        sheet.merge_cells(cells)
    book.save(path)
    return path


def rewritten(path, old, new):
    """As programs other than openpyxl write it."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert any(re.search(old, text) for text in parts.values())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, re.sub(old, new, text))
    return path


@pytest.fixture(params=["csv", "semicolons", "xlsx"])
def saved(request, tmp_path):
    def save(text):
        if request.param == "xlsx":
            return workbook(tmp_path / "table.xlsx", Notes="Read me", Data=text)
        if request.param == "semicolons":
            text = text.replace(",", ";").replace(".", ",")
        (path := tmp_path / "table.csv").write_text(text.replace(" / ", "\n"))
        return path

    return save


def read(table, device="od90", **options):
    return FileStore([table], device=device, settings={}, **options).fetch().calibrations


def points(table, **options):
    return {each.unit: sorted(zip(each.x, each.y, strict=True)) for each in read(table, **options)}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_clear_layout_needs_no_option(saved, layout):
    assert points(saved(LAYOUTS[layout])) == POINTS


def test_numbered_vials_can_head_columns_or_rows(saved):
    expected = {"0": [(0, 9), (0.5, 5)], "1": [(0, 8), (0.5, 4)], "2": [(0, 7), (0.5, 3)]}
    assert points(saved("OD600,0,1,2 / 0,9,8,7 / 0.5,5,4,3")) == expected
    assert points(saved("Vial,0,0.5 / 0,9,5 / 1,8,4 / 2,7,3")) == expected


@pytest.mark.parametrize(("last", "more"), [("Total,1,37", {}), ("p3,0,2", {"p3": [(0, 2)]})])
def test_one_odd_row_does_not_merge_the_units(saved, last, more):
    rows = [f"{unit},{x},{y}" for unit, own in POINTS.items() for x, y in own]
    assert points(saved(" / ".join(["Sleeve,OD600,Voltage", *rows, last]))) == POINTS | more


def test_plain_names_are_units_where_their_columns_agree(saved):
    assert list(points(saved("OD,Ann,Bo,Cy / 0,1,1,2 / 1,5,6,7 / 2,9,9,13"))) == ["Ann", "Bo", "Cy"]


@pytest.mark.parametrize(
    "text",
    [
        "OD600,Raw,Rig / 0,1,1 / 1,5,1 / 0,2,2 / 1,6,2",
        "Rig,OD600,a1,a2 / L,0,1,1 / L,1,5,5 / R,0,2,2 / R,1,6,6",
        "Bench,Vial,OD600,V / L,1,0,1 / L,1,1,5 / L,2,0,1 / L,2,1,5 / R,1,0,2 / R,1,1,6",
        "Bench,Vial,OD,V / L,1,0,1 / L,1,1,5 / L,2,0,1 / L,2,1,5 / "
        "Bench,Vial,OD,V / R,1,0,2 / R,1,1,6 / R,2,0,2 / R,2,1,6",
        "OD600,p1,p2,Humidity / 0,1,1,40 / 1,5,6,41",
        "OD600,p1,p2,p2 / 0,1,1,2 / 1,5,6,7",
        "Unit,OD600,Signal 90,Signal 135 / a,0,1,2 / a,1,5,6",
        "Unit,OD600,90°,,135°, / ,,1,2,1,2 / a,0,1,2,3,4 / a,1,5,6,7,8",
        "Unit,1,2,3 / a,1,2,3 / b,2,3,4",
        "Unit,Std 1,Std 2 / a,1,2 / b,2,3",
        "Unit,od90,od135 / a,1,2 / b,2,3",
        "Unit,0,0.5,high / a,1,2,3 / b,2,3,4",
        "Time,p1,p2 / 1,1,1 / 2,5,6",
    ],
)
def test_what_could_be_read_in_two_ways_is_asked(saved, text):
    with pytest.raises(UnknownColumns, match="--column"):
        read(saved(text))


def test_a_second_grid_of_the_same_units_is_not_taken_for_replicates(saved):
    with pytest.raises(ShrinkageError, match="both calibrate p1"):
        read(saved("OD,p1,p2 / 0,1,2 / 1,3,4 / Less the blank / OD,p1,p2 / 0,0,0 / 1,2,2"))


def test_a_class_sheet_needs_no_known_word_for_x(saved):
    found = read(saved("BSA (mg/mL),Group 1,Group 2,Group 3,Class mean / 0,1,2,3,2 / 0.5,4,5,6,5"), "assay")
    assert [(each.x_label, each.y) for each in found] == [("BSA (mg/mL)", (y, y + 3)) for y in (1, 2, 3)]


def test_samples_below_a_class_sheet_do_not_make_its_tube_numbers_x(saved):
    text = "Tube,Protein,Ann,Bo / 1,0,1,2 / 2,0.5,5,6 / 3,0.8,8,9 / Unknown,,3,4 / Checked by Cy"
    with pytest.raises(UnknownColumns, match="--column x=Protein --column y=Ann --column y=Bo"):
        read(saved(text), "assay")


def test_only_another_instruments_units_may_be_named_in_any_script(saved):
    path = saved("Unit,x,y / Альфа,0,1 / Альфа,1,2 / 第三组,0,1 / 第三组,1,3 / Zoë/2,0,1 / Zoë/2,1,4")
    assert list(points(path, device="assay")) == ["Zoë 2", "Альфа", "第三组"]
    with pytest.raises(ShrinkageError, match="cannot be a file name"):
        read(path)


def test_unknown_headers_are_listed_with_a_line_that_works(tmp_path):
    rows = "Bench,Slot,Tube,Truth,It's 1st,2nd"
    for bench, slot in ("L1", "L2", "R1", "R2"):
        rows += f" / {bench},{slot},S1,0,1.{slot},2 / {bench},{slot},S2,0.4,3,4 / {bench},{slot},S3,0.8,50,51"
    path = workbook(tmp_path / "a.xlsx", merge=["A2:A7", "A8:A13", "B2:B4", "B11:B13"], Data=rows)
    with pytest.raises(UnknownColumns, match="'Bench', 'Slot'") as caught:
        read(path)
    assert caught.value.headers == ("Bench", "Slot", "Tube", "Truth", "It's 1st", "2nd")
    line = shlex.split(str(caught.value).splitlines()[1])
    found = points(path, columns=[word.split("=") for word in line[1::2]])
    assert list(found) == ["L-1", "L-2", "R-1", "R-2"]
    assert found["R-2"] == [(0, 1.2), (0, 2), (0.4, 3), (0.4, 4), (0.8, 50), (0.8, 51)]


def test_with_no_unit_each_y_is_a_unit_and_with_no_x_a_standard(saved):
    columns = [("x", "truth"), ("y", "Ann"), ("y", "Bo")]
    found = points(saved("Truth,Ann,Bo,Pressure / 0,1,2,9 / 1,3,4,9"), columns=columns)
    assert found == {"Ann": [(0, 1), (1, 3)], "Bo": [(0, 2), (1, 4)]}
    found = points(saved("Who,1,2 / a,3,4"), columns=[("unit", "Who"), ("y", "1"), ("y", "2")])
    assert found == {"a": [(1, 3), (2, 4)]}


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ([("z", "x")], "role 'z'"),
        ([("y", "volts")], "no column is headed 'volts'"),
        ([("x", "y"), ("y", "y")], "two roles"),
    ],
)
def test_a_wrong_column_option_is_refused(columns, cause):
    with pytest.raises(ShrinkageError, match=cause):
        read({"unit": ["a"], "x": [1], "y": [2]}, columns=columns)


@pytest.mark.parametrize(
    ("header", "labels"),
    [
        ("Sleeve,OD600,Signal (mV)", ("OD600", "Signal (mV)")),
        ("Plate,Conc. (µg/mL),OD450", ("Conc. (µg/mL)", "OD450")),
        ("Unit,Duration (min),Volume (oz)", ("Duration (min)", "Volume (oz)")),
    ],
)
def test_another_instrument_keeps_its_own_words_and_numbers(tmp_path, header, labels):
    path = workbook(tmp_path / "a.xlsx", Data=f"{header} / a,0,900 / a,2,350 / b,0,800 / b,2,300")
    found = read(path, "assay")[0]
    assert (found.device, found.x, found.y, found.settings) == ("assay", (0, 2), (900, 350), {})
    device = device_of(found)
    assert (device.family, device.x.label, device.y.label) == (INSTRUMENT.family, *labels)


@pytest.mark.parametrize("device", ["OD90", "od9", "media-pump", "waste", "Stirring"])
def test_a_mistyped_device_is_not_taken_for_another_instrument(device):
    with pytest.raises(ShrinkageError, match="close to a Pioreactor's"):
        read({"unit": ["a"], "x": [1], "y": [2]}, device)


def test_sheets_are_read_together_unless_they_calibrate_the_same_unit(tmp_path):
    first, second = "OD,V / 0,1 / 0,2 / 0.5,5 / 0.5,6", "OD,V / 0,3 / 0,4 / 0.5,7 / 0.5,9"
    assert points(workbook(tmp_path / "a.xlsx", p1=first, p2=second)) == POINTS
    path = workbook(tmp_path / "b.xlsx", May="OD,p1,p2 / 0,1,1 / 1,2,2", June=LAYOUTS["both, x above"])
    with pytest.raises(ShrinkageError, match=r"'May' and the sheet 'June'.*--sheet"):
        read(path)
    assert points(path, sheet="june") == POINTS
    with pytest.raises(ShrinkageError, match="'May' and 'June'"):
        read(path, sheet="July")


def test_a_workbooks_numbers_dates_and_percentages_are_as_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Unit", "DC", "RPM", "Date"], [7, 0.3, 1.234, datetime(2026, 2, 1, 9)], [7, 40, "2,5"]):
        book.active.append(row)
    book.active["B2"].number_format = "0%"
    book.save(path := tmp_path / "a.xlsx")
    (found,) = read(path)
    assert (found.unit, found.x, found.y) == ("7", (30, 40), (1.234, 2.5))
    assert found.created_at == datetime(2026, 2, 1, 9, tzinfo=UTC)


def test_a_formula_gives_its_saved_value_or_a_message(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data="Unit,OD,V / a,0,1 / a,1,=C2*3")
    with pytest.raises(ShrinkageError, match="row 3 has a formula"):
        read(path)
    with pytest.raises(ShrinkageError, match="row 3 has a formula"):
        read(rewritten(path, "</f><v ?/?>(</v>)?", "</f><v>0</v>"))
    assert read(rewritten(path, "</f><v>0", "</f><v>3"))[0].y == (1, 3)


def test_a_formula_that_gives_empty_text_is_a_missing_value(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data="Unit,OD,V / a,0,1 / a,1,=T(1) / a,2,3")
    assert read(rewritten(path, '<c r="C3">', '<c t="str" r="C3">'))[0].y == (1, 3)


def test_what_a_sheet_only_claims_costs_nothing(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", merge=["H1:H2"], Data=LAYOUTS["replicates across"])
    rewritten(path, '"H1:H2"', '"H1:XFD1048576"')
    rewritten(path, "</sheetData>", '<row r="1048576"><c r="XFD1048576"/></row></sheetData>')
    assert points(path) == POINTS
    monkeypatch.setattr(workbooks, "MAX_CELLS", 10)
    with pytest.raises(ShrinkageError, match="10 cells"):
        read(path)


def test_the_limit_holds_for_what_a_workbook_unpacks_to(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=LAYOUTS["replicates across"])
    with pytest.raises(ShrinkageError, match="unpacked"):
        read(rewritten(path, "</sheetData>", " " * 100_000_000 + "</sheetData>"))


def test_without_the_library_only_workbooks_fail(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", Data=LAYOUTS["replicates across"])
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ShrinkageError, match=r"(?s)CSV.*pip install.*openpyxl"):
        read(path)
    assert read({"unit": ["a"], "x": [1], "y": [2]})


def test_tables_in_memory():
    import pandas as pd

    wide = {"OD600": np.array([0, 0, 0.5, 0.5], np.float32), "p1": np.array([1, 2, 5, 6]), "p2": [3, 4, 7, 9]}
    frame = pd.DataFrame(wide)
    long = frame.melt("OD600", var_name="unit", value_name="voltage").assign(date=pd.NaT)
    long.loc[8] = [1, "p1", np.nan, pd.NaT]
    stacked = pd.DataFrame([[1, 2, 3, 4], [5, 6, 7, 9]], pd.Index([0, 0.5], name="OD"))
    stacked.columns = pd.MultiIndex.from_product([["p1", "p2"], [1, 2]])
    repeated = pd.read_csv(io.StringIO(LAYOUTS["both, by repeating"].replace(" / ", "\n")))
    for table in (repeated, wide, frame, frame.set_index("OD600"), long, long.convert_dtypes(), stacked):
        assert points(table) == POINTS
    assert read({"unit": [1.0], "x": [1.234], "y": [np.float32(0.1)]})[0].y == (0.1,)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"unit": "a", "x": [1]}, "not a list"),
        ({"x": [1], "y": [1, 2]}, "differ in length"),
        ({}, "empty"),
        (3, "not a path"),
    ],
)
def test_what_is_no_table_is_refused(table, cause):
    with pytest.raises(ShrinkageError, match=cause):
        read(table)
