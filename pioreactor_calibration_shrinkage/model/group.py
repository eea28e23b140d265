"""A fitted group of like units, and the curves that it gives to its members and to newcomers."""

from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .belief import Belief, in_users_units, scaled_belief, widening_of
from .curve import FittedCurve
from .inverse import best_inverse
from .learning import Solution, as_newcomers, settle
from .penalties import learnt_mixing
from .problem import Array, Indices, Readings, Settings, Unfittable
from .scales import UNKNOWN, Scales, scales_of, spread_of, with_histories
from .shapes import FEW_STANDARDS
from .suspects import Standard, standards_of
from .table import ReadingTable
from .terms import ABOVE_BLANK, VIALS

DISAGREEMENT = 0.085  # the standard deviation of the vials' errors, from which on they disagree
CLEAR_FALL = 3.0  # in standard deviations of one reading: the unit turns over before the others
UNBOUNDED_REACH = 0.5  # of the range, on each side: the host inverts all but OD outside its range too
LARGEST_LAMBDA = 1e9  # as good as infinite
ROWS_AT_ONCE = 128  # bounds the memory for curves on the grid


class UnitFit(Struct, frozen=True, kw_only=True):
    curve: FittedCurve
    scale: float  # relative to the group's average unit
    own_scale: float | None  # from the last calibration alone; None without readings
    shrunk: float  # the share of the way to the group's average that the scale was moved


class Subgroup(Struct, frozen=True, kw_only=True):
    """The plain facts of one fit."""

    units: tuple[int, ...]
    converged: bool
    degree: int | None  # of the shared polynomial; None where it was free to bend as the data ask
    exact_degree: int | None  # set where every curve is a polynomial in x that is safe to write as one
    warp: str  # of x: "none", "log", "saturating" or "shoulder"
    log_y: bool
    lambda_a: float
    estimated_lambda_a: float  # what the readings would choose
    scale_spread: float  # the standard deviation of the units' true scales
    operator_error: float  # as stated for all units, or as the repeats show
    average: FittedCurve  # of the average unit, with the doubt of one that was never calibrated
    standards: tuple[Standard, ...]
    vial_error: float  # the standard deviation of a shared standard's relative error
    standards_disagree: bool


