"""What is plain from successive calibrations alone: botched ones, and changes that all units share.

Medians do the work, so a few steps on single units mislead none of it.
"""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from .series import Array, Indices, Mask, Series

MEDIAN_TO_SD = 1.4826  # a normal variable's standard deviation over its median absolute value
PLAIN = 3.3  # standard deviations: noise alone gets there once in a thousand
FEWEST = 3  # two differences that agree may be chance
QUORUM = 0.75  # what "nearly all units" means
FAST_WEAR = 0.04  # per interval, in log terms: the standard deviation of a wear that nothing else tells
MOST_ROUNDS = 8  # of a search that passes over all rows, so that its cost stays linear


class SharedChange(Struct, frozen=True):
    after_day: float  # it happened between these two days
    by_day: float
    size: float  # in log terms
    standard_error: float
    spread: float  # standard deviation of the size between units
    rows: Indices  # for each unit that was calibrated on both sides, the first row after the change


class Screened(Struct, frozen=True):
    shared: tuple[SharedChange, ...]  # oldest first
    shift: Array  # per row: the shared changes so far. Only its differences within a unit mean anything
    botched: Indices


class Gaps(Struct, frozen=True):
    """From each calibration to the same unit's next."""

    before: Indices  # rows of the series
    after: Indices
    elapsed: Array
    change: Array
    noise: Array  # the variance of `change` that is known in advance
    doubt: Array  # and that of a shared change which was taken out of it
    unknown: Mask  # the unit's operator's error is not in `noise`

    @classmethod
    def of(cls, series: Series, noise: Array, unknown: Mask, screened: Screened | None = None) -> Gaps:
        rows, value, doubt = np.arange(noise.size), series.value, np.zeros(noise.size)
        if screened:
            rows, value = np.delete(rows, screened.botched), value - screened.shift
            for each in screened.shared:
                doubt[each.rows] = each.standard_error**2 + each.spread**2
        same_unit = series.unit[rows[1:]] == series.unit[rows[:-1]]
        before, after = rows[:-1][same_unit], rows[1:][same_unit]
        elapsed, change, doubt = (each[after] - each[before] for each in (series.time, value, doubt.cumsum()))
        return cls(
            before, after, elapsed, change, noise[after] + noise[before], doubt, unknown[series.unit[after]]
        )

    def moves(self, among: Mask | slice = slice(None)) -> tuple[Array, Array]:
        """Each change less the usual wear of `among`, and its variance, going by the scatter of those."""
        elapsed, change = self.elapsed[among], self.change[among]
        timed = elapsed > elapsed.mean() / 2  # a short gap says little about a rate
        moves = self.change - self.elapsed * (median(change[timed] / elapsed[timed]) if timed.any() else 0.0)
        variance, unknown = self.noise.copy(), self.unknown[among]
        for kind in set(unknown.tolist()):  # a teacher's careful units say nothing of a class's
            like = unknown == kind
            variance[self.unknown == kind] += _excess_variance(moves[among][like], self.noise[among][like])
        return moves, variance


def screen(series: Series, noise: Array, unknown: Mask) -> tuple[Screened, Gaps]:
    """The findings, and the gaps that are left when those are taken out."""
    gaps = Gaps.of(series, noise, unknown)
    moves, variance = gaps.moves()
    shared, jumps = _shared_changes(series, gaps, moves, variance), np.zeros(noise.size)
    for each in shared:
        jumps[each.rows] = each.size
    if shared:
        gaps = Gaps.of(series, noise, unknown, Screened(shared, jumps.cumsum(), gaps.after[:0]))
        moves, variance = gaps.moves()
    botched = _botched(series, gaps, moves, variance + gaps.doubt)
    screened = Screened(shared, jumps.cumsum(), botched)
    return screened, Gaps.of(series, noise, unknown, screened) if botched.size else gaps


def median(values: Array) -> float:
    """np.median takes ten times as long on so few values."""
    ordered = np.sort(values)
    return float(ordered[values.size // 2] + ordered[(values.size - 1) // 2]) / 2


def _excess_variance(moves: Array, noise: Array) -> float:
    return max(0.0, (MEDIAN_TO_SD * median(np.abs(moves))) ** 2 - median(noise))


def _botched(series: Series, gaps: Gaps, moves: Array, variance: Array) -> Indices:
    """Calibrations far from both neighbours, which agree. A last one is believed: nothing contradicts it."""
    into, out, middle = moves[:-1], moves[1:], gaps.after[:-1]
    far = (into - out) ** 2 > PLAIN**2 * 1.5 * (variance[:-1] + variance[1:])
    returns = (middle == gaps.before[1:]) & (np.abs(into + out) < np.minimum(np.abs(into), np.abs(out)))
    # An undated row that was put before dated ones may belong anywhere, so it is no evidence of a step.
    undated = np.isnan(series.days)
    stray = ~series.is_repeat[gaps.before] & undated[gaps.before] & ~undated[gaps.after]
    stray &= (moves**2 > PLAIN**2 * variance) & (series.counts[series.unit[gaps.after]] > FEWEST)
    return np.append(gaps.before[stray], middle[far & returns])


def _shared_changes(series: Series, gaps: Gaps, moves: Array, variance: Array) -> tuple[SharedChange, ...]:
    """Try the most suspicious dates in turn, until one fails."""
    dates, others = np.sort(series.dates), np.ones(moves.size, dtype=np.bool_)
    opens, closes = np.searchsorted(dates, series.dates[[gaps.before, gaps.after]])
    fewest = max(FEWEST, (series.counts > 1).sum() / 2)

    def totals(terms: Array | Mask) -> Array:
        """For each date, the sum over the gaps that span the time just after it."""
        return np.cumsum(np.bincount(opens, terms, dates.size) - np.bincount(closes, terms, dates.size))

    # With two rounds of gaps the usual wear falls between them, so the plain changes must break the tie.
    scores = np.tanh((moves + gaps.change / 3) / np.sqrt(variance) / 2)
    found: dict[int, SharedChange] = {}
    for _ in range(MOST_ROUNDS):
        witnesses = totals(others)
        date = int(np.argmax(totals(scores * others) ** 2 / np.maximum(witnesses, 1) * (witnesses >= fewest)))
        spanning = others & (opens <= date) & (date < closes)
        others &= ~spanning
        if spanning.sum() < fewest or not (change := _shared_change(series, gaps, spanning, others)):
            break
        found[date] = change
    return tuple(found[date] for date in sorted(found))


def _shared_change(series: Series, gaps: Gaps, spanning: Mask, others: Mask) -> SharedChange | None:
    comparable = others.sum() >= FEWEST
    moves, variance = gaps.moves(others) if comparable else (gaps.change, gaps.noise)
    moves, variance = moves[spanning], variance[spanning]
    size, noise = median(moves), median(variance)
    spread = _excess_variance(moves - size, variance)
    wear_doubt = (noise / others.sum() if comparable else FAST_WEAR**2) * median(gaps.elapsed[spanning]) ** 2
    error = float(np.sqrt(np.pi / 2 * ((noise + spread) / moves.size + wear_doubt)))  # of a median
    followed = np.sign(size) * moves + np.sqrt(variance) / 2 > abs(size) / 2
    if abs(size) < PLAIN * error or followed.mean() < QUORUM:
        return None
    after_day = float(np.fmax.reduce(series.days[gaps.before[spanning]]))
    by_day = float(np.fmin.reduce(series.days[gaps.after[spanning]]))
    return SharedChange(after_day, by_day, size, error, spread**0.5, gaps.after[spanning])
