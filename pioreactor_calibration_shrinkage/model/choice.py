"""What explains the bends that all units share: the curve's warp and stiffness, or errors in the vials.

Every candidate is scored by its marginal likelihood, from one set of cross products.
"""

from functools import cache

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .problem import Array, Mask
from .shapes import FLEXIBLE_DEGREE, Candidates, Shape, Warp, polynomials
from .solver import UnitStep, cross
from .terms import PRIOR_LOG_VARIANCE, PRIOR_SD, VIALS, multiples_of_p
from .unknowns import OFF_SD, Design, Rows, Shared

VIAL_SDS = np.array([0.005, 0.025, 0.1])  # tried with every shape
OFF_COST = 3.0  # log odds against a standard being off
DIP_COST = 4.0  # and against a curve that starts with a dip, where a bright blank would explain it
LEAST_OFF = 1.5  # in standard deviations of the loosest vials: a smaller error is not worth trying


class _Reduced(Struct, frozen=True):
    """The problem for p alone, for each variance of the vials and each warp: the first two axes."""

    grams: Array  # of the polynomials, with the readings as a last column
    vial_weights: Array  # take minus the coefficients, and 1, to the vials' errors
    vial_variances: (
        Array  # (first axis, vials): how much of each vial's variance the readings remove, given p
    )
    cost: Array  # of the vials, in log likelihood
    off: Mask

    def scores(self, prior_sds: Array) -> Array:
        """The log likelihood for each of these priors on the coefficients, along a third axis."""
        sds = np.column_stack([prior_sds, np.ones(len(prior_sds))])
        systems = self.grams[:, :, None] * (sds[..., None] * sds[:, None])
        np.einsum("...ii->...i", systems)[...] += 1
        pivots = np.einsum("...ii->...i", np.linalg.cholesky(systems))
        return -np.log(pivots[..., :-1]).sum(axis=-1) - pivots[..., -1] ** 2 / 2 - self.cost[:, None, None]

    def solved(self, vial: int, warp: int, root: Array) -> tuple[Array, Array, Array]:
        """The scaled coefficients, the vials' errors, and the standard deviations that chance gives those."""
        gram, weights = self.grams[vial, warp], self.vial_weights[vial, warp]
        covariance = np.linalg.inv(root.T @ gram[:-1, :-1] @ root + np.eye(len(root)))
        coefficients, links = covariance @ (gram[-1, :-1] @ root), weights[:, :-1] @ root
        chance = self.vial_variances[vial] - (links @ covariance * links).sum(axis=1)
        return coefficients, weights[:, -1] - links @ coefficients, np.sqrt(chance.clip(1e-12))


def likeliest_shape(
    step: UnitStep, design: Design, shared: Shared, rows: Rows, candidates: Candidates, may_be_off: Mask
) -> Shared:
    gram = _cross_products(step, design, shared, rows, candidates)
    reduced, scores = _with_likeliest_off(gram, shared, candidates, may_be_off)
    vial, warp, row = _best(scores)
    root = np.diag(candidates.prior_sds[row])
    if len(candidates.warps) > 1:
        root = _blend(candidates, scores, warp)
    coefficients, errors, _ = reduced.solved(vial, warp, root)
    return replace(
        shared,
        shape=Shape(candidates.warps[warp], root),
        coefficients=coefficients,
        vial_errors=errors,
        off=reduced.off,
        variances=np.append(shared.variances[:VIALS], VIAL_SDS[vial] ** 2 * (shared.variances[VIALS] > 0)),
    )


