"""What the checks of a fit start from."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from ..pooling.fitted_pool import FittedPool
from ..results import Contest, Score
from ..stats.arrays import Array
from ..stats.checks import scores
from ..stats.checks.fitted_units import Believed, believed
from ..stats.checks.forecast import forecast
from ..stats.checks.held_out import Trials, own_misses, pooled_misses
from ..stats.checks.lambda_path import Probes, probes_of
from ..stats.checks.use import Use, grid_of, use_of

MOST_UNITS_AT_A_GLANCE = 200  # an even sample of these gives the same mean error as thousands
ON_STANDARDS = "on held-out points"
ON_HISTORY = "in predicting each last calibration"


class Subject(Struct, frozen=True, dict=True):
    """A fitted pool, with what several checks need worked out once."""

    fitted: FittedPool

    @cached_property
    def use(self) -> Use:
        return use_of(self.fitted.model.whole, self.fitted.words.reads_x)

    @cached_property
    def data(self) -> Believed:
        return believed(self.fitted.gathered.readings, self.fitted.model)

    @cached_property
    def probes(self) -> Probes:
        return probes_of(self.fitted.model, self.data.units, self.use)

    @property
    def grid(self) -> Array:
        return grid_of(self.fitted.model.whole)

    def own_misses(self, trials: Trials) -> Array:
        return own_misses(self.data, trials, self.use, self.grid)

    def pooled_misses(self, trials: Trials) -> Array:
        """A λ_A that the user set is put to the test with the rest."""
        model = self.fitted.model
        lambdas = (
            None if self.fitted.settings.lambda_a is None else np.array([model.whole.shrinkage.lambda_a])
        )
        return pooled_misses(model, trials, self.use, lambdas)[0]

    def history_contest(self) -> Contest | None:
        found = forecast(self.fitted.model.whole, self.fitted.settings)
        return contest_of(found, ON_HISTORY) if found else None


def score_of(score: scores.Score) -> Score:
    return Score(100 * score.mean, score.standard_error and 100 * score.standard_error)


def contest_of(found: scores.Contest, topic: str) -> Contest:
    return Contest(score_of(found.own), score_of(found.pooled), score_of(found.gain), found.outcome, topic)


def deciding(standards: Contest | None, history: Contest | None) -> Contest | None:
    """Held-out points are blind to what history does, so it speaks where they show no difference."""
    return history if history and (not standards or standards.outcome == "no gain") else standards
