"""The other half of the alternation: the shared curve, with the units' terms free to respond."""

import numpy as np
from msgspec import Struct

from ..arrays import Array
from .effects import Rows


class Sweep(Struct, frozen=True):
    """One solution of the penalised normal equations. Coefficients and effects have prior variance 1."""

    rows: Rows
    columns: Array  # (rows, points, coefficients), whitened
    root_covariance: Array  # of the coefficients
    influence: Array  # the discounted columns times `root_covariance`
    coefficients: Array
    effects: Array  # (rows, terms)
    residuals: Array  # (rows, points), whitened
    freedom: Array  # (rows, points): one less each reading's leverage

    def information(self, columns: Array) -> Array:
        """What the readings know of further whitened `columns`, past the terms and the shared curve."""
        flat = columns.reshape(-1, columns.shape[2])
        through_shared = flat.T @ self.influence.reshape(flat.shape[0], -1)
        return flat.T @ self.rows.discount(columns).reshape(flat.shape) - through_shared @ through_shared.T


def solve_shared(rows: Rows, response: Array, signal: Array) -> Sweep:
    size = response.shape[-1]
    columns = response * rows.root_weight[..., None]
    # The triangle of a QR factorisation stays exact where the normal equations would lose half the digits.
    both = np.concatenate([columns, signal[..., None]], axis=2)
    taken = rows.standard_effects(both)
    left = both - rows.terms @ taken
    stacked = np.vstack([left.reshape(-1, size + 1), taken.reshape(-1, size + 1), np.eye(size, size + 1)])
    triangle = np.asarray(np.linalg.qr(stacked, mode="r"))
    root_covariance = np.linalg.inv(triangle[:size, :size])
    coefficients = root_covariance @ triangle[:size, size]

    combination = np.append(-coefficients, 1)
    influence = left[..., :size] @ root_covariance
    leverage = (rows.smoother * rows.terms).sum(axis=2) + (influence**2).sum(axis=2)
    freedom = (rows.root_weight > 0) - leverage
    return Sweep(
        rows,
        columns,
        root_covariance,
        influence,
        coefficients,
        taken @ combination,
        left @ combination,
        freedom,
    )
