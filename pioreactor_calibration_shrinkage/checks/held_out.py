"""Predicting what a fitted unit measured: a standard from the rest, or a calibration from earlier ones."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..history import Series, follow
from ..model import Z_90, Array, Indices, Mask, PoolFit
from ..pooling.metric import common_factor
from ..results import Contest, Score
from .host_fit import HostFit, host_fits
from .subject import Subject

FOLDS = 5
SMALL_SAMPLE_ALLOWANCE = 2.5  # over the degrees of freedom: brings the normal quantile near Student's
LEAST_GAIN = 0.03  # of the error: a smaller difference is of no use, however certain
LEAST_POINTS = 0.05  # nor is one of fewer percentage points, which nobody could weigh or pipette
ON_STANDARDS = "on held-out points"
ON_HISTORY = "in predicting each last calibration"


class Trial(Struct, frozen=True):
    """A unit's held-out standards in one fold, each as the mean of its replicates."""

    unit: int
    x: Array
    y: Array
    rest: Indices  # the readings that it keeps


class Fold(Struct, frozen=True):
    keep: Mask
    trials: list[Trial]


class Misses(Struct, frozen=True):
    """Signed errors on held-out standards, by each way of getting a curve."""

    unit: Indices
    truth: Array
    by: dict[str, Array]

    def score(self, way: str, among: Mask | slice = slice(None)) -> Score:
        return score_of(means_by(self.unit[among], np.abs(self.by[way][among])))


def folds_of_standards(subject: Subject, units: Collection[int]) -> list[Fold]:
    """A standard leaves all units at once, so that learning a shared vial's error cannot pass for a gain.

    A unit is judged only between standards that it keeps, so that its own fit never has to extrapolate.
    """
    readings, is_pump = subject.model.readings, subject.metric.form == "proportional"
    standards = [sorted(set(readings.x[subject.own[unit]].tolist())) for unit in units]
    fold_of: dict[float, int] = {}
    for own in sorted(standards, key=len, reverse=True):
        for rank, x in enumerate(own if is_pump and len(own) > 1 else own[1:-1]):
            fold_of.setdefault(x, rank % FOLDS)
    is_asked, folds = np.isin(subject.unit_of, list(units)), []
    may_go = readings.is_last[readings.calibration] | (readings.form == "blanked")
    for fold in sorted(set(fold_of.values())):
        held, trials = may_go & np.isin(readings.x, [x for x in fold_of if fold_of[x] == fold]), []
        for unit in units:
            rows = subject.own[unit]
            (x, y), rest = subject.points(rows[held[rows]]), rows[~held[rows]]
            if rest.size:
                inside = is_pump | (x > readings.x[rest].min()) & (x < readings.x[rest].max())
                if inside.any():
                    trials.append(Trial(unit, np.unique(x[inside]), means_by(x[inside], y[inside]), rest))
        folds.append(Fold(is_asked & ~held, trials))
    return [fold for fold in folds if fold.trials]


def pooled_score(fit: PoolFit | None, fold: Fold, subject: Subject) -> Score | None:
    curves = [(fit.units[each.unit].curve, each) for each in fold.trials if fit and each.unit in fit.units]
    errors = [np.abs(subject.metric.misses(curve.x, curve.y, t.x, t.y)).mean() for curve, t in curves]
    return score_of(np.array(errors)) if errors else None


def held_out_misses(subject: Subject, folds: Iterable[Fold], *, all_ways: bool = False) -> Misses | None:
    """The host's fit keeps the number of knots that all the unit's standards earned.

    With one point fewer it often falls back on a straight line, which is not the curve that the user has.
    """
    metric, rows, whole = subject.metric, [], dict[int, HostFit]()
    for fold in folds:
        fit = subject.refit(fold.keep)
        if not fit or not (trials := [each for each in fold.trials if each.unit in fit.units]):
            continue
        new = [each.unit for each in trials if each.unit not in whole]
        whole |= zip(new, host_fits([subject.points(subject.own[u]) for u in new], metric.form), strict=True)
        rest = [subject.points(each.rest) for each in trials]
        ways = {"own": host_fits(rest, metric.form, [whole[each.unit].knots for each in trials])}
        ways |= _other_ways(subject, fold.keep, trials) if all_ways else {}
        for index, trial in enumerate(trials):
            curve, at = fit.units[trial.unit].curve, (trial.x, trial.y)
            row = {way: metric.misses(each[index].x, each[index].y, *at) for way, each in ways.items()}
            row["pooled"] = metric.misses(curve.x, curve.y, *at)
            shares = [metric.truth(*each) / metric.size(*each) for each in (rest[index], at)]
            pull = common_factor(subject.misses(curve, trial.rest), shares[0])
            row |= {"shape": row["pooled"] - pull * shares[1], "truth": metric.truth(*at)}
            rows.append(row | {"unit": np.full(trial.x.size, trial.unit)})
    if not rows:
        return None
    by = {way: np.concatenate([row[way] for row in rows]) for way in rows[0] if all(way in r for r in rows)}
    return Misses(by.pop("unit").astype(np.intp), by.pop("truth"), by)


