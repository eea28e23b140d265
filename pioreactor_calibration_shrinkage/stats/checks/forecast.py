"""Whether history helps: predict each unit's last calibration from its earlier ones.

Held-out standards cannot show this, since they share whatever error their whole calibration has.
"""

import numpy as np

from ..changes.history import Series, follow
from ..fitting.group import Group
from ..fitting.scales import Scales, shrinkage_for
from ..problem import Settings
from .fitted_units import stated_error
from .scores import Contest, contest

FEWEST_UNITS = 2  # with repeats, for a standard error


def forecast(group: Group, settings: Settings) -> Contest | None:
    """The calibration before against the pooled history, in scale. None without repeats."""
    series = group.series
    repeated = np.flatnonzero(series.counts > 1)
    if repeated.size < FEWEST_UNITS:
        return None
    rows = np.delete(np.arange(series.unit.size), series.last[repeated])
    past = Series(series.unit[rows], series.days[rows], series.value[rows], series.variance[rows])
    histories = follow(past, stated_error(group, settings))
    known = Scales(np.exp(histories.level), histories.variance * np.exp(2 * histories.level))
    pooled = shrinkage_for(known, None if settings.lambda_a is None else group.shrinkage.lambda_a)
    own, seen = np.exp(past.value[past.last]), np.exp(series.value[series.last])
    return contest(
        repeated, (own / seen - 1)[repeated], (pooled.applied_to(known).value / seen - 1)[repeated]
    )
