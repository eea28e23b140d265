"""Slips among so few points that the fit takes them for a broken unit, or bends to follow them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import combinations
from statistics import median

import numpy as np
from msgspec.structs import replace

from ..calibrations.devices import Device
from ..calibrations.pools import LeftAlone, Pool, Selection
from ..calibrations.record import Calibration, Pair
from ..options import Options
from ..words import TYPED_DIGITS, number
from .fitted_pool import FittedPool, fit_pools
from .metric import size_of
from .slips import NEAR, correcting, decimal_shifts

FEW = 3  # typed values. Among more, the fit itself leaves a slip out
MOST_TO_TRY = 12  # on a unit that the fit has refused
ODD = 4  # times a typical unit's distance from the medians: some instruments differ severalfold
FAINT = 0.15  # of a typical unit's signal. Nearer to the blank, noise passes for any slip
FEWEST_UNITS = 3  # of two that disagree, either may be right

Slip = Mapping[float, float]  # typed -> meant


def fit_without_slips(selection: Selection, options: Options) -> tuple[list[FittedPool], list[LeftAlone]]:
    """As `fit_pools`, but a unit whose slip the fit missed is left alone, and has no say in the rest."""
    fitted, left_alone = fit_pools(selection, options)
    settled = {point.unit for point in (*options.keep, *options.drop)}
    for pool in fitted:
        kinds = ("decimal", "swap", "dropout", "reread") if pool.words.reads_x else ("stray", "decimal")
        settled |= {pool.name(each.unit) for each in pool.model.suspects if each.kind in kinds}
    refused = {each.unit for each in left_alone if each.fault}
    slipped = {
        each.unit: each for pool in selection.pools for each in _slipped(pool, refused, settled - refused)
    }
    if not slipped:
        return fitted, left_alone
    pools = (
        replace(pool, members=tuple(each for each in pool.members if each.unit not in slipped))
        for pool in selection.pools
    )
    rest = Selection(pools=tuple(pools), left_alone=(*selection.left_alone, *slipped.values()))
    return fit_without_slips(rest, options)


def _slipped(pool: Pool, refused: set[str], settled: set[str]) -> Iterator[LeftAlone]:
    """Judged against medians, since the slips may have bent the fitted curve."""
    words, members = pool.words, [each for each in pool.members if max(each.source.x, default=0) > 0]
    if words.form == "free" or len(members) < FEWEST_UNITS:
        return
    curves = [
        np.array(sorted(dict(own).items())) for each in members if (own := _rises(each.source.points, words))
    ]
    if not curves:
        return
    rises, span = np.concatenate(curves), float(np.median([np.abs(each[:, 1]).max() for each in curves]))

    @cache
    def usual_rise(x: float) -> float:
        """By the full calibrations that reach x. Else by the nearest points, as many as there are units."""
        if full := [each for each in curves if len(each) >= FEW and each[0, 0] <= x <= each[-1, 0]]:
            return float(np.median([np.interp(x, *each.T) for each in full]))
        near = rises[np.argsort(np.abs(np.log(rises[:, 0] / x)))[: len(members)]]
        return x * float(np.median(near[:, 1] / near[:, 0]))

    def miss(source: Calibration, slip: Slip) -> float:
        points = [(slip.get(x, x), y) if words.reads_x else (x, slip.get(y, y)) for x, y in source.points]
        x, rise = np.array(_rises(points, words)).reshape(-1, 2).T
        usual = np.array([usual_rise(each) for each in x.tolist()])
        return float(np.max(np.abs(rise - usual) / size_of(usual, span), initial=0))

    misses = [miss(each.source, {}) for each in members]
    odd = max(NEAR, ODD * float(np.quantile(misses, 0.4)))  # under half, since many of a class may slip
    for member, size in zip(members, misses, strict=True):
        source, most = member.source, MOST_TO_TRY if member.unit in refused else 0 if member.earlier else FEW
        if (
            size > odd
            and member.unit not in settled
            and len(set(source.x if words.reads_x else source.y)) <= most
        ):
            slip = min(_possible_slips(source, FAINT * span, words), key=partial(miss, source), default={})
            if miss(source, slip) < NEAR:
                yield _left_alone(source, slip, words)


def _rises(points: Sequence[Pair], words: Device) -> list[Pair]:
    """Each point above the blank. None without one, unless the curve starts at zero."""
    blanks = [y for x, y in points if x == 0] if words.reads_x else [0.0]
    return [(x, y - median(blanks)) for x, y in points if x > 0] if blanks else []


def _possible_slips(source: Calibration, faint: float, words: Device) -> list[Slip]:
    """Each misplaced decimal or swap. One vial may be read several times, but each dose is typed anew."""
    if not words.reads_x:
        return [{y: meant} for y in source.y if source.y.count(y) == 1 for meant in decimal_shifts(y)]
    clear = {x for x, rise in _rises(source.points, words) if abs(rise) > faint}
    swaps = combinations(sorted(set(source.x)), 2)
    return [
        *({x: meant} for x in sorted(clear) for meant in decimal_shifts(x)),
        *({one: other, other: one} for one, other in swaps if clear & {one, other}),
    ]


def _left_alone(source: Calibration, slip: Slip, words: Device) -> LeftAlone:
    typed, meant = next(iter(slip.items()))
    first = words.used(typed, TYPED_DIGITS) if typed else "the blank"
    cause = (
        f"looks like a misplaced decimal for {number(meant, TYPED_DIGITS)}"
        if len(slip) == 1
        else f"and {words.x(meant, TYPED_DIGITS)} look swapped"
    )
    reason = f"{first} {cause}. Recalibrate, or correct that {correcting(source.unit, slip)}."
    return LeftAlone(source.unit, source.device, reason, fault="slip")
