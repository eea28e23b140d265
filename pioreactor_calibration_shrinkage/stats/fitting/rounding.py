"""Doses are often weighed to 0.1 g. Repeats of one dose then round alike, and say less than they seem to."""

import numpy as np

from ..arrays import Array
from ..table import Table


def resolution(table: Table) -> float:
    """The step to which the readings were rounded, or 0 if they show none."""
    y = table.y[table.used]
    steps = np.diff(np.unique(y))
    if not 0 < steps.size < y.size - 1:
        return 0.0
    multiples = y / steps.min()
    return float(steps.min()) if np.allclose(multiples, multiples.round(), rtol=0, atol=1e-6) else 0.0


def hidden_variance(table: Table) -> Array:
    """Of each pump's rate, relative to it, from rounding that its scatter is too small to have revealed."""
    total = (table.count * table.y).sum(axis=1)
    rate = total / (table.count * table.x).sum(axis=1)
    scatter = (table.count * (table.y - rate[:, None] * table.x) ** 2).sum(axis=1) / np.maximum(
        table.sizes - 1, 1
    )
    doses = (table.used & (np.diff(table.x, axis=1, prepend=-1) != 0)).sum(axis=1).clip(1)
    mean_dose = np.maximum(total / table.count.sum(axis=1), 0.01)
    return np.maximum(resolution(table) ** 2 / 12 - scatter, 0) / doses / mean_dose**2
