from dataclasses import replace

import evidence as benchmark
import fitted
import numpy as np
import pytest
import simulated

from pioreactor_calibration_shrinkage.checks.held_out import contest, folds_of_standards, held_out_misses
from pioreactor_calibration_shrinkage.checks.new_reactor import as_new_reactors, folds_of
from pioreactor_calibration_shrinkage.checks.subject import Subject
from pioreactor_calibration_shrinkage.checks.variance import lag_correlations, nested_variances


def leak(cluster):
    """How far unit 1's curve with no standards follows a 10% change in its readings, as a share of that."""
    curves = []
    for factor in (1, 1.1):
        histories = list(cluster.histories)
        histories[1] = [(x, y * factor) for x, y in histories[1]]
        found = list(as_new_reactors(fitted.subject(replace(cluster, histories=histories)), [1]))
        assert [len(each.standards) for each in found] == [0, 1, 2, 3]
        curves.append(found[0].fit.curve.y_at(cluster.probes))
    return np.abs(curves[1] / curves[0] - 1).mean() / 0.1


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
    assert leak(cluster) < 0.03
    monkeypatch.setattr(Subject, "without", lambda self, units: self.model)
    assert leak(cluster) > 0.1


@pytest.mark.parametrize("name", ["typical", "operator 5%"])
def test_the_reported_error_is_within_a_quarter_of_the_true_one(name):
    (make, settings), rng = benchmark.CLUSTERS[name], np.random.default_rng(5)
    draws = [benchmark.reported_and_true(make(rng), settings) for _ in range(8)]
    for count in range(4):
        reported, _, true = np.mean([draw[count] for draw in draws], axis=0)
        assert reported == pytest.approx(true, rel=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_learning_a_shared_vials_error_is_no_gain(seed):
    """Every other label is a quarter too high. A fit that had seen that vial on any unit could claim 1%."""
    cluster = simulated.od(np.random.default_rng(seed), (8,) * 8, noise=0.005)
    for history in cluster.histories:
        history[0][0][1:-1:2] *= 1.12
    fit = fitted.fit(cluster, model="scale", degree=6)
    subject = fit.subjects[0]
    for fold in folds_of_standards(subject, subject.own):
        held = np.concatenate([trial.x for trial in fold.trials])
        assert not np.isin(subject.model.readings.x[fold.keep], held).any()
    seen = np.mean([np.abs(subject.misses(subject.model.units[u].curve, r)) for u, r in subject.own.items()])
    assert fit.evidence.held_out.standards.pooled.percent > max(5, 200 * seen)
    assert fitted.fit(cluster).validate(folds=2).held_out.pooled.percent > 4


def test_the_held_out_error_is_that_of_the_curves_after_the_pull_and_still_no_loss():
    cluster = simulated.od(np.random.default_rng(1), (8,) * 10, noise=0.01, operator_error=0.1)
    free, pulled = (fitted.fit(cluster, operator_error=error) for error in (0, 10))
    written = np.mean(
        [
            np.abs(curve.read(y).value - x)[1:-1] / (x[1:-1] + 0.05 * x.max())
            for curve, [(x, y)] in zip(pulled.curves.values(), cluster.histories, strict=True)
        ]
    )
    found = pulled.validate(folds=2).held_out
    assert found.pooled.percent == pytest.approx(100 * written, rel=0.25)
    assert found.pooled.percent > 2 * free.evidence.held_out.standards.pooled.percent
    assert found.outcome == "no gain"


def test_a_standard_is_held_out_with_its_replicates_and_never_at_an_end():
    subject = fitted.subject(simulated.stirrers(np.random.default_rng(0), 3))
    folds = folds_of_standards(subject, subject.own)
    assert [[trial.x.tolist() for trial in fold.trials] for fold in folds] == [
        [[x]] * 3 for x in (25, 30, 35)
    ]
    assert [fold.keep.sum() for fold in folds] == [36] * 3
    assert held_out_misses(subject, folds).unit.size == 9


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


def test_a_gain_must_hold_across_reactors():
    own = np.full(3, 0.05)
    assert contest(own, np.array([0.01, 0.06, 0.06]), "").outcome == "no gain"
    assert contest(own, own / 2, "").outcome == "gain"
    assert contest(own, own * 2, "").outcome == "loss"
    assert contest(np.full(8, 0.003), np.full(8, 0.0032), "").outcome == "no gain"


def test_big_clusters_are_left_out_in_groups():
    small, big = (fitted.subject(simulated.pumps(np.random.default_rng(0), units)) for units in (12, 30))
    assert len(folds_of(small)) == len(folds_of(small, 99)) == 12
    assert len(folds_of(big)) == 4 and sorted(np.concatenate(folds_of(big))) == list(range(30))


@pytest.mark.parametrize("check", ["validate", "sensitivity", "next_vials"])
def test_progress_counts_up_to_its_total(check):
    calls, fit = [], fitted.fit(simulated.od(np.random.default_rng(0), (5,) * 3))
    getattr(fit, check)(progress=lambda done, total: calls.append((done, total)))
    assert calls and calls == [(done, len(calls)) for done in range(len(calls))]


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
