"""Where each unit stands as of its last calibration, averaged over where its steps are.

Arrays have the axes (gap, unit, size), or the last of these. Short histories are padded at the front.
"""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from .screening import FEWEST, MOST_ROUNDS, Gaps, Screened, median, screen
from .series import Array, Indices, Mask, Series
from .smoothing import Sizes, Smoothed, smooth

CERTAIN = 12.0  # squared standard errors: such a jump is taken for a step, and smaller ones are weighed
# The standard deviations of those: a small one, a large one, and one like the mean of the last jumps.
SMALL, LARGE, COMMON = 0.08, 0.25, 0.025
# What may be usual in a cluster. People recalibrate because something changed, so the last gap is special.
HABITS = np.array(
    [
        # A unit's odds of a small and a large step at any time; of a small and a common one last; a weight.
        (0.03, 0.06, 0, 0, 6),
        (0.6, 0.05, 0, 0, 3),
        (0, 0.5, 0, 0, 4),
        (0.03, 0.1, 20, 0, 8),
        (0.03, 0.1, 0, 9, 1),
    ]
)
CAUTION = 1.2  # 1 would minimise the error relative to the last calibration's; more makes a loss count extra


class Learnt(Struct, frozen=True):
    """What the drift report takes from the model."""

    screened: Screened
    stepped: Mask  # per row: a certain step came just before it
    noise: Array  # per row, with the operator's error
    sizes: Sizes
    weights: Array  # of the sizes
    smoothed: Smoothed


class Histories(Struct, frozen=True):
    level: Array  # per unit: the log scale as of its last calibration, not shrunk towards the cluster's
    variance: Array  # the mean squared error of `level`, with the operator's error
    operator_error: float  # of a whole calibration, in log terms: as learnt, or else the median stated one
    learnt: Learnt | None = None  # None where the repeats are too few


def follow(series: Series, operator_error: Array | float | None) -> Histories:
    """Estimate each unit's present level. The repeats estimate an operator's error that is None or NaN.

    Where they are too few for it, no error is assumed.
    """
    stated = np.full(series.counts.size, np.nan if operator_error is None else operator_error, dtype=float)
    if (stated < 0).any() or np.isinf(stated).any():
        raise ValueError(f"The operator's error must be finite and not negative, not {operator_error}.")
    unknown, repeats = np.isnan(stated), series.counts - 1
    noise, error = series.noise(np.where(unknown, 0.0, stated)), 0.0 if unknown.any() else median(stated)
    if repeats[unknown].sum() < FEWEST:
        if not repeats[~unknown].any():
            return Histories(series.value[series.last], noise[series.last], error)
        unknown[:] = False

    screened, gaps = screen(series, noise, unknown)
    (moves, scatter), telling = gaps.moves(), gaps.unknown == gaps.unknown.any()
    known, seen = median(gaps.noise[telling]), median(scatter[telling])
    sizes = Sizes.around(seen, known, int(telling.sum()))

    table = _Table.of(series, gaps)
    noises = np.concatenate([table.lay_out(noise[gaps.before], 1.0), noise[None, series.last, None]])
    noises = noises + unknown[:, None] * sizes.operator
    smoothed, certain = _find_steps(table, gaps, moves, scatter + gaps.doubt, noises, sizes)
    weights, move, square = _weigh_steps(smoothed, table.lay_out(np.ones(moves.size)), certain)

    # While the operator's error is in doubt, the level leans to the sizes under which the last calibration
    # is good, so that history does no harm, and its variance to those under which that is bad.
    careful = _normalised(weights / noises[-1] ** CAUTION)
    sloppy = _normalised(weights * np.sqrt(noises[-1]))
    correction = (careful * (smoothed.correction + move)).sum(axis=1)
    miss = smoothed.correction - correction[:, None]
    variance = (sloppy * (smoothed.variance + miss**2 + 2 * miss * move + square)).sum(axis=1)

    if unknown.any():
        error = float(weights @ np.sqrt(sizes.operator))
    stepped = np.zeros(noise.size, dtype=np.bool_)
    stepped[gaps.after] = certain[table.gap, table.unit, 0]
    noise = noise + unknown[series.unit] * (weights @ sizes.operator)
    learnt = Learnt(screened, stepped, noise, sizes, weights, smoothed)
    return Histories(series.value[series.last] + correction, variance, error, learnt)


class _Table(Struct, frozen=True):
    """Each gap's place when the units' histories are set side by side, ending together."""

    gap: Indices
    unit: Indices
    shape: tuple[int, int, int]

    @classmethod
    def of(cls, series: Series, gaps: Gaps) -> _Table:
        unit = series.unit[gaps.after]
        counts = np.bincount(unit, minlength=series.counts.size)
        longest = int(counts.max())
        return cls(np.arange(unit.size) - counts.cumsum()[unit] + longest, unit, (longest, counts.size, 1))

    def lay_out(self, values: Array | Mask, padding: float = 0.0) -> Array:
        table = np.full(self.shape, padding)
        table[self.gap, self.unit, 0] = values
        return table


