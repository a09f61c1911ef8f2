"""The event loop that a model's requests run on, in a thread of its own.

Callers in any thread, with or without an event loop of their own, hand work to it. It also starts the worker process,
which matters on Linux: there the worker is killed when the thread that started it ends.
"""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from thinkstrict.errors import Error

Result = TypeVar("Result")

_CLOSED = "the model is closed; load it or connect again"


class BackgroundLoop:
    def __init__(self, on_close: Callable[[], Awaitable[None]]) -> None:
        self._on_close = on_close
        self._loop = asyncio.new_event_loop()
        self._process = os.getpid()
        self._lock = threading.RLock()  # so that no work is handed over after the order to stop
        self._closed = False
        self._stop = asyncio.Event()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._thread = threading.Thread(target=self._run, name="thinkstrict", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[], Awaitable[Result]]) -> Future[Result]:
        """Cancelling the future cancels the work."""
        if os.getpid() != self._process:
            raise Error("this model belongs to the process that was forked; load or connect in each process")
        with self._lock:
            if self._closed:
                raise Error(_CLOSED)
            return asyncio.run_coroutine_threadsafe(self._tracked(work), self._loop)

    def wait(self, work: Callable[[], Awaitable[Result]]) -> Result:
        """Ctrl-C cancels the work."""
        future = self.submit(work)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        if os.getpid() != self._process:
            return
        with self._lock:
            if not self._closed:
                self._closed = True
                self._loop.call_soon_threadsafe(self._stop.set)
        if threading.current_thread() is not self._thread:  # the garbage collector may call this from any thread
            self._thread.join()

    async def _tracked(self, work: Callable[[], Awaitable[Result]]) -> Result:
        task = asyncio.current_task()
        assert task
        self._tasks.add(task)
        # Its caller may have left, as on Ctrl-C, and asyncio would then print the error that nobody took.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            return await work()
        except asyncio.CancelledError:
            if self._closed:
                raise Error(_CLOSED) from None
            raise
        finally:
            self._tasks.discard(task)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_closed())

    async def _until_closed(self) -> None:
        await self._stop.wait()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._on_close()
