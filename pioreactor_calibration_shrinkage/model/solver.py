"""One sweep of penalised alternating least squares: every unit's terms given p, then p given them.

The step for p allows for how the units' terms will respond to it. That has the same fixed point as plain
alternation, but does not crawl along the direction (A·c, p/c). All unknowns are scaled by their prior
standard deviations and all readings by their noise, so that each penalty is a plain sum of squares.
"""

from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .problem import Array
from .table import ReadingTable
from .terms import (
    OFFSET,
    OPERATOR,
)
from .unknowns import Design, Linearised, Rows, Shared

SLIP_WEIGHT = 1e-9  # a slip moves nothing, but its distance from the fit can still be read off
WIDEST_SPREAD = 0.5  # stands in for no penalty: any wider, and a common factor of A and p starts to drift


class UnitStep(Struct, frozen=True):
    """Every row's penalised least squares, solved for any value of the shared unknowns."""

    model: Linearised
    weight: Array  # (rows, points): how many readings each cell counts as
    whiten: Array
    roots: Array  # (rows, terms, terms): take scaled effects to real ones
    terms: Array  # whitened and scaled
    covariance: Array  # of the scaled effects, given the shared unknowns
    smoother: Array  # (rows, terms, points): takes whitened readings to scaled effects
    target: Array  # the whitened readings, less what is known

    def split(self, vectors: Array) -> tuple[Array, Array]:
        """The scaled effects that whitened `vectors` call for, and what those leave of them."""
        effects = self.smoother @ vectors
        return effects, vectors - self.terms @ effects


def unit_step(table: ReadingTable, design: Design, shared: Shared, rows: Rows) -> UnitStep:
    model = Linearised.about(design, shared, rows)
    weight = table.count * np.where(rows.slips, SLIP_WEIGHT, 1)
    whiten = np.sqrt(weight / model.noise.sum(axis=2))
    spread = np.ones_like(rows.effects) * np.sqrt(rows.remoteness[:, None])
    spread[:, OPERATOR], spread[:, OFFSET + 1 :] = rows.operator_sd, np.sqrt(rows.oddness[:, None])
    roots = spread[..., None] * shared.term_root
    if shared.scale_sd is not None:
        roots = _with_scale_penalty(roots, shared.gauges(rows), shared.scale_sd)
    terms = (model.terms * whiten[..., None]) @ roots
    covariance = np.linalg.inv(np.eye(spread.shape[1]) + terms.mT @ terms)
    known = model.base + model.terms[..., OPERATOR] * rows.operator_mean[:, None]
    smoother, target = covariance @ terms.mT, (table.y - known) * whiten
    return UnitStep(model, weight, whiten, roots, terms, covariance, smoother, target)


def _with_scale_penalty(roots: Array, gauges: Array, sd: float) -> Array:
    """Makes the penalty on the scale (A_i - 1)² / sd². Given A_i, the other effects' prior stays."""
    loadings = gauges[:, None, 1:] @ roots[:, 1:]
    spreads = np.sqrt(squares(loadings))[..., None]
    ratios = np.minimum(sd / spreads, np.maximum(WIDEST_SPREAD / spreads, 1))
    return roots + (ratios - 1) * (roots @ loadings.mT) @ loadings / spreads**2


class Sweep(Struct, frozen=True, dict=True):
    """The solution of one sweep, in scaled unknowns."""

    step: UnitStep
    columns: Array  # whitened and scaled
    response: Array  # (rows, terms, shared): how the effects give way to each shared unknown
    remainder: Array  # (rows, points, shared): what they leave of its column
    unknowns: Array  # the shared ones
    root: Array  # of their covariance
    effects: Array
    residuals: Array

    @cached_property
    def freedom(self) -> Array:
        """One minus each cell's leverage."""
        own = np.einsum("rpt,rtp->rp", self.step.terms, self.step.smoother)
        return (1 - own - squares(self.remainder @ self.root)).clip(1e-9)

    @cached_property
    def doubt(self) -> Array:
        """(rows, terms, shared): a root of the covariance that the shared unknowns add to the effects."""
        return self.response @ self.root

    @cached_property
    def known(self) -> Array:
        """The share of each scaled effect's variance that the readings have removed."""
        return 1 - np.einsum("rtt->rt", self.step.covariance) - squares(self.doubt)

    def moved(self, shared: Shared, rows: Rows) -> tuple[Shared, Rows]:
        """The guess that this sweep arrives at."""
        unknowns, count = self.unknowns * shared.prior_sd, shared.coefficients.size
        effects = (self.step.roots @ self.effects[..., None])[..., 0]
        effects[:, OPERATOR] += rows.operator_mean
        shared = replace(shared, coefficients=unknowns[:count], vial_errors=unknowns[count:])
        return shared, replace(rows, effects=effects)


def shared_step(step: UnitStep, shared: Shared, known_root: Array | None = None) -> Sweep:
    """Given `known_root`, the shared unknowns stay as they are: these rows are newcomers."""
    prior_sd = shared.prior_sd
    columns = step.model.columns * step.whiten[..., None] * prior_sd
    effects, left = step.split(np.concatenate([columns, step.target[..., None]], axis=2))
    if known_root is None:
        gram = cross(effects) + cross(left)
        root = np.linalg.inv(np.linalg.cholesky(gram[:-1, :-1] + np.eye(prior_sd.size))).T
        unknowns = root @ (gram[-1, :-1] @ root)
    else:
        root, unknowns = known_root, np.append(shared.coefficients, shared.vial_errors) / prior_sd
    solved = np.append(-unknowns, 1)
    response, remainder = effects[..., :-1], left[..., :-1]
    return Sweep(step, columns, response, remainder, unknowns, root, effects @ solved, left @ solved)


def cross(first: Array, second: Array | None = None) -> Array:
    """The products of all pairs of columns, summed over rows and points."""
    flat = first.reshape(-1, first.shape[-1])
    return flat.T @ (flat if second is None else second.reshape(len(flat), -1))


def squares(vectors: Array) -> Array:
    """The sums of squares along the last axis."""
    return np.einsum("...i,...i->...", vectors, vectors)