def _with_likeliest_off(
    gram: Array, shared: Shared, candidates: Candidates, may_be_off: Mask
) -> tuple[_Reduced, Array]:
    """Standards are taken to be off one by one, the worst first, and the likeliest number of them is kept."""
    tried = []
    value, slope = shared.curve(shared.standards)
    levers = shared.lever(shared.standards, slope) * shared.vial_sizes
    signals = value + levers * shared.vial_errors
    bright_blank = signals.size > 1 and may_be_off[0] and signals[0] > signals[1]

    def try_off(off: Mask) -> Array:
        """How far out each of the other standards then is."""
        reduced = _reduced(gram, shared, len(candidates.warps), off)
        # Past an end that is off, only a smooth curve can be trusted.
        scores = reduced.scores(candidates.prior_sds) + candidates.log_prior * (
            1 + 9 * (off[:1] | off[-1:]).any()
        )
        scores += DIP_COST * (bright_blank and off[0])
        # With the vials at their loosest and smoothness at a premium, the curve does not bend to hide one.
        warp, row = _best(scores[-1] + 10 * candidates.log_prior)
        _, errors, chance = reduced.solved(-1, warp, np.diag(candidates.prior_sds[row]))
        moved = (
            value + levers * errors
        )  # no vial holds less than the blank, and a blank is off only if bright
        if (off & (moved < signals[:1]))[1:].any() or (off & (errors < 0.5))[:1].any():
            return 0 * errors
        tried.append((reduced, scores))
        return np.abs(errors) / chance * (may_be_off & ~off)

    off = np.zeros_like(may_be_off)
    misses = try_off(off)
    if bright_blank:
        try_off(np.arange(off.size) == 0)
    if (shared.off & may_be_off).any():
        misses = try_off(off := shared.off & may_be_off)
    while 3 * (off.sum() + 1) < may_be_off.sum() and misses.max() > LEAST_OFF:
        misses = try_off(off := off | (misses == misses.max()))
    for index in np.flatnonzero(off) if off.sum() > 1 else ():  # a later suspect may clear an earlier one
        try_off(off & (np.arange(off.size) != index))
    return max(tried, key=lambda each: each[1].max())


def _blend(candidates: Candidates, scores: Array, chosen: int) -> Array:
    """The root of one prior on the chosen warp's coefficients that leaves room for all likely candidates."""
    weights = np.exp(scores - scores.max()).sum(axis=0)
    sds = np.sqrt(weights / weights.sum() @ candidates.prior_sds**2)
    return np.linalg.qr(np.vstack(_translations(candidates.warps, chosen) * sds[..., None]))[1].T


@cache
def _translations(warps: tuple[Warp, ...], chosen: int) -> Array:
    """For each warp, each of its polynomials as a row of coefficients in the chosen one."""
    grid = np.append(np.linspace(0, 1, 24), np.linspace(0, 1, 40) ** 4)  # close together in every warp
    values = polynomials(np.stack([warp(grid)[0] for warp in warps]), FLEXIBLE_DEGREE + 1)
    return (np.linalg.pinv(values[chosen]) @ values).mT


def _cross_products(
    step: UnitStep, design: Design, shared: Shared, rows: Rows, candidates: Candidates
) -> Array:
    """Of all warps' polynomials, the vials and the readings, with the units' effects integrated out."""
    count, frame = shared.coefficients.size, shared.frame
    x, cell = np.unique(design.x, return_inverse=True)
    warped = np.stack([warp(frame.position(x))[0] for warp in candidates.warps], axis=1)
    columns = (
        multiples_of_p(frame, rows.effects)[..., None] * polynomials(warped, count).reshape(x.size, -1)[cell]
    )
    columns = np.dstack([columns, step.model.columns[..., count:]]) * step.whiten[..., None]
    effects, left = step.split(np.dstack([columns, step.target]))
    return cross(effects) + cross(left)


def _reduced(gram: Array, shared: Shared, warps: int, off: Mask) -> _Reduced:
    count, vial_sds = shared.coefficients.size, VIAL_SDS if off.size else VIAL_SDS[:1]
    own = np.column_stack([np.arange(warps * count).reshape(warps, count), np.full(warps, -1)])
    vials = slice(warps * count, -1)
    precisions = np.where(off, OFF_SD, vial_sds[:, None]) ** -2.0
    information = gram[vials, vials] + precisions[..., None] * np.eye(off.size)
    covariance = np.linalg.inv(information)
    weights = covariance[:, None] @ gram[own, vials].mT
    # The slight excess on the diagonal outweighs rounding.
    grams = gram[own[..., None], own[:, None]] * (1 + 1e-12 * np.eye(count + 1)) - gram[own, vials] @ weights
    cost = np.linalg.slogdet(information)[1] - np.log(precisions).sum(axis=1)
    cost += ((2 * np.log(vial_sds) - PRIOR_LOG_VARIANCE[VIALS]) / PRIOR_SD) ** 2
    return _Reduced(
        grams,
        weights,
        1 / precisions - np.einsum("vss->vs", covariance),
        cost / 2 + OFF_COST * off.sum(),
        off,
    )


def _best(scores: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(scores), scores.shape)))
