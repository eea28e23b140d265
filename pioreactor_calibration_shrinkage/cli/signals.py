"""Once workers are being written to, a signal only asks to stop, so that the user learns what was changed."""

import atexit
import os
import signal
import sys
from collections.abc import Callable

held: list[signal.Signals] = []
received: list[int] = []  # not an Event: a second signal would deadlock on the lock that the first holds


def hold() -> Callable[[], bool]:
    """From now until the process ends. The function returned says whether a signal has come."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        held.append(number)
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda number, _: received.append(number))
            atexit.register(signal.signal, number, signal.SIG_IGN)  # Python drops its handlers as it exits
    return lambda: bool(received)


def stop_like_ctrl_c() -> None:
    """From now on, being told to end or losing the terminal unwinds the command, so that it can tidy up."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def discard_output() -> None:
    """For when the terminal has gone. Python's last flush would fail too, and change the exit status."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere, stream.fileno())
