"""The ways in which a unit may differ from the cluster, and a reading from its unit.

In y_ij = A_i p(x_ij) + B_i + g_i(x_ij) + e_ij, each of A_i - 1, B_i and g_i is a sum of the unit's `effects`
times the `unit_terms`, and e_ij has the variance of the `noise_terms` together.
"""

import numpy as np
from msgspec import Struct

from .frame import Frame
from .problem import Array, Form, Mask, Settings

# Every source of variance, with the median of the prior on its standard deviation.
PRIOR_MEDIANS = {
    "operator": 1.0,  # of a whole calibration. Its size is stated or comes from the history
    "scale": 0.1,  # of the whole signal
    "scale_above_blank": 0.08,
    "scale_below_top": 0.01,  # sensors that differ at the blank and agree once saturated
    "offset": 0.005,
    "stretch": 0.04,  # of x: a longer light path
    "shift": 0.003,  # of x: a stirrer that stalls later
    "bend": 0.007,  # smooth departures that leave both ends alone
    "floor": 0.002,
    "pipetting": 0.02,
    "flicker": 0.008,  # noise in proportion to the signal
    "vials": 0.01,  # the relative error of a standard, which all units that read it share
}
SOURCES = tuple(PRIOR_MEDIANS)
PRIOR_LOG_VARIANCE = 2 * np.log(list(PRIOR_MEDIANS.values()))
PRIOR_SD = 3.0  # of a log variance: a standard deviation may well be 3.5 times its median, or as far below
OPERATOR, SCALE, ABOVE_BLANK, BELOW_TOP, OFFSET, STRETCH, SHIFT, BEND = range(8)
FLOOR, PIPETTING, FLICKER, VIALS = range(8, 12)
NOISE = slice(FLOOR, VIALS)

BEND_WAVES = np.arange(1.0, 5.0)  # half-periods of sines
BEND_SD = BEND_WAVES**-2
SOURCE_OF_TERM = np.minimum(np.arange(BEND + BEND_WAVES.size), BEND)
OFFSET_PER_BASELINE = 25  # a signal that sits far from zero is expected to differ more in its offset
LEAST_GAIN = 0.05


def sources_for(form: Form, settings: Settings) -> Mask:
    """The sources of variance that are let in. The rest are pinned to zero."""
    let_in = np.zeros(len(SOURCES), dtype=bool)
    let_in[NOISE] = let_in[OPERATOR] = let_in[SCALE] = True
    if settings.model == "auto" and form != "proportional":
        let_in[:VIALS] = True
        let_in[VIALS] = form == "blanked" and settings.degree is None
    return let_in


class Profile(Struct, frozen=True):
    """The shared curve at some x."""

    x: Array
    value: Array
    slope: Array
    blank: float  # its value at the two ends
    top: float


def bends_at(frame: Frame, x: Array) -> Array:
    """Sines in the standards' rank, per unit of rank: times a signal, they follow its size on any spacing."""
    return BEND_SD * BEND_WAVES * np.pi * np.sinc(frame.rank(x)[..., None] * BEND_WAVES)


def unit_terms(frame: Frame, shared: Profile, bends: Array, gain: Array, count: int) -> Array:
    """(rows, points, terms). `gain` is a column. The core model has the first two terms alone."""
    whole, dark = _responses(frame, shared)
    slope = gain * shared.slope
    terms = np.empty((*slope.shape, count))
    # A mismeasured stock stretches x, and leaves the blank alone.
    terms[..., OPERATOR] = gain * whole if frame.form == "free" else slope * shared.x
    terms[..., SCALE] = whole
    if count > ABOVE_BLANK:
        terms[..., ABOVE_BLANK] = shared.value - shared.blank
        terms[..., BELOW_TOP] = shared.value - shared.top
        baseline = min(abs(shared.blank), abs(shared.top))
        terms[..., OFFSET] = dark * np.hypot(1, OFFSET_PER_BASELINE * baseline)
        terms[..., STRETCH] = slope * shared.x
        terms[..., SHIFT] = slope * np.sqrt(
            np.log1p(frame.spacing) / frame.spacing
        )  # less, if the first standards are close
        size = (np.abs(shared.value - shared.blank) + frame.position(shared.x)) / 2
        terms[..., BEND:] = bends * (gain * size)[..., None]
    return terms


def noise_terms(frame: Frame, shared: Profile, gain: Array) -> Array:
    """What each source of noise multiplies its variance by: (rows, points, sources)."""
    whole, dark = _responses(frame, shared)
    slope = gain * shared.slope
    terms = np.empty((*slope.shape, 3))
    terms[..., 0], terms[..., 1] = dark, slope * shared.x
    terms[..., 2] = gain * whole if frame.log_from is None else 5 * whole
    return terms**2


def scale_parts(frame: Frame, effects: Array) -> tuple[Array, Array]:
    """Each row's multiple of p as a column, and the multiples of p's two ends that it takes off."""
    pivots = np.zeros((effects.shape[0], 2)) if effects.shape[1] <= ABOVE_BLANK else effects[:, 2:4]
    return (1 + effects[:, SCALE] * (frame.log_from is None) + pivots.sum(axis=1))[:, None], pivots


def _responses(frame: Frame, shared: Profile) -> tuple[Array | float, Array | float]:
    """How the fitted signal moves when the real one is multiplied, and when it is added to."""
    if frame.log_from is None:
        return shared.value, 1.0
    dimness = np.exp((frame.y_unit * (shared.top - shared.value)).clip(max=1))
    return 1 / frame.y_unit, 10 * dimness / frame.y_unit
