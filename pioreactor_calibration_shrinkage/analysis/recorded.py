"""The points that are written with a curve. The host takes the range, and for OD its clamps, from them."""

from math import inf

import numpy as np
from msgspec import Struct

from ..stats.fitting.curve import FittedCurve
from ..stats.problem import Form

Pair = tuple[float, float]


class Recorded(Struct, frozen=True):
    kept: tuple[Pair, ...]
    added: tuple[Pair, ...]  # end points on the curve
    withheld: tuple[Pair, ...]  # fitted, but not written: the host would clamp to them


def recorded_points(points: list[Pair], curve: FittedCurve, form: Form) -> Recorded:
    """Outside its range, OD reads as the x of the dimmest or brightest point, which must be the two ends."""
    if form == "proportional" and points:
        return Recorded(tuple(points), (), ())
    clamped, near = form == "blanked", 1e-9 * float(curve.x[-1] - curve.x[0])
    # Between those two points, a signal with no solution goes to the nearer, so neither may lie far out.
    furthest = abs(curve.y[-1] - curve.y[0]) / 2
    expected = curve.y_at(np.array([x for x, _ in points])).tolist()
    kept = [p for p, y in zip(points, expected, strict=True) if not (clamped and abs(p[1] - y) > furthest)]
    added: list[Pair] = []
    # Clearing the way for the top may take the point that held the bottom.
    for end, outwards in ((0, -curve.sign), (-1, curve.sign), (0, -curve.sign)):
        end_x, end_y = float(f"{curve.x[end]:.12g}"), float(curve.y[end])
        reach = max((outwards * y for x, y in kept + added if abs(x - end_x) <= near), default=-inf)
        rivals = [(x, y) for x, y in kept if clamped and abs(x - end_x) > near and outwards * y >= reach]
        if (rivals or reach == -inf) and outwards * end_y > reach:
            added.append((end_x, end_y))
            reach = outwards * end_y
        in_the_way = {(x, y) for x, y in rivals if outwards * y >= reach}
        kept = [point for point in kept if point not in in_the_way]
    written = set(kept)
    return Recorded(tuple(kept), tuple(added), tuple(point for point in points if point not in written))
