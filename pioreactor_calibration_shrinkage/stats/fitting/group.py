"""A fitted group of like units, and the curve that it gives to a member or to a newcomer."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Array, Indices
from ..changes.history import Series, follow
from ..problem import Form, Settings, Unfittable
from ..table import Table
from .cohort import Cohort
from .curve import FittedCurve
from .grid import Grid, grid_for
from .monotone import made_rising, shortest_move
from .posterior import Belief, as_newcomers, posterior_of
from .rounding import hidden_variance
from .scales import UNKNOWN, Gauge, Scales, Shrinkage, gauge_for, shrinkage_for
from .solver import LARGEST_LAMBDA, Solution

CLEAR_FALL = 3.0  # in standard deviations of one reading: the unit turns over before the others
LEAST_PLAIN_SLOPE = 0.02  # of the mean slope, for a plain polynomial
UNBOUNDED_REACH = 0.5  # of the range, on each side: the host inverts all but OD outside its range too
ROWS_AT_ONCE = 200  # bounds the memory for beliefs on the grid
LEAST_SCALE = 0.02  # for taking logarithms
# As Student's t widens a normal interval, but for a dozen variances. Set on simulated clusters of all sizes.
LEAST_WIDENING = 1.05
WIDENING_PER_FREEDOM = 3.5
PRIOR_FREEDOM = 4.0  # what the priors on the variances are worth


class UnitFit(Struct, frozen=True, kw_only=True):
    curve: FittedCurve
    scale: float  # relative to the group's average unit
    own_scale: float | None  # from the last calibration alone; None without readings
    shrunk: float  # the share of the way to the group's average that the scale was moved
    strain: float  # the chi-square that being monotone cost at the unit's own readings


class Group(Struct, frozen=True, kw_only=True):
    cohort: Cohort
    rows: Indices  # the calibration that each of the cohort's rows is
    units: Indices
    last: Indices  # each unit's last row
    grid: Grid
    gauge: Gauge
    own: Scales  # every row's, from its readings alone
    series: Series  # the same in log terms; `series.unit` indexes `units`
    standing: Scales  # each unit's scale from all its own calibrations, before it is shrunk
    shrinkage: Shrinkage
    scale_error: float  # what the operator's error does to a calibration's log scale
    plain: bool  # the core model, whose curves are multiples of one polynomial
    degree: int | None  # of the shared polynomial; None where it was free to bend as the data ask

    @property
    def operator_error(self) -> float:
        return self.scale_error / self.gauge.elasticity

    @property
    def converged(self) -> bool:
        return self.cohort.solution.converged

    @property
    def shared_curve(self) -> Array:
        """The average unit's signal on the grid, in the user's units."""
        return (self.gauge.shared + (self.shrinkage.centre - 1) * self.gauge.rise) * self.cohort.frame.y_unit

    def members(self) -> list[UnitFit]:
        table, solution = self.cohort.table.rows(self.last), self.cohort.solution.for_rows(self.last)
        return self._finish(table, solution, self.standing)

    def newcomers(self, raw: Table) -> list[UnitFit]:
        """Curves for calibrations that took no part in the fit. A row may be empty."""
        table = self.cohort.frame.scaled(raw)
        return self._finish(table, as_newcomers(table, self.cohort.solution), None)

    def _finish(self, table: Table, solution: Solution, standing: Scales | None) -> list[UnitFit]:
        fits, shrinkage = [], self.shrinkage
        for rows in _batches(table):
            part = table.rows(rows)
            belief = posterior_of(part, solution.for_rows(rows)).at(self.grid.x)
            own = self.gauge.own(belief)
            if standing is None:
                known = Scales(own.value, own.variance + (self.scale_error * own.value) ** 2)
            else:
                known = Scales(standing.value[rows], standing.variance[rows])
            scales, shares = shrinkage.applied_to(known), shrinkage.share(known)
            means, roots = self.gauge.rescaled(belief, self.scale_error, shrinkage.true_scales(known), scales)
            for row, (mean, root) in enumerate(zip(means, roots, strict=True)):
                curve, strain = self._curve(mean, root, belief.noise[row], part.x[row, part.used[row]])
                own_scale = float(own.value[row] / shrinkage.centre) if own.variance[row] < UNKNOWN else None
                scale = float(scales.value[row] / shrinkage.centre)
                fits.append(
                    UnitFit(
                        curve=curve,
                        scale=scale,
                        own_scale=own_scale,
                        shrunk=float(shares[row]),
                        strain=strain,
                    )
                )
        return fits

    def _curve(self, mean: Array, root: Array, noise: Array, measured: Array) -> tuple[FittedCurve, float]:
        frame, anchors = self.cohort.frame, self.grid.anchors
        end = int(np.argmax(mean))
        if end < anchors[1] or not (frame.turned or mean[end] - mean[-1] > CLEAR_FALL * noise[-1] ** 0.5):
            end = mean.size - 1
        x, mean, root, noise = (values[: end + 1] for values in (self.grid.x, mean, root, noise))
        rising = mean if self.plain else made_rising(x, mean, root, np.append(anchors[anchors < end], end))
        strain = np.interp(measured[measured <= x[-1]], x, (rising - mean) ** 2 / noise).sum()
        curve = FittedCurve(
            x=x * frame.x_unit,
            y=rising * frame.y_unit,
            sd=np.linalg.norm(root, axis=1) * abs(frame.y_unit) * (self._widening if measured.size else 1),
            noise=np.sqrt(noise) * abs(frame.y_unit),
        )
        return curve, float(strain)

    @property
    def _widening(self) -> float:
        """The variances were estimated, from the readings that the units' scales and offsets left over."""
        freedom = max(int(np.maximum(self.cohort.table.sizes - 2, 0).sum()) - 2, 0)
        return LEAST_WIDENING + WIDENING_PER_FREEDOM / (PRIOR_FREEDOM + freedom)