class Group(Struct, frozen=True, dict=True):
    settings: Settings
    calibrations: Indices  # the one that each of the solution's rows is
    units: Indices
    last: Indices  # each unit's last row
    learnt: Solution  # from the readings alone: what a refit starts from
    unpulled: Solution  # with the histories
    solution: Solution  # and with a stated λ_A
    scales: Scales  # of `learnt`
    operator_error: float
    typical_variance: float  # of a unit's own scale
    lambda_a: float

    @cached_property
    def standards(self) -> tuple[Standard, ...]:
        return standards_of(self.learnt)

    @cached_property
    def facts(self) -> Subgroup:
        shared, settings = self.solution.shared, self.settings
        spread, standards = spread_of(self.unpulled.shared, self.scales), self.standards
        vial_error = float(shared.variances[VIALS] ** 0.5) if standards else 0.0
        return Subgroup(
            units=tuple(self.units.tolist()),
            converged=self.solution.converged,
            degree=shared.shape.degree if self.is_core or settings.degree else None,
            exact_degree=shared.shape.degree if self._exact else None,
            warp=shared.shape.warp.kind,
            log_y=shared.frame.log_from is not None,
            lambda_a=self.lambda_a,
            estimated_lambda_a=self.typical_variance / spread**2,
            scale_spread=spread,
            operator_error=self.operator_error,
            average=self.newcomers(ReadingTable.empty(1))[0].curve,
            standards=standards,
            vial_error=vial_error,
            standards_disagree=vial_error > DISAGREEMENT or sum(each.off for each in standards) > 1,
        )

    def members(self) -> list[UnitFit]:
        return self._fits(self.solution, self.last, self.scales)

    def newcomers(self, raw: ReadingTable) -> list[UnitFit]:
        """Curves for calibrations that took no part in the fit. A row may be empty."""
        solution = self.solved(raw)
        return self._fits(solution, np.arange(len(raw.x)), scales_of(solution))

    def solved(self, raw: ReadingTable) -> Solution:
        return as_newcomers(self.solution, raw, self.operator_error)

    def belief(self, solution: Solution, rows: Indices, x: Array) -> Belief:
        """In the frame's scales. What a stated λ_A moves a member by counts as doubt."""
        belief = scaled_belief(solution, rows, x, widening_of(self.learnt))
        if solution is not self.solution or solution is self.unpulled:
            return belief
        free = scaled_belief(self.unpulled, rows, x, widening_of(self.learnt))
        return replace(belief, root=np.dstack([free.root, belief.mean - free.mean]))

    @property
    def is_core(self) -> bool:
        return len(self.solution.shared.mixing) == ABOVE_BLANK

    @cached_property
    def _exact(self) -> bool:
        shared = self.solution.shared
        if shared.frame.form == "proportional":
            return True
        reach = UNBOUNDED_REACH * (shared.frame.form == "free")
        position = np.linspace(-reach, shared.frame.position(np.array(shared.frame.top)) + reach, 200)
        return self.is_core and bool((shared.curve(shared.frame.low + position)[1] > 0).all())

    def _fits(self, solution: Solution, rows: Indices, own: Scales) -> list[UnitFit]:
        batches = np.split(rows, range(ROWS_AT_ONCE, rows.size, ROWS_AT_ONCE))
        curves = [curve for batch in batches for curve in self._curves(solution, batch)]
        pull = self.lambda_a * _own_variance(solution, own) / self.typical_variance
        fitted, known = scales_of(solution).fitted, own.variance < UNKNOWN / 100
        return [
            UnitFit(
                curve=curve,
                scale=float(fitted[row]),
                own_scale=float(own.own[row]) if known[row] else None,
                shrunk=float(pull[row] / (1 + pull[row])) if known[row] else 1.0,
            )
            for row, curve in zip(rows.tolist(), curves, strict=True)
        ]

    def _curves(self, solution: Solution, rows: Indices) -> list[FittedCurve]:
        frame = solution.shared.frame
        belief = self.belief(solution, rows, frame.grid)
        mean, blur = belief.mean, np.hypot(belief.sd, belief.noise)
        if np.unique(self.learnt.table.x).size <= FEW_STANDARDS:
            # Then the doubt about p is the prior's, and would only bend a line. The unit's own doubt stays.
            blur = np.hypot(
                np.linalg.norm(belief.root[..., : len(solution.shared.mixing)], axis=2), belief.noise
            )
        peaks = mean.argmax(axis=1)
        turned = (mean.max(axis=1) - mean[:, -1] > CLEAR_FALL * blur[:, -1]) & (peaks > frame.grid.size / 4)
        ends = np.where(turned, peaks + 1, frame.grid.size)
        written = mean.copy()
        for end in () if self._exact else np.unique(ends):
            x, alike = frame.grid[:end], ends == end
            written[alike, :end] = best_inverse(x, frame.rank(x), mean[alike, :end], blur[alike, :end])
        real = in_users_units(belief, solution)
        return [
            FittedCurve(
                x=real.x[:end], y=y[:end], mean=mean[:end], sd=sd[:end], noise=noise[:end], vial=vial[:end]
            )
            for end, y, mean, sd, noise, vial in zip(
                ends, frame.signal(written)[0], real.mean, real.sd, real.noise, real.vial, strict=True
            )
        ]


def stated_errors(readings: Readings, settings: Settings) -> Array:
    """Each calibration's operator's error, and NaN where none was stated."""
    own, usual = settings.unit_operator_errors, settings.operator_error
    return np.array([own.get(unit, usual) for unit in readings.unit.tolist()], dtype=float)


def group_of(learnt: Solution, calibrations: Indices, readings: Readings, settings: Settings) -> Group:
    """Bring in what the readings alone do not say: the units' histories, and a stated λ_A."""
    unit, scales = readings.unit[calibrations], scales_of(learnt)
    if not np.isfinite([scales.own, scales.variance]).all():
        raise Unfittable("the readings follow no curve. Check them and recalibrate")
    units, counts = np.unique(unit, return_counts=True)
    last, rows, operator_error = np.cumsum(counts) - 1, learnt.rows, settings.operator_error or 0.0
    rows = replace(rows, operator_sd=np.hypot(rows.operator_sd, np.sqrt(scales.rounding)))
    if units.size < unit.size:
        stated = stated_errors(readings, settings)[calibrations[last]]
        series = scales.series(unit, readings.days[calibrations])
        rows, operator_error = with_histories(rows, series, scales, stated)
    unpulled = settle(learnt, replace(learnt.shared, mixing=learnt_mixing(learnt.sweep)), rows)
    typical = float(1 / np.median(1 / _own_variance(unpulled, scales)[last]))
    solution, lambda_a = unpulled, settings.lambda_a and min(settings.lambda_a, LARGEST_LAMBDA)
    if lambda_a is None:
        lambda_a = typical / spread_of(unpulled.shared, scales) ** 2
    else:
        spread = np.sqrt(typical / max(lambda_a, 1e-12))
        solution = settle(unpulled, replace(unpulled.shared, scale_sd=spread), unpulled.rows)
    return Group(
        settings,
        calibrations,
        units,
        last,
        learnt,
        unpulled,
        solution,
        scales,
        operator_error,
        typical,
        lambda_a,
    )


def _own_variance(solution: Solution, scales: Scales) -> Array:
    return scales.variance + (solution.rows.operator_sd * scales.elasticity) ** 2
