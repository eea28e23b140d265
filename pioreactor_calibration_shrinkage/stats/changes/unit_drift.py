"""One unit's history in words that a view can use: steady, wearing or stepped."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec import Struct

from ..arrays import Array, Indices, Mask
from .segments import SURVIVAL, LevelCost, Path, trace

DAYS_PER_MONTH = 365.25 / 12
LIKELY = 0.5  # more probable than not
FEWEST_TO_BE_STEADY = 3  # two calibrations that agree are no track record
WEAR_SIGNIFICANCE = 2.6  # standard errors: one steady unit in a hundred passes by chance
WEAR_AGREEMENT = 1.0  # standard errors that a unit must itself show, to share the cluster's verdict of wear

Verdict = Literal["steady", "wearing", "stepped", "too few"]


class Change(Struct, frozen=True):
    index: int  # in the unit's history: the first calibration after the change
    after_day: float  # it happened between these two days
    by_day: float
    percent: float
    survives: tuple[float, float]  # the range of beta, as far down as the sweep goes
    shared: bool  # (nearly) all units changed then
    unconfirmed: bool  # one side has a single calibration, which may just be a bad one


class Segment(Struct, frozen=True):
    start: int  # it covers history[start:stop]
    stop: int
    days: tuple[float, float]  # the two ends of the fitted line
    values: tuple[float, float]


class Wear(Struct, frozen=True):
    """The rate of change in log terms per day, whether or not it can be told from zero."""

    rate: float
    standard_error: float
    real: bool

    @property
    def percent_per_month(self) -> float:
        # Calibrations minutes apart can give a rate that no month could sustain, and that would overflow.
        return 100 * math.expm1(min(self.rate * DAYS_PER_MONTH, 100.0))


class UnitDrift(Struct, frozen=True):
    verdict: Verdict  # a unit that both stepped and wears is "stepped", with `wear.real` set
    last_day: float
    wear: Wear | None = None  # None where there are no dates, or too few repeats, to go by
    changes: tuple[Change, ...] = ()  # the real ones
    doubtful: tuple[Change, ...] = ()  # found at this beta, but not real
    botched: tuple[int, ...] = ()  # single bad calibrations, which the segments leave out
    segments: tuple[Segment, ...] = ()


class Evidence(Struct, frozen=True):
    """One unit's calibrations, with what the model of the whole cluster makes of them."""

    days: Array
    value: Array
    noise: Array  # variance
    step_probability: Array
    botch_probability: Array
    shared: Mask  # a shared change came just before this calibration
    detrended: Array  # `value` less the wear
    wear: tuple[float, float] | None  # per day, and its standard error
    walk_variance: float  # per day

    @property
    def kept(self) -> Indices:
        return np.flatnonzero(self.botch_probability < LIKELY)

    def path(self, lowest_beta: float) -> Path:
        """Segments that share the unit's wear. With a slope of its own, a short one would swallow a step."""
        return trace(LevelCost(self.detrended[self.kept], 1 / self.noise[self.kept]), lowest_beta)


def judge(evidence: Evidence, path: Path, beta: float) -> UnitDrift:
    kept, found = evidence.kept, path.at(beta).changes
    lasting = [each for each in found if path.survival(each, beta)[1] >= SURVIVAL * beta]
    real = [each for each in lasting if _is_step(evidence, _sides(evidence, lasting, each), beta)]
    wear = _wear(evidence, real)
    rate, wearing = (wear.rate, wear.real) if wear else (0.0, False)

    def describe(among: list[int], chosen: list[int]) -> tuple[Change, ...]:
        return tuple(_change(evidence, among, each, rate, path.survival(each, beta)) for each in chosen)

    return UnitDrift(
        _verdict(kept.size, bool(real), wearing),
        float(evidence.days[-1]),
        wear,
        describe(real, real),
        describe(list(found), [each for each in found if each not in real]),
        tuple(np.setdiff1d(np.arange(evidence.days.size), kept).tolist()),
        tuple(_segment(evidence, rows, rate if wearing else 0.0) for rows in np.split(kept, real)),
    )