def _find_steps(
    table: _Table, gaps: Gaps, moves: Array, scatter: Array, noise: Array, sizes: Sizes
) -> tuple[Smoothed, Mask]:
    """Start from the plain jumps, and add or drop a step per unit until all that are CERTAIN remain."""
    plain = moves**2 > CERTAIN * scatter
    # A cluster's steps tend to be alike, as when each is new tubing. An odd one is not pulled in.
    usual = moves[plain].sum() / max(1, plain.sum())
    misfit = (moves - usual) ** 2 - scatter
    spread = (max(0.0, misfit[plain].sum()) + SMALL**2) / (plain.sum() + 1)
    freedom = table.lay_out(np.maximum(spread, misfit - 3 * scatter))
    change, elapsed = table.lay_out(gaps.change), table.lay_out(gaps.elapsed)
    motion = table.lay_out(gaps.doubt, 1e8) + elapsed * sizes.walk  # nothing carries across the padding
    proposed, loners = table.lay_out(plain) > 0, np.zeros(table.shape[1], dtype=np.bool_)
    for _ in range(MOST_ROUNDS):
        certain = proposed
        smoothed = smooth(change - usual * certain, elapsed, noise, motion + freedom * certain, sizes, loners)
        jump = smoothed.score / smoothed.information + usual * certain
        variance, sign = np.maximum(1 / smoothed.information - freedom * certain, 1e-10), 1 - 2 * certain
        # One failing tube among many hardly widens the spread of the wear, and would be taken for a step.
        doubt = np.maximum(1 / smoothed.own_information - smoothed.wear_variance, 1e-10)
        oddity = (smoothed.own_wear - smoothed.wear) ** 2 / doubt * ~loners[:, None]
        evidence = np.concatenate([sign * (jump**2 / variance - CERTAIN), oddity[None] - CERTAIN])
        odds = np.exp(np.minimum(evidence, 600) / 2)  # for each change that could be made
        # A size is judged with the steps that it would add. Otherwise one that hides them as wear would win.
        total = 1 + odds.sum(axis=0)
        log_weights = smoothed.log_weight + np.log(total).sum(axis=0)
        shares = np.exp(log_weights - log_weights.max()) / total
        gain = (odds * shares).sum(axis=2) / shares.sum(axis=1)
        if gain.max() <= 1:
            break
        made = (gain > 1) & (np.arange(len(gain))[:, None] == gain.argmax(axis=0))
        proposed, loners = certain ^ made[:-1, :, None], loners | made[-1]
    return smoothed, certain


def _weigh_steps(smoothed: Smoothed, is_gap: Array, certain: Mask) -> tuple[Array, Array, Array]:
    """Average over one further step per unit, of any kind and in any gap, and over the cluster's habits.

    Returns the sizes' weights, and what this adds to the mean and mean square of a level under each.
    """
    likeliest = smoothed.log_weight.argmax()
    score, information = smoothed.score[-1, :, likeliest], smoothed.information[-1, :, likeliest]
    last_jump = np.average(score / information, weights=1 / (1 / information + COMMON**2))
    any_gap, last_gap = slice(None), slice(-1, None)
    per_history = is_gap.sum() / is_gap[-1].sum()
    kinds = (  # as in HABITS: a step's mean and variance, where it may be, and how many gaps share its odds
        (0.0, SMALL**2, any_gap, per_history),
        (0.0, LARGE**2, any_gap, per_history),
        (0.0, SMALL**2, last_gap, 1),
        (last_jump, COMMON**2, last_gap, 1),
    )
    sums = []
    for mean, variance, where, count in kinds:
        odds = (is_gap * ~certain)[where] / count
        # Given a step there: its mean and variance, the gain in likelihood, and the move of the level.
        doubt = 1 / (smoothed.information[where] + 1 / variance)
        size = doubt * (smoothed.score[where] + mean / variance)
        gain = np.sqrt(doubt / variance) * np.exp(np.minimum(size**2 / doubt - mean**2 / variance, 600) / 2)
        reach = smoothed.reach[where]
        terms = (np.ones_like(gain), gain, gain * reach * size, gain * reach**2 * (size**2 + doubt))
        sums.append([(odds * each).sum(axis=0) for each in terms])
    # From here the axes are (habit, unit, size). The 1 is for no further step.
    prior, posterior, move, square = np.tensordot(HABITS[:, :-1], sums, 1).swapaxes(0, 1)
    log_weights = np.log(HABITS[:, -1:]) + np.log((1 + posterior) / (1 + prior)).sum(axis=1)
    evidence = np.logaddexp.reduce(log_weights)
    habits = np.exp(log_weights - evidence)[:, None] / (1 + posterior)
    log_weights = smoothed.log_weight + evidence
    weights = _normalised(np.exp(np.maximum(log_weights - log_weights.max(), -100)))
    return weights, (habits * move).sum(axis=0), (habits * square).sum(axis=0)


def _normalised(weights: Array) -> Array:
    return weights / weights.sum(axis=-1, keepdims=True)
