"""What an HTML page is made of, beside the blocks that the terminal shows too."""

from msgspec import Struct

from .blocks import Block, Chart


class Panel(Struct, frozen=True):
    chart: Chart
    note: str = ""


class Panels(Struct, frozen=True):
    """A small chart per unit, with the same axes and one legend."""

    panels: tuple[Panel, ...]
    caption: str = ""


class Quotation(Struct, frozen=True):
    """Text that is there to be copied."""

    text: str
    is_command: bool = False


Content = Block | Panels | Quotation


class Part(Struct, frozen=True, kw_only=True):
    heading: str
    lead: str = ""
    contents: tuple[Content, ...]


class Verdict(Struct, frozen=True, kw_only=True):
    """All that a reader in a hurry needs of one device or pool."""

    subject: str
    sentence: str
    details: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Link(Struct, frozen=True):
    text: str
    address: str
    is_current: bool = False


class Page(Struct, frozen=True, kw_only=True):
    origin: str = ""  # where the calibrations came from, and when
    links: tuple[Link, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    notices: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    units: tuple[str, ...] = ()  # these few keep their colours from chart to chart
    reload_after_s: int | None = None
