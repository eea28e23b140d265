"""Where each unit stands as of its last calibration, averaged over where its steps are.

Arrays have the axes (gap, unit, size), or the last of these. Short histories are padded at the front.
"""

from __future__ import annotations

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from .screening import FEWEST, MOST_ROUNDS, Gaps, Screened, median, screen
from .series import Array, Indices, Mask, Series
from .smoothing import Sizes, Smoothed, smooth

CERTAIN = 12.0  # squared standard errors: such a jump is taken for a step, and smaller ones are weighed
RECENT = 24  # gaps in which those are weighed. An earlier one hardly reaches the present level
# A step is small, large, like the cluster's certain ones, or like the mean jump at the last calibrations.
SMALL, LARGE, ALIKE, COMMON = 0.08, 0.25, 0.12, 0.025  # their standard deviations; the third is a prior
# What may be usual in a cluster: the steps of each kind per history, and last the odds of that.
ANY_TIME = np.array([(0.03, 0.03, 0.03, 0, 6), (0.6, 0.05, 0, 0, 3), (0, 0.5, 0, 0, 2), (0, 0, 0.4, 0, 3)])
# People recalibrate because something changed: likewise, the chance of a step before a last calibration.
LATE = np.array([(0, 0, 0, 0, 6), (0.95, 0.03, 0, 0, 2), (0, 0, 0, 0.9, 0.5)])
WARINESS = 5.0  # small late steps often go unseen, so the variance gives them this many times the odds
STRAY = 0.01  # the least that a certain step counts for a kind, so that one odd step rules out none
CAUTION = 1.2  # 1 would minimise the error relative to the last calibration's; more makes a loss count extra
NEGLIGIBLE = 1e-3  # the weight of a size that a refit need not try
SIMILAR = 1.5  # a refit uses the earlier sizes while its variances are within this factor of theirs

# Each pair of a row of ANY_TIME and one of LATE is a habit. The axes are (habit, any time or late, kind).
_HAZARDS = np.stack(np.broadcast_arrays(ANY_TIME[:, None, :-1], LATE[:, :-1]), axis=2).reshape(-1, 2, 4)
_ODDS = np.stack([np.outer(ANY_TIME[:, -1], LATE[:, -1] * [1, each, 1]).ravel() for each in (1, WARINESS)])


class Learnt(Struct, frozen=True):
    """What the drift report and a refit take from the model."""

    screened: Screened
    stepped: Mask  # per row: a certain step came just before it
    noise: Array  # per row, with the operator's error
    sizes: Sizes
    weights: Array  # of the sizes
    smoothed: Smoothed
    needed: Mask  # the sizes that count
    variances: Array  # those that the sizes were laid out for


class Histories(Struct, frozen=True):
    level: Array  # per unit: the log scale as of its last calibration, not shrunk towards the cluster's
    variance: Array  # the mean squared error of `level`, with the operator's error
    operator_error: float  # of a whole calibration, in log terms: as learnt, or else the median stated one
    learnt: Learnt | None = None  # None where the repeats are too few


class _Steps(Struct, frozen=True):
    certain: Mask
    usual: float  # the mean and variance of a step that is like the certain ones
    usual_variance: float
    jump: Array  # what each gap's jump seems to be, given the steps in other gaps
    variance: Array


