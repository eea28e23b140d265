"""What a summary is made of. The terminal and the HTML page both take these, and add no facts."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct

from ..results import Advice, Finding, Result, Score
from ..words import NO_VALUE, percent

OTHER_UNITS = "other units"  # the name of traces that are drawn faintly


class Text(Struct, frozen=True):
    text: str
    style: Literal["plain", "quotation", "command"] = "plain"  # the last two are there to be copied


class Table(Struct, frozen=True):
    """Put the rows that matter most first: a terminal shows only the first few, unless asked for all."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    caption: str = ""


class Trace(Struct, frozen=True, kw_only=True):
    name: str  # traces with one name share a colour and a legend entry
    style: Literal["line", "dashed", "points", "suspect", "band"]
    x: tuple[float, ...]
    y: tuple[float, ...]  # a band's lower edge
    upper: tuple[float, ...] = ()  # a band's upper edge
    unit: str = ""  # whose it is, where the name doesn't say
    intervals: tuple[tuple[float, float], ...] = ()  # for the x of each point, which a hover gives


class Span(Struct, frozen=True):
    """A labelled stretch of the x axis, or one place on it if the ends are equal."""

    label: str
    start: float
    end: float


class Chart(Struct, frozen=True, kw_only=True):
    title: str
    x_label: str
    y_label: str
    traces: tuple[Trace, ...]
    spans: tuple[Span, ...] = ()
    x_scale: Literal["linear", "log", "date"] = "linear"  # dates are days since 1970


class Panel(Struct, frozen=True):
    chart: Chart
    note: str = ""


class Panels(Struct, frozen=True):
    """A small chart per unit, with the same axes and one legend. Only a page has room for them."""

    panels: tuple[Panel, ...]
    caption: str = ""


Block = Text | Table | Chart | Panels


class Link(Struct, frozen=True):
    text: str
    address: str
    is_current: bool = False


class Section(Struct, frozen=True, kw_only=True):
    """The verdict first, then the to-do list, then the blocks. The details are shown on request."""

    heading: str
    verdict: str = ""
    todo: tuple[Finding, ...] = ()
    blocks: tuple[Block, ...] = ()
    details: tuple[Block, ...] = ()
    # The rest is only for a page.
    advice: Advice | None = None
    details_title: str = "Details"
    remedies: dict[Finding, Link] = {}  # for those that a click carries out
    more: Link | None = None


def section_for(result: Result, blocks: Iterable[Block] = (), details: Iterable[Block] = ()) -> Section:
    return Section(
        heading=result.heading,
        verdict=result.verdict,
        todo=result.todo,
        blocks=tuple(blocks),
        details=tuple(details),
    )


def table_of(rows: Iterable[Mapping[str, str]], caption: str = "") -> Table:
    """From column -> cell for each row. A column with nothing in it is left out."""
    rows = list(rows)
    columns = [column for column in (rows[0] if rows else ()) if any(row[column] != NO_VALUE for row in rows)]
    return Table(tuple(columns), tuple(tuple(row[column] for column in columns) for row in rows), caption)


def in_percent(value: float | None, *, signed: bool = False) -> str:
    """For a number that is a percentage already."""
    return percent(None if value is None else value / 100, signed=signed)


def score_text(score: Score | None) -> str:
    if score is None:
        return NO_VALUE
    return in_percent(score.percent) + (
        "" if score.standard_error is None else f" ±{score.standard_error:.1f}"
    )
