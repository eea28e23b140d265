"""The library as a script or a notebook uses it."""

import html
import json
import re
from pathlib import Path

import host
import numpy as np
import pytest
import rig
import simulated
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import pioreactor_calibration_shrinkage as shrinkage
from pioreactor_calibration_shrinkage.calibrations.yaml_format import encode
from pioreactor_calibration_shrinkage.cli.main import shrinkage as command
from pioreactor_calibration_shrinkage.sources.simulated import SimulatedStore

PAGE = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("files")
    simulated.write_files(SimulatedStore().fetch().calibrations, path)
    return path


@pytest.fixture(scope="module")
def fit(folder):
    return shrinkage.pool(shrinkage.read(folder, device="od90"), operator_error=3, drop={"unit01": 0.5})


def test_the_examples_in_the_docs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, names)
    assert len(list(tmp_path.glob("out/*/od90/*.yaml"))) == 3


def test_every_public_name_loads_and_is_documented():
    assert [name for name in shrinkage.__all__ if getattr(shrinkage, name).__name__ not in PAGE] == []


@pytest.mark.parametrize(
    ("name", "ask"),
    [
        ("--dry-run", lambda fit: fit),
        ("validate", lambda fit: fit.validate()),
        ("sensitivity", lambda fit: fit.sensitivity()),
        ("vials", lambda fit: fit.next_vials()),
    ],
)
def test_the_command_prints_what_python_gives(folder, fit, name, ask):
    options = ["--from", str(folder), "--device=od90", "--operator-error=3", "--drop=unit01=0.5", "--json"]
    printed = json.loads(CliRunner().invoke(command, [name, *options]).stdout)["devices"]["od90"]
    for each in (printed, *printed["pools"]):
        each.pop("outcomes", None)
        for unit in each["units"].values():
            unit.pop("name", None)
    assert printed == ask(fit).to_dict()


def test_a_curve_reads_as_the_host_does_with_the_written_file(fit, tmp_path):
    signals = np.linspace(-0.05, 0.6, 60).reshape(2, 30)
    for path in fit.plan().write(tmp_path):
        written, reading = host.decode(path.read_bytes()), fit.curves[path.parts[-3]].read(signals)
        assert reading.value.ravel() == pytest.approx(
            [host.read_od(written, y) for y in signals.flat], abs=1e-6
        )
        assert ((reading.low <= reading.value) & (reading.value <= reading.high)).all()


def test_a_hosts_curve_that_turns_is_read_as_the_host_reads_it(folder):
    for each in shrinkage.read(folder).calibrations:
        written, signals = host.decode(encode(each)), np.linspace(0.9 * min(each.y), max(each.y), 25)
        use = (lambda y: host.read_od(written, y)) if each.device == "od90" else written.y_to_x  # noqa: B023
        read = shrinkage.Curve(each).read(signals).value
        assert read[:-1] == pytest.approx([use(float(y)) for y in signals[:-1]], abs=1e-3 * max(each.x))


def test_a_single_signal_and_a_missing_one(fit):
    curve = fit.curves["unit01"]
    assert float(curve.read(float(curve.signal(0.7))).value) == pytest.approx(0.7)
    assert np.isnan(curve.read([np.nan]).value).all()


def test_a_fit_shows_its_verdict_in_a_terminal_and_a_notebook(fit):
    assert repr(fit).startswith(f"od90: {fit.verdict}") and len(repr(fit)) < 3000
    assert fit.verdict in html.unescape(html.unescape(fit._repr_html_()))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda folder: shrinkage.read(folder / "absent.csv"), "Check the path"),
        (lambda folder: shrinkage.read(42), "DataFrame"),
        (lambda folder: shrinkage.read(), "Give"),
        (lambda folder: shrinkage.pool(folder), "read()"),
        (lambda folder: shrinkage.pool(shrinkage.read(folder)), "device="),
        (lambda folder: shrinkage.pool(shrinkage.read(folder), device="od90", dgree=2), "no option 'dgree'"),
        (lambda folder: shrinkage.pool(shrinkage.read(folder), device="od90", degree=2.5), "one of 1, 2"),
        (lambda folder: shrinkage.pool(shrinkage.read(folder), device="od90", exclude="unit9"), "no unit"),
        (
            lambda folder: shrinkage.pool(shrinkage.read(folder, units="unit01"), device="od90"),
            "a second unit",
        ),
        (lambda folder: shrinkage.pool(shrinkage.read(folder), device="od90").plan().save(), "never sent"),
        (lambda folder: shrinkage.pool(shrinkage.read(folder), device="od90").plan("a/b"), "label"),
        (lambda folder: shrinkage.pool(shrinkage.read(folder), device="od90").drift(beta=-1), "0 or more"),
        (
            lambda folder: shrinkage.pool(shrinkage.read(folder), device="od90").curves["unit01"].read("a"),
            "numbers",
        ),
    ],
)
def test_bad_input_raises_one_family_of_errors(folder, call, cause):
    with pytest.raises(shrinkage.ShrinkageError, match=re.escape(cause)):
        call(folder)


NUMBERS = st.floats(0, 100)
UNITS = st.sampled_from(["a", "pio 2", "x.y"])


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "exclude": st.lists(st.sampled_from(["q", "r"])),
            "use": st.dictionaries(UNITS, st.just("june 3")),
            "operator_error": NUMBERS,
            "degree": st.integers(1, 8),
            "history": st.booleans(),
            "include_uncalibrated": st.booleans(),
            "drop": st.lists(st.tuples(UNITS, NUMBERS) | st.tuples(UNITS, NUMBERS, NUMBERS)),
            "correct": st.dictionaries(UNITS, st.tuples(NUMBERS, NUMBERS)),
        },
    )
)
def test_options_survive_being_typed(given):
    options, typed = shrinkage.Options.parse(**given), {}
    for name, text in options.texts():
        typed.setdefault(name.replace("-", "_"), []).append(text)
    assert shrinkage.Options.parse(**typed) == options


def test_on_a_leader_a_script_fetches_saves_and_can_be_undone(cluster):
    for unit, history in zip(cluster.workers, simulated.od(np.random.default_rng(0)).histories, strict=False):
        cluster.add(unit, "od90", rig.document("od90", "own", *(each.tolist() for each in history[0])))
    before = cluster.contents()
    script = (
        "import pioreactor_calibration_shrinkage as s; s.pool(s.fetch('od90')).plan('a').save(activate=True)"
    )
    assert cluster.run("python", "-c", script).stderr == ""
    assert [cluster.active(unit) for unit in cluster.workers] == [{"od90": "shrunk-a-own"}] * 5
    assert (cluster.shrinkage("undo", "--yes").returncode, cluster.contents()) == (0, before)
