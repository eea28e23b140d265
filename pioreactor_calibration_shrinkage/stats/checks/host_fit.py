"""The curve that a Pioreactor fits to one calibration by itself, for many calibrations at once.

That is a line through the origin for a pump. For the rest it is a natural cubic spline, by least squares,
with knots at quantiles of x, and as many of them as give the lowest AICc.
"""

import numpy as np

from ..arrays import Array, Indices
from ..problem import Form
from ..table import Table

MOST_KNOTS = 6
RANK_TOLERANCE = 1e-11  # repeated knots give repeated columns


def knot_counts(table: Table) -> Indices:
    """How many knots the host gives each row."""
    counts = np.arange(2, max(min(MOST_KNOTS, int(table.sizes.max()) - 2), 2) + 1)
    scores = [_spline(table, count, table.x[:, :1])[1] for count in counts.tolist()]
    chosen: Indices = counts[np.argmin(scores, axis=0)]
    return chosen


def host_curves(table: Table, form: Form, at: Array, knots: Indices | None = None) -> Array:
    """Each row's curve at `at`, which is one list for all rows or a list per row.

    `knots` stands in for the host's choice of how many each row gets.
    """
    at = np.broadcast_to(at, (table.x.shape[0], at.shape[-1]))
    if form == "proportional":
        moments = table.x * table.used
        return at * ((moments * table.y).sum(axis=1) / (moments * table.x).sum(axis=1))[:, None]
    knots = np.minimum(knot_counts(table) if knots is None else knots, _distinct(table))
    curves = np.empty(at.shape)
    for count in np.unique(knots).tolist():
        curves[knots == count] = _spline(table.rows(knots == count), count, at[knots == count])[0]
    return curves


def table_ends(table: Table) -> tuple[Array, Array]:
    """Each row's lowest and highest x, as columns."""
    return (
        np.min(table.x, axis=1, where=table.used, initial=np.inf, keepdims=True),
        np.max(table.x, axis=1, where=table.used, initial=-np.inf, keepdims=True),
    )


def _distinct(table: Table) -> Indices:
    ordered = np.sort(np.where(table.used, table.x, np.nan), axis=1)
    distinct: Indices = 1 + (np.diff(ordered) > 0).sum(axis=1)
    return distinct


def _knots(x: Array, table: Table, count: int) -> Array:
    """Sorted. A knot that repeats another is moved to 0, so that every row has as many."""
    ordered = np.sort(np.where(table.used, x, np.inf), axis=1)
    place = np.linspace(0, 1, count) * (table.sizes[:, None] - 1)
    below, above = (np.take_along_axis(ordered, side(place).astype(int), 1) for side in (np.floor, np.ceil))
    knots = below + place % 1 * (above - below)
    return np.sort(np.where(np.diff(knots, prepend=0) > 0, knots, 0), axis=1)


def _spline(table: Table, count: int, at: Array) -> tuple[Array, Array]:
    """The fitted curves at `at`, and their AICc."""
    low, high = table_ends(table)
    x, at = ((values - low) / (high - low) for values in (table.x, at))
    knots = _knots(x, table, count)
    design, y = _natural_basis(x, knots) * table.used[..., None], (table.y * table.used)[..., None]
    coefficients = np.linalg.pinv(design, RANK_TOLERANCE) @ y
    squares = np.maximum(((y - design @ coefficients) ** 2).sum(axis=(1, 2)), 1e-300)
    points, terms = table.sizes, 1 + (knots > 0).sum(axis=1)
    spare = points - terms - 1
    score = points * np.log(squares / points) + 2 * terms * points / np.maximum(spare, 1)
    allowed = (spare > 0) & (count <= _distinct(table))
    return (_natural_basis(at, knots) @ coefficients)[..., 0], np.where(allowed, score, np.inf)


def _natural_basis(x: Array, knots: Array) -> Array:
    """Truncated cubics, combined so that they are straight beyond the last knot, which is 1."""
    x, inner = x[..., None], knots[:, None, :-1]
    past_knot, past_end = np.maximum(x - inner, 0), np.maximum(x - 1, 0)
    cubics = (past_knot**2 * past_knot - past_end**2 * past_end) / (1 - inner)
    return np.concatenate([np.ones_like(x), x, cubics[..., :-1] - cubics[..., -1:]], axis=-1)
