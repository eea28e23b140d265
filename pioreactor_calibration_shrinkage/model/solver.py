"""One sweep of penalised alternating least squares: every unit's terms given p, then p given them.

The step for p allows for how the units' terms will respond to it. That has the same fixed point as plain
alternation, but does not crawl along the direction (A·c, p/c). All unknowns are scaled by their prior
standard deviations and all readings by their noise, so that each penalty is a plain sum of squares.
"""

from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from .frame import Frame
from .problem import Array, Indices, Mask
from .shapes import Shape
from .table import Table
from .terms import (
    ABOVE_BLANK,
    BEND,
    LEAST_GAIN,
    NOISE,
    OFFSET,
    OPERATOR,
    SOURCE_OF_TERM,
    VIALS,
    bends_at,
    multiples_of_p,
    terms_at,
)

SLIP_WEIGHT = 1e-9  # a slip moves nothing, but its distance from the fit can still be read off
WIDEST_SPREAD = 0.5  # stands in for no penalty: any wider, and a common factor of A and p starts to drift
OFF_SD = 1.0  # of the relative error of a standard that is off
LEAST_LEVER = 0.15  # of the mean slope: where p is flat, what all units share is still put down to the vial


class Shared(Struct, frozen=True, kw_only=True, dict=True):
    """What the units have in common."""

    frame: Frame
    shape: Shape
    coefficients: Array
    standards: Array  # the x of each vial that has an error of its own
    vial_errors: Array
    off: Mask  # the vials whose labels count for nothing
    variances: Array  # one per source in `terms.SOURCES`; 0 where pinned
    mixing: Array  # (terms, terms): makes the effects correlated
    scale_sd: float | None = None  # replaces the spread of A_i where λ_A is stated

    @cached_property
    def prior_sd(self) -> Array:
        return np.append(
            np.ones(self.coefficients.size), np.where(self.off, OFF_SD, self.variances[VIALS] ** 0.5)
        )

    @cached_property
    def first_gap(self) -> float:
        return float(np.diff(self.standards[:2]).sum()) or 1.0

    @cached_property
    def vial_sizes(self) -> Array:
        """What each vial's error is relative to: its label, and for the blank the first standard's."""
        return np.maximum(np.abs(self.standards), self.first_gap)

    def lever(self, x: Array, slope: Array) -> Array:
        """How far the signal moves with a vial's content. The blank's moves at the mean slope at least."""
        return np.maximum(slope, np.where(x == self.frame.low, 1, LEAST_LEVER))

    def gauges(self, rows: "Rows") -> Array:
        """Each row's A_i - 1 is these times its effects."""
        dead, typical = self.gauge
        return dead + multiples_of_p(self.frame, rows.effects) * (typical - dead)

    @cached_property
    def gauge(self) -> Array:
        """The scale in each term, at gains of 0 and 1: its regression on p, both taken from the blank."""
        frame, count = self.frame, len(self.mixing)
        value, slope = self.curve(frame.grid)
        from_blank = count > ABOVE_BLANK and frame.form == "blanked"
        rise = value - from_blank * value[0]
        weights = rise / (rise @ rise)
        weights[0] -= from_blank * weights.sum()
        if frame.log_from is not None:
            weights = np.full(rise.size, frame.y_unit / rise.size)
        bends = Design.at(frame.grid, self).bends
        return weights @ terms_at(frame, frame.grid, value, slope, bends, np.array([[0.0], [1.0]]))[0]

    def curve(self, x: Array) -> tuple[Array, Array]:
        """p, and its slope."""
        values, slopes = self.shape.basis(self.frame.position(x))
        return values @ self.coefficients, slopes @ self.coefficients

    @cached_property
    def term_root(self) -> Array:
        """A root of the covariance of a typical unit's effects."""
        return np.sqrt(self.variances[SOURCE_OF_TERM[: len(self.mixing)]])[:, None] * self.mixing


