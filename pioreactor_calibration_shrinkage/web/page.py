"""GET /api/shrinkage, in the host's web server. It only reads, and does one piece of work at a time."""

from collections.abc import Callable, Hashable
from http import HTTPStatus
from threading import Condition, Thread
from time import monotonic
from typing import Generic, TypeVar

from flask import Response, request

from ..display.blocks import Link
from ..display.html import Page, render_page
from ..errors import OptionError, ShrinkageError
from .address import MISTYPED, View
from .child import Refusal, ask
from .messages import Document, MakePage

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")

KEEP_S = 15.0  # longer than a run of reloads, and shorter than making or activating a calibration
WAIT_S = 20.0  # then a browser is told to come back, since proxies give up at 30 s and more
RELOAD_AFTER_S = 1
WORKING = "This takes a while for a large cluster. The page reloads itself."


def shrinkage_page() -> Response:
    try:
        view = View.parse(list(request.args.items(multi=True)))
    except OptionError as error:
        document = _notice(HTTPStatus.BAD_REQUEST, "Check the address", str(error))
    else:
        if MISTYPED in request.args:  # from the form: leave a short address that can be passed on
            return Response(status=HTTPStatus.SEE_OTHER, headers={"Location": view.query()})
        working = (HTTPStatus.ACCEPTED, "Working out the calibrations", WORKING, RELOAD_AFTER_S)
        document = _documents.result(view, wait_s=WAIT_S) or _notice(*working)
    return Response(document.html, document.status, {"Cache-Control": "no-store"}, mimetype="text/html")


def _make(view: View) -> Document:
    try:
        return ask(MakePage(view), Document)
    except ShrinkageError as error:
        if isinstance(error, Refusal) and (view.options.units or view.options.exclude):
            return _notice(HTTPStatus.BAD_REQUEST, "Check the choice of units", str(error))
        return _notice(HTTPStatus.SERVICE_UNAVAILABLE, "The calibrations cannot be shown", str(error))


def _notice(status: int, title: str, text: str, reload_after_s: int | None = None) -> Document:
    links = (Link("Back to all devices", "?"), Link("The Pioreactor's start page", "/"))
    page = Page(title=title, links=links, notices=(text,), reload_after_s=reload_after_s, is_served=True)
    return Document(status, render_page(page))


class SharedWork(Generic[Key, Result]):
    """Nothing is queued: work starts only while someone waits for it, so none piles up."""

    def __init__(self, work: Callable[[Key], Result], *, keep_s: float) -> None:
        self._work, self._keep_s = work, keep_s
        self._changed = Condition()
        self._is_busy = False
        self._results: dict[Key, tuple[float, Result]] = {}  # with the moment that each goes stale

    def result(self, key: Key, *, wait_s: float) -> Result | None:
        """None if it is not ready in time. Work that has started goes on, for the next to ask."""
        deadline = monotonic() + wait_s
        with self._changed:
            self._results = {known: kept for known, kept in self._results.items() if kept[0] > monotonic()}
            while key not in self._results:
                if not self._is_busy:
                    Thread(target=self._run, args=(key,), daemon=True).start()
                    self._is_busy = True
                if not self._changed.wait(deadline - monotonic()):
                    return None
            return self._results[key][1]

    def _run(self, key: Key) -> None:
        try:
            result = self._work(key)
            with self._changed:
                self._results[key] = monotonic() + self._keep_s, result
        finally:
            with self._changed:
                self._is_busy = False
                self._changed.notify_all()


_documents = SharedWork(_make, keep_s=KEEP_S)
