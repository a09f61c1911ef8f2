"""Leaves to other programs the cores that they are using.

llama.cpp's threads wait for each other at every operation, so one that shares its core stalls all the rest.
"""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil

_LOOK_EVERY, _PAUSE = 0.5, 0.1  # seconds
_IGNORED_LOAD = 0.4  # of a core. A busy program that has to share one with us gets at least half


class Usage(NamedTuple):
    now: float
    others: float  # the CPU seconds that other programs have had on our CPUs, but for those of low priority
    cpus: int


def usage() -> Usage:
    times = dict(enumerate(psutil.cpu_times(percpu=True)))
    ours = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else times.keys()
    busy = sum(each.user + each.system for cpu, each in times.items() if cpu in ours)
    return Usage(time.monotonic(), busy - time.process_time(), len(ours))


class CoreShare:
    def __init__(self, most: int, read: Callable[[], Usage] = usage) -> None:
        self._most = self._threads = most
        self._read = read
        self._last = read()
        self.worked_until = self._last.now  # the end of the last pass

    def threads(self, now: float) -> int:
        """How many to use for the next pass."""
        was_idle = now - self.worked_until > _PAUSE
        if was_idle or now - self._last.now >= _LOOK_EVERY:
            before, self._last = self._last, self._read()
            taken = (self._last.others - before.others) / (self._last.now - before.now)
            free = max(1, min(self._most, int(self._last.cpus - taken + _IGNORED_LOAD)))
            # What ran during a pause, such as the client, has often stopped by now.
            self._threads = max(free, self._threads) if was_idle else free
        return self._threads