def _other_ways(subject: Subject, keep: Mask, trials: Sequence[Trial]) -> dict[str, list[HostFit]]:
    """One host fit through all units' points; and that of the next of the better calibrated units."""
    form, kept = subject.metric.form, [rows[keep[rows]] for rows in subject.own.values()]
    ways = {"one_for_all": host_fits([subject.points(np.concatenate(kept))], form) * len(trials)}
    most = max(each.rest.size for each in trials)
    if len(donors := [each for each in trials if 2 * each.rest.size >= most]) > 1:
        fits = host_fits([subject.points(each.rest) for each in donors], form)
        turns = np.searchsorted([each.unit for each in donors], [each.unit for each in trials], side="right")
        ways["copy"] = [fits[turn % len(fits)] for turn in turns]
    return ways


def standards_contest(subject: Subject, misses: Misses) -> Contest:
    """A held-out point shares its calibration's error, so a curve that corrects for one seems to lose.

    There a loss counts only if it stays when each curve is moved back to its own calibration's scale.
    """
    own, pooled, shape = (means_by(misses.unit, np.abs(misses.by[way])) for way in ("own", "pooled", "shape"))
    found, model = contest(own, pooled, ON_STANDARDS), subject.model
    has_history = model.readings.unit.size > model.readings.is_last.sum()
    if found.gain.percent < 0 and (has_history or any(map(subject.operator_error, subject.own))):
        is_loss = found.outcome == contest(own, shape, ON_STANDARDS).outcome == "loss"
        return found if is_loss else replace(found, outcome="no gain", favours_own=True)
    return found


def history_contest(subject: Subject) -> Contest | None:
    """The calibration before against the pooled history, in scale. None without repeats on two units."""
    model, whole = subject.model, subject.model.whole
    if model.readings.is_last.all():
        return None
    series, units = model.series, np.unique(model.readings.unit[model.series_calibrations])
    repeated = np.flatnonzero((series.counts > 1) & np.isin(units, list(subject.own)))
    if repeated.size < 2:
        return None
    rows = np.delete(np.arange(series.unit.size), series.last[repeated])
    past = Series(series.unit[rows], series.days[rows], series.value[rows], series.variance[rows])
    histories = follow(past, model.series_errors)
    pull = histories.variance / whole.scale_spread**2 * min(whole.lambda_a / whole.estimated_lambda_a, 1e9)
    pooled = 1 + np.expm1(histories.level) / (1 + pull)
    own, seen = np.exp(past.value[past.last]), np.exp(series.value[series.last])
    return contest(np.abs(own / seen - 1)[repeated], np.abs(pooled / seen - 1)[repeated], ON_HISTORY)


def deciding(standards: Contest | None, history: Contest | None) -> Contest | None:
    """Held-out points are blind to what history does, so it speaks where they show no difference."""
    return history if history and (not standards or standards.outcome == "no gain") else standards


def contest(own: Array, pooled: Array, topic: str) -> Contest:
    """From each reactor's mean errors: it is the experimental unit, whatever its number of readings."""
    before, gain = score_of(own), score_of(own - pooled)
    outcome: Literal["gain", "no gain", "loss"] = "no gain"
    if gain.standard_error is not None:
        chance = (Z_90 + SMALL_SAMPLE_ALLOWANCE / (own.size - 1)) * gain.standard_error
        if abs(gain.percent) > max(chance, LEAST_GAIN * before.percent, LEAST_POINTS):
            outcome = "gain" if gain.percent > 0 else "loss"
    return Contest(before, score_of(pooled), gain, outcome, topic)


def score_of(errors: Array) -> Score:
    error = 100 * float(errors.std(ddof=1) / errors.size**0.5) if errors.size > 1 else None
    return Score(100 * float(errors.mean()), error)


def means_by(label: Array | Indices, values: Array) -> Array:
    """In the order of the labels that occur."""
    position = np.searchsorted(np.unique(label), label)
    return np.bincount(position, values) / np.bincount(position)
