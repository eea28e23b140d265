"""Choosing the penalties by the readings' own likelihood. Each penalty is the inverse of a variance."""

from statistics import median

import numpy as np
from msgspec.structs import replace

from .problem import Array
from .solver import Sweep, cross, squares
from .terms import (
    NOISE,
    OFFSET,
    OPERATOR,
    PRIOR_LOG_VARIANCE,
    PRIOR_SD,
    SCALE,
    SOURCE_OF_TERM,
    SOURCES,
    VIALS,
)
from .unknowns import Rows, Shared

LEAST_VARIANCE = 3e-5**2  # exact data would drive the noise to zero
# Any larger, and the terms that are made from the curve run away with it.
MOST_SDS = {"stretch": 0.25, "shift": 0.25, "vials": 0.25, "scale": 0.6, "scale_above_blank": 0.6}
MOST_VARIANCE = np.array([MOST_SDS.get(source, 3.0) for source in SOURCES]) ** 2
# Each calibration has its own multiples of the cluster's variances of noise and of shape, drawn towards 1
# as if by this many readings. That makes them Student's t with these degrees of freedom.
NOISE_FREEDOM, SHAPE_FREEDOM = 14.0, 6.0
REMOTE_SD = 3.5  # a scale further out than this says nothing more about the cluster
SLIP_COST = 5.0  # log odds against any one reading being a slip
FEWEST_FOR_SHAPE = 4  # readings, for a calibration to show its shape


def next_variances(sweep: Sweep, shared: Shared) -> tuple[Array, float]:
    """A Newton step of REML on the log variances, under log-normal priors, and the gain that it expects."""
    step, vials = sweep.step, shared.coefficients.size + np.flatnonzero(~shared.off)
    to_source = np.eye(len(SOURCES))[SOURCE_OF_TERM[: sweep.effects.shape[1]]]
    noise_share = (
        step.model.noise / step.model.noise.sum(axis=2, keepdims=True) * (step.weight >= 1)[..., None]
    )
    # The slope of the likelihood is half of what each source shows, less what it is expected to show.
    shown, expected = (sweep.effects**2).sum(axis=0) @ to_source, sweep.known.sum(axis=0) @ to_source
    shown[NOISE], expected[NOISE] = cross(np.dstack([sweep.residuals**2, sweep.freedom]), noise_share)
    shown[VIALS], expected[VIALS] = squares(sweep.unknowns[vials]), (1 - squares(sweep.root[vials])).sum()
    # Its curvature is the average information, from each source's part of the fit.
    parts = (step.terms * sweep.effects[:, None]) @ to_source
    parts[..., NOISE] = noise_share * sweep.residuals[..., None]
    parts[..., VIALS] = sweep.columns[..., vials] @ sweep.unknowns[vials]
    information = cross(parts, step.split(parts)[1]) - cross(sweep.root.T @ cross(sweep.remainder, parts))

    free = shared.variances > 0
    free[OPERATOR] = False
    now = np.log(shared.variances[free])
    slope = (shown - expected)[free] / 2 - (now - PRIOR_LOG_VARIANCE[free]) / PRIOR_SD**2
    curvature = information[free][:, free] / 2 + np.eye(now.size) / PRIOR_SD**2
    lowest, highest = np.log(LEAST_VARIANCE), np.log(MOST_VARIANCE[free])
    held = np.where(slope < 0, now < lowest + 1e-6, now > highest - 1e-6)
    # The information runs low where a variance is too large. The extra term keeps those steps short.
    damping = np.maximum(-slope, 0) / 2 + np.maximum(expected - shown, 0)[free] / 8 + 1e9 * held
    move = np.linalg.solve(curvature + np.diag(damping), slope)
    variances = shared.variances.copy()
    variances[free] = np.exp(np.clip(now + move.clip(-2.5, 2.5), lowest, highest))
    return variances, float(slope @ move / 2)


def with_next_multiples(sweep: Sweep, rows: Rows) -> Rows:
    """Each row's noisiness and oddness."""
    counted, shapes = sweep.step.weight >= 1, slice(OFFSET + 1, None)
    noise = NOISE_FREEDOM + rows.noisiness * squares(sweep.residuals * counted)
    remoteness = rows.remoteness * squares(sweep.effects[:, SCALE : OFFSET + 1]) / REMOTE_SD**2
    shape = SHAPE_FREEDOM + rows.oddness * squares(sweep.effects[:, shapes])
    return replace(
        rows,
        noisiness=noise / (NOISE_FREEDOM + (sweep.freedom * counted).sum(axis=1)),
        remoteness=np.maximum(remoteness / max(median(remoteness.tolist()), 1), 1),  # most are not far out
        oddness=shape / (SHAPE_FREEDOM + sweep.known[:, shapes].sum(axis=1)),
    )


def learnt_mixing(sweep: Sweep) -> Array:
    """How the effects go together in the well-measured units, such as a bend that comes with the scale."""
    full = (sweep.step.weight >= 1).sum(axis=1) >= FEWEST_FOR_SHAPE
    full &= sweep.effects.shape[1] > OFFSET  # the core model has one effect
    effects, identity = sweep.effects[full], np.eye(sweep.effects.shape[1])
    moment = effects.T @ effects + sweep.step.covariance[full].sum(axis=0) + cross(sweep.doubt[full].mT)
    moment = (identity + moment) / (1 + full.sum())  # the prior that they are independent is worth one unit
    moment[OPERATOR] = moment[:, OPERATOR] = identity[OPERATOR]
    return np.linalg.cholesky(moment)


def log_likelihood(sweep: Sweep, shared: Shared, y: Array) -> float:
    """Of the scaled readings `y` in the user's units, with all unknowns integrated out."""
    step, free = sweep.step, shared.variances > 0
    misfit = squares(sweep.unknowns) + squares(
        (np.log(shared.variances[free]) - PRIOR_LOG_VARIANCE[free]) / PRIOR_SD
    )
    counted = step.weight >= 1
    rate = shared.frame.signal(y[counted])[1]
    slips = np.count_nonzero(step.weight) - counted.sum()
    slips = -slips * (SLIP_COST + np.log(np.median(rate) / np.sqrt(2 * np.pi)))
    return float(
        row_likelihoods(sweep).sum()
        + np.log(np.diagonal(sweep.root)).sum()
        - misfit / 2
        - np.log(rate).sum()
        + slips
    )


def row_likelihoods(sweep: Sweep) -> Array:
    """The log density of each row's scaled readings, given the shared curve."""
    volume = np.linalg.slogdet(sweep.step.covariance)[1] / 2
    volume += np.log(sweep.step.whiten, where=sweep.step.weight >= 1, out=np.zeros_like(sweep.residuals)).sum(
        axis=1
    )
    return volume - (squares(sweep.residuals) + squares(sweep.effects)) / 2
