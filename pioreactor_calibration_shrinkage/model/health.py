"""Calibrations that must not be pooled: shrinking would make a broken sensor look healthy."""

import numpy as np

from .frame import direction
from .group import Group
from .problem import Array, Fault, Form, Mask
from .solver import squares
from .table import ReadingTable

STUCK = 0.02  # this and the next two are shares of the median unit's response
DIM = 0.25
OVERSIZED = 8.0  # a pump may have any tubing, and so up to 1 / STUCK
FAR_OUT_RATIO = 2.0  # to the nearest unit with more standards, if that is also...
FAR_OUT_MEDIANS = 6.0  # ...this many times the median distance from the median unit
DECIMALS = np.array([[1], [10], [0.1]])  # what a label may have to be multiplied by
MOST_WITNESSES = 15  # calibrations that show what a standard should read
ERRATIC_SHARE = 0.15  # scatter over the unit's own response, if that is also...
ERRATIC_RATIO = 2.5  # ...this many times the median unit's
CLIPPED_SD = 5.0  # times the noise: the rise that must be missing
CLIPPED_SHARE = 0.01  # of the rise that the other units show between the last two standards


def faults_before_fit(table: ReadingTable, form: Form) -> dict[int, Fault]:
    """Those that would wreck the fit that could find the others."""
    informative = table.used & ((table.x > 0) | (form == "free"))
    telling: Mask = informative.sum(axis=1) > 0
    found: dict[Fault, Mask] = {"blank_only": ~telling}
    if form == "proportional":
        rate = _row_medians(table.y / table.x, informative)
        found["negative"] = telling & (rate < 0)
        response = slope = rate.clip(0)
    else:
        telling, response = table.spread(table.x) > 0, table.spread(table.y)
        # The median chord is not fooled by a slip, nor by a calibration that covers a longer range.
        chords = np.abs(np.diff(table.y, axis=1) / np.diff(table.x, axis=1))
        slope = _row_medians(chords, table.used[:, 1:] & table.used[:, :-1] & np.isfinite(chords))
    alive = telling & (response > 0)
    if not alive.any():
        found["stuck"] = telling
        return _by_row(found)
    ratios = np.array([each / np.quantile(each[alive], 0.5, method="higher") for each in (response, slope)])
    found["stuck"] = telling & (ratios.max(axis=0) < STUCK)
    found["oversized"] = ratios.min(axis=0) > (1 / STUCK if form == "proportional" else OVERSIZED)
    if form == "proportional":
        found["unconfirmed"] = _unconfirmed(response / np.median(response[alive]) / DECIMALS, table.sizes > 1)
    elif (table.sizes < 3).any():
        found["unconfirmed"] = _unconfirmed(_rises_over_the_others(table), table.sizes > 2)
    return _by_row(found)


def _unconfirmed(responses: Array, full: Mask) -> Mask:
    """One standard cannot tell a far-out scale from a misplaced decimal point. A row for each of DECIMALS."""
    level, *if_slipped = np.log(responses)
    told = np.isfinite(level)
    vouched = np.append(level[told & full], 0)
    beyond = np.maximum(level - vouched.max(), vouched.min() - level) > np.log(FAR_OUT_RATIO)
    usual = np.median(np.abs(level[told])) if told.any() else 0
    return told & beyond & (np.abs(level) > np.maximum(FAR_OUT_MEDIANS * usual, np.fmin(*np.abs(if_slipped))))


