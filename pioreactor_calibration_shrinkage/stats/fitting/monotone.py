"""The likeliest curve among those that rise everywhere."""

import numpy as np

from ..arrays import Array, Indices

# A stretch that the data cannot tell from flat still rises by this share of its own uncertainty. That is
# near its expected rise, given that it is positive, and a flat stretch would have a wild inverse.
LEAST_RISE_IN_SD = 0.4
MOST_FORCED_SLOPE = 0.25  # of the mean slope
LEAST_SLOPE = 1e-5  # as a share of the mean slope, where the data leave no doubt
LEAST_SHARE_OF_CHORD = 0.05  # of the slope between two standards, everywhere between them
SLACK = 1e-6  # lets the constraints be met even by a model that is too rigid for them


def least_rises(x: Array, mean: Array, root: Array) -> Array:
    """For curves (..., points) with errors `root` (..., points, variables)."""
    doubt = np.linalg.norm(np.diff(root, axis=-2), axis=-1)
    typical = np.ptp(mean, axis=-1, keepdims=True) * np.diff(x) / np.ptp(x)
    least: Array = np.maximum(
        np.minimum(LEAST_RISE_IN_SD * doubt, MOST_FORCED_SLOPE * typical), LEAST_SLOPE * typical
    )
    return least


def shortest_move(rises: Array, response: Array, least: Array) -> Array:
    """The shortest v with rises + response @ v >= least, by Lawson and Hanson's reduction to NNLS."""
    from scipy.optimize import nnls  # slow to import, and most clusters never get here

    size = np.linalg.norm(response, axis=1) + 1e-300
    system = np.vstack([response.T / size, SLACK * np.eye(size.size), (least - rises) / size])
    target = np.zeros(system.shape[0])
    target[-1] = 1
    reach = max(system[-1].max(), 1.0)
    system[-1] /= reach
    residual = system @ nnls(system, target, maxiter=50 * size.size)[0] - target
    move: Array = reach * residual[: response.shape[1]] / max(-residual[-1], 1e-300)
    return move


def made_rising(x: Array, mean: Array, root: Array, anchors: Indices) -> Array:
    """One curve on a grid, constrained to rise between `anchors`, and then within each gap.

    Nothing was measured inside a gap, so a dip there is mended locally and not paid for by the readings.
    """
    least = least_rises(x[anchors], mean[anchors], root[anchors])
    if (np.diff(mean[anchors]) < least).any():
        mean = mean + root @ shortest_move(np.diff(mean[anchors]), np.diff(root[anchors], axis=0), least)
    chords = np.interp(x, x[anchors], mean[anchors])
    with np.errstate(divide="ignore", invalid="ignore"):
        flattest = np.minimum.reduceat(np.nan_to_num(np.diff(mean) / np.diff(chords)), anchors[:-1])
    flattest = np.minimum(flattest, LEAST_SHARE_OF_CHORD)
    blend = np.repeat((LEAST_SHARE_OF_CHORD - flattest) / (1 - flattest), np.diff(anchors))
    mended: Array = mean + np.append(blend, 0) * (chords - mean)
    return mended
