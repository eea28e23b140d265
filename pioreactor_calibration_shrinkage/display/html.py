"""A page as one HTML document that needs no other file. It imports no numpy, so the web server may use it."""

import re
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from msgspec import Struct

from .. import __version__
from ..words import printable
from .blocks import Block, Chart, Section
from .html_charts import figure_data

TEMPLATES = Path(__file__).with_name("templates")
# Every page starts so, and `--report` replaces no file that does not.
SIGNATURE = b"<!doctype html>\n<!-- A report by pioreactor-calibration-shrinkage -->\n"


class Link(Struct, frozen=True):
    text: str
    address: str
    is_current: bool = False


class Page(Struct, frozen=True, kw_only=True):
    title: str = "Pooled calibrations"
    origin: str = ""  # where the calibrations came from, and when
    links: tuple[Link, ...] = ()
    summaries: tuple[Section, ...] = ()  # all that a reader in a hurry needs
    notices: tuple[str, ...] = ()
    parts: tuple[Section, ...] = ()
    units: tuple[str, ...] = ()  # these few keep their colours from chart to chart
    reload_after_s: int | None = None


def render_page(page: Page) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "prose": _prose}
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
