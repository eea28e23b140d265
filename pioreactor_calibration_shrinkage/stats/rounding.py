"""Doses are often weighed to 0.1 g. Repeats of one dose then round alike, and say less than they seem to."""

import numpy as np

from .table import Table


def resolution(table: Table) -> float:
    """The step to which the readings were rounded, or 0 if they show none."""
    y = table.y[table.used]
    steps = np.diff(np.unique(y))
    if not 0 < steps.size < y.size - 1:
        return 0.0
    multiples = y / steps.min()
    return float(steps.min()) if np.allclose(multiples, multiples.round(), rtol=0, atol=1e-6) else 0.0


def design_effect(table: Table) -> float:
    """How many times larger the variance of a pump's rate is than if all its doses were independent."""
    rate = (table.count * table.y).sum(axis=1) / (table.count * table.x).sum(axis=1)
    residuals = (table.y - rate[:, None] * table.x)[table.used]
    dose = np.cumsum(np.diff(table.x, axis=1, prepend=np.inf)[table.used] != 0)
    repeats = np.bincount(dose)
    doses, rows = np.count_nonzero(repeats), table.x.shape[0]
    if doses <= rows or not residuals.any():
        return 1.0
    between = (np.bincount(dose, residuals) ** 2 / np.maximum(repeats, 1)).sum() / (doses - rows)
    return max(float(between / (residuals @ residuals / (residuals.size - rows))), 1.0)
