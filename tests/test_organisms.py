"""Telling organisms apart, and carrying a curve from one to the next, on simulated clusters."""

import json

import numpy as np
import organisms
import pytest
import simulated
from builders import inventory, od, pump
from click.testing import CliRunner
from msgspec.structs import replace

import pioreactor_calibration_shrinkage as shrinkage
from pioreactor_calibration_shrinkage.calibrations import choosing, yaml_format
from pioreactor_calibration_shrinkage.calibrations.organisms import recognised
from pioreactor_calibration_shrinkage.cli.main import shrinkage as command
from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.options import Options

DRAWS = range(4)
CARRY = {"organism": "ecoli", "include_uncalibrated": True}


def select(*held, also=(), **options):
    cluster = replace(inventory(*held, also=also), given_settings=od().settings)
    return choosing.select(cluster, Options.parse(device=held[0].device, **options))


def pools(*held, **options):
    return ["".join(member.unit for member in pool.members) for pool in select(*held, **options).pools]


def sources(*held, **options):
    return [member.source.name for pool in select(*held, **options).pools for member in pool.members]


def named(*names, build=od):
    return [build(unit, name) for unit, name in zip("abcdefgh", names, strict=False)]


def worst_error(curve, truth):
    x = np.linspace(0.2, 1.5, 14)
    return np.abs(curve.read(truth(x)).value / x - 1).max()


def running_on(cluster, name):
    held = tuple(replace(each, active=each.name == name) for each in cluster.calibrations)
    return replace(cluster, calibrations=held)


def activated(cluster, fit):
    """As the cluster is read again after the new curves were saved."""
    new = [
        replace(yaml_format.decode(each.text.encode(), unit=each.unit, device=each.device), active=True)
        for each in fit.plan().changes
    ]
    return replace(cluster, calibrations=(*running_on(cluster, None).calibrations, *new))


@pytest.mark.parametrize(
    ("organism", "names"),
    [
        ("E. coli", "E. coli|ecoli2|Ecoli_june|od-E.Coli|EscherichiaColi|annaEcoli|ecolical|BL21(DE3)|dh5α"),
        ("E. coli", "K-12 MG1655|ecoli in yeast extract|YeastExtract-coli"),
        ("yeast", "YEAST|bakers_yeast|S. cerevisiae|scerevisiae-2026|BY4741|cen.pk113|od600yeast"),
        ("Bacillus", "B_subtilis-168|bacillus"),
        ("Lactobacillus", "lactobacillus|LactoBacillus"),
        ("Pichia", "pichia yeast|P.pastoris|K-phaffii"),
        ("P. aeruginosa", "Pseudomonas PAO1"),
        ("Chlorella", "algae-chlorella"),
        ("E. coli and yeast", "yeast+ecoli"),
        ("", "broccoli|Nicoline|Colin|Yeaston|yeast-extract|week12|2026-03-02|od600-cal|by-anna|"),
    ],
)
def test_common_organisms_are_recognised_in_whole_words(organism, names):
    assert {name: recognised(name) for name in names.split("|")} == dict.fromkeys(names.split("|"), organism)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (("yeast-1", "S.cerevisiae", "E_coli", "BL21", "pichia"), ["ab", "cd"]),
        (("anna", "broccoli", "Nicoline", "2026-03-02"), ["abcd"]),
        (("yeast", "yeast", "anna"), ["abc"]),
        (("ecoli", "anna", "bob"), ["bc"]),
        (("yeast", "yeast", "ecoli", "anna"), ["ab"]),
    ],
)
def test_organisms_are_pooled_apart_and_other_words_split_nothing(names, expected):
    assert pools(*named(*names)) == expected


def test_an_unnamed_calibration_is_presumed_only_where_nothing_speaks_against_it():
    yeast = named("yeast", "yeast")
    assert "taken to be yeast" in select(*yeast, od("c", "anna")).notes[0]
    assert pools(*yeast, od("c", "anna", day=-90)) == ["ab"]
    assert pools(*yeast, od("c", "yeast"), od("c", "halomonas", day=9)) == ["ab"]
    assert "--organism yeast --use c=anna" in select(*yeast, od("c", "anna", day=-90)).left_alone[0].reason
    assert pools(*yeast, od("c", "anna"), organism="yeast") == ["ab"]
    assert pools(*yeast, od("c", "anna"), organism="yeast", use="c=anna") == ["abc"]


