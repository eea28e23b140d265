"""Choosing the standards that tell most about a curve."""

from typing import ClassVar

import numpy as np
from msgspec import Struct

from ..model import Array, PoolFit
from ..pooling.metric import LARGEST_ERROR, MEAN_ABSOLUTE
from .subject import Subject, evenly, probes_on

MOST_VIALS = 3
MOST_CANDIDATES = 24


class NextVials(Struct, frozen=True):
    standards: tuple[float, ...]  # in the order to measure them
    error_percent: tuple[float, ...]  # to expect now, and after each
    measured: int = 0  # how many the unit has

    not_in_json: ClassVar[tuple[str, ...]] = ("measured",)

    @property
    def gain(self) -> float:
        """From one more, in percentage points."""
        return self.error_percent[0] - self.error_percent[:2][-1]


def candidates(subject: Subject) -> tuple[Array, Array]:
    """The cluster's standards; and those with a round number in each gap."""
    standards = [subject.points(rows)[0] for rows in subject.own.values()]
    if (
        subject.metric.form == "proportional"
    ):  # the longest dose tells most, and the usual one is known to work
        doses = np.full(MOST_VIALS, float(f"{np.median([x.max() for x in standards]):.2g}"))
        return doses, doses
    known = np.array(evenly(np.unique(np.concatenate(standards)).tolist(), MOST_CANDIDATES))
    between = [float(f"{x:.2g}") for x in (known[1:] + known[:-1]) / 2]
    return known, np.union1d(known, np.clip(between, known[0], known[-1]))


def plan_for_member(subject: Subject, unit: int, offered: Array) -> NextVials:
    x = subject.points(subject.own[unit])[0]
    if subject.metric.form != "blanked":
        return plan(subject, subject.model, unit, offered, x.size)
    # The fit takes two readings at one OD for the same vial, read twice.
    is_new = ~np.isin(offered, x) & (offered <= subject.model.units[unit].curve.x[-1] * (1 + 1e-9))
    return plan(subject, subject.model, unit, offered[is_new], np.unique(x).size)


def plan(subject: Subject, fit: PoolFit, unit: int | None, offered: Array, measured: int = 0) -> NextVials:
    """Each next standard is the one that leaves the least error, so that a user can stop after any.

    A reading's worth depends on where it is taken and not on what it says, so this needs none.
    """
    curve, count = fit.whole.average if unit is None else fit.units[unit].curve, offered.size
    x = np.append(offered, probes_on(curve.x))
    belief = fit.newcomer_belief([(x[:0], x[:0])], x) if unit is None else fit.belief(unit, x)
    covariance, noise = belief.root[0] @ belief.root[0].T, belief.noise[0] ** 2 + belief.vial[0] ** 2
    weight = subject.metric.per_signal(x, belief.mean[0], belief.slope[0])[count:]
    now = np.maximum(covariance.diagonal()[count:], 1e-300)
    # No further vial takes away what the curve keeps of an error of the whole calibration.
    error, spread = subject.operator_error(unit), fit.whole.scale_spread
    floor = np.minimum((error * x * belief.slope[0])[count:] ** 2 / (1 + (error / spread) ** 2), now)

    def expected(variance: Array) -> Array:
        sd = np.sqrt(floor + (1 - floor / now) * np.maximum(variance, 0))
        return 100 * np.minimum(MEAN_ABSOLUTE * weight * sd, LARGEST_ERROR).mean(axis=-1)

    picks, errors = list[int](), [float(expected(now))]
    for _ in range(min(MOST_VIALS, count)):
        variance = covariance.diagonal()
        total = np.maximum(variance + noise, 1e-300)
        after = expected(variance[count:] - covariance[:count, count:] ** 2 / total[:count, None])
        after[picks] = np.inf
        picks.append(best := int(after.argmin()))
        errors.append(float(after[best]))
        covariance = covariance - np.outer(covariance[best], covariance[best]) / total[best]
    return NextVials(tuple(offered[picks].tolist()), tuple(errors), measured)
