"""What the preview says of the standards, of doubtful units and of the operators, on simulated clusters."""

import json

import evidence as benchmark
import fitted
import numpy as np
import pytest
import simulated
from click.testing import CliRunner

from pioreactor_calibration_shrinkage.cli.main import shrinkage
from pioreactor_calibration_shrinkage.display.methods import methods
from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.model import Settings
from pioreactor_calibration_shrinkage.options import Options
from pioreactor_calibration_shrinkage.pooling import fitted_pool
from pioreactor_calibration_shrinkage.pooling.fitted_pool import FittedPool


def said(fit, words):
    return [each for each in fit.todo if words in str(each)]


@pytest.mark.parametrize("seed", range(3))
def test_standards_that_disagree_must_be_fixed_first(seed):
    cluster = simulated.od(np.random.default_rng(seed), (8,) * 6, noise=0.01, log_spaced=True)
    assert not said(fitted.fit(cluster), "disagree")
    for history in cluster.histories:
        history[0][0][1:-1:2] *= 1.25
    fit = benchmark.pool(benchmark.in_use(cluster))
    [finding] = said(fit, "disagree with one another")
    assert (finding.unit, fit.advice, fit.todo[0]) == (None, "fix_first", finding)
    assert not said(fit, "Save and activate")
    assert fit.evidence.held_out.standards.pooled.percent > 8


def test_a_dropout_and_a_swapped_blank_are_named():
    cluster = simulated.od(np.random.default_rng(0), noise=0.01)
    cluster.histories[1][0][1][2] = 0
    signals = cluster.histories[4][0][1]
    signals[[-1, -2]] = signals[[-2, -1]]
    fit = fitted.fit(cluster)
    assert [each.unit for each in said(fit, "a reading of 0")] == ["unit02"]
    assert [each.unit for each in said(fit, "blank swapped")] == ["unit05"]


def test_negative_volumes_are_named_with_a_remedy():
    cluster = simulated.pumps(np.random.default_rng(0), 4)
    cluster.histories[2][0][1][:] *= -1
    [finding] = said(fitted.fit(cluster), "waste pump")
    assert finding.unit == "unit03" and "minus sign" in finding.remedy


def test_a_unit_of_unknown_shape_is_told_which_vial_settles_it():
    standards = (8,) * 8 + (1,)
    cluster = simulated.od(np.random.default_rng(1), standards, family="hyperbolic", shape_sd=0.6, noise=0.01)
    [finding] = said(fitted.fit(cluster), "cannot tell")
    assert finding.unit == "unit09" and "Measure OD" in finding.remedy
    assert not said(fitted.fit(simulated.od(np.random.default_rng(0), standards, noise=0.01)), "cannot tell")


def test_a_careful_unit_keeps_its_own_curve_in_a_class():
    cluster = simulated.od(np.random.default_rng(1), noise=0.02, operator_error=0.1)
    free, class_, mixed = (fitted.fit(cluster, operator_error=e) for e in (0, 10, {"*": 10, "unit01": 0}))

    def moved(fit):
        signal = free.curves["unit01"].signal(cluster.probes)
        return np.abs(fit.curves["unit01"].read(signal).value / cluster.probes - 1).mean()

    assert moved(mixed) < 0.01 < moved(class_)
    used = [
        each.calibration.provenance["settings"]["operator_error_percent"] for each in mixed.curves.values()
    ]
    assert used == [0] + [10] * 7
    assert "for unit01" in methods(mixed.pools[0], mixed.validate(folds=2))


def test_operator_errors_are_read_back_as_they_are_typed():
    options = Options.parse(operator_error=["a=0", "10%", "b=2.5"])
    assert options.texts() == [("operator-error", text) for text in ("10", "a=0", "b=2.5")]
    assert Options.parse(operator_error=[text for _, text in options.texts()]) == options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"operator_error": ["3", "10"]}, "more than once"),
        ({"operator_error": ["unit01=1", "unit01=2"]}, "two values"),
        ({"operator_error": "unit01=-1"}, "from 0 to 100"),
        ({"operator_error": "nobody=1"}, "no unit"),
        ({"operator_error": "unit01=1", "lambda_a": 1}, "two ways"),
    ],
)
def test_bad_operator_errors_are_refused(options, message):
    with pytest.raises(ShrinkageError, match=message):
        fitted.fit(simulated.pumps(np.random.default_rng(0), 2), **options)


def test_the_wizard_lets_a_teacher_name_the_careful_units(tmp_path):
    simulated.write_files(benchmark.in_use(simulated.od(np.random.default_rng(0))).calibrations, tmp_path)

    def curves(*options, answers=""):
        arguments = ["--from", str(tmp_path), "--out", str(tmp_path / "out"), "--json", *options]
        result = CliRunner().invoke(shrinkage, arguments, input=answers, catch_exceptions=False)
        return {u: each["curve"] for u, each in json.loads(result.stdout)["devices"]["od90"]["units"].items()}

    class_ = ["--dry-run", "--operator-error=10"]
    typed = curves(*class_, "--operator-error=unit01=0", "--operator-error=unit03=0")
    assert curves(answers="\n7\n1 3\nn\n") == typed != curves(*class_)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("class, 10% stated", 5, 6), ("pumps, 10% stated", 4, 6), ("long pump history", 5, 6), ("pumps", 0, 1)],
)
def test_the_advice_is_to_save_where_the_truth_shows_a_gain(name, least, most):
    (make, options), rng = (benchmark.CLUSTERS | benchmark.MORE_CLUSTERS)[name], np.random.default_rng(11)
    advice, errors = zip(*(benchmark.advice_and_truth(make(rng), options) for _ in range(6)), strict=True)
    today, new = np.concatenate(errors).mean(axis=0)
    assert (today > 1.15 * new) == bool(least)
    assert least <= advice.count("save") <= most


@pytest.mark.parametrize("seed", range(3))
def test_curves_that_are_truly_worse_than_those_in_use_are_not_written(seed, monkeypatch):
    """The fit is held to a straight line behind the user's back, as a fit that went wrong."""
    monkeypatch.setattr(fitted_pool, "_settings", lambda *_: Settings(model="scale", degree=1))
    monkeypatch.setattr(fitted_pool, "FittedPool", lambda pool, _, *rest: FittedPool(pool, Settings(), *rest))
    _, errors = benchmark.advice_and_truth(simulated.od(np.random.default_rng(seed), (8,) * 8), {})
    assert (errors[:, 1] > 2 * errors[:, 0]).sum() <= 2


@pytest.mark.parametrize("seed", range(5))
def test_misses_where_the_signal_is_flat_do_not_keep_a_unit_from_its_curve(seed):
    rng, x = np.random.default_rng(seed), 2 * np.linspace(0, 1, 14) ** 1.6
    truths = [
        lambda x, gain=gain, dip=dip: 60 - gain * x**1.5 - dip * np.exp(-x / 0.1)
        for gain, dip in zip(rng.lognormal(1.8, 0.15, 16), rng.uniform(0, 1.5, 16), strict=True)
    ]
    vials = x * rng.lognormal(0, 0.04, x.size)
    histories = [[(x, truth(vials) + rng.normal(0, 0.04, x.size))] for truth in truths]
    assert len(benchmark.advice_and_truth(simulated.Cluster("od90", histories, truths, x), {})[1]) == 16
