"""Sections as text that fits 80 columns and needs no colour."""

import re
import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from ..words import printable
from .blocks import Block, Section, Table, Text
from .terminal_chart import chart_text
from .wrapping import WIDTH, wrap

GAP = "  "
_NUMERIC = re.compile(r"[-+±<>]?([\d.,]+(e[-+]\d+)?%?)?")


def render(sections: Sequence[Section]) -> str:
    return "\n\n".join(map(_section_text, sections))


def render_blocks(blocks: Sequence[Block]) -> str:
    """Sentences of one tone follow each other line by line. An empty line parts everything else."""
    text = ""
    for before, block in zip([None, *blocks], blocks, strict=False):
        if before:
            is_run = isinstance(before, Text) and isinstance(block, Text) and before.tone == block.tone
            text += "\n" if is_run else "\n\n"
        text += _block_text(block)
    return text


def _section_text(section: Section) -> str:
    heading = _paragraph(section.heading)
    head = "\n".join([heading, "=" * min(len(heading), WIDTH), _paragraph(section.verdict)])
    return "\n\n".join(filter(None, [head, render_blocks(section.blocks)]))


def _block_text(block: Block) -> str:
    if isinstance(block, Text):
        return _paragraph(f"! {block.text}" if block.tone == "warning" else block.text)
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
