"""Hand a task to a short-lived process, so that the host's own keep no numpy or fit in memory."""

import logging
import os
import signal
import subprocess
import sys
from typing import TypeVar

import msgspec

from ..errors import ShrinkageError
from .messages import Reply, Task

Shape = TypeVar("Shape")

TIMEOUT_S = 280  # the host gives up on a protocol's step after 300 s
ON_THE_LEADER = "Try again. If it goes on, run this in a terminal on the leader, which says more."


class Refusal(ShrinkageError):
    """The task itself said no. After any other error, it may have been done in part."""


def ask(task: Task, shape: type[Shape]) -> Shape:
    """Whatever goes wrong in the process is a ShrinkageError here."""
    try:
        finished = _run(msgspec.json.encode(task))
    except subprocess.TimeoutExpired:
        raise ShrinkageError(f"The work was stopped after {TIMEOUT_S} s. {ON_THE_LEADER}") from None
    except OSError as error:
        raise ShrinkageError(f"The work could not be started ({error.strerror}). {ON_THE_LEADER}") from None
    if finished.returncode:
        complaint = finished.stderr.decode(errors="replace").strip()
        logging.getLogger(__name__).error("%s failed:\n%s", type(task).__name__, complaint)
        cause = "" if finished.returncode > 0 else ", perhaps for lack of memory"
        raise ShrinkageError(f"The work failed{cause}. {ON_THE_LEADER}")
    try:
        reply = msgspec.json.decode(finished.stdout, type=Reply)
    except msgspec.DecodeError as error:
        raise ShrinkageError(f"The work failed ({error}). {ON_THE_LEADER}") from None
    if reply.refusal:
        raise Refusal(reply.refusal)
    return msgspec.convert(reply.result, shape)


def _run(request: bytes) -> subprocess.CompletedProcess[bytes]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.tasks"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={"OPENBLAS_NUM_THREADS": "1", **os.environ},  # as for the command line
        start_new_session=True,  # so that a timeout can end the processes that it forks too
    ) as process:
        try:
            output, complaint = process.communicate(request, TIMEOUT_S)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, output, complaint)
