"""The report: the preview and the evidence on each pool, with the verdicts first."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from ..analysis.drift import DriftAnalysis, PoolDrift
from ..analysis.results import Analysis, Options, PoolResult
from ..calibrations.record import Inventory
from .blocks import Chart, Section, Table, sentences
from .comparison import Comparison, compare
from .drift import drift_sections
from .drift_charts import HISTORY_TITLE
from .html_page import Content, Page, Part, Quotation, Verdict
from .preview_notes import notes
from .quantities import axes_of
from .report_charts import (
    changes_chart,
    coloured_units,
    history_panels,
    raw_curves,
    scaled_curves,
    scales_chart,
    unit_panels,
)
from .report_methods import methods
from .sensitivity import sensitivity_sections
from .validation import validation_sections

NOT_CHECKED = "Some checks could not be made on these calibrations, and are missing below."


def full_report(
    analysis: Analysis, previews: Sequence[Section], inventory: Inventory, drift: DriftAnalysis
) -> Page:
    """`previews` has one section for each of the analysis's pools."""
    parts: list[Part] = []
    verdicts, paragraphs, units = [], [], set()
    for result, preview in zip(analysis.pools, previews, strict=True):
        alone = replace(analysis, pools=(result,))
        validation = _if_possible(validation_sections, alone)
        sensitivity = _if_possible(sensitivity_sections, alone)
        comparisons = compare(result, inventory)
        units.update(coloured_units(comparisons))
        with np.errstate(all="ignore"):
            parts += _preview_parts(result, preview, comparisons, analysis.options)
        checks = [*map(_part, validation), *map(_part, sensitivity), *_drift_parts(drift, result, analysis)]
        parts += checks
        verdicts.append(_verdict(preview, checks, is_checked=bool(validation and sensitivity)))
        paragraphs.append(methods(result, analysis.options.settings, next(iter(validation), None)))
    parts.append(_methods_part(paragraphs))
    return Page(verdicts=tuple(verdicts), parts=tuple(parts), units=tuple(sorted(units)))


def sections_report(sections: Sequence[Section]) -> Page:
    """For a command that answers one question."""
    return Page(
        verdicts=tuple(
            Verdict(subject=each.heading, sentence=each.verdict, warnings=tuple(sentences(each, "warning")))
            for each in sections
        ),
        parts=tuple(replace(_part(each), lead="") for each in sections),
    )


def validation_report(sections: Sequence[Section], analysis: Analysis) -> Page:
    """`sections` has one for each of the analysis's pools."""
    page, pairs = sections_report(sections), zip(analysis.pools, sections, strict=True)
    paragraphs = [methods(result, analysis.options.settings, section) for result, section in pairs]
    return replace(page, parts=(*page.parts, _methods_part(paragraphs)))


def drift_report(sections: Sequence[Section], drift: DriftAnalysis) -> Page:
    """`sections` has one for each of the analysis's pools."""
    parts = tuple(replace(part, lead="") for part in map(_drift_part, drift.pools, sections))
    return replace(sections_report(sections), parts=parts)


def with_commands(page: Page, commands: Sequence[str]) -> Page:
    part = Part(
        heading="To reproduce this",
        lead="With the same calibrations in place, this gives the same figures and saves no calibration.",
        contents=tuple(Quotation(command, is_command=True) for command in commands),
    )
    return replace(page, parts=(*page.parts, part))


def _if_possible(check: Callable[[Analysis], Sequence[Section]], analysis: Analysis) -> Sequence[Section]:
    try:
        with np.errstate(all="ignore"):
            return check(analysis)
    except (ValueError, ArithmeticError):  # numpy's own are among these. The curves stand without the checks
        return ()


def _verdict(preview: Section, checks: Sequence[Part], *, is_checked: bool) -> Verdict:
    warnings = sentences(preview, "warning")
    return Verdict(
        subject=preview.heading,
        sentence=preview.verdict,
        details=tuple(check.lead for check in checks),
        warnings=tuple(warnings if is_checked else [*warnings, NOT_CHECKED]),
    )


def _preview_parts(
    result: PoolResult, preview: Section, comparisons: Sequence[Comparison], options: Options
) -> Iterator[Part]:
    axes = axes_of(result.pool)
    yield Part(
        heading=f"{preview.heading}: what do the units have in common?",
        lead="The closer the curves lie once they are divided by their scales, the more the units share.",
        contents=(raw_curves(comparisons, axes), scaled_curves(comparisons, axes)),
    )
    tables = [each for each in preview.blocks if isinstance(each, Table)]
    charts = changes_chart(comparisons, axes), scales_chart(comparisons)
    yield Part(
        heading=f"{preview.heading}: what would change?",
        contents=(*charts, *tables, *notes(result, comparisons, options)),
    )
    yield Part(heading=f"{preview.heading}: unit by unit", contents=(unit_panels(comparisons, axes),))


def _part(section: Section) -> Part:
    return Part(heading=section.heading, lead=section.verdict, contents=section.blocks)


def _drift_parts(drift: DriftAnalysis, result: PoolResult, analysis: Analysis) -> Iterator[Part]:
    own = replace(drift, pools=tuple(each for each in drift.pools if _nearest(each, analysis) is result))
    return map(_drift_part, own.pools, drift_sections(own))


def _drift_part(found: PoolDrift, section: Section) -> Part:
    """A page has room for every unit's history, where a terminal draws a few."""
    contents: list[Content] = [
        history_panels(found) if isinstance(each, Chart) and each.title == HISTORY_TITLE else each
        for each in section.blocks
    ]
    if not found.drift.sweep and any(len(each.days) > 1 for each in found.units):
        contents.insert(0, history_panels(found))
    return replace(_part(section), contents=tuple(contents))


def _nearest(found: PoolDrift, analysis: Analysis) -> PoolResult | None:
    """Drift forms its own pools. Each is shown with the fitted one that has most of its units, if any."""
    units = {each.unit for each in found.units}
    fitted = [each for each in analysis.pools if each.pool.device == found.pool.device]

    def shared(result: PoolResult) -> int:
        return sum(unit.unit in units for unit in result.units)

    return max(filter(shared, fitted), key=shared, default=None)


def _methods_part(paragraphs: Sequence[str]) -> Part:
    return Part(heading="Methods", lead="To paste into a paper.", contents=tuple(map(Quotation, paragraphs)))
