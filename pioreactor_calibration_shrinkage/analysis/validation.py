"""How wrong the curves will be: on a reactor that has data, and on a new one."""

import numpy as np
from msgspec import Struct

from ..stats.arrays import Array, Mask
from ..stats.checks.forecast import forecast
from ..stats.checks.held_out import Trials, copy_misses, joint_misses, trials_for
from ..stats.checks.levels import Levels, levels_of
from ..stats.checks.reactor_out import HeldOutError, errors_of, folds_of, predict_folds, random_rows
from ..stats.checks.scores import Contest, Score, contest, score_by_unit, score_of
from .evidence import Subject

PARTS = 3  # of the range, with about as many held-out standards in each

Scores = dict[str, Score]  # by method: "pooled", "own", "one_for_all" and, given another unit, "copy"


class Part(Struct, frozen=True):
    low: float  # in the quantity that is read or delivered
    high: float
    scores: Scores


class Standards(Struct, frozen=True, kw_only=True):
    """Errors against standards that were held out one at a time."""

    contest: Contest
    overall: Scores
    units: dict[str, Scores]
    parts: tuple[Part, ...]


class Validation(Struct, frozen=True, kw_only=True):
    standards: Standards | None  # None where no unit has one to spare
    history: Contest | None
    folds: int
    reactors: int
    reactor_out: dict[int, HeldOutError]  # by the number of standards given back
    random_rows: HeldOutError | None
    levels: Levels


def validate(subject: Subject, folds: int | None = None) -> Validation:
    """`folds` of None leaves out one reactor at a time, unless there are more than a few dozen."""
    whole, parts = subject.result.fit.whole, folds_of(subject.data.units, folds)
    readings, settings, given = subject.readings, subject.settings, (whole, subject.data, subject.use)
    predictions = predict_folds(readings, settings, parts, subject.reads_x)
    return Validation(
        standards=_standards(subject),
        history=forecast(whole, subject.settings),
        folds=len(parts),
        reactors=subject.data.units.size,
        reactor_out=errors_of(predictions, *given),
        random_rows=random_rows(readings, settings, *given),
        levels=levels_of(whole, subject.use),
    )


def _standards(subject: Subject) -> Standards | None:
    trials = trials_for(subject.data)
    if not trials.x.size:
        return None
    given = subject.data, trials, subject.use, subject.grid
    misses = {"pooled": subject.pooled_misses(trials), "own": subject.own_misses(trials)}
    if (copied := copy_misses(*given)) is not None:
        misses["copy"] = copied
    misses["one_for_all"] = joint_misses(*given)
    units, starts = np.unique(trials.unit, return_index=True)
    each_unit = np.split(np.arange(trials.x.size), starts[1:])
    return Standards(
        contest=contest(trials.unit, misses["own"], misses["pooled"]),
        overall=_scores(trials, misses, np.ones(trials.x.size, dtype=bool)),
        units={
            subject.name(unit): {method: score_of(np.abs(each[rows])) for method, each in misses.items()}
            for unit, rows in zip(units.tolist(), each_unit, strict=True)
        },
        parts=_parts(trials, misses, subject.use.truth(trials.x, trials.y)),
    )


def _parts(trials: Trials, misses: dict[str, Array], truth: Array) -> tuple[Part, ...]:
    part = np.searchsorted(np.quantile(truth, np.arange(1, PARTS) / PARTS), truth)
    masks = (part == index for index in np.unique(part))
    return tuple(
        Part(float(truth[inside].min()), float(truth[inside].max()), _scores(trials, misses, inside))
        for inside in masks
    )


def _scores(trials: Trials, misses: dict[str, Array], among: Mask) -> Scores:
    return {method: score_by_unit(trials.unit[among], each[among]) for method, each in misses.items()}
