"""Slips among so few points that the fit takes them for a broken unit, or bends to follow them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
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
    rises = np.array([rise for each in members for rise in dict(_rises(each.source.points, words)).items()])

    @cache
    def usual_rise(x: float) -> float:
        """By the points nearest to x: as many as there are units."""
        near = rises[np.argsort(np.abs(np.log(rises[:, 0] / x)))[: len(members)]]
        return x * float(np.median(near[:, 1] / near[:, 0]))

    for member in members:
        typed = member.source.x if words.reads_x else member.source.y
        most = MOST_TO_TRY if member.unit in refused else 0 if member.earlier else FEW
        is_open = member.unit not in settled and len(set(typed)) <= most
        if is_open and (slip := _likely_slip(member.source, usual_rise, words)):
            yield _left_alone(member.source, slip, words)


def _rises(points: Sequence[Pair], words: Device) -> list[Pair]:
    """Each point above the blank. None without one, unless the curve starts at zero."""
    blanks = [y for x, y in points if x == 0] if words.reads_x else [0.0]
    return [(x, y - median(blanks)) for x, y in points if x > 0] if blanks else []


def _likely_slip(source: Calibration, usual_rise: Callable[[float], float], words: Device) -> Slip:
    """The one misplaced decimal or swap that makes an odd unit like the others."""

    def miss(slip: Slip) -> float:
        points = [(slip.get(x, x), y) if words.reads_x else (x, slip.get(y, y)) for x, y in source.points]
        rises = _rises(points, words)
        usual = np.array([usual_rise(x) for x, _ in rises])
        return float(np.max(np.abs([y for _, y in rises] - usual) / size_of(usual))) if rises else 0.0

    if miss({}) <= NEAR:
        return {}
    # One vial may be read several times, but each dose is typed anew.
    values = sorted(set(source.x) if words.reads_x else (y for y in source.y if source.y.count(y) == 1))
    slips = [{each: meant} for each in values for meant in decimal_shifts(each)]
    slips += [{one: other, other: one} for one, other in combinations(values, 2) if words.reads_x]
    best = min(slips, key=miss, default={})
    return best if miss(best) < NEAR else {}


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
