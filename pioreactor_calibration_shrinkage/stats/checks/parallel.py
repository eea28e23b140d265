"""Spreading refits over the cores. A warm start would leak, and threads would wait for each other."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 3  # a Raspberry Pi has four cores, and a leader may be running experiments
FEWEST_ITEMS = 4  # for forking to pay


def map_on_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The same results as a plain loop, which it is wherever forking is unsafe or of no use."""
    if len(items) < FEWEST_ITEMS or (workers := _workers()) < 2:
        return list(map(function, items))
    try:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _leave_interrupts) as pool:
            return list(pool.map(function, items))
    except (OSError, NotImplementedError):  # no memory for a fork, or no semaphores
        return list(map(function, items))


def _workers() -> int:
    if sys.platform != "linux" or threading.active_count() > 1 or multiprocessing.current_process().daemon:
        return 1
    return min(len(os.sched_getaffinity(0)), MOST_WORKERS)


def _leave_interrupts() -> None:
    """To the parent, so that Ctrl-C gives one message and no tracebacks."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
