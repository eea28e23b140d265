"""Cross-validation by refitting: whole reactors at a time, and for contrast random rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from ..arrays import Array, Indices, Mask
from ..fitting.curve import FittedCurve
from ..fitting.fit import PoolFit
from ..fitting.group import ROWS_AT_ONCE, Group, UnitFit
from ..problem import Form, Readings, Settings
from ..table import Table, tabulate
from .design import LARGEST_ERROR, MOST_VIALS, plan, unmeasured
from .fitted_units import ROUNDING, Believed
from .parallel import map_on_cores
from .refit import refit, without_units
from .scores import Score, means_by, score_of
from .use import Use, grid_of, use_of

MOST_LEFT_OUT_SINGLY = 36  # units. Beyond this a refit per unit is slow, and hardly differs from a fold's
GROUPED_FOLDS = 5
RANDOM_FOLDS = 4
NOISE_ALLOWANCE = 2.0  # a unit's few readings often show twice their variance by chance
SEED = 0  # the same files always give the same answer


class Prediction(Struct, frozen=True):
    """What a cluster that never saw a unit makes of it, from some of its standards."""

    unit: int
    standards: tuple[float, ...]
    fit: UnitFit


class Tally(Struct, frozen=True):
    """One unit's held-out readings. Errors are fractions, and all but the first are mean squares."""

    unit: int
    measured: float  # the mean absolute error
    square: float
    noise: float  # what the readings' own noise would give, against a perfect curve
    doubt: float  # what the curve's interval leads one to expect
    unseen: float  # signed: how much more of a whole calibration's error the curve has than they show


class HeldOutError(Struct, frozen=True):
    measured: Score  # against the held-out readings
    curve: float  # against the truth, by estimate


def folds_of(units: Indices, count: int | None) -> list[Indices]:
    """Dealt in turn, so that neighbours on a bench fall in different folds."""
    count = count or (units.size if units.size <= MOST_LEFT_OUT_SINGLY else GROUPED_FOLDS)
    return [units[first::count] for first in range(min(count, units.size))]


def predict_folds(
    readings: Readings, settings: Settings, folds: Sequence[Indices], reads_x: bool
) -> list[Prediction]:
    found = map_on_cores(partial(predict_fold, readings, settings, reads_x=reads_x), folds)
    return [each for fold in found for each in fold]


