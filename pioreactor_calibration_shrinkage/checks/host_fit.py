"""The curve that a Pioreactor fits to one calibration by itself, for many calibrations at once.

That is a line through the origin for a pump. For the rest it is a natural cubic spline, by least squares,
with knots at quantiles of x, and as many of them as give the lowest AICc.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ..model import Array, Form

MOST_KNOTS = 6
RANK_TOLERANCE = 1e-11  # repeated knots give repeated columns
GRID = np.linspace(0, 1, 97) ** 2  # as shares of the range: closer at its low end, where errors count more


class HostFit(Struct, frozen=True):
    """On a grid over the calibration's own range."""

    x: Array
    y: Array
    knots: int


def host_fits(
    calibrations: Sequence[tuple[Array, Array]], form: Form, knots: Sequence[int] | None = None
) -> list[HostFit]:
    """Each needs two values of x, or on a pump one. `knots` stands in for the host's choice of how many."""
    if form == "proportional":
        return [HostFit(GRID, GRID * (x @ y) / (x @ x), 0) for x, y in calibrations]
    alike, fits = defaultdict(list), {}
    for index, (x, _) in enumerate(calibrations):
        distinct = len(set(x.tolist()))
        most = max(min(MOST_KNOTS, x.size - 2, distinct), 2)
        counts = (min(knots[index], distinct),) if knots else tuple(range(2, most + 1))
        alike[x.size, counts].append(index)
    for (_, counts), rows in alike.items():
        x, y = np.array([calibrations[row] for row in rows]).swapaxes(0, 1)
        low, span = x.min(axis=1, keepdims=True), np.ptp(x, axis=1, keepdims=True)
        curves, scores = zip(*(_spline((x - low) / span, y, count) for count in counts), strict=True)
        for place, best in enumerate(np.argmin(scores, axis=0).tolist()):
            fits[rows[place]] = HostFit(low[place] + span[place] * GRID, curves[best][place], counts[best])
    return [fits[index] for index in range(len(calibrations))]


def _spline(x: Array, y: Array, count: int) -> tuple[Array, Array]:
    """Each row's curve on the grid, and its AICc."""
    knots = np.quantile(x, np.linspace(0, 1, count), axis=1).T
    knots = np.sort(np.where(np.diff(knots, prepend=0) > 0, knots, 0), axis=1)  # a repeated one moves to 0
    design = _natural_basis(x, knots)
    coefficients = np.linalg.pinv(design, RANK_TOLERANCE) @ y[..., None]
    squares = np.maximum(((y - (design @ coefficients)[..., 0]) ** 2).sum(axis=1), 1e-300)
    points, terms = x.shape[1], 1 + (knots > 0).sum(axis=1)
    score = points * np.log(squares / points) + 2 * terms * points / np.maximum(points - terms - 1, 1)
    return (_natural_basis(np.tile(GRID, (len(x), 1)), knots) @ coefficients)[..., 0], score


def _natural_basis(x: Array, knots: Array) -> Array:
    """Truncated cubics, combined so that they are straight at the last knot, which is 1."""
    x, inner = x[..., None], knots[:, None, :-1]
    past = np.maximum(x - inner, 0)
    cubics = past * past * past / (1 - inner)
    return np.concatenate([np.ones_like(x), x, cubics[..., :-1] - cubics[..., -1:]], axis=-1)
