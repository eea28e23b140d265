"""The points that are written with a curve. The host takes the range, and for OD its clamps, from them."""

from msgspec import Struct

from ..stats.curve import FittedCurve
from ..stats.problem import Form

Pair = tuple[float, float]


class Recorded(Struct, frozen=True):
    kept: tuple[Pair, ...]
    added: tuple[Pair, ...]  # end points on the curve
    withheld: tuple[Pair, ...]  # fitted, but not written: the host would clamp to them


def recorded_points(kept: list[Pair], curve: FittedCurve, form: Form) -> Recorded:
    """Outside its range, OD reads as the x of the dimmest or brightest point, which must be the two ends."""
    if form == "proportional" and kept:
        return Recorded(tuple(kept), (), ())
    added, withheld = [], []
    for end, outwards in ((0, -curve.sign), (-1, curve.sign)):
        x, y = float(f"{curve.x[end]:.12g}"), float(curve.y[end])
        near = 1e-9 * float(curve.x[-1] - curve.x[0])
        at_end = [outwards * signal for at, signal in kept if abs(at - x) <= near]
        inside = [(at, signal) for at, signal in kept if abs(at - x) > near and form == "blanked"]
        if not at_end or any(outwards * signal >= max(at_end) for _, signal in inside):
            if outwards * y > max(at_end, default=-float("inf")):
                added.append((x, y))
                at_end.append(outwards * y)
            withheld += [(at, signal) for at, signal in inside if outwards * signal >= max(at_end)]
    left_out = set(withheld)
    return Recorded(tuple(point for point in kept if point not in left_out), tuple(added), tuple(withheld))
