"""What the web server, the task queue and our own process all need to know about a session's one write.

It is kept apart from the session, which each of the host's requests loads and later overwrites whole.
"""

from threading import Event
from time import monotonic, sleep, time

import msgspec
from pioreactor.utils import local_intermittent_storage, local_persistent_storage

from .child import TIMEOUT_S
from .messages import Account, Ticket

CLAIMS = "calibration_shrinkage_claims"  # session -> when Save or Abort took it
STOPS = "calibration_shrinkage_stops"  # sessions that were aborted after Save
ACCOUNTS = "calibration_shrinkage_accounts"  # session -> what was done
UNSEEN = "calibration_shrinkage_unseen"  # stamp -> session, until the tab has been sent the account
SIGNS_OF_LIFE = "calibration_shrinkage_signs_of_life"  # stamp -> when its tab last asked for the reply

ABORTED = "aborted"
PATIENCE_S = 5.0  # a tab asks four times a second, or once a second in the background
POLL_S = 0.05

BROKEN_OFF = Account(
    title="The work broke off",
    paragraphs=(
        'Some Pioreactors may have been changed. The protocol "Undo a pooling run" shows what is in place.',
    ),
)


def begin(ticket: Ticket) -> bool:
    """True for only one caller, and for none after an Abort."""
    with local_persistent_storage(CLAIMS) as claims, local_persistent_storage(UNSEEN) as unseen:
        if is_first := claims.set_if_absent(ticket.session, time()):
            unseen[ticket.stamp] = ticket.session
    return bool(is_first)


def withdraw(ticket: Ticket) -> None:
    """Nothing was sent, so the user may try again."""
    mark_seen(ticket.stamp)
    with local_persistent_storage(CLAIMS) as claims:
        claims.pop(ticket.session)


def end(ticket: Ticket, account: Account) -> None:
    with local_persistent_storage(ACCOUNTS) as accounts:
        accounts[ticket.session] = msgspec.json.encode(account).decode()


def stop(session: str) -> None:
    with local_persistent_storage(STOPS) as stops, local_persistent_storage(CLAIMS) as claims:
        stops[session] = True
        claims.set_if_absent(session, ABORTED)


def has_begun(session: str) -> bool:
    return _began_at(session) is not None


def account_of(session: str, wait_s: float = 0) -> Account | None:
    """None if nothing was sent, or if it is still being sent after `wait_s`."""
    deadline = monotonic() + wait_s
    while (began_at := _began_at(session)) is not None:
        with local_persistent_storage(ACCOUNTS) as accounts:
            if text := accounts.get(session):
                return msgspec.json.decode(str(text), type=Account)
        if abs(time() - began_at) > TIMEOUT_S:  # as after a power cut
            return BROKEN_OFF
        if monotonic() >= deadline:
            break
        sleep(POLL_S)
    return None


def take_unseen() -> list[Account | None]:
    """The accounts that reached no tab, each once. None stands for one that is not ready."""
    with local_persistent_storage(UNSEEN) as unseen:
        accounts = {stamp: account_of(str(unseen.get(stamp))) for stamp in list(unseen)}
        for stamp in filter(accounts.get, accounts):
            unseen.pop(stamp)
    return list(accounts.values())


def mark_seen(stamp: str) -> None:
    with local_persistent_storage(UNSEEN) as unseen, local_intermittent_storage(SIGNS_OF_LIFE) as signs:
        unseen.pop(stamp)
        signs.pop(stamp)


def mark_waiting(stamp: str) -> None:
    with local_intermittent_storage(SIGNS_OF_LIFE) as signs:
        signs[stamp] = monotonic()  # one clock for all the processes of a machine


class Watch:
    """Lets a write start only while the tab that asked for it is still waiting for the reply.

    A browser does not say that a tab was closed or reloaded, so each write waits for a new sign of life.
    """

    def __init__(self, ticket: Ticket) -> None:
        self._ticket, self._stopped = ticket, Event()

    def should_stop(self) -> bool:
        asked_at = monotonic()
        while not self._stopped.is_set():
            with local_intermittent_storage(SIGNS_OF_LIFE) as signs, local_persistent_storage(STOPS) as stops:
                is_waiting = signs.getfloat(self._ticket.stamp, fallback=0) > asked_at
                is_aborted = self._ticket.session in stops
            if is_waiting and not is_aborted:
                return False
            if is_aborted or monotonic() > asked_at + PATIENCE_S:
                self._stopped.set()
            self._stopped.wait(POLL_S)
        return True

    @property
    def has_stopped(self) -> bool:
        return self._stopped.is_set()


def _began_at(session: str) -> float | None:
    with local_persistent_storage(CLAIMS) as claims:
        claim = claims.get(session, ABORTED)
    return None if claim == ABORTED else float(str(claim))
