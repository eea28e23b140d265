"""A_i itself: how it is read off a unit's effects, what its history says of it, and its penalty λ_A."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..history import Series, follow
from .learning import Solution
from .problem import Array, Indices
from .solver import squares
from .table import ReadingTable
from .terms import ABOVE_BLANK, OPERATOR
from .unknowns import Rows, Shared

UNKNOWN = 1e6  # the variance of a scale that nothing has measured
LEAST_SCALE = 0.02  # for taking logarithms
LEAST_ELASTICITY = 0.3
EARLIER_SD = 0.3  # an earlier calibration tells the shape, but its scale speaks only through the history


class Scales(Struct, frozen=True, kw_only=True):
    """Of each row, relative to the shared curve."""

    fitted: Array  # A_i
    own: Array  # from the row's readings alone, the operator's error included
    variance: Array  # of `own`, from the readings' noise
    rounding: Array  # the relative variance that the rounding of doses adds
    gauge: Array  # a typical unit's A_i - 1 is this times its effects

    @property
    def elasticity(self) -> float:
        """The change in scale per change in the operator's stock. A saturating signal moves less."""
        slope = float(self.gauge[OPERATOR])
        return float(np.copysign(max(abs(slope), LEAST_ELASTICITY), slope))

    def series(self, unit: Indices, days: Array) -> Series:
        level = np.maximum(self.own, LEAST_SCALE)
        # A dead sensor's scale is near zero, where a small error would be a huge one in log terms.
        variance = self.variance / np.where(self.own > LEAST_SCALE, level, 1) ** 2 + self.rounding
        return Series(np.unique(unit, return_inverse=True)[1], days, np.log(level), variance)


def scales_of(solution: Solution) -> Scales:
    shared, rows, step = solution.shared, solution.rows, solution.sweep.step
    frame, gauges, typical = shared.frame, shared.gauges(rows), shared.gauge[1]
    loadings = (gauges[:, None] @ step.roots)[:, 0]
    before, after = squares(loadings), np.einsum("rt,rts,rs->r", loadings, step.covariance, loadings)
    known = before - after > before / UNKNOWN
    unshrink = before / np.where(known, before - after, np.inf)
    own = gauges[:, OPERATOR] * rows.operator_mean + unshrink * (loadings * solution.sweep.effects).sum(
        axis=1
    )
    fitted, variance = (gauges * rows.effects)[:, 1:].sum(axis=1), np.where(known, after * unshrink, UNKNOWN)
    rounding = _rounding_variance(solution.table) if frame.form == "proportional" else np.zeros(own.size)
    if frame.is_wide_log:
        fitted, own = np.expm1(fitted), np.expm1(own.clip(-9, 9))
        variance = variance * (1 + own) ** 2
    return Scales(fitted=1 + fitted, own=1 + own, variance=variance, rounding=rounding, gauge=typical)


def with_histories(rows: Rows, series: Series, scales: Scales, stated: Array) -> tuple[Rows, float]:
    """How far each unit's last calibration is off its history becomes the prior on its operator's error."""
    elasticity, last = scales.elasticity, series.last
    histories = follow(series, stated * abs(elasticity))
    mean, sd = np.zeros(series.unit.size), np.full(series.unit.size, EARLIER_SD)
    noise, noisiness = (series.variance - scales.rounding)[last], rows.noisiness.copy()
    mean[last] = np.expm1(series.value[last] - histories.level) / elasticity
    sd[last] = np.sqrt(np.maximum(histories.variance - noise, 0)) / abs(elasticity)
    if scales.gauge.size == ABOVE_BLANK:  # the scale is all there is, and the history may know it best
        noisiness[last] *= np.minimum(histories.variance / noise, 1)
    rows = replace(rows, operator_mean=mean, operator_sd=sd, noisiness=noisiness)
    return rows, histories.operator_error / abs(elasticity)


def spread_of(shared: Shared, scales: Scales) -> float:
    """The standard deviation of the units' true scales."""
    return float(np.linalg.norm(scales.gauge[1:] @ shared.term_root[1:]))


def _rounding_variance(table: ReadingTable) -> Array:
    """Of each pump's rate, relative to it, from rounding that its scatter is too small to have revealed.

    Doses are often weighed to 0.1 g. Repeats of one dose then round alike, and say less than they seem to.
    """
    y = table.y[table.used]
    steps = np.diff(np.unique(y))
    if not 0 < steps.size < y.size - 1 or np.abs((y / steps.min() + 0.5) % 1 - 0.5).max() > 1e-6:
        return np.zeros(len(table.x))
    total, count = (table.count * table.y).sum(axis=1), table.count.sum(axis=1)
    rate = total / (table.count * table.x).sum(axis=1).clip(1e-300)
    scatter = (table.count * (table.y - rate[:, None] * table.x) ** 2).sum(axis=1) / (count - 1).clip(1)
    doses = (table.used & (np.diff(table.x, axis=1, prepend=-1) != 0)).sum(axis=1).clip(1)
    return (
        np.maximum(steps.min() ** 2 / 12 - scatter, 0).mean()
        / doses
        / np.maximum(total / count.clip(1), steps.min()) ** 2
    )