class Rows(Struct, frozen=True, kw_only=True):
    """What is particular to each calibration."""

    effects: Array  # (rows, terms)
    noisiness: Array  # its multiple of the cluster's noise variance
    oddness: Array  # its multiple of the cluster's variance in shape
    remoteness: Array  # and of that in scale and offset: 1, unless it lies far out
    operator_mean: Array
    operator_sd: Array
    slips: Mask  # (rows, points)

    @classmethod
    def typical(cls, table: Table, terms: int, operator_sd: Array) -> "Rows":
        count = len(table.x)
        return cls(
            effects=np.zeros((count, terms)),
            noisiness=np.ones(count),
            oddness=np.ones(count),
            remoteness=np.ones(count),
            operator_mean=np.zeros(count),
            operator_sd=operator_sd,
            slips=np.zeros_like(table.used),
        )

    def take(self, which: Indices) -> "Rows":
        return Rows(**{name: values[which] for name, values in asdict(self).items()})


class Design(Struct, frozen=True):
    """All that depends on x and the shape alone. `x` is (rows, points), or one row for all."""

    x: Array
    values: Array  # of the polynomials
    slopes: Array
    bends: Array
    vials: Array  # (rows, points, standards): how far x moves per unit of each vial's error

    @classmethod
    def at(cls, x: Array, shared: Shared, *, vials: bool = True) -> "Design":
        bends = bends_at(shared.frame, x)[..., : max(len(shared.mixing) - BEND, 0)]
        moves = (x[..., None] == shared.standards) * shared.vial_sizes * vials
        return cls(x, *shared.shape.basis(shared.frame.position(x)), bends, moves)


class Linearised(Struct, frozen=True):
    """The model about the present guess: the signal is `base + columns·shared + terms·effects`."""

    base: Array
    columns: Array  # (rows, points, coefficients and vials)
    terms: Array  # (rows, points, terms)
    noise: Array  # (rows, points, sources): the variance of one reading, by source
    slope: Array
    shared_value: Array  # of p, at what the vials really hold

    @classmethod
    def about(cls, design: Design, shared: Shared, rows: Rows) -> "Linearised":
        frame, slope = shared.frame, design.slopes @ shared.coefficients
        lever = shared.lever(design.x, slope)
        value = design.values @ shared.coefficients + lever * (design.vials @ shared.vial_errors)
        scale = multiples_of_p(frame, rows.effects)
        gain = np.maximum(scale, LEAST_GAIN)
        columns = scale[..., None] * np.concatenate([design.values, design.vials * lever[..., None]], axis=2)
        terms, noise = terms_at(frame, design.x, value, slope, design.bends, gain)
        noise = noise * (shared.variances[NOISE] * rows.noisiness[:, None, None])
        return cls((1 - scale) * value, columns, terms, noise, gain * slope, value)


class UnitStep(Struct, frozen=True, kw_only=True):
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


def unit_step(table: Table, design: Design, shared: Shared, rows: Rows) -> UnitStep:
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
    return UnitStep(
        model=model,
        weight=weight,
        whiten=whiten,
        roots=roots,
        terms=terms,
        covariance=covariance,
        smoother=covariance @ terms.mT,
        target=(table.y - known) * whiten,
    )


def _with_scale_penalty(roots: Array, gauges: Array, sd: float) -> Array:
    """Makes the penalty on the scale (A_i - 1)² / sd². Given A_i, the other effects' prior stays."""
    loadings = gauges[:, None, 1:] @ roots[:, 1:]
    spreads = np.sqrt(squares(loadings))[..., None]
    ratios = np.minimum(sd / spreads, np.maximum(WIDEST_SPREAD / spreads, 1))
    return roots + (ratios - 1) * (roots @ loadings.mT) @ loadings / spreads**2


class Sweep(Struct, frozen=True, kw_only=True, dict=True):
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
        root, unknowns = (
            known_root,
            np.append(shared.coefficients, shared.vial_errors) / prior_sd,
        )
    solution = np.append(-unknowns, 1)
    return Sweep(
        step=step,
        columns=columns,
        response=effects[..., :-1],
        remainder=left[..., :-1],
        unknowns=unknowns,
        root=root,
        effects=effects @ solution,
        residuals=left @ solution,
    )


def cross(first: Array, second: Array | None = None) -> Array:
    """The products of all pairs of columns, summed over rows and points."""
    flat = first.reshape(-1, first.shape[-1])
    return flat.T @ (flat if second is None else second.reshape(len(flat), -1))


def squares(vectors: Array) -> Array:
    """The sums of squares along the last axis."""
    return np.einsum("...i,...i->...", vectors, vectors)
