"""What a run would change: the verdict, one chart and one table, with the statistics as details."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from ..calibrations.devices import Device
from ..checks.glance import Glance
from ..fit import Fit, Subgroup
from ..pooling.changes import UnitChange
from ..words import NO_VALUE, TYPED_DIGITS, counted, listed, number, to_match
from .blocks import Block, Section, Table, Text, in_percent, section_for, table_of
from .curves import curves_chart, most_changed_first


def preview_section(fit: Fit) -> Section:
    changes = most_changed_first(list(fit.units.values()))
    blocks: list[Block] = (
        [curves_chart(changes[:1], fit.words), changes_table(changes, fit.words)] if changes else []
    )
    details = [block for pool in fit.pools if pool.units for block in pool_details(pool, len(fit.pools) > 1)]
    return section_for(fit, [*blocks, *map(Text, (*_pooled_apart(fit), *fit.notes, *_by_hand(fit)))], details)


def changes_table(changes: Sequence[UnitChange], words: Device) -> Table:
    """Each unit's largest change. Where there is nothing to compare with, how certain its curve is."""
    if any(each.sweep for each in changes):
        caption = f"Each unit's largest change{' over its usable range' if words.reads_x else ''}."
        return table_of((_change_cells(each, words) for each in changes), caption)
    reference = max((each.nominal for each in changes), key=abs)
    rows = (
        {
            "Unit": each.unit,
            "Scale": f"{each.scale:.2f}",
            "90% interval": f"±{to_match(each.interval.margin, reference / 10)}",
            "Usable range": _usable_range(each, words),
        }
        for each in changes
    )
    return table_of(rows, f"Scale: against the average unit. The interval is at {words.used(reference)}.")


def pool_details(pool: Fit, is_named: bool = False) -> Iterator[Block]:
    changes, words = list(pool.units.values()), pool.words
    if is_named:
        yield Text(f"{pool.heading}: {pool.verdict}")
    reference = max((each.nominal for each in changes), key=abs)
    whose = " of its subgroup" if pool.subgroups else ""
    caption = f"Scale: against the average unit{whose}. Shrunk: how far that was pulled towards 1."
    yield table_of((_detail_cells(each, reference, words) for each in changes), caption)
    yield from map(Text, _evidence(pool.evidence) if pool.evidence else ())
    yield from map(Text, (*_intervals(changes, words), *_written_points(changes, words)))
    if earlier := sum(len(each.earlier) for each in changes):
        yield Text(f"Also used: {counted(earlier, 'earlier calibration')}.")
    for group in pool.subgroups or [pool]:
        yield Text(_settings(group, pool))


def _change_cells(change: UnitChange, words: Device) -> dict[str, str]:
    today = new = NO_VALUE
    if sweep := change.sweep:
        at = np.flatnonzero(sweep.new == change.largest_change_at)[0]
        today, new = (to_match(values[at], sweep.new[at]) for values in (sweep.today, sweep.new))
    name = words.used.short
    values = (
        {f"{name} today": today, "Will read": new}
        if words.reads_x
        else {f"{name} asked": new, "Gives today": today}
    )
    return {
        "Unit": change.unit,
        "Change": in_percent(change.largest_change_percent, signed=True),
        **values,
        "Growth rate": in_percent(change.growth_rate_change_percent, signed=True),
        "Usable range": _usable_range(change, words),
    }


def _detail_cells(change: UnitChange, reference: float, words: Device) -> dict[str, str]:
    """`reference` sets the decimals, so that they are the same down a column."""
    actual = to_match(change.actual, reference)
    if change.today and change.actual is None:
        actual = "out of range"
    subgroup = change.draft.subgroup
    return {
        "Unit": change.unit,
        "Subgroup": NO_VALUE if subgroup is None else str(subgroup + 1),
        "Scale": f"{change.scale:.2f}",
        "Shrunk": f"{change.shrunk:.0%}",
        f"At {words.used.short}": to_match(change.nominal, reference),
        "Will read" if words.reads_x else "Gives today": actual,
        "Change": in_percent(change.change_percent, signed=True),
        "90% interval": f"±{to_match(change.interval.margin, reference / 10)}",
    }


