"""The report: the verdicts and to-do lists first, then the preview and the evidence on each device."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from ..calibrations.record import Inventory
from ..checks.validation import Validation
from ..fit import Checked, Fit
from ..options import Options
from ..results import Result
from ..words import listed
from .blocks import Block, Section, Table, Text, section_for
from .curves import changes_chart, common_charts, most_changed_first, scales_chart, telling_units, unit_panels
from .html import Page
from .methods import methods
from .preview import changes_table, pool_details
from .sections import sections_of

FLAGS = {
    ("history", "yes"): "--history",
    ("history", "no"): "--no-history",
    ("include-uncalibrated", "yes"): "--include-uncalibrated",
}


def full_report(fits: Sequence[Fit], checked: Sequence[Checked], program: Sequence[str]) -> Page:
    """`checked` has the fits that are shown in full. `program` starts a command that reads the same input."""
    parts = [section for each in checked for section in _device_parts(each)]
    paragraphs = [text for each in checked for text in _methods(each.fit, each.validation)]
    is_live = bool(fits[0].inventory.setups)
    commands = [
        command_line([*program, "--dry-run"], _pinned(each.fit) if is_live else each.fit.options)
        for each in checked
    ]
    return _page(
        fits[0].inventory,
        title=f"Pooled calibrations: {listed([fit.device for fit in fits], 4)}",
        summaries=tuple(map(_summary, fits)),
        parts=(*parts, *_endings(paragraphs, commands)),
        units=tuple(
            sorted({c.unit for each in checked for c in telling_units(list(each.fit.units.values()))})
        ),
    )


def overview(fits: Sequence[Fit], inventory: Inventory) -> Page:
    """The advice and the to-do list for each device, with no further check."""
    summaries = [_summary(fit, with_changes=True) for fit in fits]
    return _page(inventory, title="What to do about the calibrations", summaries=tuple(summaries))


def check_report(results: Sequence[Result], fits: Sequence[Fit], inventory: Inventory, command: str) -> Page:
    """For a command that answers one question. With `validate`, `fits` has one for each result."""
    pairs = zip(fits, results, strict=False)
    paragraphs = [text for fit, each in pairs if isinstance(each, Validation) for text in _methods(fit, each)]
    sections = [section for each in results for section in sections_of(each)]
    return _page(inventory, parts=(*sections, *_endings(paragraphs, [command])))


def command_line(program: Sequence[str], options: Options) -> str:
    """Each value is joined to its option, so that none can be taken for one."""
    given = [FLAGS.get(pair, f"--{pair[0]}={pair[1]}") for pair in options.texts()]
    return shlex.join([*program, *given, "--report=report.html"])


def _page(inventory: Inventory, **contents: Any) -> Page:
    origin = f"Report of {datetime.now(UTC):%Y-%m-%d %H:%M} UTC, on {inventory.origin}."
    notices = (*inventory.unreachable.values(), *inventory.notes)
    return Page(origin=origin, notices=notices, every_unit=inventory.units, **contents)


def _summary(fit: Fit, with_changes: bool = False) -> Section:
    """A finding names only the first few of many units, so the fold has a row for each."""
    details: list[Block] = []
    if with_changes and fit.units:
        details.append(changes_table(most_changed_first(list(fit.units.values())), fit.words))
    if fit.left_alone:
        rows = tuple((each.unit, each.reason) for each in fit.left_alone)
        details.append(Table(("Unit", "Why it is left alone"), rows))
    title = "Each unit" if with_changes else "The units that are left alone"
    return replace(section_for(fit, map(Text, fit.notes), details), advice=fit.advice, details_title=title)


def _pinned(fit: Fit) -> Options:
    """With every unit's calibration named, since what is active or newest on a cluster changes."""
    sources = [member.source for each in fit.fitted for member in each.pool.members]
    return replace(fit.options, use=tuple((each.unit, each.name) for each in sources if each.x))


def _device_parts(checked: Checked) -> Iterator[Section]:
    for pool in checked.fit.pools:
        if changes := list(pool.units.values()):
            yield Section(
                heading=f"{pool.heading}: what would change?",
                blocks=(
                    changes_chart(changes, pool.words),
                    changes_table(most_changed_first(changes), pool.words),
                ),
                details=(scales_chart(changes), *pool_details(pool)),
            )
            yield Section(
                heading=f"{pool.heading}: what do the units have in common?",
                verdict=(
                    "The closer the curves lie once they are divided by their scales, the more the "
                    "units share."
                ),
                blocks=tuple(common_charts(changes, pool.words)),
            )
            yield Section(heading=f"{pool.heading}: unit by unit", blocks=(unit_panels(changes, pool.words),))
    shown = set(checked.fit.todo)
    for result in (checked.validation, checked.sensitivity, checked.drift):
        for answer in result.pools:
            if answer.units.keys() & checked.fit.units.keys():  # drift forms pools of its own
                [section] = sections_of(answer)
                yield replace(section, todo=tuple(each for each in section.todo if each not in shown))


def _methods(fit: Fit, validation: Validation) -> list[str]:
    return [methods(pool, own) for pool, own in zip(fit.pools, validation.pools, strict=True) if pool.units]


def _endings(paragraphs: Sequence[str], commands: Sequence[str]) -> Iterator[Section]:
    if paragraphs:
        blocks = tuple(Text(each, "quotation") for each in paragraphs)
        yield Section(heading="Methods", details=blocks, details_title="A paragraph to paste into a paper")
    if commands:
        yield Section(
            heading="To reproduce this",
            verdict=(
                "With the same calibrations in place, this gives the same figures and saves no calibration."
            ),
            blocks=tuple(Text(each, "command") for each in commands),
        )