def predict_fold(readings: Readings, settings: Settings, units: Indices, reads_x: bool) -> list[Prediction]:
    """Refit without `units`, and give each 0 to 3 of its standards: those that the refit expects most of."""
    fit = refit(without_units(readings, units), settings)
    if fit is None:
        return []
    raw = tabulate(readings)[0].rows(np.searchsorted(readings.unit, units, side="right") - 1)
    parts = np.array_split(np.arange(units.size), 1 + units.size // ROWS_AT_ONCE)
    return [
        each for rows in parts for each in _predict(fit, units[rows], raw.rows(rows), readings.form, reads_x)
    ]


def _predict(fit: PoolFit, units: Indices, raw: Table, form: Form, reads_x: bool) -> Iterator[Prediction]:
    # A pump's standard is one weighed dose. Any other comes with its replicates.
    same = (
        raw.x[:, :, None] == raw.x[:, None, :] if form == "free" else np.eye(raw.x.shape[1], dtype=bool)[None]
    )
    same = same & raw.used[:, None, :]
    picks = _picks(fit.whole, raw, np.tril(same, -1).sum(axis=2) == 0, reads_x)
    cases = [(row, picks[row, :count]) for row in range(units.size) for count in range(MOST_VIALS + 1)]
    cases = [(row, chosen) for row, chosen in cases if (chosen >= 0).all()]
    given = np.array([same[row, chosen].any(axis=0) for row, chosen in cases])
    fits = fit.newcomers(raw.rows(np.array([row for row, _ in cases])).without(~given))
    for (row, chosen), unit_fit in zip(cases, fits, strict=True):
        yield Prediction(int(units[row]), tuple(raw.x[row, chosen].tolist()), unit_fit)


def _picks(group: Group, raw: Table, is_first: Mask, reads_x: bool) -> Indices:
    frame = group.cohort.frame
    allowed = is_first & frame.scaled(raw).used & (raw.x / frame.x_unit <= frame.top)
    candidates = np.where(allowed, raw.x, frame.low * frame.x_unit)
    return plan(group, unmeasured(group, raw.x.shape[0]), use_of(group, reads_x), candidates, allowed).picks


def errors_of(
    predictions: Iterable[Prediction], whole: Group, data: Believed, use: Use
) -> dict[int, HeldOutError]:
    """By how many standards were given back. A number that leaves nothing to predict is absent."""
    tallies, judged = defaultdict(list), cells_to_judge(data, whole)
    for each in predictions:
        row = np.searchsorted(data.units, each.unit)
        x, y = data.table.x[row], data.table.y[row]
        rest = judged[row] & ~np.isin(x, each.standards)
        if rest.any() and each.fit.curve.is_sound:
            # Of the calibration's own error, the curve keeps 1 - shrunk, and the readings see the rest.
            unseen = (1 - 2 * each.fit.shrunk) * whole.scale_error**2
            tally = _tally(each.unit, each.fit.curve, x[rest], y[rest], use, unseen)
            tallies[len(each.standards)].append(tally)
    return {count: _summed(tallies[count]) for count in sorted(tallies)}


def random_rows(
    readings: Readings, settings: Settings, whole: Group, data: Believed, use: Use
) -> HeldOutError | None:
    """The usual way, in which the rest of a reading's own reactor stays in the fit."""
    raw, columns = tabulate(readings)
    judged = np.zeros_like(raw.used)
    judged[data.calibrations] = cells_to_judge(data, whole)
    fold = np.random.default_rng(SEED).permutation(readings.x.size) % RANDOM_FOLDS
    scored = judged[readings.calibration, columns]
    parts = [fold == index for index in np.unique(fold[scored])]
    found = map_on_cores(partial(_random_fold, readings, settings, use, scored), parts)
    tallies = [each for part in found for each in part]
    return _summed(tallies) if tallies else None


def _random_fold(readings: Readings, settings: Settings, use: Use, scored: Mask, held: Mask) -> list[Tally]:
    fit, which = refit(readings.only(~held), settings), np.flatnonzero(held & scored)
    return [
        _tally(unit, fit.units[unit].curve, readings.x[[reading]], readings.y[[reading]], use, 0.0)
        for reading, unit in zip(
            which.tolist(), readings.unit[readings.calibration[which]].tolist(), strict=True
        )
        if fit and unit in fit.units
    ]


def cells_to_judge(data: Believed, whole: Group) -> Mask:
    """Those inside the range: its very ends are not typical of it, and clamps hide errors there."""
    if data.form == "proportional":
        return data.table.used
    (low, high), margin = grid_of(whole)[[0, -1]], ROUNDING * whole.cohort.frame.x_unit
    return data.table.used & (data.table.x > low + margin) & (data.table.x < high - margin)


def _tally(unit: int, curve: FittedCurve, x: Array, y: Array, use: Use, unseen: float) -> Tally:
    weight, misses = use.per_signal(curve.x, curve.y, x), np.abs(use.misses(curve.x, curve.y, x, y))
    noise, doubt = (
        float((np.minimum(weight * np.interp(x, curve.x, sd), LARGEST_ERROR) ** 2).mean())
        for sd in (curve.noise, curve.sd)
    )
    of_scale = float(np.median(weight * np.abs(curve.y_at(x) - use.reads_x * curve.y[0])))
    return Tally(unit, float(misses.mean()), float((misses**2).mean()), noise, doubt, unseen * of_scale**2)


def _summed(tallies: list[Tally]) -> HeldOutError:
    """Independent errors add as squares, which gives the curve's share of each unit's error.

    The share is the one that its interval expects, since a few readings' noise is too chancy to subtract.
    But whatever is far more than noise could explain, such as a slip that was given back, is the curve's.
    """
    unit, *columns = np.array([astuple(each) for each in tallies]).T
    measured, square, noise, doubt, unseen = (means_by(unit.astype(np.intp), column) for column in columns)
    expected = doubt / np.maximum(doubt + noise - unseen, noise)
    shown = 1 - (NOISE_ALLOWANCE * noise - unseen) / np.maximum(square, 1e-12)
    return HeldOutError(score_of(measured), float(np.mean(measured * np.maximum(expected, shown) ** 0.5)))
