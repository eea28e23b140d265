"""The standards that a new unit, and each fitted one, should measure next."""

import numpy as np
from msgspec import Struct

from ..arrays import Array, Mask
from ..fitting.fit import PoolFit
from ..fitting.group import Group
from ..fitting.posterior import posterior_of
from ..problem import Form
from .design import MOST_VIALS, Plans, plan, unmeasured
from .fitted_units import Believed, batches
from .use import Use, grid_of

DIGITS = 2  # of a standard that nobody has made yet


class Advice(Struct, frozen=True):
    standards: tuple[float, ...]  # in the order to measure them
    errors: tuple[float, ...]  # to expect now, and after each

    @property
    def gain(self) -> float:
        """From one more vial."""
        return self.errors[0] - self.errors[:2][-1]


def advise_newcomer(fit: PoolFit, data: Believed, use: Use) -> Advice:
    """From the standards that the cluster used, since those have been made up before."""
    candidates, is_known = _candidates(fit.whole, data)
    allowed = is_known | (is_known.sum() < MOST_VIALS)
    return _advice(plan(fit.whole, unmeasured(fit.whole, 1), use, candidates, allowed[None]), candidates)[0]


def advise_members(fit: PoolFit, data: Believed, use: Use) -> dict[int, Advice]:
    """Given each unit's chosen calibration."""
    advice: dict[int, Advice] = {}
    for group, which, members in batches(fit, data.units):
        candidates, _ = _candidates(group, data)
        rows, table = group.last[members], data.table.rows(which)
        posterior = posterior_of(group.cohort.table.rows(rows), group.cohort.solution.for_rows(rows))
        readings = (np.isclose(table.x[..., None], candidates, atol=0) & table.used[..., None]).sum(axis=1)
        plans = plan(group, posterior, use, candidates, (readings == 0) | _may_repeat(data.form))
        advice |= zip(data.units[which].tolist(), _advice(plans, candidates), strict=True)
    return dict(sorted(advice.items()))


def _may_repeat(form: Form) -> bool:
    """The fit takes two readings at one OD for the same vial, read twice."""
    return form != "blanked"


def _candidates(group: Group, data: Believed) -> tuple[Array, Mask]:
    """The cluster's standards and a round number in each gap; and which of these are the cluster's."""
    if data.form == "proportional":  # the longest dose tells most, and the usual longest is known to work
        longest = np.max(data.table.x, axis=1, where=data.table.used, initial=0)
        return np.full(MOST_VIALS, _rounded(float(np.median(longest)))), np.ones(MOST_VIALS, dtype=bool)
    known = np.array([float(f"{x:.12g}") for x in grid_of(group)[group.grid.anchors]])
    between = [_rounded(x) for x in ((known[1:] + known[:-1]) / 2).tolist()]
    candidates = np.union1d(known, np.clip(between, known[0], known[-1]))
    return candidates, np.isin(candidates, known)


def _rounded(x: float) -> float:
    return float(f"{x:.{DIGITS}g}")


def _advice(plans: Plans, candidates: Array) -> list[Advice]:
    return [
        Advice(
            tuple(candidates[picks[picks >= 0]].tolist()), tuple(errors[: 1 + (picks >= 0).sum()].tolist())
        )
        for picks, errors in zip(plans.picks, plans.errors, strict=True)
    ]
