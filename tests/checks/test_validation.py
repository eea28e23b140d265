import evidence as benchmark
import fitted
import numpy as np
import pytest
import simulated
from msgspec.structs import replace

from pioreactor_calibration_shrinkage.stats.checks import parallel, reactor_out
from pioreactor_calibration_shrinkage.stats.checks.fitted_units import Believed
from pioreactor_calibration_shrinkage.stats.checks.held_out import own_misses, pooled_misses, trials_for
from pioreactor_calibration_shrinkage.stats.checks.levels import lag_correlations, nested_variances
from pioreactor_calibration_shrinkage.stats.checks.reactor_out import folds_of, predict_fold, predict_folds
from pioreactor_calibration_shrinkage.stats.checks.refit import refit
from pioreactor_calibration_shrinkage.stats.checks.scores import contest
from pioreactor_calibration_shrinkage.stats.checks.use import Use
from pioreactor_calibration_shrinkage.stats.problem import Settings
from pioreactor_calibration_shrinkage.stats.table import Table


def leaks(readings, reads_x):
    """Whether unit 1's predictions change with the readings that it does not get back."""
    before = predict_fold(readings, Settings(), np.array([1]), reads_x)
    assert [len(each.standards) for each in before] == [0, 1, 2, 3]
    own = readings.unit[readings.calibration] == 1
    is_last = readings.calibration == readings.calibration[own].max()
    hidden = own & ~(is_last & np.isin(readings.x, before[-1].standards))
    after = predict_fold(
        replace(readings, y=readings.y * (1 + 0.06 * hidden)), Settings(), np.array([1]), reads_x
    )
    return not all(
        one.standards == other.standards and np.array_equal(one.fit.curve.y, other.fit.curve.y)
        for one, other in zip(before, after, strict=True)
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: simulated.od(rng, (7,) * 5, visits=2),
        lambda rng: simulated.od(rng, (7, 7)),
        lambda rng: simulated.pumps(rng, 5, visits=3, operator_error=0.03),
        lambda rng: simulated.stirrers(rng, 4),
    ],
)
def test_a_held_out_reactor_cannot_move_the_model_that_predicts_it(make, monkeypatch):
    cluster = make(np.random.default_rng(0))
    assert not leaks(cluster.readings(), cluster.device == "od90")
    monkeypatch.setattr(reactor_out, "without_units", lambda readings, units: readings)
    assert leaks(cluster.readings(), cluster.device == "od90")


def test_the_standards_given_back_do_not_depend_on_what_they_read():
    readings = simulated.od(np.random.default_rng(1), (7,) * 5).readings()
    scrambled = replace(readings, y=np.where(readings.calibration == 1, readings.y[::-1], readings.y))
    one, other = (predict_fold(each, Settings(), np.array([1]), True) for each in (readings, scrambled))
    assert one[-1].standards == other[-1].standards
    assert not np.allclose(one[-1].fit.scale, other[-1].fit.scale)


@pytest.mark.parametrize("name", ["typical", "operator 5%"])
def test_the_reported_error_is_within_a_quarter_of_the_true_one(name):
    (make, settings), rng = benchmark.CLUSTERS[name], np.random.default_rng(5)
    draws = [benchmark.reported_and_true(make(rng), settings) for _ in range(8)]
    for count in range(4):
        reported, _, true = np.mean([draw[count] for draw in draws], axis=0)
        assert reported == pytest.approx(true, rel=0.25)


def test_the_closed_form_forgets_a_standard_as_a_refit_does():
    """At a fixed degree only the variances differ. With three units, the shared curve counts."""
    subject = fitted.subject(simulated.od(np.random.default_rng(2), (8,) * 3, own_vials=True), degree=3)
    readings, trials, refitted, seen = subject.fitted.gathered.readings, trials_for(subject.data), [], []
    for unit, x, y in zip(trials.unit, trials.x, trials.y, strict=True):
        without = refit(
            readings.only((readings.calibration != unit) | (readings.x != x)), subject.fitted.settings
        )
        for fit, misses in ((without, refitted), (subject.fitted.model, seen)):
            misses.append(subject.use.misses(fit.units[unit].curve.x, fit.units[unit].curve.y, x, y))
    closed = pooled_misses(subject.fitted.model, trials, subject.use)[0]
    assert np.abs(closed - refitted).mean() < np.abs(np.subtract(seen, refitted)).mean() / 3


