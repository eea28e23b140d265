"""The page's address: its query both ways, and the leader as the user's browser knows it."""

from urllib.parse import urlencode

from flask import request, request_started

from ..options import Options

ROUTE = "/shrinkage"  # the host puts /api before it


def options_in_request() -> Options:
    """The parameters are the command's options. Raises OptionError for one that is unknown or wrong."""
    given = {name.replace("-", "_"): [text for text in texts if text] for name, texts in request.args.lists()}
    return Options.parse(**given)


def query_for(options: Options) -> str:
    return f"?{urlencode(options.texts())}"


def page_address(origin: str, options: Options) -> str:
    return f"{origin}/api{ROUTE}{query_for(options)}"


class BrowserOrigin:
    """The leader passes the start of a protocol on to itself, by an address that may be localhost.

    Only the request before that one shows how the browser reached it: by name, by number or by a tunnel.
    """

    def __init__(self) -> None:
        self.last = ""
        request_started.connect(self._note)

    def _note(self, sender: object, **extra: object) -> None:
        if request.endpoint == "api.start_calibration_session":
            self.last = request.origin or ""
