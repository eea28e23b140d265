"""--report: the file, what it says, and how Chromium shows it."""

import html
import json
import re
import shlex

import pytest
from browser import Tab, write_simulated
from click.testing import CliRunner

from pioreactor_calibration_shrinkage import read
from pioreactor_calibration_shrinkage.cli.main import shrinkage
from pioreactor_calibration_shrinkage.web.address import View
from pioreactor_calibration_shrinkage.web.document import document

MARKUP = "</script><img src=x> $(echo) 'a'"


def invoke(*arguments, answers=""):
    return CliRunner().invoke(shrinkage, list(map(str, arguments)), input=answers, catch_exceptions=False)


def quotations(path, kind="quotation"):
    return [html.unescape(text) for text in re.findall(f'<p class="{kind}">(.*?)</p>', path.read_text())]


def curves(result):
    devices = json.loads(result.stdout)["devices"]
    return {(name, unit): each["curve"] for name in devices for unit, each in devices[name]["units"].items()}


def repeat(report):
    """Run the commands that it ends with."""
    return [invoke(*shlex.split(line)[1:], "--json") for line in quotations(report, "quotation command")]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_simulated(tmp_path / "in", 3)


@pytest.fixture
def report(tmp_path):
    return tmp_path / "first.html"


@pytest.fixture(scope="module")
def demo_report(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "report.html"
    assert invoke("demo", "--dry-run", "--device", "od90", "--report", path).exit_code == 0
    return path


def test_it_stands_alone_with_the_verdict_first_and_the_command_last(tab, demo_report):
    text = tab.open_report(demo_report.as_uri())
    landmarks = [
        "simulated",
        "Save these 8 new curves",
        "against today's",
        "divided by its scale",
    ]
    landmarks += [
        "unit by unit",
        "how wrong will",
        "depend on a setting",
        "what changed, and when",
        "Methods",
        "--dry-run",
    ]
    places = [text.index(landmark) for landmark in landmarks]
    assert places == sorted(places)
    assert tab.page.locator(".panel svg").count() == 8
    assert (tab.requests, tab.errors) == ([demo_report.as_uri()], [])


def test_statistics_are_only_in_folds_which_open_for_printing(tab, demo_report):
    jargon = ("λ_A", "plateau", "Lag ", "converged")
    text = tab.open_report(demo_report.as_uri())
    assert [word for word in (*jargon, "β") if word in text] == []
    tab.page.evaluate("addEventListener('beforeprint', () => window.printed = document.body.innerText)")
    assert b"/Subtype /Image" not in tab.page.pdf()  # charts stay sharp
    assert all(word in tab.page.evaluate("printed") for word in jargon)
    assert (tab.page.locator(".chart:empty").count(), tab.page.locator("details[open]").count()) == (0, 0)


def test_a_hover_gives_the_values_of_a_suspect_point(tab, demo_report):
    tab.open_report(demo_report.as_uri())
    tab.page.locator(".panel", has_text="unit04").locator("[aria-label=dot] path").hover(force=True)
    assert tab.page.inner_text(".tip").startswith("unit04, left out\nOD: 0.085")


def test_on_a_phone_each_tap_gives_one_interval_within_the_screen(running_browser, demo_report):
    tab = Tab(running_browser, viewport={"width": 360, "height": 700}, has_touch=True)
    tab.open_report(demo_report.as_uri())
    for panel in tab.page.locator(".panel").all()[:2]:
        for point in (panel.locator("circle").first, panel.locator("circle").last):
            point.scroll_into_view_if_needed()
            tab.page.evaluate("new Promise(requestAnimationFrame)")  # a scroll hides the box
            point.tap(force=True)
            tip = tab.page.locator(".tip:visible")
            assert re.search(r"90% interval for OD: \S+ to \S+", tip.inner_text())
            box = tip.bounding_box()
            assert 0 <= box["x"] <= 360 - box["width"]
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360
    tab.page.close()


def test_with_100_units_the_top_fits_a_screen_and_each_can_be_found(tab, tmp_path, report):
    calibrations = read(write_simulated(tmp_path / "in", 100, "od90"))
    report.write_bytes(document(View(), calibrations).html)
    tab.page.set_viewport_size({"width": 390, "height": 760})
    tab.page.goto(report.as_uri())
    top = tab.page.locator(".verdict").bounding_box()
    assert top["y"] + top["height"] < 760
    assert tab.page.locator("tr.findable").count() == 100
    tab.page.get_by_label("Find a unit").fill("unit10")
    assert [row.split()[0] for row in tab.page.locator("tbody tr:visible").all_inner_texts()] == ["unit10"]


def test_many_units_share_one_grey_and_a_step_is_marked(tab, tmp_path, report):
    invoke(
        "--from", write_simulated(tmp_path / "in", 13), "--device=media_pump", "--dry-run", "--report", report
    )
    tab.open_report(report.as_uri())
    legend = tab.page.locator(".legend").first.inner_text().split("\n")
    assert (len(legend) <= 4, legend[-1]) == (True, "other units")
    tab.page.get_by_label("Find a unit").fill("unit01")
    tab.page.locator(".panel", has_text="unit01 stepped").get_by_text(re.compile("-(29|30|31)%")).wait_for()
    tab.page.get_by_label("Find a unit").fill("unit07")
    tab.page.locator(".panel:visible svg").nth(1).wait_for()  # its history, from a fold
    assert {text.split()[0] for text in tab.page.locator(".panel:visible").all_inner_texts()} == {"unit07"}
    assert not tab.errors


def test_labels_and_paths_stay_text(tab, files, report):
    folder = files.with_name("a b; $(echo) 'c' <i>")
    for path in files.glob("*/od90/*.yaml"):
        text = path.read_text().replace("x: OD600", f"x: {json.dumps(MARKUP)}").replace("od600", "probe")
        (folder / path.parts[-3] / "probe").mkdir(parents=True)
        (folder / path.parts[-3] / "probe" / path.name).write_text(text)
    first = invoke("--from", folder, "--dry-run", "--json", "--report", report)
    assert MARKUP in tab.open_report(report.as_uri())
    assert MARKUP in tab.page.locator(".chart svg").first.text_content()
    assert (tab.page.locator("img, i").count(), tab.errors, len(tab.requests)) == (0, [], 1)
    assert curves(*repeat(report)) == curves(first)


def test_the_commands_repeat_options_and_points_on_each_device(files, report):
    options = ["--operator-error", "7", "--drop", "unit02=0.4", "--use", "unit03=m4", "--no-history"]
    first = invoke("--from", files, *options, "--dry-run", "--json", "--report", report)
    od, pump = map(curves, repeat(report))
    assert od | pump == curves(first)


def test_the_command_repeats_the_wizards_answers(files, report):
    answers = "\n".join(["3", "", "4", "n", ""])  # skip unit03, say that a class calibrated, and save nothing
    first = invoke("--from", files, "--device", "od", "--json", "--report", report, answers=answers)
    assert len(curves(first)) == 2
    assert curves(*repeat(report)) == curves(first)


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        (
            ["--device=od90"],
            ["3 units (18 readings)", "smooth departure", "3-fold"],
            ["earlier", "left out"],
        ),
        (
            ["--device=od90", "--model=scale", "--degree=2", "--lambda-a=1"],
            ["degree 2", "the user"],
            ["offset"],
        ),
        (
            ["--device=od90", "--drop=unit01=0.4", "--operator-error=10"],
            ["(by the user)", "10%"],
            ["outliers"],
        ),
        (["--device=media_pump"], ["through the origin", "15 earlier calibrations"], ["offset"]),
    ],
)
def test_the_methods_say_what_was_done(files, report, options, said, unsaid):
    invoke("--from", files, *options, "--dry-run", "--report", report)
    (methods,) = quotations(report)
    assert [phrase for phrase in (*said, *unsaid) if phrase in methods] == said


