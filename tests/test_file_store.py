import zipfile

import pytest
from builders import od, pump
from simulated import write_files

from pioreactor_calibration_shrinkage.calibrations import archives
from pioreactor_calibration_shrinkage.calibrations.configured import own_settings
from pioreactor_calibration_shrinkage.calibrations.yaml_format import encode
from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.saving.output import taken_in
from pioreactor_calibration_shrinkage.sources.files import FileStore

CLUSTER = (pump("a"), od("a"), od("b"))


def fetch(*paths, device=None, **options):
    return FileStore(paths, device=device, settings={}).fetch(**options)


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("unpacked", [False, True])
@pytest.mark.parametrize(
    "layout", ["{0}/{1}", "backup/{0}/{1}", "{0}/storage/calibrations/{1}", "{0}_calibrations/{1}"]
)
def test_a_clusters_zip_or_folder(tmp_path, layout, unpacked):
    files = {f"{layout.format(each.unit, each.device)}/cal.yaml": encode(each) for each in CLUSTER}
    path = zipped(tmp_path / "all.zip", files | {"__MACOSX/a/od90/._cal.yaml": "\0"})
    if unpacked:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := tmp_path / "all")
    found = fetch(path)
    assert (found.calibrations, found.units, found.notes) == (CLUSTER, ("a", "b"), ())


def test_one_units_own_files(tmp_path):
    files = {"od90/cal.yaml": encode(od("a"))}
    assert fetch(zipped(tmp_path / "renamed_calibrations (1).zip", files)).units == ("renamed",)
    assert fetch(zipped(tmp_path / "mine.zip", files)).units == ("a",)
    assert fetch(tmp_path).units == ("a", "renamed")
    write_files(CLUSTER[:2], tmp_path / "storage")
    (tmp_path / "storage/a").rename(tmp_path / "storage/calibrations")
    assert fetch(tmp_path / "storage").calibrations == CLUSTER[:2]


def test_several_paths_count_each_file_once_and_refuse_a_conflict(tmp_path):
    paths = write_files(CLUSTER, tmp_path / "in")
    assert fetch(tmp_path / "in", *paths, *paths).calibrations == CLUSTER
    (tmp_path / "other.yaml").write_text(encode(od("a", day=1)))
    with pytest.raises(ShrinkageError, match=r"other\.yaml hold different"):
        fetch(tmp_path / "in", tmp_path / "other.yaml")


def test_an_earlier_runs_output_does_not_hide_the_csv_beside_it(tmp_path):
    (tmp_path / "standards.csv").write_text("unit,OD600,Voltage\na,0,0.1\na,1,0.9\n")
    write_files([od("a", "shrunk-1-measured")], tmp_path / "out")
    assert [each.name for each in fetch(tmp_path).calibrations] == ["measured", "shrunk-1-measured"]


def test_a_csv_beside_yaml_calibrations_is_read_only_on_request(tmp_path):
    (table := tmp_path / "more.csv").write_text("unit,OD600,Voltage\nc,0,0.1\nc,1,0.9\n")
    write_files(CLUSTER, tmp_path)
    alone, both = fetch(tmp_path), fetch(tmp_path, table)
    assert (alone.units, both.units, both.notes) == (("a", "b"), ("a", "b", "c"), ())
    assert "more.csv was not read" in alone.notes[0]


def test_a_lone_pump_file_needs_its_device(tmp_path):
    (path := tmp_path / "pump.yaml").write_text(encode(pump()))
    assert fetch(path, device="waste_pump").calibrations[0].device == "waste_pump"
    with pytest.raises(ShrinkageError, match="--device"):
        fetch(path)


def test_bad_files_in_a_zip_are_noted_and_their_names_stay_taken(tmp_path):
    good = encode(od("a"))
    files = {"a/od90/cal.yaml": good, "b/od90/x.yaml": "{", "../od90/y.yaml": good, "\x1b/od90/z.yaml": good}
    found = fetch(zipped(tmp_path / "all.zip", files))
    assert (found.units, len(found.notes)) == (("a", "b"), 3)
    assert "".join(found.notes).isprintable()
    assert ("b", "od90", "x") in found.taken


def test_units_can_be_chosen(tmp_path):
    write_files(CLUSTER, tmp_path)
    (tmp_path / "c/od90").mkdir(parents=True)
    assert fetch(tmp_path, exclude=["a"]).units == ("b", "c")
    assert fetch(tmp_path, units=["b"]).calibrations == CLUSTER[2:]
    with pytest.raises(ShrinkageError, match=r"no unit 'q'.*a, b, c"):
        fetch(tmp_path, units=["q"])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("x.zip", "not a readable zip"),
        ("x.xlsx", "not a readable workbook"),
        ("x.xls", "as .xlsx"),
        ("x.ods", "as .xlsx"),
        ("x.csv", "UTF-8"),
    ],
)
def test_an_unreadable_path_is_refused(tmp_path, name, cause):
    with pytest.raises(ShrinkageError, match="No such file"):
        fetch(tmp_path / name)
    (tmp_path / name).write_bytes(b"\xff\xfe\x00")
    with pytest.raises(ShrinkageError, match=cause):
        fetch(tmp_path / name)


def test_a_zip_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 1000)
    with pytest.raises(ShrinkageError, match="1,000 bytes"):
        archives.read_zip(zipped(tmp_path / "big.zip", {"a.yaml": " " * 1001}).read_bytes())


def test_an_uncalibrated_units_settings_come_from_the_user(tmp_path):
    path = tmp_path / "stirring.csv"
    path.write_text("unit,x,y\na,20,300\na,30,500\n")
    with pytest.raises(ShrinkageError, match="--set pwm_hz"):
        own_settings(FileStore([path], device="stirring", settings={}).fetch(), "b", "stirring")
    found = FileStore([path], device="stirring", settings={"pwm_hz": "200"}).fetch()
    assert own_settings(found, "b", "stirring") == {"pwm_hz": 200.0}


def test_output_never_overwrites_and_leaves_nothing_partial(tmp_path):
    (kept,) = write_files([od("b", day=5)], tmp_path)
    with pytest.raises(ShrinkageError, match="already there"):
        write_files(CLUSTER, tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [kept]
    assert kept.read_text() == encode(od("b", day=5))
    assert (taken_in(tmp_path), taken_in(tmp_path / "absent")) == ({("b", "od90", "cal")}, set())


@pytest.mark.parametrize("link", ["a", "a/od90", "a/od90/cal.yaml"])
def test_output_stays_inside_its_folder(tmp_path, link):
    (outside := tmp_path / "outside").mkdir()
    (path := tmp_path / "out" / link).parent.mkdir(parents=True)
    path.symlink_to(outside / "new" if path.suffix else outside)
    for calibration in (od("a"), od("../outside")):
        with pytest.raises(ShrinkageError):
            write_files([calibration], tmp_path / "out")
    assert not list(outside.iterdir())
