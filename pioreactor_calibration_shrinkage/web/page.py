"""GET /api/shrinkage: the report on the live cluster. It only reads."""

from http import HTTPStatus

from flask import Response

from ..display.html import Page, render_page
from ..errors import OptionError, ShrinkageError
from ..options import Options
from .address import options_in_request
from .child import ask
from .messages import Document, MakePage
from .shared_work import SharedWork

KEEP_S = 15.0  # longer than a run of reloads, and shorter than making or activating a calibration
WAIT_S = 20.0  # then a browser is told to come back, since proxies give up at 30 s and more
RELOAD_AFTER_S = 1
WORKING = "The report is being worked out, which takes a while for a large cluster. This page reloads itself."


def shrinkage_page() -> Response:
    try:
        document = _documents.result(options_in_request(), wait_s=WAIT_S)
    except OptionError as error:
        document = Document(
            HTTPStatus.BAD_REQUEST, render_page(Page(notices=(f"Check the address. {error}",)))
        )
    if document is None:
        working = Page(notices=(WORKING,), reload_after_s=RELOAD_AFTER_S)
        document = Document(HTTPStatus.ACCEPTED, render_page(working))
    return Response(document.html, document.status, {"Cache-Control": "no-store"}, mimetype="text/html")


def _make(options: Options) -> Document:
    try:
        return ask(MakePage(options), Document)
    except ShrinkageError as error:
        return Document(HTTPStatus.SERVICE_UNAVAILABLE, render_page(Page(notices=(str(error),))))


_documents = SharedWork(_make, keep_s=KEEP_S)
