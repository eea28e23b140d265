"""The page's address: its query both ways, and the leader as the user's browser knows it."""

from urllib.parse import urlencode

from flask import request, request_started

from .messages import Choices

ROUTE = "/shrinkage"  # the host puts /api before it


def choices_in_request() -> Choices:
    """Other parameters are passed over, so that they cannot defeat the cache."""
    query = request.args
    return Choices(
        device=query.get("device", ""),
        operator_error=query.get("operator-error", ""),
        use=tuple(query.getlist("use")),
        exclude=tuple(query.getlist("exclude")),
    )


def query_for(choices: Choices) -> str:
    given = {
        "device": choices.device,
        "operator-error": choices.operator_error,
        "use": choices.use,
        "exclude": choices.exclude,
    }
    return "?" + urlencode({name: value for name, value in given.items() if value}, doseq=True)


def page_address(origin: str, choices: Choices) -> str:
    return f"{origin}/api{ROUTE}{query_for(choices)}"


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
