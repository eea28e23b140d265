"""The wizard's close look at one unit or at the standards, where points are kept, dropped or corrected."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ..calibrations.choosing import choices, with_correction
from ..calibrations.devices import Device
from ..calibrations.record import Pair
from ..display.blocks import Table
from ..display.curves import curves_chart
from ..fit import Fit
from ..options import EVERY_UNIT, Correction, Options, Point, parse_number
from ..pooling.changes import UnitChange
from ..words import TYPED_DIGITS, counted, number
from . import console


def review_points(fits: Sequence[Fit]) -> list[Options]:
    """The options of each device, after the user's choice."""
    pools = [pool for fit in fits for pool in fit.pools if pool.units]
    units = [(pool, each) for pool in pools for each in pool.units.values()]
    titles = [f"{each.unit}, {pool.heading}{_left_out(each)}" for pool, each in units]
    titles += [f"Every unit, {pool.heading}: a whole {pool.words.point}" for pool in pools]
    position = console.menu("Which unit?", titles)
    changed = (
        _review_unit(*units[position]) if position < len(units) else _review_all(pools[position - len(units)])
    )
    return _with_changed(fits, changed)


def correct_value(fits: Sequence[Fit]) -> list[Options]:
    """Units that are left alone are offered too, since a slip may be why."""
    offered: dict[str, tuple[Fit, str, list[float]]] = {}
    for fit in fits:
        sources = [each.chosen for each in choices(fit.inventory, fit.options) if each.chosen]
        typed = {each.unit: sorted({*each.x, *(() if fit.words.reads_x else each.y)}) for each in sources}
        offered |= {f"{unit}, {fit.device}": (fit, unit, values) for unit, values in typed.items() if values}
        offered[f"Every unit, {fit.device}"] = (
            fit,
            EVERY_UNIT,
            sorted({x for each in sources for x in each.x}),
        )
    fit, unit, values = list(offered.values())[console.menu("Which unit?", list(offered))]
    value = values[console.menu("Which value was mistyped?", [number(each, TYPED_DIGITS) for each in values])]
    true = console.ask("What should it be?", parse_number)
    return _with_changed(fits, with_correction(fit.options, Correction(unit, value, true)))


def _with_changed(fits: Sequence[Fit], changed: Options) -> list[Options]:
    return [changed if fit.device == changed.device else fit.options for fit in fits]


def _review_unit(pool: Fit, change: UnitChange) -> Options:
    options, points, dropped = pool.options, _points(change), change.points_dropped
    console.display(curves_chart([change], pool.words), _table(points, dropped, pool.words))
    for point in (points[position] for position in _to_switch("points", len(points))):
        options = _with_point(options, Point(change.unit, *point), is_kept=point in dropped)
    return options


def _review_all(pool: Fit) -> Options:
    """A standard that is left out on most units is kept on all, and any other is left out on all."""
    readings, options = defaultdict(list), pool.options
    for change in pool.units.values():
        for point in _points(change):
            readings[point[0]].append((change, point))
    standards = sorted(readings)
    dropped = {x: sum(point in change.points_dropped for change, point in readings[x]) for x in standards}
    is_out = {x: 2 * dropped[x] > len(readings[x]) for x in standards}
    rows = tuple(
        (str(n), number(x, TYPED_DIGITS), str(len(readings[x])), str(dropped[x]), _now(is_out[x]))
        for n, x in enumerate(standards, start=1)
    )
    console.display(Table(("No.", pool.words.x.label, "Points", "Left out", "Now"), rows))
    for x in (standards[position] for position in _to_switch(f"{pool.words.point}s", len(standards))):
        for change, point in readings[x]:
            options = _with_point(options, Point(change.unit, *point), is_kept=is_out[x])
    return options


def _points(change: UnitChange) -> list[Pair]:
    return sorted(set(change.draft.member.source.points))


def _to_switch(things: str, count: int) -> list[int]:
    question = f"Type the numbers of {things} to switch between used and left out, or press Enter for none:"
    positions = console.ask(question, lambda answer: console.positions(answer, count))
    console.tell("")
    return positions


def _now(is_left_out: bool) -> str:
    return "left out" if is_left_out else "used"


def _left_out(change: UnitChange) -> str:
    return f": {counted(len(change.points_dropped), 'point')} left out" if change.points_dropped else ""


def _table(points: list[Pair], dropped: Sequence[Pair], words: Device) -> Table:
    rows = tuple(
        (str(n), *(number(value, TYPED_DIGITS) for value in point), _now(point in dropped))
        for n, point in enumerate(points, start=1)
    )
    return Table(("No.", words.x.label, words.y.label, "Now"), rows)


def _with_point(options: Options, point: Point, *, is_kept: bool) -> Options:
    keep, drop = (
        [each for each in named if not each.matches(point.unit, point.x, point.y or 0)]
        for named in (options.keep, options.drop)
    )
    (keep if is_kept else drop).append(point)
    return replace(options, keep=tuple(keep), drop=tuple(drop))
