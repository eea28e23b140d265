"""A result as a notebook shows it: the page, in a frame that keeps its styles and scripts to itself."""

from html import escape

from ..results import Result
from .html import Page, render_page
from .sections import sections_of

HEIGHT_PX = 720


def notebook_html(result: Result) -> str:
    page = render_page(Page(title=result.heading, parts=tuple(sections_of(result)))).decode()
    style = f"width: 100%; height: {HEIGHT_PX}px; border: 0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(page)}"></iframe>'
