"""The evidence that is cheap enough for every run, and what the fuller checks start from."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from ..stats.arrays import Array
from ..stats.changes.drift import Drift, find_drift
from ..stats.checks.fitted_units import Believed, believed, stated_error
from ..stats.checks.forecast import forecast
from ..stats.checks.held_out import Trials, own_misses, pooled_misses, trials_for
from ..stats.checks.lambda_path import LambdaPath, Probes, lambda_path, probes_of
from ..stats.checks.scores import Contest, contest
from ..stats.checks.use import Use, grid_of, use_of
from ..stats.problem import Readings, Settings
from .results import PoolResult

MOST_UNITS_AT_A_GLANCE = 200  # an even sample of these gives the same mean error as thousands


class Subject(Struct, frozen=True, dict=True):
    """A fitted pool, about to be checked."""

    result: PoolResult
    settings: Settings
    reads_x: bool

    @property
    def readings(self) -> Readings:
        return self.result.gathered.readings

    @cached_property
    def use(self) -> Use:
        return use_of(self.result.fit.whole, self.reads_x)

    @cached_property
    def data(self) -> Believed:
        return believed(self.readings, self.result.fit)

    @cached_property
    def probes(self) -> Probes:
        return probes_of(self.result.fit, self.data.units, self.use)

    @property
    def grid(self) -> Array:
        return grid_of(self.result.fit.whole)

    def name(self, unit: int) -> str:
        return self.result.pool.members[unit].unit

    def own_misses(self, trials: Trials) -> Array:
        return own_misses(self.data, trials, self.use, self.grid)

    def pooled_misses(self, trials: Trials) -> Array:
        """A λ_A that the user set is put to the test with the rest."""
        lambdas = (
            None if self.settings.lambda_a is None else np.array([self.result.fit.whole.shrinkage.lambda_a])
        )
        return pooled_misses(self.result.fit, trials, self.use, lambdas)[0]


class Glance(Struct, frozen=True, kw_only=True):
    standards: Contest | None  # None where no unit has a standard to spare
    history: Contest | None  # None without repeats
    path: LambdaPath
    tolerance: float
    drift: Drift  # its units are those of the whole group


def glance(subject: Subject) -> Glance:
    fit, trials = subject.result.fit, trials_for(subject.data, MOST_UNITS_AT_A_GLANCE)
    standards = None
    if trials.x.size:
        standards = contest(trials.unit, subject.own_misses(trials), subject.pooled_misses(trials))
    return Glance(
        standards=standards,
        history=forecast(fit.whole, subject.settings),
        path=lambda_path(fit, subject.probes, subject.use),
        tolerance=subject.probes.tolerance,
        drift=find_drift(fit.whole.series, stated_error(fit.whole, subject.settings)),
    )
