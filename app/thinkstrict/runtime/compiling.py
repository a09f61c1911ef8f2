"""Compiles constraints and renders prompts off the event loop, and ends that work when it is no longer wanted."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from thinkstrict.engine.threads import Interrupted, clock_of, interrupt
from thinkstrict.errors import RequestError
from thinkstrict.runtime import limits

Result = TypeVar("Result")

_LOOK_EVERY = 0.25
# More threads would only take Python's lock from the event loop. Fewer would let one slow schema hold up the rest.
_THREADS = ThreadPoolExecutor(8, "compiling")


async def compiled(work: Callable[[], Result]) -> Result:
    """What `work` returns, unless it takes more processor time than the limit."""
    attempt = _Attempt(work)
    outcome = asyncio.wrap_future(_THREADS.submit(attempt.run))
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
        self._work = work
        self._lock = threading.Lock()  # so that the thread is neither timed nor interrupted once it has moved on
        self._thread: int | None = None
        self._began = 0.0

    def run(self) -> Result:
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
        """Short work is left to finish, which spares a first import. A finaliser can swallow an interruption."""
        while True:
            time.sleep(_LOOK_EVERY)
            with self._lock:
                if self._thread is None:
                    return
                if clock_of(self._thread)() - self._began > min(1.0, limits.COMPILE_SECONDS):
                    interrupt(self._thread)
