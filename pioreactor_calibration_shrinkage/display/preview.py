"""What a run would change: one section per pool, for the terminal, the report and the browser alike."""

from collections.abc import Sequence
from statistics import median

from ..analysis.results import Analysis, Options, PoolResult
from ..calibrations.devices import (
    Device,
)
from ..calibrations.record import Inventory
from ..saving.plan import Plan
from ..words import counted, percent, to_match
from .blocks import Section
from .comparison import Comparison, compare
from .evidence import evidence_lines
from .preview_chart import curves_chart, telling_units
from .preview_data import pool_data
from .preview_notes import notes, warnings
from .preview_table import units_table
from .quantities import axes_of, pool_title

SLIGHT_CHANGE = 0.005  # less than anyone can pipette or weigh


def preview(analysis: Analysis, inventory: Inventory, plan: Plan) -> tuple[Section, ...]:
    """The units that are left alone belong to no pool: `describe_left_alone` words those."""
    return tuple(_section(result, analysis.options, inventory, plan) for result in analysis.pools)


def _section(result: PoolResult, options: Options, inventory: Inventory, plan: Plan) -> Section:
    device, axes, comparisons = result.pool.device, axes_of(result.pool), compare(result, inventory)
    new_names = {change.unit: change.name for change in plan.changes if change.device == device}
    evidence, evidence_data = evidence_lines(result, options)
    texts = (*warnings(result, comparisons), *evidence, *notes(result, comparisons, options))
    return Section(
        device=device,
        heading=pool_title(result.pool),
        verdict=_verdict(comparisons, axes),
        blocks=(
            curves_chart(telling_units(comparisons), axes),
            units_table(comparisons, axes),
            # Warnings come last: the question follows, and the top of a long preview has scrolled away.
            *sorted(texts, key=lambda each: each.tone == "warning"),
        ),
        data=pool_data(result, comparisons, new_names) | {"evidence": evidence_data},
    )


def _verdict(comparisons: Sequence[Comparison], axes: Device) -> str:
    subject = f"New curves for {counted(len(comparisons), 'unit')}"
    changes = [(abs(each.change), each) for each in comparisons if each.change is not None]
    if not changes:
        return f"{subject}, with no earlier curve to compare them with."
    largest, unit = max(changes, key=lambda change: change[0])
    if largest < SLIGHT_CHANGE:
        return f"{subject}, within {percent(SLIGHT_CHANGE)} of today's at {axes.used(unit.nominal)}."
    typical = percent(median(size for size, _ in changes))
    return f"{subject}: the typical change is {typical}, and the largest is on {_in_words(unit, axes)}."


def _in_words(comparison: Comparison, axes: Device) -> str:
    nominal, actual = (to_match(each, comparison.nominal) for each in (comparison.nominal, comparison.actual))
    unit, prefix, suffix = comparison.result.unit, axes.used.prefix, axes.used.suffix
    if axes.reads_x:
        return f"{unit}, where a signal that read {prefix}{nominal} will read {actual}"
    return f"{unit}, which today gives about {actual}{suffix} when asked for {nominal}{suffix}"