def _rises_over_the_others(table: ReadingTable) -> Array:
    """Each row's rise from its first standard to its last, over what the longest rows show between them."""
    absorbs = direction(table) < 0 and (table.y[table.used] > 0).all()
    y = np.log(table.y) if absorbs else table.y
    ends = np.column_stack([table.used.argmax(axis=1), np.where(table.used, table.x, -np.inf).argmax(axis=1)])
    end_x, end_y = (np.take_along_axis(each, ends, axis=1) for each in (table.x, y))
    end_x = end_x * np.dstack([np.ones_like(DECIMALS), DECIMALS])
    witnesses = min((table.sizes > 2).sum() or len(table.x), MOST_WITNESSES)
    longest = np.argsort(-table.sizes, kind="stable")[:witnesses]
    shown = [np.interp(end_x, table.x[row, table.used[row]], y[row, table.used[row]]) for row in longest]
    return (np.diff(end_y) / np.median(np.diff(shown), axis=0))[..., 0]


def faults_after_fit(group: Group) -> dict[int, Fault]:
    """A sensor is judged by its own signal against its own noise, not by its size."""
    solution, frame = group.learnt, group.learnt.shared.frame
    offered = solution.table.without(solution.table.x > frame.top)
    table, sweep = offered.without(solution.rows.slips), solution.sweep
    expected = sweep.step.model.shared_value
    # The rise that a row shows over the rise that the cluster shows there, wherever that is enough to tell.
    centre = (expected * table.used).sum(axis=1) / table.sizes.clip(1)
    centred = (expected - centre[:, None]) * table.used
    shows = (table.spread(expected) > DIM) & (frame.form != "proportional")
    response = np.where(shows, (centred * table.y).sum(axis=1) / squares(centred), group.scales.own)
    response = response / (np.quantile(response, 0.5, method="higher") or 1e-12)
    measured, full = group.scales.variance < (DIM * np.maximum(group.scales.own, 1)) ** 2, offered.sizes > 2
    full &= ~table.trusted.any(axis=1)  # the user has seen how it looks

    misses = sweep.residuals / sweep.step.whiten.clip(1e-300) * table.used
    scatter = np.sqrt(squares(misses) / (sweep.freedom * table.used).sum(axis=1).clip(1)) / np.abs(response)
    usual = np.quantile(scatter[full], 0.5, method="lower") if full.any() else np.inf
    slips = offered.sizes - table.sizes
    erratic = full & (scatter > max(ERRATIC_SHARE, ERRATIC_RATIO * usual))
    erratic |= slips > np.maximum(2, offered.sizes / 3)
    found: dict[Fault, Mask] = {
        "reversed": measured & (response < -DIM),
        "stuck": measured & (response < STUCK),
        "weak": erratic & (response < DIM),
        "erratic": erratic,
    }
    if frame.form != "proportional":
        noise = np.sqrt(sweep.step.model.noise.sum(axis=2) / solution.rows.noisiness[:, None])
        found["clipped"] = _clipped(offered, expected * response[:, None], noise)
    return _by_row(found)


def _clipped(table: ReadingTable, expected: Array, noise: Array) -> Mask:
    """The last three standards read alike, or the last two identically, where the others still rise."""
    from_end = np.cumsum(table.used[:, ::-1], axis=1)[:, ::-1]
    clipped = np.zeros(len(table.x), dtype=bool)
    for length, share in ((2, CLIPPED_SHARE / 10), (3, 5 * CLIPPED_SHARE)):
        tail = table.without(from_end > length)
        rise, clear = tail.spread(expected), CLIPPED_SD * np.max(noise, axis=1, where=tail.used, initial=0)
        clipped |= (table.sizes > length) & (rise > clear) & (tail.spread(tail.y) < share * rise)
    return clipped


def _row_medians(values: Array, used: Mask) -> Array:
    """The upper median, and 0 for a row with nothing."""
    ordered = np.sort(np.column_stack([np.where(used, values, np.inf), np.full(len(used), np.inf)]), axis=1)
    return np.nan_to_num(ordered[np.arange(len(used)), used.sum(axis=1) // 2], posinf=0)


def _by_row(found: dict[Fault, Mask]) -> dict[int, Fault]:
    """A row keeps the first fault that is listed for it."""
    return {row: fault for fault, rows in reversed(found.items()) for row in np.flatnonzero(rows).tolist()}
