"""What explains the bends that all units share: the curve's warp and stiffness, or errors in the vials.

Every candidate is scored by its marginal likelihood, from one set of cross products.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .problem import Array, Mask
from .shapes import Candidates, Shape, polynomials
from .solver import Design, Rows, Shared, UnitStep, cross
from .terms import PRIOR_LOG_VARIANCE, PRIOR_SD, VIALS, scale_parts

VIAL_SDS = np.array([0.003, 0.012, 0.04, 0.12])  # tried with every shape
OFF_COST = 3.0  # log odds against a standard being off
LEAST_OFF = 0.15  # a smaller error is an ordinary one


class _Scores(Struct, frozen=True):
    """Of every vial variance, warp and row of prior standard deviations, along the first three axes."""

    score: Array
    systems: Array  # the normal equations of the scaled coefficients, with the readings as a last column
    vial_weights: Array  # take minus the coefficients, and 1, to the vials' errors
    off: Mask


def likeliest_shape(
    step: UnitStep, design: Design, shared: Shared, rows: Rows, candidates: Candidates, may_be_off: Mask
) -> Shared:
    """Standards are taken to be off one by one, the worst first, and the likeliest number of them is kept."""
    gram = _cross_products(step, design, shared, rows, candidates)
    vial_sds = VIAL_SDS if shared.standards.size else VIAL_SDS[:1]

    def solved(scores: _Scores, vial: int, smoothness: float = 0.0) -> Shared:
        warp, row = np.unravel_index(
            np.argmax(scores.score[vial] + smoothness * candidates.log_prior), scores.score.shape[1:]
        )
        system, variances = scores.systems[vial, warp, row], shared.variances.copy()
        variances[VIALS] = vial_sds[vial] ** 2 * (variances[VIALS] > 0)
        shape = Shape(candidates.warps[warp], candidates.prior_sds[row])
        coefficients = shape.prior_sd * np.linalg.solve(system[:-1, :-1], system[-1, :-1])
        errors = scores.vial_weights[vial, warp] @ np.append(-coefficients, 1)
        return replace(
            shared,
            shape=shape,
            coefficients=coefficients,
            vial_errors=errors,
            variances=variances,
            off=scores.off,
        )

    off = np.zeros_like(may_be_off)
    path = [_scores(gram, candidates, shared, vial_sds, off)]
    while 3 * (off.sum() + 1) < may_be_off.sum():
        # With the vials at their loosest and smoothness at a premium, the curve does not bend to hide one.
        misses = np.abs(solved(path[-1], -1, 10).vial_errors) * (may_be_off & ~off)
        if misses.max() < LEAST_OFF * 0.7:
            break
        off = off | (misses == misses.max())
        path.append(_scores(gram, candidates, shared, vial_sds, off))
    best = max(path, key=lambda scores: np.logaddexp.reduce(scores.score, axis=None))
    return solved(best, int(np.argmax(best.score.max(axis=(1, 2)))))


def _cross_products(
    step: UnitStep, design: Design, shared: Shared, rows: Rows, candidates: Candidates
) -> Array:
    """Of all warps' polynomials, the vials and the readings, with the units' effects integrated out."""
    count, frame = shared.coefficients.size, shared.frame
    x, cell = np.unique(np.append(design.x, [frame.low, frame.top]), return_inverse=True)
    warped = np.stack([warp(frame.position(x))[0] for warp in candidates.warps], axis=1)
    values = polynomials(warped, count).reshape(x.size, -1)[cell]
    scale, pivots = scale_parts(frame, rows.effects)
    columns = scale[..., None] * values[:-2].reshape(*design.x.shape, -1) - (pivots @ values[-2:])[:, None]
    columns = np.dstack([columns, step.model.columns[..., count:]]) * step.whiten[..., None]
    effects, left = step.split(np.dstack([columns, step.target]))
    return cross(effects) + cross(left)


def _scores(gram: Array, candidates: Candidates, shared: Shared, vial_sds: Array, off: Mask) -> _Scores:
    warps, count = len(candidates.warps), shared.coefficients.size
    own = np.column_stack([np.arange(warps * count).reshape(warps, count), np.full(warps, -1)])
    vials = slice(warps * count, -1)
    precisions = np.where(off, shared.off_sd, vial_sds[:, None]) ** -2.0
    information = gram[vials, vials] + precisions[..., None] * np.eye(off.size)
    vial_weights = np.linalg.inv(information)[:, None] @ gram[own, vials].mT
    grams = gram[own[..., None], own[:, None]] - gram[own, vials] @ vial_weights

    sds = np.column_stack([candidates.prior_sds, np.ones(len(candidates.prior_sds))])
    systems = grams[:, :, None] * (sds[..., None] * sds[:, None])
    diagonal = np.einsum("...ii->...i", systems)
    diagonal += 1 + 1e-11 * np.diagonal(gram)[own][:, None] * sds**2  # the second term outweighs rounding
    pivots = np.einsum("...ii->...i", np.linalg.cholesky(systems))
    vial_cost = np.linalg.slogdet(information)[1] - np.log(precisions).sum(axis=1)
    vial_cost += ((2 * np.log(vial_sds) - PRIOR_LOG_VARIANCE[VIALS]) / PRIOR_SD) ** 2
    score = candidates.log_prior - np.log(pivots[..., :-1]).sum(axis=-1) - pivots[..., -1] ** 2 / 2
    return _Scores(score - vial_cost[:, None, None] / 2 - OFF_COST * off.sum(), systems, vial_weights, off)
