"""A growth curve that is small enough to keep, and its fastest rate."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..model.problem import Array

STEP_HOURS = 2 / 60  # well under the time between a turbidostat's dilutions
_WINDOW_HOURS = (1, 4, 16)  # a slow culture needs a long one to rise above the noise
_FEWEST_STEPS = 4
_JUMP = 4  # standard deviations
_SD_PER_MAD = 1.4826


def thinned(rows: Array, step: float = STEP_HOURS) -> Array:
    """Each column's median in each step of time. The first column is the hour, and none may hold NaN."""
    ordered = np.sort(rows[:, 0] // step + 1j * rows.T)  # complex numbers sort by step, and then by value
    _, starts, counts = np.unique(ordered[0].real, return_index=True, return_counts=True)
    return np.asarray(ordered[:, starts + (counts - 1) // 2] + ordered[:, starts + counts // 2]).imag.T / 2


def fastest_rate(hours: Array, od: Array) -> float | None:
    """The steepest slope of ln OD, per hour, over a window. None if no rise stands out from the noise.

    A step unlike the others in its window is left out: a dilution, a bubble or a change of calibration.
    """
    waits, rises = np.diff(hours[od > 0]), np.diff(np.log(od[od > 0]))
    surest, fastest = 0.0, None
    for length in _WINDOW_HOURS if waits.size >= _FEWEST_STEPS else ():
        size = int(np.clip(round(length / np.median(waits)), _FEWEST_STEPS, waits.size))
        wait, rise = (sliding_window_view(each, size)[:: max(size // 8, 1)] for each in (waits, rises))
        surprise = abs(rise - wait * np.median(rise / wait, axis=1, keepdims=True))
        noise = _SD_PER_MAD * np.median(surprise, axis=1)
        noise = np.maximum(noise, np.median(noise))  # among many windows, some are quiet by chance
        is_kept = surprise <= _JUMP * noise[:, None] + 1e-12
        span = (wait * is_kept).sum(axis=1)
        rates = (rise * is_kept).sum(axis=1) / span
        # Within an unbroken run of steps the noise cancels, but for that of its two ends.
        at_least = rates - _JUMP * noise * np.sqrt(1 + (~is_kept).sum(axis=1)) / span
        if at_least.max() > surest:
            surest, fastest = at_least.max(), float(rates[at_least.argmax()])
    return fastest