def test_a_standard_is_held_out_with_its_replicates_and_never_at_an_end():
    duty = np.repeat([20.0, 25, 30, 35, 40], 3)
    table = Table(duty[None], 10 * duty[None] + 6 * (duty == 30), np.ones((1, 15)))
    data = Believed(np.array([0]), np.array([0]), table, "free")
    trials = trials_for(data)
    assert trials.x.tolist() == [25, 30, 35]
    misses = own_misses(data, trials, Use(reads_x=False, span=200), np.linspace(20, 40, 9))
    assert misses[1] == pytest.approx(-6 / (306 + 10))


def test_a_slip_counts_against_no_method():
    cluster = simulated.od(np.random.default_rng(3), (8,) * 6, noise=0.01)
    cluster.histories[2][0][1][3] *= 1.6
    found = fitted.fit(cluster).validate(folds=2).units["unit03"]
    assert found.own.percent < 4 and found.pooled.percent < 4


def test_pooling_beats_a_copy_and_random_rows_flatter():
    found = fitted.fit(simulated.od(np.random.default_rng(4), (5,) * 8)).validate()
    scores, new = found.held_out, found.leave_one_reactor_out
    assert scores.pooled.percent < scores.own.percent < min(scores.copy.percent, scores.one_for_all.percent)
    assert new[0] > 2 * max(found.random_rows, new[2])
    assert found.autocorrelation["along_readings"][1] > 0.7


def test_one_pump_calibration_gains_nothing_but_a_history_does():
    rng = np.random.default_rng(0)
    assert fitted.fit(simulated.pumps(rng)).validate(folds=2).held_out.outcome == "no gain"
    with_history = fitted.fit(simulated.pumps(rng, 60, visits=6, operator_error=0.05))
    assert with_history.validate(folds=2).history.outcome == "gain"


def test_a_contest_counts_reactors_and_not_readings():
    unit, own = np.repeat([0, 1, 2], [100, 1, 1]), np.full(102, 0.05)
    assert contest(unit, own, np.where(unit == 0, 0.01, 0.06)).outcome == "no gain"
    assert contest(unit, own, own / 2).outcome == "gain"
    assert contest(unit, own, own * 2).outcome == "loss"


def test_a_pumps_error_is_in_volume_and_has_no_bounds():
    misses = Use(reads_x=False, span=2).misses(
        np.array([0, 10.0]), np.array([0, 1.1]), np.array([30.0]), np.array([3.0])
    )
    assert misses == pytest.approx([0.3 / 3.1])


def test_big_clusters_are_left_out_in_groups():
    assert len(folds_of(np.arange(16), None)) == len(folds_of(np.arange(16), 99)) == 16
    folds = folds_of(np.arange(2000), None)
    assert len(folds) == 5 and sorted(np.concatenate(folds)) == list(range(2000))


def test_more_cores_give_the_same_answer(monkeypatch):
    readings, folds, answers = (
        simulated.od(np.random.default_rng(0)).readings(),
        folds_of(np.arange(8), 4),
        [],
    )
    for workers in (1, 2):
        monkeypatch.setattr(parallel, "_workers", lambda workers=workers: workers)
        answers.append(
            [(each.unit, each.fit.scale) for each in predict_folds(readings, Settings(), folds, True)]
        )
    assert answers[0] == answers[1] and len(answers[0]) == 32


def test_the_variance_at_each_level_agrees_with_a_mixed_model():
    formulas, rng = pytest.importorskip("statsmodels.formula.api"), np.random.default_rng(0)
    unit, calibration = np.repeat(np.arange(10), 20), np.repeat(np.arange(40), 5)
    values = rng.normal(0, 3, 10)[unit] + rng.normal(0, 2, 40)[calibration] + rng.normal(0, 1, 200)
    frame = pytest.importorskip("pandas").DataFrame(
        {"value": values, "unit": unit, "calibration": calibration}
    )
    theirs = formulas.mixedlm(
        "value ~ 1", frame, groups="unit", re_formula="1", vc_formula={"within": "0 + C(calibration)"}
    ).fit()
    ours = nested_variances(values, calibration, unit)
    expected = theirs.cov_re.iloc[0, 0], theirs.vcomp[0], theirs.scale
    assert (ours.reactor, ours.calibration, ours.reading) == pytest.approx(expected, rel=0.02)
    assert nested_variances(values, unit, unit).calibration is None


def test_lagged_pairs_stay_within_a_run():
    values, run = np.r_[np.arange(14.0), np.arange(14.0)], np.repeat([0, 1], 14)
    assert lag_correlations(values, run) == pytest.approx(dict.fromkeys(range(1, 6), 1))
    assert lag_correlations((-1.0) ** np.arange(28), run)[1] == pytest.approx(-1)
    assert lag_correlations(np.ones(28), run) == lag_correlations(values, np.arange(28)) == {}
