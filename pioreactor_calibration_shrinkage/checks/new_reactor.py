"""Cross-validation over whole reactors, and for contrast over random rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from ..model import Array, Indices, Mask, UnitFit
from ..results import Score
from .design import MOST_CANDIDATES, plan
from .held_out import means_by, score_of
from .subject import MOST_LEFT_OUT_SINGLY, Subject, evenly

GROUPED_FOLDS = 4
RANDOM_FOLDS = 4
NOISE_ALLOWANCE = 2.0  # a unit's few readings often show twice their variance by chance


class Prediction(Struct, frozen=True):
    """What a fit makes of a unit, some of whose readings it never saw."""

    unit: int
    standards: tuple[float, ...]  # that a new reactor was given back
    fit: UnitFit
    unseen: Indices


class HeldOutError(Struct, frozen=True):
    measured: Score  # against the held-out readings
    curve: float  # against the truth, by estimate, in percent


def folds_of(subject: Subject, count: int | None = None) -> list[list[int]]:
    """Dealt in turn, so that the fully calibrated units fall in different folds."""
    units = sorted(subject.own, key=subject.shape_told.__getitem__)
    count = count or (len(units) if len(units) <= MOST_LEFT_OUT_SINGLY else GROUPED_FOLDS)
    return [units[first::count] for first in range(min(count, len(units)))]


def as_new_reactors(subject: Subject, units: Sequence[int]) -> Iterator[Prediction]:
    """Refit without `units`, and give each 0 to 3 of its standards: those that the refit expects most of.

    Slips are among those, since nobody could know them beforehand.
    """
    if (fit := subject.without(units)) is None:
        return
    readings, grid, cases = subject.model.readings, fit.whole.average.x, []
    is_pump, picks = readings.form == "proportional", dict[tuple[float, ...], tuple[float, ...]]()
    usable = readings.is_last[readings.calibration] & (
        readings.x > 0 if is_pump else readings.x <= grid[-1] + 1e-9 * np.ptp(grid)
    )
    for unit in units:
        rows = np.flatnonzero(usable & (subject.unit_of == unit))
        x, own = readings.x[rows], subject.own[unit]
        offered = tuple(evenly(np.sort(x).tolist() if is_pump else np.unique(x).tolist(), MOST_CANDIDATES))
        if offered not in picks:
            picks[offered] = plan(subject, fit, None, np.array(offered)).standards
        given = np.zeros(rows.size, dtype=bool)
        cases.append((unit, picks[offered][:0], rows[given], own))
        for count, standard in enumerate(picks[offered], start=1):
            # A pump's standard is one weighed dose. Any other comes with its replicates.
            given[np.flatnonzero((x == standard) & ~given)[: 1 if is_pump else None]] = True
            cases.append((unit, picks[offered][:count], rows[given], np.setdiff1d(own, rows[given], True)))
    fits = fit.newcomers([subject.points(rows) for _, _, rows, _ in cases])
    for (unit, standards, _, unseen), each in zip(cases, fits, strict=True):
        yield Prediction(unit, standards, each, unseen)


def random_folds(subject: Subject) -> list[Mask]:
    """The same files always give the same answer. In a big cluster, one fold has rows enough."""
    fold = np.random.default_rng(0).permutation(subject.unit_of.size) % RANDOM_FOLDS
    return [fold == index for index in range(RANDOM_FOLDS if len(subject.own) <= MOST_LEFT_OUT_SINGLY else 1)]


def as_random_rows(subject: Subject, held: Mask) -> Iterator[Prediction]:
    """The usual way, in which the rest of a reading's own reactor stays in the fit."""
    fit = subject.refit(~held)
    for unit, rows in subject.own.items():
        if fit and unit in fit.units:
            yield Prediction(unit, (), fit.units[unit], rows[held[rows]])


def errors_of(subject: Subject, predictions: Iterable[Prediction]) -> dict[int, HeldOutError]:
    """By how many standards were given back. A number that leaves nothing to predict is absent."""
    x, grid, tallies = subject.model.readings.x, subject.model.whole.average.x, defaultdict(list)
    # The very ends of the range are not typical of it, and clamps hide errors there.
    is_judged = (np.abs(x - grid[[0, -1]].mean()) < 0.4999999 * np.ptp(grid)) | (
        subject.metric.form == "proportional"
    )
    for each in predictions:
        if (rows := each.unseen[is_judged[each.unseen]]).size and each.fit.curve.is_sound:
            tallies[len(each.standards)].append(_tally(subject, each, rows))
    return {count: _summed(np.array(tallies[count])) for count in sorted(tallies)}


def _tally(subject: Subject, prediction: Prediction, rows: Indices) -> tuple[float, ...]:
    """The unit, its mean error, and four mean squares: see `_summed`."""
    curve, (x, y) = prediction.fit.curve, subject.points(rows)
    misses = np.abs(subject.misses(curve, rows))
    noise, doubt = subject.errors_from(curve, x, np.hypot(curve.noise, curve.vial), curve.sd)
    error = subject.operator_error(prediction.unit) * subject.metric.truth(x, y) / subject.metric.size(x, y)
    squares = [float(each @ each) / rows.size for each in (misses, noise, doubt, error)]
    # Of the calibration's own error, the curve keeps 1 - shrunk at most, and the readings see the rest.
    kept = min((1 - prediction.fit.shrunk) * squares[3], squares[2])
    return prediction.unit, misses.mean(), *squares[:3], 2 * kept - squares[3]


def _summed(tallies: Array) -> HeldOutError:
    """Independent errors add as squares, which gives the curve's share of each unit's error.

    The share is the one that its interval expects, since a few readings' noise is too chancy to subtract.
    But whatever is far more than noise could explain, such as a slip that was given back, is the curve's.
    """
    measured, square, noise, doubt, unseen = (means_by(tallies[:, 0], column) for column in tallies.T[1:])
    expected = doubt / np.maximum(doubt + noise - unseen, noise)
    shown = 1 - (NOISE_ALLOWANCE * noise - unseen) / np.maximum(square, 1e-12)
    curve = 100 * float(np.mean(measured * np.maximum(expected, shown) ** 0.5))
    return HeldOutError(score_of(measured), curve)
