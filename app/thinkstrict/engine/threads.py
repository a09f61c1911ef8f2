"""Times and interrupts another thread, which Python's `threading` does not offer."""

import ctypes
import functools
import time
from collections.abc import Callable


class Interrupted(BaseException):
    """Raised in a thread that has had its time. It is no `Exception`, so that no handler takes it for a fault."""


def interrupt(thread_id: int) -> None:
    """Takes effect at the thread's next line of Python, so only once any call into C has returned."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id), ctypes.py_object(Interrupted))


def clock_of(thread_id: int) -> Callable[[], float]:
    """A live thread's processor time, which a busy machine does not stretch. macOS has only the time that passes."""
    if hasattr(time, "pthread_getcpuclockid"):
        return functools.partial(time.clock_gettime, time.pthread_getcpuclockid(thread_id))
    return time.monotonic