@pytest.mark.parametrize(
    ("organism", "expected"),
    [
        (None, "latest"),
        ("Saccharomyces cerevisiae", "yeast-march"),
        ("e.coli", "ecoli-MG1655"),
        ("bl21", "ecoli-BL21"),
        ("Thermus aquaticus", "T_aquaticus-2"),
        ("strain 7", "yeast-strain7"),
    ],
)
def test_the_option_picks_each_units_calibration(organism, expected):
    names = ("yeast-strain7", "yeast-strain72", "yeast-march", "ecoli-BL21", "ecoli-MG1655", "T_aquaticus-2")
    held = [od(unit, name, day) for unit in "ab" for day, name in enumerate((*names, "latest"))]
    assert sources(*held, organism=organism) == [expected] * 2
    offered = choosing.choices(inventory(*held), Options(device="od90", organism=organism))[0]
    assert offered.chosen.name == expected
    assert ("latest" in [each.name for each in offered.candidates]) == (organism is None)


def test_a_tables_column_counts_for_more_than_the_name():
    held = [
        od(u, "yeast-bench", organism=name)
        for u, name in zip("abcd", ("WT", "wt", "ΔrpoS", "ΔrpoS"), strict=True)
    ]
    assert (pools(*held), pools(*held, organism="δrpos")) == (["ab", "cd"], ["cd"])


def test_an_organism_that_no_unit_knows_is_refused_with_a_remedy():
    with pytest.raises(ShrinkageError, match=r"calibrated on yeast, not Pichia\. Calibrate two units"):
        shrinkage.pool(inventory(*named("yeast", "yeast")), organism="P. pastoris", include_uncalibrated=True)
    with pytest.raises(ShrinkageError, match="short name"):
        Options.parse(organism=" - ")


def test_pumps_know_no_organism():
    assert pools(*named("yeast", "ecoli", "x", build=pump), organism="pichia") == ["abc"]


def test_another_organism_is_no_history():
    held = [od(unit, name, day) for unit in "ab" for day, name in enumerate(("yeast-1", "ecoli", "yeast-2"))]
    assert [each.name for each in select(*held, history=True).pools[0].members[0].earlier] == ["yeast-1"]


def test_an_uncalibrated_unit_gets_no_curve_until_its_organism_is_clear():
    held, options = named("yeast", "yeast", "ecoli", "ecoli"), {"also": ["z"], "include_uncalibrated": True}
    assert "--organism" in select(*held, **options).left_alone[0].reason
    assert pools(*held, **options, organism="ecoli", exclude="a,b") == ["cdz"]


@pytest.mark.parametrize("seed", DRAWS)
def test_a_stray_organism_does_not_get_the_others_shape(seed):
    cluster, _ = organisms.new_organism(np.random.default_rng(seed), 1)
    fit = shrinkage.pool(cluster)
    assert list(fit.units) == list(cluster.units[1:])
    assert fit.todo[0].unit == "pio01" and "E. coli" in fit.todo[0].problem


@pytest.mark.parametrize("seed", DRAWS)
def test_a_curve_in_use_for_another_organism_is_neither_wrong_nor_better(seed):
    cluster, _ = organisms.new_organism(np.random.default_rng(seed), 10)
    fit = shrinkage.pool(running_on(cluster, "yeast-march"), organism="E. coli")
    assert (fit.advice, len(fit.units)) == ("save", 10)
    assert fit.warnings[0].startswith("Activating switches all units from yeast to E. coli.")
    assert not any(each.severity == "urgent" for each in fit.todo)
    assert {each.largest_change_percent for each in fit.units.values()} == {None}


@pytest.mark.parametrize("names", [("yeast-march", "Ecoli_june"), ("od-cal", "ecoli")])
@pytest.mark.parametrize("seed", DRAWS)
def test_two_units_give_a_new_organisms_curve_to_ten(seed, names):
    cluster, truths = organisms.new_organism(np.random.default_rng(seed), 2, names)
    fit = shrinkage.pool(cluster, **CARRY)
    assert fit.advice == "save"
    assert max(worst_error(fit.curves[unit], truths[unit]) for unit in cluster.units) < 0.09
    origin = fit.curves["pio07"].calibration.provenance
    assert origin["organism"] == "E. coli" and origin["source"] is None
    assert (origin["carried"]["from"], list(origin["carried"]["references"])) == (
        names[0],
        ["pio01", "pio02"],
    )
    assert list(shrinkage.pool(cluster, organism="ecoli").units) == ["pio01", "pio02"]


