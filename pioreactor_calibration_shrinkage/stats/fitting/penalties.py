"""Choosing the penalties. Each is a ratio of variances, and those are estimated by REML.

A weak log-normal prior on each variance keeps a cluster of two or three units stable.
"""

import numpy as np
from msgspec import Struct

from ..arrays import Array, Mask
from .model import NOISE, PRIOR_LOG_VARIANCE, SOURCE_OF_TERM, SOURCES, STANDARDS
from .sweep import Sweep

PRIOR_SD = 2.2  # of a log variance: each standard deviation may well be 3 times its prior median, or a third
LONGEST_STEP = 2.5  # in a log variance
SETTLED = 1e-4  # the gain in log likelihood that is left to be had, per reading
LEAST_LOG_VARIANCE = 2 * np.log(3e-5)  # exact data would drive the noise to zero
# Terms that move x are first-order, and made from the curve's slope. Any larger, and the two run away.
MOST_LOG_VARIANCE = 2 * np.log(np.where(np.isin(SOURCES, ["stretch", "shift", "smooth", "wavy"]), 0.25, 3.0))
TERM_TO_SOURCE = np.eye(len(SOURCES))[SOURCE_OF_TERM]


def reml_slope(sweep: Sweep, first_standard: int) -> tuple[Array, Array, Array]:
    """For each source, the squares that it shows and is expected to show; and the average information.

    Half the difference of the first two is the slope of the restricted likelihood in the log variance.
    """
    rows, standards = sweep.rows, slice(first_standard, None)
    to_source = TERM_TO_SOURCE[: sweep.effects.shape[1]]
    noise_share = rows.noise / rows.noise.sum(axis=2, keepdims=True)
    shown = (sweep.effects**2).sum(axis=0) @ to_source
    shown[NOISE] = np.tensordot(sweep.residuals**2, noise_share, 2)
    shown[STANDARDS] = (sweep.coefficients[standards] ** 2).sum()

    lost_to_shared = ((rows.terms.swapaxes(1, 2) @ sweep.influence) ** 2).sum(axis=2)
    known = 1 - np.diagonal(rows.covariance, axis1=1, axis2=2) - lost_to_shared
    expected = known.sum(axis=0) @ to_source
    expected[NOISE] = np.tensordot(sweep.freedom, noise_share, 2)
    expected[STANDARDS] = (1 - (sweep.root_covariance[standards] ** 2).sum(axis=1)).sum()

    parts = (rows.terms * sweep.effects[:, None, :]) @ to_source
    parts[..., NOISE] = noise_share * sweep.residuals[..., None]
    parts[..., STANDARDS] = sweep.columns[..., standards] @ sweep.coefficients[standards]
    return shown, expected, sweep.information(parts) / 2


class Search(Struct, frozen=True):
    """Newton's method on the log variances, with a shorter stride for each one that overshoots."""

    variances: Array
    estimated: Mask
    stride: Array
    last_step: Array
    settled: bool = False

    @classmethod
    def starting_at(cls, variances: Array, estimated: Mask) -> "Search":
        size = int(estimated.sum())
        return cls(variances, estimated, np.ones(size), np.zeros(size), settled=size == 0)

    def step(self, shown: Array, expected: Array, information: Array) -> "Search":
        free, readings = self.estimated, expected.sum()
        shown, expected = np.maximum(shown[free], 1e-12), np.maximum(expected[free], 1e-12)
        now = np.log(self.variances[free])
        slope = (shown - expected) / 2 - (now - PRIOR_LOG_VARIANCE[free]) / PRIOR_SD**2
        # Far from the optimum the information is off by shown / expected. This makes a lone variance exact.
        log_ratio = np.log(shown / expected) + 1e-9
        correction = np.sqrt(-np.expm1(-log_ratio) / log_ratio)
        curvature = information[np.ix_(free, free)] * np.outer(correction, correction)
        curvature += np.diag(1 / PRIOR_SD**2 + np.abs(now - PRIOR_LOG_VARIANCE[free]) / PRIOR_SD**2)
        lowest, highest = LEAST_LOG_VARIANCE, MOST_LOG_VARIANCE[free]
        held = ((now <= lowest + 1e-9) & (slope < 0)) | ((now >= highest - 1e-9) & (slope > 0))
        slope[held] = 0
        newton = np.linalg.solve(np.where(held | held[:, None], np.eye(now.size), curvature), slope)

        stride = np.where(newton * self.last_step < 0, self.stride * 0.6, np.minimum(self.stride * 1.2, 1))
        step = stride * np.clip(newton, -LONGEST_STEP, LONGEST_STEP)
        variances = self.variances.copy()
        variances[free] = np.exp(np.clip(now + step, lowest, highest))
        return Search(variances, free, stride, step, settled=bool(slope @ newton < 2 * SETTLED * readings))
