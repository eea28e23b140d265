"""How wrong the curves will be: on a reactor that has data, and on a new one."""

from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from ..model import Mask
from ..results import Contest, Finding, Result, Score, worst_first
from ..words import counted, percent
from .held_out import (
    Misses,
    deciding,
    folds_of_standards,
    held_out_misses,
    history_contest,
    score_of,
    standards_contest,
)
from .new_reactor import as_new_reactors, as_random_rows, errors_of, folds_of, random_folds
from .subject import Progress, Steps, Subject
from .variance import Variances, levels_of
from .vials import CLASS_VIALS

PARTS = 3  # of the range, with about as many held-out standards in each
CLEARLY_WORSE = 1.1  # times the error with one standard fewer


class Scores(Struct, frozen=True, kw_only=True):
    """The error on held-out standards, by each way of getting a curve."""

    pooled: Score
    own: Score
    copy: Score | None = None  # of another unit's curve
    one_for_all: Score


class Part(Scores, frozen=True, kw_only=True):
    low: float  # in the quantity that is read or delivered
    high: float


class HeldOutStandards(Scores, frozen=True, kw_only=True):
    gain: Score
    outcome: Literal["gain", "no gain", "loss"]
    parts: tuple[Part, ...]


class AgainstReadings(Struct, frozen=True):
    leave_one_reactor_out: dict[int, Score]
    random_rows: Score | None


class Validation(Result, frozen=True, kw_only=True):
    """Errors are in percent. Those that are plain numbers estimate the error against the truth."""

    units: dict[str, Scores] = {}
    leave_one_reactor_out: dict[int, float]  # by the number of standards given back
    random_rows: float | None
    optimism: float | None  # how many times too low random rows are, for a new reactor with no standards
    folds: int
    against_readings: AgainstReadings
    held_out: HeldOutStandards | None  # None where no unit has a standard to spare
    history: Contest | None
    variance_percent: dict[str, float | None] | None  # by level
    autocorrelation: dict[str, dict[int, float]]
    reactors: int
    favours_own: bool  # as in `Contest`

    not_in_json: ClassVar[tuple[str, ...]] = ("reactors", "favours_own")


def validate(subject: Subject, folds: int | None = None, progress: Progress | None = None) -> Validation:
    """`folds` of None leaves out one reactor at a time, unless there are more than a dozen."""
    fitted, parts = subject.fitted, folds_of(subject, folds)
    by_standard, by_row = folds_of_standards(subject, subject.own), random_folds(subject)
    steps = Steps(progress, len(parts) + len(by_standard) + len(by_row))
    new = errors_of(subject, (each for part in steps(parts) for each in as_new_reactors(subject, part)))
    naive = errors_of(
        subject, (each for held in steps(by_row) for each in as_random_rows(subject, held))
    ).get(0)
    misses = held_out_misses(subject, steps(by_standard), all_ways=True)
    contest, held_out, units = _standards(subject, misses) if misses else (None, None, {})
    history, levels = history_contest(subject), levels_of(subject)
    errors, evidence = {count: each.curve for count, each in new.items()}, deciding(contest, history)
    return Validation(
        device=fitted.pool.device,
        words=fitted.words,
        heading=f"{fitted.pool.title}: how wrong will the curves be?",
        verdict=_verdict(evidence, errors, fitted.words.point),
        todo=worst_first(_findings(evidence, errors, len(subject.own), fitted.words.point)),
        units=units,
        leave_one_reactor_out=errors,
        random_rows=naive.curve if naive else None,
        optimism=new[0].curve / naive.curve if naive and naive.curve and 0 in new else None,
        folds=len(parts),
        against_readings=AgainstReadings(
            {count: each.measured for count, each in new.items()},
            naive.measured if naive else None,
        ),
        held_out=held_out,
        history=history,
        variance_percent=_shares(levels.variances),
        autocorrelation={
            "along_readings": levels.along_readings,
            "across_calibrations": levels.across_calibrations,
        },
        reactors=len(subject.own),
        favours_own=bool(contest and contest.favours_own),
    )


def _verdict(evidence: Contest | None, errors: dict[int, float], point: str) -> str:
    text = f"No unit has a {point} to spare, so the curves cannot be checked."
    if evidence:
        outcome = {"gain": "helps", "no gain": "shows no clear gain", "loss": "does harm"}[evidence.outcome]
        outcome = "probably helps" if evidence.outcome == "no gain" and evidence.is_likely_gain else outcome
        outcome = "cannot be judged by these points" if evidence.favours_own else outcome
        text = f"Pooling {outcome}: {evidence.figures}."
    if not errors:
        return text
    first, last = min(errors), max((n for n in errors if n <= CLASS_VIALS), default=min(errors))
    figures = [
        f"{percent(errors[n] / 100)} with {counted(n, point) if n else f'no {point}s'}" for n in (first, last)
    ]
    if errors[first] > CLEARLY_WORSE * errors[last]:
        return f"{text} A new unit would be off by about {' and '.join(figures)}."
    more = f", and {counted(last, point)} did no better here" * (last > first)
    return f"{text} A new unit would be off by about {figures[0]}{more}."


def _findings(
    evidence: Contest | None, errors: dict[int, float], reactors: int, point: str
) -> Iterator[Finding]:
    if evidence and evidence.outcome == "loss":
        remedy = "Keep those, and look for a setting or a unit that does not belong."
        yield Finding(None, "check", "Each unit's own fit does better than the pooled curves.", remedy)
    if not errors:
        remedy = f"Calibrate two units with three or more {point}s."
        yield Finding(None, "check", "No unit has a reading left to predict.", remedy)
    if any(more > CLEARLY_WORSE * fewer for fewer, more in pairwise(errors.values())):
        problem = f"One more {point} did worse here, since a slip among so few cannot be caught."
        yield Finding(None, "check", problem, "Measure one more on a new unit, as a check.")
    if errors and reactors <= 2:
        problem = "With two units, each is predicted from the other alone, and how units differ is a guess."
        yield Finding(None, "check", problem, "Calibrate a third for a figure to rely on.")


def _standards(subject: Subject, misses: Misses) -> tuple[Contest, HeldOutStandards, dict[str, Scores]]:
    ways, truth = [way for way in misses.by if way in Scores.__struct_fields__], misses.truth

    def among(rows: Mask) -> dict[str, Score]:
        return {way: misses.score(way, rows) for way in ways}

    part = np.searchsorted(np.quantile(truth, np.arange(1, PARTS) / PARTS), truth)
    parts = tuple(
        Part(low=float(truth[rows].min()), high=float(truth[rows].max()), **among(rows))
        for rows in (part == index for index in np.unique(part))
    )
    by_unit = {}
    for unit in np.unique(misses.unit).tolist():
        rows = np.flatnonzero(misses.unit == unit)
        by_unit[subject.fitted.name(unit)] = Scores(
            **{way: score_of(np.abs(misses.by[way][rows])) for way in ways}
        )
    contest = standards_contest(subject, misses)
    overall = HeldOutStandards(gain=contest.gain, outcome=contest.outcome, parts=parts, **among(part >= 0))
    return contest, overall, by_unit


def _shares(variances: Variances | None) -> dict[str, float | None] | None:
    if variances is None:
        return None
    total = sum(filter(None, asdict(variances).values()))
    return {level: value and 100 * value / total for level, value in asdict(variances).items()}