def follow(series: Series, operator_error: Array | float | None, start: Histories | None = None) -> Histories:
    """Estimate each unit's present level. The repeats estimate an operator's error that is None or NaN.

    Where they are too few for it, no error is assumed. `start`, from a like series, saves time.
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
    variances = np.array([known, seen, seen if unknown.any() else known])
    earlier = start and start.learnt
    if earlier and np.abs(np.log(variances / earlier.variances)).max() < np.log(SIMILAR):
        sizes = Sizes(*(each[earlier.needed] for each in astuple(earlier.sizes)))
    else:
        sizes = Sizes.around(seen, known, int(telling.sum()))

    table = _Table.of(series, gaps)
    noises = np.concatenate([table.lay_out(noise[gaps.before], 1.0), noise[None, series.last, None]])
    noises = noises + unknown[:, None] * sizes.operator
    smoothed, steps = _find_steps(table, gaps, moves, scatter + gaps.doubt, noises, sizes)
    # Half of the hazard comes with time, and half with the decision to recalibrate.
    exposure = table.lay_out(1 + gaps.elapsed)[..., 0] / (2 * moves.size / np.count_nonzero(repeats))
    (weights, wary), (move, wary_move), (_, square) = _weigh_steps(smoothed, steps, exposure)

    # While the operator's error is in doubt, the level leans to the sizes under which the last calibration
    # is good, so that history does no harm, and its variance to those under which that is bad.
    careful, sloppy = _normalised(weights / noises[-1] ** CAUTION), _normalised(wary * noises[-1])
    correction = (careful * (smoothed.correction + move)).sum(axis=1)
    miss = smoothed.correction - correction[:, None]
    variance = (sloppy * (smoothed.variance + miss**2 + 2 * miss * wary_move + square)).sum(axis=1)

    if unknown.any():
        error = float(weights @ np.sqrt(sizes.operator))
    stepped = np.zeros(noise.size, dtype=np.bool_)
    stepped[gaps.after] = steps.certain[table.gap, table.unit]
    noise = noise + unknown[series.unit] * (weights @ sizes.operator)
    needed = (careful + sloppy).max(axis=0) > NEGLIGIBLE
    learnt = Learnt(screened, stepped, noise, sizes, weights, smoothed, needed, variances)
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
) -> tuple[Smoothed, _Steps]:
    """Start from the plain jumps, and add or drop a step per unit until all that are CERTAIN remain."""
    plain = moves**2 > CERTAIN * scatter
    usual = float(moves[plain].sum() / max(1, plain.sum()))
    misfit = (moves - usual) ** 2 - scatter
    usual_variance = float((max(0.0, misfit[plain].sum()) + ALIKE**2) / (plain.sum() + 1))
    freedom = table.lay_out(np.maximum(usual_variance, misfit - 3 * scatter))  # an odd step is not pulled in
    change, elapsed, certain = (
        table.lay_out(gaps.change),
        table.lay_out(gaps.elapsed),
        table.lay_out(plain) > 0,
    )
    motion = table.lay_out(gaps.doubt, 1e8) + elapsed * sizes.walk  # nothing carries across the padding
    loners = np.zeros(table.shape[1], dtype=np.bool_)
    for _ in range(MOST_ROUNDS):
        smoothed = smooth(change - usual * certain, elapsed, noise, motion + freedom * certain, sizes, loners)
        jump = smoothed.score / smoothed.information + usual * certain
        variance = np.maximum(1 / smoothed.information - freedom * certain, 1e-10)
        steps, sign = _Steps(certain[..., 0], usual, usual_variance, jump, variance), 1 - 2 * certain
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
        certain, loners = certain ^ made[:-1, :, None], loners | made[-1]
    return smoothed, steps


def _weigh_steps(smoothed: Smoothed, steps: _Steps, exposure: Array) -> tuple[Array, Array, Array]:
    """Average over one further step per unit, of any kind and in any gap, and over the cluster's habits.

    Returns the sizes' weights, and what this adds to the mean and mean square of a level under each.
    Each of the three comes twice: for the level, and with WARINESS for its variance.
    """
    whole = (smoothed.score, smoothed.information, smoothed.reach, steps.jump, steps.variance, exposure)
    score, information, reach, jump, variance, exposure = (each[-RECENT:] for each in whole)
    certain, likeliest = steps.certain[-RECENT:], smoothed.log_weight.argmax()
    common = np.average(jump[-1, :, likeliest], weights=1 / (variance[-1, :, likeliest] + COMMON**2))
    means = np.array([0, 0, steps.usual, common])[:, None, None, None]
    spreads = np.array([SMALL**2, LARGE**2, steps.usual_variance, COMMON**2])[:, None, None, None]

    # With a step of each kind in a gap: the gain in likelihood, and the move of the level.
    precision = 1 / (variance + spreads)
    pull, lever = (jump - means) * precision, reach / information
    gain = np.exp(np.minimum(score**2 / information - (jump - means) * pull, 600) / 2)
    gain *= np.sqrt(precision / information)
    move = lever * (score - pull)
    square = move**2 + lever**2 * (information - precision)

    places = np.stack([exposure, np.zeros_like(exposure)])
    places[1, -1] = exposure[-1] > 0
    free, (any_time, late) = places * ~certain, _HAZARDS.sum(axis=2).T
    # The sums over gaps and kinds, for each (habit, unit, size).
    total, move, square = (
        np.tensordot(_HAZARDS, free.transpose(2, 0, 1) @ each.swapaxes(1, 2), ((1, 2), (2, 0)))
        for each in (gain, gain * move, gain * square)
    )
    total += 1 - np.outer(late, free[1, -1])[..., None]
    # The number of a unit's steps is geometric, so that the likely numbers get all the prior's weight.
    log_weights = np.log(
        np.tensordot(_HAZARDS, places[:, None, certain, None] * (gain[:, certain] + STRAY), 2)
    )
    log_weights = log_weights.sum(axis=1) + np.log(total).sum(axis=1) + smoothed.log_weight
    log_weights -= np.log1p(np.outer(any_time, exposure.sum(axis=0))) @ (1 + certain.sum(axis=0))[:, None]
    weights = _ODDS[..., None] * np.exp(np.maximum(log_weights - log_weights.max(), -100))
    shares = weights / weights.sum(axis=1, keepdims=True)
    move, square = (np.einsum("phs,hus->pus", shares, each / total) for each in (move, square))
    return _normalised(weights.sum(axis=1)), move, square


def _normalised(weights: Array) -> Array:
    return weights / weights.sum(axis=-1, keepdims=True)
