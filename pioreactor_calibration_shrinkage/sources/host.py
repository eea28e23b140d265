"""The host's HTTP client and its log, each behind a deadline."""

import re
from collections.abc import Sequence
from concurrent.futures import wait
from functools import partial
from http import HTTPStatus
from http.client import HTTPException
from logging import FileHandler, StreamHandler
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any, TypeVar

import msgspec

from ..errors import ShrinkageError
from ..words import printable
from .threads import in_background

Shape = TypeVar("Shape")

TIMEOUT_S = 5.0
MAX_REPLY_BYTES = 32_000_000  # thousands of times a real worker's zip
LOG_WAIT_S = 1.0  # a working broker is on the leader itself, and takes milliseconds
LOG_SOURCE = "calibration_shrinkage"
WITHOUT_A_CLUSTER = "Run this on the cluster's leader, or work from files (`--from`)."


class WorkerError(ShrinkageError):
    """A request failed. The message names the worker, the cause and the remedy."""


class Refused(WorkerError):
    """The worker answered with an error, so it did not act on the request."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class LogLine(msgspec.Struct, frozen=True, kw_only=True):
    unit: str
    message: str
    is_warning: bool


class Request:
    """Sent at once, in the background. The socket's own timeout would let a reply trickle in for ever."""

    def __init__(self, unit: str, send: partial[Any]) -> None:
        self._unit = unit
        self._deadline = monotonic() + TIMEOUT_S
        self._reply = in_background(partial(send, timeout=TIMEOUT_S + 1, read_limit=MAX_REPLY_BYTES))

    def reply(self) -> Any:
        """The host's `Response`, if it reports success."""
        unit = self._unit
        try:
            reply = self._reply.result(timeout=self._deadline - monotonic())
        except TimeoutError:
            raise WorkerError(f"{unit} did not answer within {TIMEOUT_S:g} s. Check that it is on.") from None
        except (HTTPException, OSError, ValueError) as error:
            raise WorkerError(
                f"{unit} could not be reached ({_brief(error)}). Check that it is on and on the network."
            ) from None
        if reply.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            raise self._refusal(reply)
        return reply

    def is_found(self) -> bool:
        """False for 404. Any other failure is raised."""
        try:
            self.reply()
        except Refused as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise
            return False
        return True

    def json(self, shape: type[Shape]) -> Shape:
        try:
            return msgspec.json.decode(self.reply().body, type=shape)
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise garbled(self._unit) from None

    def _refusal(self, reply: Any) -> WorkerError:
        unit, status = self._unit, reply.status_code
        if status == HTTPStatus.UNAUTHORIZED:
            return Refused(f"{unit} asks for a password. Check [ui_basic_auth] in config.ini.", status)
        try:
            details = msgspec.json.decode(reply.body, type=dict[str, Any])
        except (ValueError, msgspec.DecodeError, RecursionError):
            return garbled(unit)  # the host words its own errors in JSON
        if status == HTTPStatus.CONFLICT:
            return Refused(wrong_address(unit), status)
        said = _brief(details.get("error", "no reason given"))
        return Refused(f"{unit} answered with error {status} ({said}). See its log (`pio logs`).", status)


def garbled(unit: str) -> WorkerError:
    return WorkerError(
        f"{unit} sent half a reply, or one that is not a Pioreactor's. Check its address and restart it."
    )


def wrong_address(unit: str) -> str:
    return f"{unit}'s address leads to another unit. Correct it under [cluster.addresses] in config.ini."


def _brief(value: object) -> str:
    """An error of the system is given in its words, without its number."""
    return printable(re.sub(r"\[Errno -?\d+\] ", "", str(value))[:120]).rstrip(".")


class Host:
    """The only place that imports the Pioreactor software, which a laptop does not have."""

    def __init__(self) -> None:
        try:
            from pioreactor import config, mureq, pubsub, whoami
            from pioreactor.utils.networking import resolve_to_address
        except (ImportError, FileNotFoundError) as error:
            raise ShrinkageError(
                f"This computer is not set up as a Pioreactor. {WITHOUT_A_CLUSTER}"
            ) from error
        if not whoami.am_I_leader():
            raise ShrinkageError(f"This Pioreactor is not the leader. {WITHOUT_A_CLUSTER}")
        self._config, self._send, self._url = config, mureq.request, pubsub.create_webserver_path
        self._address_of = resolve_to_address

    @property
    def database(self) -> Path:
        return Path(self._config.config.get("storage", "database"))

    def ask_leader(self, path: str) -> Request:
        return Request("The leader", partial(self._send, "GET", self._url(self._config.leader_address, path)))

    def ask(self, unit: str, method: str, path: str, body: dict[str, Any] | None = None) -> Request:
        url = self._url(self._address_of(unit), f"/unit_api/{path}")
        # With this header, a unit that has taken over another's address refuses to be written to.
        return Request(
            unit, partial(self._send, method, url, json=body, headers={"X-Pioreactor-Target": unit})
        )

    def log(self, lines: Sequence[LogLine]) -> None:
        """Best effort, and in the background: the host's logger waits for a broker that is down or frozen."""
        if lines:
            wait([in_background(partial(self._publish, lines))], timeout=LOG_WAIT_S)

    def _publish(self, lines: Sequence[LogLine]) -> None:
        from pioreactor.logging import create_logger
        from pioreactor.pubsub import create_client

        connected = Event()
        with create_client(max_connection_attempts=1, on_connect=lambda *_: connected.set()) as client:
            is_up = connected.wait(LOG_WAIT_S / 2)  # if not, the lines still go to the log file
            for line in lines:
                # A logger keeps the unit and the client that it was first given.
                name = f"{LOG_SOURCE}-{line.unit}"
                logger = create_logger(
                    name, line.unit, "$experiment", LOG_SOURCE, to_mqtt=is_up, pub_client=client
                )
                handlers = logger.logger.handlers
                # The terminal has the run's own account.
                handlers[:] = [each for each in handlers if type(each) is not StreamHandler]
                (logger.warning if line.is_warning else logger.notice)("%s", line.message)
                for handler in handlers:
                    if isinstance(handler, FileHandler):
                        handler.close()
                handlers.clear()