def group_of(
    cohort: Cohort, rows: Indices, unit: Indices, days: Array, form: Form, settings: Settings
) -> Group:
    """`unit` and `days` describe the cohort's rows."""
    grid, plain = grid_for(cohort), settings.model == "scale" or form == "proportional"
    if plain and form != "proportional":
        cohort = replace(cohort, solution=_with_rising_polynomial(cohort.solution, grid.x, form))
    gauge = gauge_for(cohort.solution, grid.x, form == "blanked")
    own = own_scales(cohort, gauge)
    if not np.isfinite([own.value, own.variance]).all():
        raise Unfittable("the readings follow no curve. Check them and recalibrate")
    if form == "proportional":
        own = Scales(own.value, own.variance + hidden_variance(cohort.table) * own.value**2)
    units, position = np.unique(unit, return_inverse=True)
    level = np.maximum(own.value, LEAST_SCALE)
    series = Series(unit=position, days=days, value=np.log(level), variance=own.variance / level**2)
    histories = follow(series, settings.operator_error and settings.operator_error * gauge.elasticity)
    standing = Scales(np.exp(histories.level), histories.variance * np.exp(2 * histories.level))
    lambda_a = None if settings.lambda_a is None else min(settings.lambda_a, LARGEST_LAMBDA)
    return Group(
        cohort=cohort,
        rows=rows,
        units=units,
        last=np.cumsum(np.bincount(position)) - 1,
        grid=grid,
        gauge=gauge,
        own=own,
        series=series,
        standing=standing,
        shrinkage=shrinkage_for(standing, lambda_a),
        scale_error=histories.operator_error,
        plain=plain,
        degree=max(cohort.solution.shared.basis.prior_sd.size - 1, 1) if plain or settings.degree else None,
    )


def own_scales(cohort: Cohort, gauge: Gauge) -> Scales:
    parts = [gauge.own(beliefs_of(cohort, rows, gauge.x)) for rows in _batches(cohort.table)]
    return Scales(np.concatenate([p.value for p in parts]), np.concatenate([p.variance for p in parts]))


def beliefs_of(cohort: Cohort, rows: Indices, x: Array) -> Belief:
    return posterior_of(cohort.table.rows(rows), cohort.solution.for_rows(rows)).at(x)


def _batches(table: Table) -> list[Indices]:
    rows = np.arange(table.x.shape[0])
    return np.split(rows, rows[ROWS_AT_ONCE::ROWS_AT_ONCE])


def _with_rising_polynomial(solution: Solution, x: Array, form: Form) -> Solution:
    """In the core model every unit has the shape of p, so it is p that has to rise."""
    if form == "free":
        x = np.linspace(x[0] - UNBOUNDED_REACH * np.ptp(x), x[-1] + UNBOUNDED_REACH * np.ptp(x), 2 * x.size)
    slopes = solution.shared.basis.at(x).slopes
    least = np.full(x.size, LEAST_PLAIN_SLOPE / (solution.shared.basis.high - solution.shared.basis.low))
    coefficients, root = solution.shared.coefficients, solution.root_covariance
    if (slopes @ coefficients >= least).all():
        return solution
    moved = coefficients + root @ shortest_move(slopes @ coefficients, slopes @ root, least)
    return replace(solution, shared=replace(solution.shared, coefficients=moved))
