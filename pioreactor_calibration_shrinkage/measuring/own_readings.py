"""A unit's own readings as an ordinary calibration, which is safe if someone activates it."""

from itertools import combinations, pairwise

from msgspec.structs import replace

from ..calibrations.record import Calibration, Pair, Spline

SET_ASIDE_KEY = "points_set_aside"


def with_own_curve(measured: Calibration) -> Calibration | None:
    """Straight pieces through the readings. None if the signal never changes.

    Out of range, the host gives the OD of the dimmest or the brightest recorded point. So a reading that is
    beyond the two ends, such as one past the signal's peak, moves to a key that the host does not read.
    """
    points = sorted(measured.points)
    kept = max((_between(points, *ends) for ends in combinations(points, 2)), key=_worth, default=[])
    if not kept:
        return None
    x, y = zip(*kept, strict=True)
    in_order = sorted(
        y, reverse=y[0] > y[-1]
    )  # rearranging a noisy curve never takes it further from the truth
    knots = dict(zip(in_order, x, strict=True))  # one for each signal, so that no piece is flat
    pieces = tuple((a, (b - a) / (knots[b] - knots[a]), 0.0, 0.0) for a, b in pairwise(knots))
    aside = [list(point) for point in points if point not in kept]
    settings = measured.settings | ({SET_ASIDE_KEY: aside} if aside else {})
    return replace(measured, x=x, y=y, curve=Spline(tuple(knots.values()), pieces), settings=settings)


def _between(points: list[Pair], first: Pair, last: Pair) -> list[Pair]:
    low, high = sorted((first[1], last[1]))
    inside = [(x, y) for x, y in points if first[0] < x < last[0] and low < y < high]
    return [first, *inside, last] if low < high else []


def _worth(points: list[Pair]) -> tuple[bool, int]:
    """A Pioreactor's signal rises from the blank, so a fall is taken only where nothing rises."""
    return bool(points) and points[0][1] < points[-1][1], len(points)
