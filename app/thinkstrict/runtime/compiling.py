"""Compiles constraints and renders prompts off the event loop, and interrupts that work when its request has gone."""

import asyncio
import functools
import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from thinkstrict.engine.threads import Interrupted, clock_of, interrupt
from thinkstrict.errors import RequestError
from thinkstrict.runtime import limits

Result = TypeVar("Result")

_LOOK_EVERY = 0.25
# More threads would only take the GIL from the event loop. Fewer would let one slow schema hold up the rest.
_THREADS = 8


@functools.cache
def _pool(process: int) -> "queue.SimpleQueue[Callable[[], None]]":
    """A queue of work for this process's threads.

    A ThreadPoolExecutor would refuse work once the main thread has ended, while a script's other threads still ask.
    """
    pending: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def work() -> None:
        while True:
            pending.get()()

    for _ in range(_THREADS):
        threading.Thread(target=work, name="compiling", daemon=True).start()
    return pending


async def compiled(work: Callable[[], Result]) -> Result:
    """What `work` returns, unless it takes more processor time than the limit."""
    attempt = _Attempt(work)
    outcome = asyncio.wrap_future(attempt.future)
    _pool(os.getpid()).put(attempt.run)
    try:
        while not (await asyncio.wait([outcome], timeout=_LOOK_EVERY))[0]:
            if attempt.seconds() > limits.COMPILE_SECONDS:
                raise RequestError(
                    f"compiling this request passed the limit of {limits.COMPILE_SECONDS:g} seconds; "
                    "make its constraint, its tools or its messages smaller",
                    code="too_costly",
                )
        return outcome.result()
    except RecursionError:
        raise RequestError("this request is nested too deeply to compile; flatten it", code="too_costly") from None
    finally:
        if outcome.cancel():
            threading.Thread(target=attempt.end, daemon=True).start()


class _Attempt(Generic[Result]):
    def __init__(self, work: Callable[[], Result]) -> None:
        self.future: Future[Result] = Future()
        self._work = work
        self._lock = threading.Lock()  # so that the thread is neither timed nor interrupted once it has moved on
        self._thread: int | None = None
        self._began = 0.0

    def run(self) -> None:
        if self.future.set_running_or_notify_cancel():
            try:
                self.future.set_result(self._timed())
            except BaseException as error:
                self.future.set_exception(error)

    def _timed(self) -> Result:
        try:
            with self._lock:
                self._thread = threading.get_ident()
                self._began = clock_of(self._thread)()
            return self._work()
        finally:
            try:
                self._leave()
            except Interrupted:  # it came just as the work ended
                self._leave()

    def _leave(self) -> None:
        with self._lock:
            self._thread = None

    def seconds(self) -> float:
        with self._lock:
            return clock_of(self._thread)() - self._began if self._thread else 0.0

    def end(self) -> None:
        """Interrupts long work; short work may be in mid-import. It tries again, as a `__del__` can swallow that."""
        while True:
            time.sleep(_LOOK_EVERY)
            with self._lock:
                if self._thread is None:
                    return
                if clock_of(self._thread)() - self._began > min(1.0, limits.COMPILE_SECONDS):
                    interrupt(self._thread)