def test_carried_intervals_cover_where_units_respond_differently():
    rng = np.random.default_rng(0)
    rows = [row for draw in range(30) for row in organisms.scores(rng, 2 + draw % 2, own_response=0.02)]
    error, coverage, _, average_error = np.mean(rows, axis=0)
    assert 0.84 < coverage < 0.97 and error < average_error / 3


def test_a_dead_sensor_is_carried_nothing_and_a_bare_unit_gets_the_average():
    cluster, _ = organisms.new_organism(np.random.default_rng(0))
    flat = tuple(np.random.default_rng(0).normal(0.01, 4e-4, 7).tolist())
    held = tuple(replace(each, y=flat) if each.unit == "pio05" else each for each in cluster.calibrations)
    cluster = replace(
        cluster,
        units=(*cluster.units, "bare"),
        calibrations=held,
        given_settings=od().settings | {"ir_led_intensity": 70.0},
    )
    fit = shrinkage.pool(cluster, **CARRY)
    assert "pio05" not in fit.units and fit.todo[0].unit == "pio05"
    assert "carried" not in fit.curves["bare"].calibration.provenance
    assert fit.units["bare"].interval.margin > fit.units["pio06"].interval.margin


@pytest.mark.parametrize("references", [2, 3])
def test_nothing_is_carried_from_references_that_disagree(references):
    cluster, _ = organisms.new_organism(np.random.default_rng(references), references)
    *others, last = cluster.calibrations
    dimmed = replace(last, y=tuple(0.75 * y for y in last.y), curve=None)
    fit = shrinkage.pool(replace(cluster, calibrations=(*others, dimmed)), **CARRY)
    assert list(fit.units) == list(cluster.units[:references])
    assert f"against {last.unit})" in fit.todo[0].problem


def test_a_later_run_does_not_switch_carried_units_back():
    cluster, _ = organisms.new_organism(np.random.default_rng(0))
    cluster = activated(cluster, shrinkage.pool(running_on(cluster, "yeast-march"), **CARRY))
    assert list(shrinkage.pool(cluster).units) == ["pio01", "pio02"]
    assert shrinkage.pool(cluster, include_uncalibrated=True).advice == "no_gain"
    back = shrinkage.pool(cluster, organism="yeast")
    assert {each.switches_from for each in back.units.values()} == {"E. coli"} and len(back.units) == 10


def test_an_organism_that_is_on_no_list_stays_with_the_shrunk_calibration():
    cluster, _ = organisms.new_organism(np.random.default_rng(0), 3, ("od-cal", "thermus-1"))
    cluster = activated(cluster, shrinkage.pool(cluster, organism="Thermus", include_uncalibrated=True))
    again = shrinkage.pool(cluster)
    assert {unit: each.organism for unit, each in again.units.items()} == dict.fromkeys(
        cluster.units[:3], "Thermus"
    )


@pytest.mark.parametrize("subcommand", [[], ["validate"], ["vials"], ["sensitivity"], ["drift"]])
def test_every_command_works_with_carried_units(subcommand, tmp_path):
    cluster, _ = organisms.new_organism(np.random.default_rng(1), 3)
    simulated.write_files(cluster.calibrations, tmp_path / "in")
    arguments = [*subcommand, "--from", tmp_path / "in", "--organism", "ecoli", "--include-uncalibrated"]
    arguments += ["--report", tmp_path / "report.html", "--json", *([] if subcommand else ["--dry-run"])]
    result = CliRunner().invoke(command, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    units = json.loads(result.stdout)["devices"]["od90"]["units"]
    if not subcommand:
        assert units["pio09"]["carried_from"] == "yeast-march"
        assert "carried over" in (tmp_path / "report.html").read_text()
    if subcommand == ["vials"]:
        assert units["pio09"]["error_percent"][0] < 6
