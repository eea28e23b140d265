"""What a summary is made of. The terminal, JSON and HTML renderers all take these, and add no facts."""

from typing import Any, Literal

from msgspec import Struct


class Text(Struct, frozen=True):
    text: str
    tone: Literal["plain", "warning"] = "plain"


class Table(Struct, frozen=True):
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


Block = Text | Table | Chart


class Section(Struct, frozen=True, kw_only=True):
    """One command's findings on one pool."""

    device: str
    heading: str
    verdict: str  # one sentence, shown first
    blocks: tuple[Block, ...]
    data: dict[str, Any]  # the same findings for `--json`, under `devices` -> `device`


def sentences(section: Section, tone: str) -> list[str]:
    return [each.text for each in section.blocks if isinstance(each, Text) and each.tone == tone]
