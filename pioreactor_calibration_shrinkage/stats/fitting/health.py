"""Calibrations that must not be pooled: shrinking would make a broken sensor look healthy."""

import numpy as np
from msgspec.structs import replace

from ..arrays import Mask
from ..problem import Fault, Form
from ..table import Table
from .frame import direction
from .group import Group
from .model import SCALE
from .posterior import posterior_of
from .solver import WIDEST_SCALE_VARIANCE

STUCK = 0.02  # this and the next three are shares of the median unit's response
ALWAYS_WEAK = 0.15
WEAK = 0.25  # in a cluster where that is far out
OVERSIZED = 8.0
FAR_OUT_RATIO = 2.0  # to the median unit, if that is also...
FAR_OUT_MEDIANS = 9.0  # ...this many times the median distance from it: six standard deviations
ERRATIC_SD = 2.5  # times the cluster's noise, if that is also...
ERRATIC_SHARE = 0.08  # ...this share of the unit's own response
DISOWNED = 3.0  # times the cluster's noise variance: the fit would sooner blame the readings than follow
CLIPPED_SD = 5.0  # times the noise: the rise that must be missing
CLIPPED_SHARE = 0.01  # of the rise that the other units show between the last two standards


def faults_before_fit(table: Table, form: Form) -> dict[int, Fault]:
    """Those that would wreck the fit that could find the others."""
    informative = table.used & ((table.x > 0) | (form == "free"))
    if form == "proportional":
        telling = informative.sum(axis=1) > 0
        response = np.sum(table.y * table.count, axis=1) / np.maximum(
            np.sum(table.x * table.count, axis=1), 1e-300
        )
    else:
        telling, response = table.spread(table.x) > 0, table.spread(table.y)
    found: dict[Fault, Mask] = {"blank_only": informative.sum(axis=1) == 0}
    if (alive := telling & (response > 0)).any():
        usual = np.quantile(response[alive], 0.5, method="higher")
        found |= {"stuck": telling & (response < STUCK * usual), "oversized": response > OVERSIZED * usual}
        if form != "proportional":
            found["reversed"] = _runs_backwards(table, table.rows(telling)) & (response > usual / 2)
    else:
        found["stuck"] = telling
    return _by_row(found)


def faults_after_fit(group: Group, raw: Table) -> dict[int, Fault]:
    """`raw` has the cohort's rows before any cell was dropped."""
    cohort, scale = group.cohort, group.own.value
    offered = cohort.frame.scaled(raw)
    relative = scale / max(float(np.quantile(scale, 0.5, method="higher")), 1e-12)
    measured = group.own.variance < WEAK**2
    distance = np.abs(np.log(np.maximum(relative, STUCK)))
    far_out = measured & (distance > max(np.log(FAR_OUT_RATIO), FAR_OUT_MEDIANS * float(np.median(distance))))
    found: dict[Fault, Mask] = {
        "reversed": measured & (relative < -WEAK),
        "stuck": measured & (np.abs(relative) < STUCK),
        "erratic": _erratic(group, offered),
        "weak": (far_out & (relative < WEAK)) | (measured & (relative < ALWAYS_WEAK)),
        "unconfirmed": (far_out | (cohort.solution.state.noisiness > DISOWNED)) & (cohort.table.sizes <= 2),
    }
    if not cohort.solution.shared.basis.through_origin:
        found["clipped"] = _clipped(group, offered)
    return _by_row(found)


def _runs_backwards(table: Table, telling: Table) -> Mask:
    steps = direction(telling) * np.diff(table.y, axis=1)
    both = table.used[:, 1:] & table.used[:, :-1]
    down, up = (np.sum(np.maximum(sign * steps, 0), axis=1, where=both) for sign in (-1, 1))
    return (table.sizes > 2) & (up < WEAK * down)


def _erratic(group: Group, offered: Table) -> Mask:
    cohort, scale = group.cohort, group.own.value
    table = cohort.table
    variances = cohort.solution.variances.copy()
    variances[SCALE] = WIDEST_SCALE_VARIANCE  # what the user's λ_A holds back is no fault of the unit
    squares = (
        table.y - posterior_of(table, replace(cohort.solution, variances=variances)).at(table.x).mean
    ) ** 2 * table.count
    freedom = np.maximum(table.sizes - 2, 1)
    relative = np.sqrt((squares / cohort.solution.typical_noise(table.x)).sum(axis=1) / freedom)
    scatter = np.sqrt(squares.sum(axis=1) / freedom)
    usual = np.quantile(relative[table.sizes > 2], 0.5, method="lower") if (table.sizes > 2).any() else 1
    noisy = (relative > ERRATIC_SD * usual) & (scatter > ERRATIC_SHARE * np.abs(scale)) & (table.sizes > 2)
    slips = np.bincount([blunder.row for blunder in cohort.blunders], minlength=scale.size)
    erratic: Mask = noisy | ((slips > 1) & (3 * slips > offered.sizes))
    return erratic


def _clipped(group: Group, offered: Table) -> Mask:
    """The last three standards read alike, or the last two identically, where the others still rise."""
    inside = offered.without(offered.x > group.cohort.frame.top)
    from_end = np.cumsum(inside.used[:, ::-1], axis=1)[:, ::-1]
    expected = group.cohort.solution.shared.at(inside.x).value
    noise = np.sqrt(group.cohort.solution.typical_noise(inside.x)).max(axis=1, where=inside.used, initial=0)
    clipped = np.zeros(inside.sizes.size, dtype=bool)
    for length, share in ((2, CLIPPED_SHARE), (3, 10 * CLIPPED_SHARE)):
        tail = inside.without(from_end > length)
        rise = tail.spread(expected)
        clipped |= (
            (inside.sizes > length) & (rise > CLIPPED_SD * noise) & (tail.spread(tail.y) < share * rise)
        )
    return clipped


def _by_row(found: dict[Fault, Mask]) -> dict[int, Fault]:
    """A row keeps the first fault that is listed for it."""
    return {row: fault for fault, rows in reversed(found.items()) for row in np.flatnonzero(rows).tolist()}
