"""A page as one HTML document that needs no other file. It imports no numpy, so the web server may use it."""

import re
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from msgspec import Struct

from .. import __version__
from ..words import for_browser, printable
from .blocks import Block, Chart, Link, Section
from .html_charts import figure_data

TEMPLATES = Path(__file__).with_name("templates")
# Every page starts so, and `--report` replaces no file that does not.
SIGNATURE = b"<!doctype html>\n<!-- A report by pioreactor-calibration-shrinkage -->\n"


class Choice(Struct, frozen=True):
    """A line of a list, or a box to tick, and the parameter that it puts into the address."""

    label: str
    name: str
    value: str
    is_chosen: bool = False


class Controls(Struct, frozen=True, kw_only=True):
    """The form of the page on the leader."""

    device: str
    organism: str
    organisms: tuple[str, ...]
    trust: tuple[Choice, ...]
    left_out: tuple[Choice, ...]
    others: tuple[Choice, ...]  # whatever else the address holds, so that it is kept and can be taken back
    devices: tuple[str, ...]
    units: tuple[str, ...]  # that answered
    in_force: str


class Page(Struct, frozen=True, kw_only=True):
    title: str = "Pooled calibrations"
    origin: str = ""  # where the calibrations came from, and when
    links: tuple[Link, ...] = ()
    summaries: tuple[Section, ...] = ()  # all that a reader in a hurry needs
    notices: tuple[str, ...] = ()
    parts: tuple[Section, ...] = ()
    units: tuple[str, ...] = ()  # these few keep their colours from chart to chart
    every_unit: tuple[str, ...] = ()  # with many, there is a box to find one
    controls: Controls | None = None
    reload_after_s: int | None = None
    is_served: bool = False  # its reader has no terminal, so its messages name no options


def render_page(page: Page) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "printable": printable,
        "prose": lambda text: _prose(for_browser(text) if page.is_served else text),
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    body = environment.get_template("page.html").render(
        page=page, version=__version__, asset=_asset, runs_of=_runs_of, figure_data=figure_data
    )
    return SIGNATURE + body.encode()


def _prose(text: str) -> Markup:
    """Escaped, with what the terminal puts between backticks as code."""
    pieces = re.split("`([^`]+)`", text)
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if index % 2 else piece for index, piece in enumerate(pieces)
    )


def _asset(name: str) -> Markup:
    """One of our own files, as it is."""
    return Markup((TEMPLATES / name).read_text("utf-8"))


def _runs_of(contents: tuple[Block, ...]) -> list[tuple[str, list[Block]]]:
    """Neighbours of one kind, under its name, so that charts can stand side by side."""
    drawable = (each for each in contents if not isinstance(each, Chart) or each.traces)
    return [(kind.__name__, list(run)) for kind, run in groupby(drawable, type)]