def _verdict(count: int, stepped: bool, wearing: bool) -> Verdict:
    if stepped:
        return "stepped"
    if count < FEWEST_TO_BE_STEADY:
        return "too few"
    return "wearing" if wearing else "steady"


def _sides(evidence: Evidence, among: list[int], change: int) -> list[Indices]:
    """The rows of the two segments that meet at a change."""
    place = among.index(change)
    return np.split(evidence.kept, among)[place : place + 2]


def _is_step(evidence: Evidence, sides: list[Indices], beta: float) -> bool:
    """`follow` steps there too, give or take one calibration, and slow change cannot explain it."""
    near = slice(sides[0][-1], sides[1][0] + 2)
    if evidence.shared[near].any():
        return True
    totals = [(1 / evidence.noise[rows]).sum() for rows in sides]
    before, after = (np.average(evidence.detrended[rows], weights=1 / evidence.noise[rows]) for rows in sides)
    apart = evidence.days[sides[1]].mean() - evidence.days[sides[0]].mean()
    wear_error = evidence.wear[1] if evidence.wear else 0.0
    slow = evidence.walk_variance * apart + (wear_error * apart) ** 2
    stands_out = (after - before) ** 2 > beta / SURVIVAL * (1 / totals[0] + 1 / totals[1] + slow)
    return bool(stands_out and evidence.step_probability[near].sum() > LIKELY)


def _wear(evidence: Evidence, changes: list[int]) -> Wear | None:
    if evidence.wear is None:
        return None
    rate, error = evidence.wear
    own_rate, own_error = _own_wear(evidence, changes)
    # The pooled rate borrows from other units, so it cannot convict a unit that shows nothing itself.
    if (
        abs(rate) > WEAR_SIGNIFICANCE * error
        and math.copysign(1, rate) * own_rate > WEAR_AGREEMENT * own_error
    ):
        return Wear(rate, error, real=True)
    if abs(own_rate) > WEAR_SIGNIFICANCE * own_error:
        return Wear(own_rate, own_error, real=True)
    return Wear(rate, error, real=False)


def _own_wear(evidence: Evidence, changes: list[int]) -> tuple[float, float]:
    """The common slope of the stretches between changes, from this unit alone, and its standard error."""
    kept = evidence.kept
    breaks = sorted({*changes, *np.searchsorted(kept, np.flatnonzero(evidence.shared)).tolist()})
    information = moment = span = 0.0
    for start, stop in pairwise([0, *breaks, kept.size]):
        rows = kept[start:stop]
        if rows.size > 1:
            weights, days = 1 / evidence.noise[rows], evidence.days[rows] - evidence.days[rows[0]]
            centred = days - np.average(days, weights=weights)
            information += float(weights @ centred**2)
            moment += float(weights @ (centred * evidence.value[rows]))
            span += float(days[-1])
    if not span:
        return 0.0, math.inf
    return moment / information, math.sqrt(1 / information + evidence.walk_variance / span)


def _segment(evidence: Evidence, rows: Indices, rate: float) -> Segment:
    first, last = evidence.days[rows[[0, -1]]].tolist()
    flattened = evidence.value[rows] - rate * (evidence.days[rows] - first)
    value = float(np.average(flattened, weights=1 / evidence.noise[rows]))
    return Segment(int(rows[0]), int(rows[-1]) + 1, (first, last), (value, value + rate * (last - first)))


def _change(
    evidence: Evidence, among: list[int], change: int, rate: float, survives: tuple[float, float]
) -> Change:
    sides = _sides(evidence, among, change)
    before, after = (_segment(evidence, rows, rate) for rows in sides)
    size = after.values[0] - before.values[1] - rate * (after.days[0] - before.days[1])
    shared = bool(evidence.shared[before.stop : after.start + 1].any())
    unconfirmed = min(rows.size for rows in sides) == 1 and not shared
    return Change(
        after.start, before.days[1], after.days[0], 100 * math.expm1(size), survives, shared, unconfirmed
    )
