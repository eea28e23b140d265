"""The model: y_ij = A_i p(x_ij) + B_i + g_i(x_ij) + e_ij.

In code, p is `SharedCurve`. A_i - 1, B_i and g_i are sums of a unit's `effects`, each times one of the
`unit_terms`, and e_ij has the variance of the `noise_terms` together. x and y arrive scaled, so that the top
standard and the cluster's rise are both about 1.
"""

from functools import cached_property

import numpy as np
from msgspec import Struct

from ..arrays import Array, Mask
from ..problem import Form, Settings
from .basis import Basis, Design

# Every source of variance, with the median of the prior on its standard deviation.
PRIOR_MEDIANS = {
    "scale": 0.06,  # of the whole signal
    "scale_above_blank": 0.08,
    "scale_below_top": 0.01,  # sensors that differ at the blank and agree once saturated
    "offset": 0.005,
    "stretch": 0.02,  # of x: a longer light path
    "shift": 0.003,  # of x: a stirrer that stalls later
    "smooth": 0.004,  # relative errors in x that change slowly along the curve
    "wavy": 0.0012,
    "tilt": 0.008,  # of the signal, which unlike the two above does not vanish where the curve is flat
    "noise_floor": 0.002,
    "noise_pipetting": 0.02,
    "noise_signal": 0.003,
    "standards": 0.003,  # an error in one standard, which all units that read it share
}
SOURCES = tuple(PRIOR_MEDIANS)
PRIOR_LOG_VARIANCE = 2 * np.log(list(PRIOR_MEDIANS.values()))
SCALE, OFFSET, PIPETTING, STANDARDS = map(SOURCES.index, ("scale", "offset", "noise_pipetting", "standards"))
SCALE_TERMS = slice(0, 3)
FLOOR = SOURCES.index("noise_floor")
NOISE = slice(FLOOR, STANDARDS)

WAVES = np.arange(1, 7)  # half-periods of the cosines that make up a unit's smooth departure
SMOOTH_WAVES = 2
WAVE_SD = np.where(WAVES <= SMOOTH_WAVES, WAVES**-1.5, (WAVES / (SMOOTH_WAVES + 1)) ** -1.0)
TILTS = np.arange(4) + 0.5  # half-periods of sines, which start at the blank and may end anywhere
TILT_SD = (2 * TILTS) ** -1.5
SOURCE_OF_TERM = np.concatenate([np.arange(6), 6 + (WAVES > SMOOTH_WAVES), np.full(TILTS.size, 8)])

COUPLED_TERMS = [6, 7, 12, 13]  # the two slowest waves and tilts, which may go with a unit's scale

OFFSET_PER_BASELINE = 25  # a signal that sits far from zero is expected to differ more in its offset

# Errors in x count relative to x plus this share of the range, so that the blank has a finite one.
BLANK_ALLOWANCE = 0.05


def sources_for(form: Form, settings: Settings) -> Mask:
    """The sources of variance that are let in. The rest are pinned to zero."""
    let_in = np.zeros(len(SOURCES), dtype=bool)
    let_in[NOISE] = let_in[SCALE] = True
    if settings.model == "auto" and form != "proportional":
        let_in[:STANDARDS] = True
        let_in[STANDARDS] = form == "blanked" and settings.degree is None
    return let_in


class Profile(Struct, frozen=True):
    """The shared curve at some x."""

    design: Design
    value: Array
    slope: Array  # of the polynomial alone
    columns: Array  # `value` is these times the coefficients
    coupling: Array


class SharedCurve(Struct, frozen=True, dict=True):
    basis: Basis
    coefficients: Array  # the polynomial's, then one per standard
    leverage: Array  # how far an error of 100% in each standard would move the signal
    coupling: Array  # how much of each of COUPLED_TERMS comes with one unit of scale

    def at(self, x: Array) -> Profile:
        return self.on(self.basis.at(x))

    def on(self, design: Design) -> Profile:
        columns = design.columns(self.leverage)
        slope = design.slopes @ self.coefficients[: self.basis.prior_sd.size]
        return Profile(design, columns @ self.coefficients, slope, columns, self.coupling)

    @cached_property
    def ends(self) -> Profile:
        return self.at(np.array([self.basis.low, self.basis.high]))


def term_count(variances: Array) -> int:
    """The core model carries the first term alone, which makes it several times quicker."""
    return SOURCE_OF_TERM.size if variances[SOURCE_OF_TERM[1:]].any() else 1


def unit_terms(shared: Profile, ends: Profile, gain: Array, count: int) -> Array:
    """The ways in which a unit may differ from the cluster: (rows, points, terms)."""
    blank, top = ends.value
    terms = np.empty((gain.size, shared.value.shape[-1], count))
    terms[..., 0] = shared.value
    if count == 1:
        return terms
    terms[..., 1] = shared.value - blank
    terms[..., 2] = shared.value - top
    terms[..., 3] = np.hypot(1, OFFSET_PER_BASELINE * min(abs(blank), abs(top)))
    terms[..., 5] = gain[:, None] * shared.slope
    terms[..., 4] = terms[..., 5] * shared.design.x
    envelope = terms[..., 4] + BLANK_ALLOWANCE * terms[..., 5]
    angle = np.pi * shared.design.warped[..., None]
    terms[..., 6 : -TILTS.size] = envelope[..., None] * (WAVE_SD * np.cos(angle * WAVES))
    terms[..., -TILTS.size :] = TILT_SD * np.sin(angle * TILTS)
    terms[..., SCALE_TERMS] += (terms[..., COUPLED_TERMS] @ shared.coupling)[..., None]
    return terms


def noise_terms(shared: Profile, gain: Array) -> Array:
    """What each source of noise multiplies its variance by: (rows, points, sources)."""
    terms = np.ones((gain.size, shared.value.shape[-1], 3))
    terms[..., 1] = (gain[:, None] * shared.design.x * shared.slope) ** 2
    terms[..., 2] = (gain[:, None] * shared.value) ** 2
    return terms


def response_to_shared(columns: Array, end_columns: Array, effects: Array) -> Array:
    """How each row's curve moves with the shared coefficients, given its scale: (rows, points, columns)."""
    scale = 1 + effects[:, SCALE_TERMS].sum(axis=1)
    pivoted = effects[:, 1 : SCALE_TERMS.stop]
    return scale[:, None, None] * columns - (pivoted @ end_columns[: pivoted.shape[1]])[:, None, :]
