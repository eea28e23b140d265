"""The wizard's close look at one unit, where its points can be kept or dropped."""

from ..analysis.readings import Point
from ..analysis.recorded import Pair
from ..analysis.results import UnitResult
from ..views.blocks import Table
from ..views.comparison import compare
from ..views.preview_chart import curves_chart
from ..views.quantities import Axes, axes_of, counted, number, pool_title
from ..views.suspects import TYPED_DIGITS
from . import console
from .job import Job, Proposal
from .questions import display, menu, numbers


def review_points(job: Job, proposal: Proposal) -> Job:
    choices = [(pool, each) for pool in proposal.analysis.pools for each in compare(pool, job.inventory)]
    titles = [f"{each.result.unit}, {pool_title(pool.pool)}{_dropped(each.result)}" for pool, each in choices]
    pool, comparison = choices[menu("Which unit?", titles)]
    unit, axes = comparison.result, axes_of(pool.pool)
    points = sorted(set(zip(unit.member.source.x, unit.member.source.y, strict=True)))
    display(curves_chart([comparison], axes), _table(points, unit, axes))
    question = "Type the numbers of points to keep or to leave out, or press Enter for no change:"
    for position in console.ask(question, lambda answer: numbers(answer, len(points))):
        job = _switched(job, unit, points[position])
    return job


def _dropped(unit: UnitResult) -> str:
    return f": {counted(len(unit.dropped), 'point')} left out" if unit.dropped else ""


def _table(points: list[Pair], unit: UnitResult, axes: Axes) -> Table:
    rows = tuple(
        (str(n), *(number(v, TYPED_DIGITS) for v in point), "left out" if point in unit.dropped else "used")
        for n, point in enumerate(points, start=1)
    )
    return Table(("No.", axes.x.label, axes.y.label, "Now"), rows)


def _switched(job: Job, unit: UnitResult, pair: Pair) -> Job:
    point = (unit.unit, *pair)
    keep, drop = (
        [named for named in points if not Point(*named).matches(*point)]
        for points in (job.inputs.keep, job.inputs.drop)
    )
    (keep if pair in unit.dropped else drop).append(point)
    return job.with_inputs(keep=tuple(keep), drop=tuple(drop))
