"""Sections as text that fits 80 columns and needs no colour."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest

from ..results import Finding
from ..words import listed, printable
from .blocks import Block, Chart, Panels, Section, Table, Text
from .terminal_chart import chart_text
from .wrapping import WIDTH, wrap

GAP = "  "
MOST_FINDINGS = 6
MOST_URGENT = 10
MOST_ROWS = 8
MOST_LINES = 45  # beyond it the chart gives way to the to-do list
MARKS = {"urgent": "!!", "check": "!", "note": "-"}
_NUMERIC = re.compile(r"[-+±<>]?([\d.,]+(e[-+]\d+)?%?)?")


def render(sections: Sequence[Section], *, details: bool = False) -> str:
    """Without `details`, each section is cut to what fits on one screen."""
    return "\n\n".join(_section_text(section, details) for section in sections)


def render_blocks(blocks: Sequence[Block]) -> str:
    """Sentences follow each other line by line. An empty line parts everything else."""
    shown = [block for block in blocks if not isinstance(block, Panels)]
    runs = groupby(shown, lambda block: isinstance(block, Text))
    return "\n\n".join(("\n" if is_text else "\n\n").join(map(_block_text, run)) for is_text, run in runs)


def _section_text(section: Section, details: bool) -> str:
    heading = _paragraph(section.heading)
    head = [heading, "=" * min(len(heading), WIDTH), _paragraph(section.verdict)]
    top = ["\n".join(filter(None, head)), "\n".join(_todo_lines(section.todo, details))]
    blocks = (*section.blocks, *section.details) if details else list(map(_shortened, section.blocks))
    text = "\n\n".join(filter(None, [*top, render_blocks(blocks)]))
    if details or text.count("\n") < MOST_LINES:
        return text
    without_charts = render_blocks([each for each in blocks if not isinstance(each, Chart)])
    return "\n\n".join(filter(None, [*top, without_charts]))


def _todo_lines(todo: Sequence[Finding], details: bool) -> Iterator[str]:
    """Whatever is cut, the units that need attention are all named."""
    room = min(max(sum(each.severity == "urgent" for each in todo), MOST_FINDINGS - 1), MOST_URGENT)
    shown = todo if details or len(todo) <= room + 1 else todo[:room]
    for finding in shown:
        yield _paragraph(f"{MARKS[finding.severity]} {finding}")
    if rest := todo[len(shown) :]:
        units = list(dict.fromkeys(each.unit for each in rest if each.unit))
        units += ["others"] if units and not all(each.unit for each in rest) else []
        where = f", on {listed(units, 40)}" if units else ""
        yield _paragraph(f"{MARKS[rest[0].severity]} {len(rest)} more{where}: see `--details`.")


def _shortened(block: Block) -> Block:
    if not isinstance(block, Table) or len(block.rows) <= MOST_ROWS:
        return block
    more = f"`--details` lists the other {len(block.rows) - MOST_ROWS:,}."
    return Table(block.columns, block.rows[:MOST_ROWS], f"{block.caption} {more}".strip())


def _block_text(block: Text | Table | Chart) -> str:
    if isinstance(block, Text):
        return _paragraph(block.text)
    return _table_text(block) if isinstance(block, Table) else chart_text(block)


def _paragraph(text: str) -> str:
    lines = wrap(printable(text)).split("\n")
    return "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in lines)


def _table_text(table: Table) -> str:
    header, rows = [*map(printable, table.columns)], [[*map(printable, row)] for row in table.rows]
    columns = [[row[index] for row in rows] for index in range(len(header))]
    widths = _widths(header, columns)
    alignments = [">" if all(map(_NUMERIC.fullmatch, cells)) else "<" for cells in columns]
    formats = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=True)]
    lines = [
        GAP.join(map(format, parts, formats)).rstrip()
        for row in (header, ["-" * width for width in widths], *rows)
        for parts in zip_longest(*map(_cell_lines, row, widths), fillvalue="")
    ]
    return "\n".join([*lines, _paragraph(table.caption)] if table.caption else lines)


def _cell_lines(cell: str, width: int) -> list[str]:
    return [cell] if len(cell) <= width else textwrap.wrap(cell, width)


def _widths(header: list[str], columns: list[list[str]]) -> list[int]:
    """Headings wrap first, then the widest cells. Nothing is cut off, since names may differ at the end."""
    room = WIDTH - len(GAP) * (len(header) - 1)
    needed = [
        max(1, *map(len, ["", *cells, *title.split()])) for title, cells in zip(header, columns, strict=True)
    ]
    widths = [max(len(title), width) for title, width in zip(header, needed, strict=True)]
    while sum(widths) > room and max(widths) > 1:
        spare = [width - least for width, least in zip(widths, needed, strict=True)]
        excess = spare if max(spare) > 0 else widths
        widths[excess.index(max(excess))] -= 1
    return widths
