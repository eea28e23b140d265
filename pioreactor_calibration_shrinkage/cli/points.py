"""The wizard's close look at one unit or at the standards, where points can be kept or dropped."""

from collections import defaultdict

from ..analysis.readings import Point
from ..analysis.recorded import Pair
from ..analysis.results import PoolResult, UnitResult
from ..calibrations.devices import (
    Device,
)
from ..display.blocks import Table
from ..display.comparison import compare
from ..display.preview_chart import curves_chart
from ..display.quantities import axes_of, pool_title
from ..display.suspects import TYPED_DIGITS
from ..words import counted, number
from . import console
from .job import Job, Proposal
from .questions import display, menu, numbers


def review_points(job: Job, proposal: Proposal) -> Job:
    pools = proposal.analysis.pools
    units = [(pool, each) for pool in pools for each in compare(pool, job.inventory)]
    titles = [f"{each.result.unit}, {pool_title(pool.pool)}{_dropped(each.result)}" for pool, each in units]
    titles += [f"Every unit, {pool_title(pool.pool)}: a whole standard" for pool in pools]
    position = menu("Which unit?", titles)
    if position >= len(units):
        return _review_standards(job, pools[position - len(units)])
    pool, comparison = units[position]
    unit, axes = comparison.result, axes_of(pool.pool)
    points = _points(unit)
    display(curves_chart([comparison], axes), _table(points, unit, axes))
    for position in _to_switch("points", len(points)):
        job = _with_point(job, unit, points[position], is_kept=points[position] in unit.dropped)
    return job


def _review_standards(job: Job, pool: PoolResult) -> Job:
    """One that is left out on most units is kept on all, and any other is left out on all."""
    readings = defaultdict(list)
    for unit in pool.units:
        for pair in _points(unit):
            readings[pair[0]].append((unit, pair))
    standards = sorted(readings)
    dropped = {x: sum(pair in unit.dropped for unit, pair in readings[x]) for x in standards}
    is_out = {x: 2 * dropped[x] > len(readings[x]) for x in standards}
    rows = tuple(
        (str(n), number(x, TYPED_DIGITS), str(len(readings[x])), str(dropped[x]), _now(is_out[x]))
        for n, x in enumerate(standards, start=1)
    )
    display(Table(("No.", axes_of(pool.pool).x.label, "Points", "Left out", "Now"), rows))
    for x in (standards[position] for position in _to_switch("standards", len(standards))):
        for unit, pair in readings[x]:
            job = _with_point(job, unit, pair, is_kept=is_out[x])
    return job


def _points(unit: UnitResult) -> list[Pair]:
    return sorted(set(zip(unit.member.source.x, unit.member.source.y, strict=True)))


def _to_switch(things: str, count: int) -> list[int]:
    question = f"Type the numbers of {things} to switch between used and left out, or press Enter for none:"
    positions = console.ask(question, lambda answer: numbers(answer, count))
    console.tell("")
    return positions


def _now(is_left_out: bool) -> str:
    return "left out" if is_left_out else "used"


def _dropped(unit: UnitResult) -> str:
    return f": {counted(len(unit.dropped), 'point')} left out" if unit.dropped else ""


def _table(points: list[Pair], unit: UnitResult, axes: Device) -> Table:
    rows = tuple(
        (str(n), *(number(v, TYPED_DIGITS) for v in point), _now(point in unit.dropped))
        for n, point in enumerate(points, start=1)
    )
    return Table(("No.", axes.x.label, axes.y.label, "Now"), rows)


def _with_point(job: Job, unit: UnitResult, pair: Pair, *, is_kept: bool) -> Job:
    point = (unit.unit, *pair)
    keep, drop = (
        [named for named in points if not Point(*named).matches(*point)]
        for points in (job.inputs.keep, job.inputs.drop)
    )
    (keep if is_kept else drop).append(point)
    return job.with_inputs(keep=tuple(keep), drop=tuple(drop))
