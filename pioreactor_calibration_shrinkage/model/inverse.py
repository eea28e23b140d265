"""The curve to write: the one whose inverse is the best estimate of x, given a reading.

Where the signal is steep against its uncertainty, that is the expected signal. Where it is flat or dips,
inverting the expected signal would be wild, and this reads the middle of what the reading allows.
"""

import numpy as np

from .problem import BLANK_ALLOWANCE, Array

BEYOND = np.array([1.0, 2.0, 3.0, 4.0])  # grid steps past each end, so that the ends do not repel
LEAST_SLOPE = 1e-3  # of the mean slope


def best_inverse(x: Array, rank: Array, mean: Array, sd: Array) -> Array:
    """Strictly rising curves on the grid `x`, for rows of a rising `mean`. Any `rank` is as likely.

    The estimate is the median of x given the reading, weighted so that it is relative errors that count.
    """
    pad = BEYOND.size
    weight = np.gradient(rank) / (np.abs(x) + BLANK_ALLOWANCE * np.ptp(x))
    weight, sd = np.pad(weight, pad, "edge"), np.pad(sd, ((0, 0), (pad, pad)), "edge")
    wide_x, mean = _extended(x[None])[0], _extended(mean)
    # The grid cannot resolve less than a step. So blur by one, and take that share off the result.
    blur = sd**2 + np.gradient(mean, axis=1) ** 2
    levels = np.sort(mean, axis=1)
    levels[:, :pad] = np.minimum(levels[:, :pad], levels[:, pad, None] - BEYOND[::-1] * sd[:, :1] / 2)
    levels[:, -pad:] = np.maximum(levels[:, -pad:], levels[:, -pad - 1, None] + BEYOND * sd[:, -1:] / 2)
    density = (levels[..., None] - mean[:, None]).astype(np.float32) ** 2
    density *= (-0.5 / blur[:, None]).astype(np.float32)
    density = np.exp(density.clip(-60)) * (weight / np.sqrt(blur))[:, None].astype(np.float32)
    below = np.cumsum(density, axis=2)
    half = below[..., -1:] / 2
    cell = (below < half).sum(axis=2, keepdims=True)
    past = (np.take_along_axis(below, cell, 2) - half) / np.take_along_axis(density, cell, 2)
    median = np.interp((cell + 0.5 - past)[..., 0], np.arange(wide_x.size), wide_x)
    estimate = wide_x + (median - wide_x) * sd**2 / blur
    estimate[:, 0], estimate[:, -1] = np.minimum(estimate[:, 0], x[0]), np.maximum(estimate[:, -1], x[-1])
    curves = np.array([np.interp(x, *pair) for pair in zip(np.sort(estimate, axis=1), levels, strict=True)])
    least = LEAST_SLOPE * np.ptp(curves, axis=1, keepdims=True) * (x - x[0]) / np.ptp(x)
    return np.maximum.accumulate(curves - least, axis=1) + least


def _extended(rows: Array) -> Array:
    """Straight on at both ends, and never back."""
    first, last = np.diff(rows[:, :2]).clip(0), np.diff(rows[:, -2:]).clip(0)
    return np.hstack([rows[:, :1] - first * BEYOND[::-1], rows, rows[:, -1:] + last * BEYOND])
