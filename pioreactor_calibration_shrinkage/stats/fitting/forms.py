"""The forms that the shared curve may take: a warp of x, and how fast the coefficients die away."""

import numpy as np
from msgspec import Struct

from ..arrays import Array
from .basis import Warp

HIGHEST_PLAIN_DEGREE = 5
UNPENALISED = 1e3  # a prior standard deviation that no curve of size 1 notices
LINE_SD = 10.0  # of the constant and the straight line; a signal may sit far above zero
FLEXIBLE_DEGREE = 10
BENDS = (0.004, 0.015, 0.05, 0.15)  # the size of the quadratic coefficient
DECAYS = (0.12, 0.25, 0.45, 0.7)  # of each later coefficient, relative to the one before
STEEPEST_START = 2.5  # a warp's slope at the blank, over its mean slope up to the first standard
ROUGHNESS_COST = 1.5  # log odds against each slower decay: real sensors are smooth
# Any warp can be bent back through a few straight points, and be wrong between them. With so few, leaving x
# alone gets these log odds, which make it as likely as all the warps together.
FEW_STANDARDS = 4
UNWARPED_ADVANTAGE = 2.5


class Forms(Struct, frozen=True):
    """The candidates: every warp with every row of prior standard deviations."""

    warps: tuple[Warp, ...]
    prior_sds: Array
    row_log_prior: Array
    unwarped_advantage: float = 0.0

    @property
    def log_prior(self) -> Array:
        """(warps, rows)."""
        unwarped = np.array([not warp.strength for warp in self.warps])
        return self.row_log_prior + self.unwarped_advantage * unwarped[:, None]

    def resolved_by(self, standards: Array) -> "Forms":
        """Without the warps that do most of their bending before the first standard, where nobody looked."""
        ends = (standards[:2] - standards[0]) / np.ptp(standards)
        steepness = [rate[0] * ends[1] / warped[1] for warped, rate in (warp(ends) for warp in self.warps)]
        warps = tuple(w for w, ratio in zip(self.warps, steepness, strict=True) if ratio < STEEPEST_START)
        advantage = UNWARPED_ADVANTAGE if standards.size <= FEW_STANDARDS else 0.0
        return Forms(warps, self.prior_sds, self.row_log_prior, advantage)


def _dying_away(bend: float, decay: float) -> Array:
    return np.r_[LINE_SD, 1.0, bend * decay ** np.arange(FLEXIBLE_DEGREE - 1)]


# The logarithms suit log-spaced standards and hyperbolic saturation; the exponentials, Beer-Lambert's law;
# the shoulders, a sensor that is straight until it nears saturation.
FLEXIBLE = Forms(
    (
        Warp(),
        *(Warp("log", strength) for strength in (2, 6, 20, 70, 300)),
        *(Warp("shoulder", strength) for strength in (1.0, 1.7)),
        *(Warp("saturating", strength) for strength in (0.7, 1.4, 2.5, 4.5, 8, 15)),
    ),
    np.array([_dying_away(bend, decay) for decay in DECAYS for bend in BENDS]),
    -ROUGHNESS_COST * np.repeat(np.arange(len(DECAYS)), len(BENDS)),
)
PLAIN = Forms(
    (Warp(),),
    np.tri(HIGHEST_PLAIN_DEGREE + 1)[1:] * np.r_[LINE_SD, 1, np.full(HIGHEST_PLAIN_DEGREE - 1, 0.1)],
    np.zeros(HIGHEST_PLAIN_DEGREE),
)
# Two standards say nothing of the bend, so the curve stays straight and its interval wide.
UNBENT = Forms((Warp(),), _dying_away(BENDS[-1], DECAYS[1])[None], np.zeros(1))
# To start from. Neither can bend to a lone blunder.
STIFF_SD = _dying_away(BENDS[-1], DECAYS[1])
CUBIC_SD = PLAIN.prior_sds[2, :4]
