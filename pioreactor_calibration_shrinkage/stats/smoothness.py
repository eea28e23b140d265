"""Choosing the shared curve's form (its warp, and how fast its coefficients die away) by the evidence."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .arrays import Array
from .basis import Basis, Warp
from .model import STANDARDS, response_to_shared
from .solver import Solution, working_signal
from .table import Table

HIGHEST_PLAIN_DEGREE = 5
UNPENALISED = 1e3  # a prior standard deviation that no curve of size 1 notices
LINE_SD = 10.0  # of the constant and the straight line; a signal may sit far above zero


class Forms(Struct, frozen=True):
    """The candidates: every warp with every row of prior standard deviations."""

    warps: tuple[Warp, ...]
    prior_sds: Array


def _dying_away(size: int) -> Array:
    powers = np.arange(size - 2)
    return np.array(
        [
            [LINE_SD, 1.0, *(bend * decay**powers)]
            for decay in (0.12, 0.25, 0.45, 0.7)
            for bend in (0.004, 0.015, 0.05, 0.15)
        ]
    )


# The logarithms suit log-spaced standards and hyperbolic saturation; the exponentials, Beer-Lambert's law.
FLEXIBLE = Forms(
    (
        Warp(),
        *(Warp("log", strength) for strength in (0.7, 2, 6, 20, 70, 300)),
        *(Warp("saturating", strength) for strength in (0.7, 1.4, 2.5, 4.5, 8, 15)),
    ),
    _dying_away(11),
)
PLAIN = Forms((Warp(),), np.tri(HIGHEST_PLAIN_DEGREE + 1)[1:] * np.r_[LINE_SD, 1, np.full(4, 0.1)])
STIFF_SD = FLEXIBLE.prior_sds[7]


def log_evidence(gram: Array, moment: Array, prior_sds: Array) -> Array:
    """Of each warp (first axis of `gram` and `moment`) with each prior, up to a constant."""
    scaled = gram[:, None] * (prior_sds[:, :, None] * prior_sds[:, None, :]) + np.eye(prior_sds.shape[1])
    pull = moment[:, None] * prior_sds
    explained = (pull * np.linalg.solve(scaled, pull[..., None])[..., 0]).sum(axis=-1)
    evidence: Array = (explained - np.linalg.slogdet(scaled)[1]) / 2
    return evidence


def best_basis(table: Table, solution: Solution, forms: Forms) -> Basis:
    """The likeliest form, with the other variances as they stand."""
    rows, curve = solution.factor(table), solution.shared
    shared, ends = curve.at(table.x), curve.ends()
    size, first_standard = forms.prior_sds.shape[1], curve.basis.prior_sd.size
    bases = [replace(curve.basis, warp=warp, prior_sd=forms.prior_sds[0]) for warp in forms.warps]
    x = np.append(table.x, ends.design.x)
    values = np.hstack([basis.polynomials(x) for basis in bases])
    standards_sd = solution.variances[STANDARDS] ** 0.5
    columns, end_columns = (
        np.concatenate([polynomials, profile.columns[..., first_standard:] * standards_sd], axis=-1)
        for polynomials, profile in ((values[:-2].reshape(*table.x.shape, -1), shared), (values[-2:], ends))
    )
    response = response_to_shared(columns, end_columns, solution.state.effects) * rows.root_weight[..., None]
    both = np.concatenate([response, working_signal(table, rows)[..., None]], axis=2)
    products = both.reshape(-1, both.shape[2]).T @ rows.discount(both).reshape(-1, both.shape[2])

    standards = slice(values.shape[1], -1)
    among = products[standards, standards] + np.eye(curve.leverage.size)
    products -= products[:, standards] @ np.linalg.solve(among, products[standards])
    blocks = np.arange(values.shape[1]).reshape(-1, size)
    evidence = log_evidence(
        products[blocks[:, :, None], blocks[:, None, :]], products[blocks, -1], forms.prior_sds
    )
    warp, prior = np.unravel_index(np.argmax(evidence), evidence.shape)
    return replace(bases[warp], prior_sd=np.trim_zeros(forms.prior_sds[prior], "b"))