@pytest.mark.parametrize("command", ["validate --folds 2", "sensitivity", "drift --beta 9", "vials"])
def test_each_evidence_command_reports_and_is_repeated(files, report, command):
    first = json.loads(
        invoke(*command.split(), "--from", files, "--device=od90", "--json", "--report", report).stdout
    )
    assert first["devices"]["od90"]["verdict"] in html.unescape(report.read_text())
    assert json.loads(repeat(report)[0].stdout) == first


@pytest.mark.parametrize(
    "name", ["notes.html", "link.html", "in", "absent/report.html", "new/", "", "x" * 300]
)
def test_a_bad_path_is_refused_before_anything_is_saved(files, tmp_path, name):
    notes = tmp_path / "notes.html"
    notes.write_text("<!doctype html>\nmine")
    (tmp_path / "link.html").symlink_to(notes)
    result = invoke("--from", files, "--yes", "--out", "out", "--report", name)
    assert (result.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert notes.read_text() == "<!doctype html>\nmine"


def test_an_earlier_report_is_replaced(files, report):
    for command in ("vials", "drift"):
        assert invoke(command, "--from", files, "--device=od90", "--report", report).exit_code == 0
    assert " drift " in quotations(report, "quotation command")[0]


def test_each_pool_of_a_device_has_its_own_parts(tmp_path, report):
    folder = write_simulated(tmp_path / "in", 4)
    for path in folder.glob("unit0[12]/od90/own.yaml"):
        path.write_text(path.read_text().replace("ir_led_intensity: 70.0", "ir_led_intensity: 50.0"))
    invoke("--from", folder, "--device=od", "--dry-run", "--report", report)
    pools = re.findall(r"<h2>od90 \(LED (\d+)%\):", report.read_text())
    assert sorted(pools) == ["50"] * 6 + ["70"] * 6
