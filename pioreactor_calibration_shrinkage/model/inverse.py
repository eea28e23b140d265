"""The curve to write: the one whose inverse is the best estimate of x, given a reading.

Where the signal is steep against its uncertainty, that is the expected signal. Where it is flat or dips,
inverting the expected signal would be wild, and this reads the middle of what the reading allows.
"""

import numpy as np

from .problem import BLANK_ALLOWANCE, Array

BEYOND = 0.6 * np.arange(1, 6)  # standard deviations past each end, so that the ends do not repel
HEAVY_TAILS = 2.0  # on the variance: real readings stray further than normal ones
DIP_ODDS = 0.1  # a signal that a dip after the blank gives twice is read on the rise
WILD = 0.09  # the relative doubt in x at which the estimate is trusted as much as the plain inverse
LEAST_SLOPE = 1e-3  # of the mean slope


def best_inverse(x: Array, rank: Array, mean: Array, sd: Array) -> Array:
    """Strictly rising curves on the grid `x`, for rows of a rising `mean` and of a reading's `sd` about it.

    The estimate is the median of x given the reading. Beforehand every `rank` is as likely as any other, and
    low values get some more weight, since an error counts for more there.
    """
    ends, allowance = [0, -1], BLANK_ALLOWANCE * np.ptp(x)
    weight = np.gradient(rank, x) / np.sqrt(np.abs(x) + allowance)
    weight = weight * np.where(x < x[mean.argmin(axis=1), None], DIP_ODDS, 1)
    rise, sd = np.ptp(mean, axis=1, keepdims=True).clip(1e-9) / np.ptp(x), np.sqrt(HEAVY_TAILS) * sd
    slopes = np.maximum(np.diff(mean)[:, ends] / np.diff(x)[ends], rise)
    reach = np.maximum(sd[:, ends], slopes * np.diff(x)[ends] / BEYOND[0])
    widths = reach / slopes
    widths[:, 0] = widths[:, 0].clip(max=3 * (x[1] - x[0]) + allowance / 8)  # little lies below the blank
    wide_x, levels = _extended(np.broadcast_to(x, mean.shape), widths), _extended(np.sort(mean), reach)
    mean, sd, weight = _extended(mean, reach), _extended(sd, 0 * reach), _extended(weight, 0 * reach)

    # The grid cannot resolve less than a step. So blur by one, and take that share off the result.
    blur = sd**2 + np.gradient(mean, axis=1) ** 2
    wild = WILD * (np.abs(wide_x) + allowance) * np.gradient(levels, axis=1) / np.gradient(wide_x, axis=1)
    moves = (_medians(wide_x, weight, mean, blur, levels) - wide_x) * sd**2 / blur / (1 + (wild / sd) ** 4)
    estimate = np.sort(wide_x + moves)
    estimate[:, 0], estimate[:, -1] = np.minimum(estimate[:, 0], x[0]), np.maximum(estimate[:, -1], x[-1])
    curves = np.array([np.interp(x, *pair) for pair in zip(estimate, levels, strict=True)])
    least = LEAST_SLOPE * rise * (x - x[0])
    return np.maximum.accumulate(curves - least, axis=1) + least


def _medians(x: Array, weight: Array, mean: Array, variance: Array, levels: Array) -> Array:
    """The weighted median of x, given that a reading came out at each of `levels`."""
    steps = np.gradient(x, axis=1)
    misses = (levels[..., None] - mean[:, None]) ** 2 / (-2 * variance[:, None])
    density = np.exp(misses.clip(-60).astype(np.float32)) * (weight * steps / np.sqrt(variance))[:, None]
    below = np.cumsum(density, axis=2)
    half = below[..., -1:] / 2
    row, level, cell = *np.indices(mean.shape), (below >= half).argmax(axis=2)
    edges = x + np.diff(x, append=x[:, -1:] + steps[:, -1:]) / 2
    return (
        edges[row, cell]
        - steps[row, cell] * (below[row, level, cell] - half[..., 0]) / density[row, level, cell]
    )


def _extended(rows: Array, reach: Array) -> Array:
    return np.hstack([rows[:, :1] - reach[:, :1] * BEYOND[::-1], rows, rows[:, -1:] + reach[:, 1:] * BEYOND])
