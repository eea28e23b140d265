"""What the preview says about the fit, beside its table."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import median

from ..analysis.readings import Point
from ..analysis.results import Options, PoolResult
from ..calibrations.devices import (
    UNKNOWN_VOLTAGE,
    Device,
)
from ..calibrations.record import Calibration
from ..stats.fitting.group import Group
from ..words import counted, listed, number, percent
from .blocks import Text
from .comparison import Comparison
from .quantities import axes_of
from .suspects import TYPED_DIGITS, describe_suspects

MOST_SUSPECTS = 10  # lines
FEWEST_TO_CHECK = 3  # standards: a unit's own scale and offset can take up any two


def warnings(result: PoolResult, comparisons: Sequence[Comparison]) -> Iterator[Text]:
    sentences = describe_suspects(result)
    if len(sentences) > MOST_SUSPECTS:
        more = len(sentences) - MOST_SUSPECTS + 1
        sentences[-more:] = [f"{more:,} more points look like slips. --json lists all."]
    if not all(group.converged for group in result.fit.groups):
        sentences.insert(0, "The fit did not converge. Check the curves before you use them.")
    for sentence in (*_subgroups(result), *sentences, *_unusable(result, comparisons), *_assumed(result)):
        yield Text(sentence, "warning")


def notes(result: PoolResult, comparisons: Sequence[Comparison], options: Options) -> Iterator[Text]:
    axes = axes_of(result.pool)
    sentences = (
        *_interval(comparisons, axes),
        *_borrowers(result),
        *_sparse(result),
        *_asked_for("Left out", options.drop, result, axes),
        *_asked_for("Kept", options.keep, result, axes),
        *_written_points(result, axes),
        *_history(result),
        *(_settings(group, result, options) for group in result.fit.groups),
    )
    return map(Text, sentences)


def _subgroups(result: PoolResult) -> Iterator[str]:
    if not result.fit.kinds:
        return
    first, second, either = ([u.unit for u in result.units if u.kind == kind] for kind in (0, 1, None))
    yield (
        f"The units fall into two subgroups with different curves, which are pooled apart: "
        f"(1) {listed(first)}; (2) {listed(second)}. Different hardware, or a different culture?"
    )
    if either:
        yield f"Too few points to tell the subgroup of {listed(either)}, so all units were used for that."


def _unusable(result: PoolResult, comparisons: Sequence[Comparison]) -> Iterator[str]:
    names = [each.result.unit for each in comparisons if each.usable_range is None]
    if names and axes_of(result.pool).reads_x:
        yield (
            f"The new curve is too uncertain to rely on anywhere for {_who(names, result)}. Look for a slip "
            "in the points, or measure more standards."
        )


def _assumed(result: PoolResult) -> Iterator[str]:
    units = defaultdict(list)
    for unit in result.units:
        if assumed := _assumed_settings(unit.member.source):
            units[assumed].append(unit.unit)
    for assumed, names in units.items():
        yield (
            f"Not in the input, so assumed for {_who(names, result)}: {assumed}. A calibration works only "
            "with the unit's real settings: give any that differ with --set KEY=VALUE."
        )


def _who(names: Sequence[str], result: PoolResult) -> str:
    return "all units" if len(names) == len(result.units) else listed(names)


def _assumed_settings(source: Calibration) -> str:
    values = {key: source.settings.get(key) for key in source.assumed}
    return ", ".join(
        f"{key} unknown" if value == UNKNOWN_VOLTAGE else f"{key}={str(value).removesuffix('.0')}"
        for key, value in values.items()
    )


def _interval(comparisons: Sequence[Comparison], axes: Device) -> Iterator[str]:
    levels = list(zip(*(each.across_range for each in comparisons), strict=True))
    if len(levels) > 1:
        margins = [
            f"±{number(median(each.margin for each in level), 2)} at {axes.used(level[0].at)}"
            for level in levels
        ]
        yield f"A typical unit's 90% interval: {', '.join(margins)}."


def _borrowers(result: PoolResult) -> Iterator[str]:
    if names := [unit.unit for unit in result.units if not unit.member.source.x]:
        yield f"With no data, these get the cluster's curve and a wide interval: {listed(names)}."


def _sparse(result: PoolResult) -> Iterator[str]:
    if result.gathered.readings.form == "proportional":
        return
    if names := [unit.unit for unit in result.units if 0 < len(set(unit.member.source.x)) < FEWEST_TO_CHECK]:
        yield f"With under {FEWEST_TO_CHECK} standards, a slip can go unseen on {listed(names)}."


def _asked_for(fate: str, points: Collection[Point], result: PoolResult, axes: Device) -> Iterator[str]:
    units: dict[float, dict[str, None]] = defaultdict(dict)
    for unit in result.units:
        for x, y in zip(unit.member.source.x, unit.member.source.y, strict=True):
            if any(point.matches(unit.unit, x, y) for point in points):
                units[x][unit.unit] = None
    places = [f"{_who(list(names), result)} at {axes.x(x, TYPED_DIGITS)}" for x, names in units.items()]
    if places:
        yield f"{fate} as you asked: {'; '.join(places)}."


def _written_points(result: PoolResult, axes: Device) -> Iterator[str]:
    added, withheld = defaultdict(list), []
    for unit in result.units:
        for x, _ in unit.added:
            added[axes.x(x)].append(unit.unit)
        withheld += [f"{unit.unit} at {axes.x(x)}" for x, _ in unit.withheld]
    if added:
        places = [f"{place} ({listed(names, most=3)})" for place, names in added.items()]
        yield f"End points added on the curve, since they set the range: {listed(places, most=4)}."
    if withheld:
        yield f"Fitted but not written, since they would upset the range: {listed(withheld, most=4)}."


def _history(result: PoolResult) -> Iterator[str]:
    if earlier := sum(len(unit.member.earlier) for unit in result.units):
        yield f"Also used: {counted(earlier, 'earlier calibration')}."


def _settings(group: Group, result: PoolResult, options: Options) -> str:
    given = options.settings
    if given.operator_error is not None:
        trust = f"operator error {percent(group.operator_error)} (yours)"
    elif group.operator_error:
        trust = f"operator error {percent(group.operator_error)} (from repeats)"
    else:
        trust = "no operator error assumed"
    if result.gathered.readings.form == "proportional":
        shape = "a line through zero, as for every pump"
    else:
        shape = f"degree {group.degree}" if group.degree else "shape from the data"
    pull = f"λ_A {number(group.shrinkage.lambda_a, 2)}{'' if given.lambda_a is None else ' (yours)'}"
    subject = f"Fit of {counted(group.units.size, 'unit')}" if result.fit.kinds else "Fit"
    return f"{subject}: {'converged' if group.converged else 'not converged'}; {shape}; {pull}; {trust}."