def _usable_range(change: UnitChange, words: Device) -> str:
    if not words.reads_x:
        return NO_VALUE
    ends = change.usable_range
    return "none" if ends is None else f"{number(ends[0], 2)} to {number(ends[1])}"


def _pooled_apart(fit: Fit) -> Iterator[str]:
    if (
        len(pools := [f"{pool.heading} on {listed(list(pool.units), 4)}" for pool in fit.pools if pool.units])
        > 1
    ):
        yield f"Pooled apart: {'; '.join(pools)}."


def _by_hand(fit: Fit) -> Iterator[str]:
    """What became of the points that the user named."""
    fates: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for unit, change in fit.units.items():
        draft = change.draft
        for fate, named, points in (
            ("Kept", fit.options.keep, draft.kept),
            ("Left out", fit.options.drop, draft.dropped),
        ):
            for x, y in points:
                if any(point.matches(unit, x, y) for point in named):
                    fates[fate][f"at {fit.words.x(x, TYPED_DIGITS)}"][unit] = None
        for each in draft.member.corrections:
            fates["Corrected"][
                f"from {number(each.typed, TYPED_DIGITS)} to {number(each.true, TYPED_DIGITS)}"
            ][unit] = None
    for fate, places in fates.items():
        yield (
            f"{fate} as you asked: "
            f"{'; '.join(f'{listed(list(units))} {place}' for place, units in places.items())}."
        )


def _evidence(found: Glance) -> Iterator[str]:
    contest, pull = found.held_out.deciding, found.sensitivity
    yield f"Checked: {contest.figures}." if contest else "Held-out error: unknown, with no point to spare."
    moved = in_percent(max(pull.moves_percent, 0.1))
    yield f"The pull towards the average (λ_A) moves no unit by more than about {moved} ({pull.most_moved})."
    verdicts = defaultdict(list)
    for unit, verdict in found.drift.items():
        verdicts[verdict].append(unit)
    if set(verdicts) != {"too few"}:
        yield f"Drift: {'; '.join(f'{verdict}, {listed(units, 4)}' for verdict, units in verdicts.items())}."


def _intervals(changes: Sequence[UnitChange], words: Device) -> Iterator[str]:
    margins = defaultdict(list)
    for change in changes:
        for interval in change.intervals:
            margins[interval.at].append(interval.margin)
    shared = {at: each for at, each in sorted(margins.items()) if len(each) == len(changes)}
    if len(shared) > 1:
        typical = (f"±{number(median(each), 2)} at {words.used(at)}" for at, each in shared.items())
        yield f"A typical unit's 90% interval: {', '.join(typical)}."


def _written_points(changes: Sequence[UnitChange], words: Device) -> Iterator[str]:
    added = defaultdict(list)
    for change in changes:
        for x, _ in change.points_added:
            added[words.x(x)].append(change.unit)
    if places := [f"{place} ({listed(names, most=3)})" for place, names in added.items()]:
        yield f"End points added on the curve, since they set the range: {listed(places, most=4)}."
    if withheld := [f"{each.unit} at {words.x(x)}" for each in changes for x, _ in each.points_withheld]:
        yield f"Fitted but not written, since they would upset the range: {listed(withheld, most=4)}."


def _settings(group: Subgroup | Fit, pool: Fit) -> str:
    given, error = pool.options, in_percent(group.operator_error_percent)
    if given.operator_error is not None:
        trust = f"operator error {error} (yours)"
    else:
        trust = (
            f"operator error {error} (from repeats)"
            if group.operator_error_percent
            else "no operator error assumed"
        )
    if own := [f"{in_percent(value)} on {unit}" for unit, value in given.unit_operator_errors]:
        trust += f", but {listed(own)}"
    if pool.words.form == "proportional":
        shape = "a line through zero, as for every pump"
    else:
        shape = f"degree {group.degree}" if group.degree else "shape from the data"
    pull = f"λ_A {number(group.lambda_a, 2)}{'' if given.lambda_a is None else ' (yours)'}"
    subject = f"Fit of {counted(len(group.units), 'unit')}" if pool.subgroups else "Fit"
    return f"{subject}: {'converged' if group.converged else 'not converged'}; {shape}; {pull}; {trust}."
