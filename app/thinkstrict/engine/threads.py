"""Times and interrupts another thread, which Python's `threading` does not offer."""

import ctypes
import functools
import time
from collections.abc import Callable


class Interrupted(BaseException):
    """Raised in a thread that ran out of time. It is a `BaseException`, so that `except Exception` lets it through."""


def interrupt(thread_id: int) -> None:
    """Raises `Interrupted` in the thread at its next line of Python, so only after any call into C has returned."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id), ctypes.py_object(Interrupted))


def clock_of(thread_id: int) -> Callable[[], float]:
    """A clock of a live thread's CPU time, which other load does not inflate. On macOS it is wall-clock time."""
    if hasattr(time, "pthread_getcpuclockid"):
        return functools.partial(time.clock_gettime, time.pthread_getcpuclockid(thread_id))
    return time.monotonic
