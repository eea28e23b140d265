"""The ways in which a unit may differ from the cluster, and a reading from its unit.

In y_ij = A_i p(x_ij) + B_i + g_i(x_ij) + e_ij, each of A_i - 1, B_i and g_i is a sum of the unit's `effects`
times its terms, and e_ij has the variance of the noise terms together.
"""

import numpy as np

from .frame import Frame
from .problem import Array, Form, Mask, Settings

# Every source of variance, with the median of the prior on its standard deviation.
PRIOR_MEDIANS = {
    "operator": 1.0,  # of a whole calibration. Its size is stated or comes from the history
    # A unit's curve may turn about zero, about the blank, or about the top, where saturated sensors agree.
    **dict.fromkeys(("scale", "scale_above_blank", "scale_below_top"), 0.07),
    "offset": 0.005,
    "stretch": 0.04,  # of x: a longer light path
    "shift": 0.003,  # of x: a stirrer that stalls later
    "bend": 0.007,  # smooth departures that leave both ends alone
    "floor": 0.002,
    "pipetting": 0.02,
    "flicker": 0.008,  # noise in proportion to the signal
    "reflections": 0.002,  # off the vial's wall, until there are cells enough to hide it
    "vials": 0.02,  # the relative error of a standard, which all units that read it share
}
SOURCES = tuple(PRIOR_MEDIANS)
PRIOR_LOG_VARIANCE = 2 * np.log(list(PRIOR_MEDIANS.values()))
PRIOR_SD = 3.0  # of a log variance: a standard deviation may well be 4.5 times its median, or as far below
OPERATOR, SCALE, ABOVE_BLANK, BELOW_TOP, OFFSET, STRETCH, SHIFT, BEND = range(8)
FLOOR, PIPETTING, FLICKER, REFLECTIONS, VIALS = range(8, 13)
NOISE = slice(FLOOR, VIALS)

BEND_WAVES = np.arange(1.0, 5.0)  # half-periods of sines
BEND_SD = BEND_WAVES**-2
SOURCE_OF_TERM = np.minimum(np.arange(BEND + BEND_WAVES.size), BEND)
REFLECTIONS_FADE = 5.0  # at the top standard, exp(-5) of them is left
DARK_PER_DIMMEST = 10.0  # in logs, offsets are relative to the rise, or to this many of the dimmest signal
LEAST_GAIN = 0.05


def sources_for(form: Form, settings: Settings) -> Mask:
    """The sources of variance that are let in. The rest are pinned to zero."""
    let_in = np.zeros(len(SOURCES), dtype=bool)
    let_in[[OPERATOR, SCALE, FLOOR, PIPETTING, FLICKER]] = True
    if settings.model == "auto" and form != "proportional":
        let_in[:FLOOR], let_in[REFLECTIONS] = True, form == "blanked"
        let_in[VIALS] = form == "blanked" and settings.degree is None
    return let_in


def bends_at(frame: Frame, x: Array) -> Array:
    """Sines in the standards' rank, per unit of rank: times a signal, they follow its size on any spacing."""
    return BEND_SD * BEND_WAVES * np.pi * np.sinc(frame.rank(x)[..., None] * BEND_WAVES)


def terms_at(
    frame: Frame, x: Array, value: Array, slope: Array, bends: Array, gain: Array
) -> tuple[Array, Array]:
    """The unit terms and the noise terms, each along a new last axis. `gain` is a column.

    The core model has no `bends` and no reflections, and the first two unit terms alone.
    """
    rise, slope = value - frame.blank, gain * slope
    # How the fitted signal moves when the real one is multiplied, and when it is added to.
    whole, dark = value, np.ones(1)
    if frame.log_from is not None:
        dimness = np.exp((frame.y_unit * ((frame.y_unit < 0) - value)).clip(max=1))  # 1 at the dim end
        whole = (1 - dimness * min(frame.lift / frame.log_from, 1) * (frame.y_unit > 0)) / frame.y_unit
        dark = dimness * max(np.expm1(frame.y_unit), DARK_PER_DIMMEST) / frame.y_unit
    noise = np.zeros((*slope.shape, VIALS - FLOOR))
    noise[..., 0], noise[..., 1], noise[..., 2] = dark, slope * x, whole * (1 if frame.log_from else gain)
    terms = np.empty((*slope.shape, BEND + bends.shape[-1] if bends.size else ABOVE_BLANK))
    # A mismeasured stock stretches x, and leaves the blank alone.
    terms[..., OPERATOR], terms[..., SCALE] = gain * whole if frame.form == "free" else slope * x, whole
    if bends.size:
        noise[..., 3] = frame.relative * np.exp(-REFLECTIONS_FADE * frame.rank(x))
        terms[..., ABOVE_BLANK], terms[..., BELOW_TOP] = (
            _pivoting(frame) * rise,
            _pivoting(frame) * (rise - 1),
        )
        terms[..., OFFSET], terms[..., STRETCH] = dark, slope * x
        terms[..., SHIFT] = slope * np.sqrt(
            np.log1p(frame.spacing) / frame.spacing
        )  # less on crowded standards
        terms[..., BEND:] = (
            bends * (frame.relative * gain * (np.abs(rise) + frame.position(x)) / 2)[..., None]
        )
    return terms, noise**2


def multiples_of_p(frame: Frame, effects: Array) -> Array:
    """As a column. In logs, the scale of the whole signal is no multiple but an offset."""
    return 1 + _pivoting(frame) * effects[:, SCALE + (frame.log_from is not None) : OFFSET].sum(
        axis=1, keepdims=True
    )


def _pivoting(frame: Frame) -> float:
    """In logs, a scale about one end is a power. Scattered light varies less in that than absorbed."""
    return frame.relative / (2 if frame.log_from and frame.y_unit > 0 else 1)
