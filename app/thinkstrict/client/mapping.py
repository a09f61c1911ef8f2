"""Asks many prompts, several at a time, and gives the replies in the prompts' order."""

import asyncio
import concurrent.futures
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Generator, Iterable, Iterator, Mapping, Sized
from concurrent.futures import Future
from typing import Any

from thinkstrict.client.options import MapOptions, checked
from thinkstrict.client.reply import Reply
from thinkstrict.client.request import Prompt
from thinkstrict.client.session import Session
from thinkstrict.errors import ArgumentError, Error
from thinkstrict.progress import counter

# While one prompt thinks long, each slot may get this many replies ahead of it. Those wait in memory.
_LEAD = 32


class Mapper:
    """Holds the window of requests that have been sent and not yet handed out. Leaving early cancels them."""

    def __init__(
        self, session: Session, prompts: object, schema: object, return_exceptions: bool, options: Mapping[str, Any]
    ) -> None:
        _check_prompts(prompts)
        given = checked(options, MapOptions)
        self._parallel: int = given.pop("parallel", 0)
        total = len(prompts) if isinstance(prompts, Sized) else None
        self._progress = counter("Answering", total, shown=given.pop("progress", True))
        self._session, self._request = session, session.request(schema, given)
        self._return_exceptions = return_exceptions
        self._window: deque[Future[Reply[None]]] = deque()

    def replies(self, prompts: Iterable[Prompt]) -> Generator[Any, None, None]:
        self._parallel = self._parallel or self._session.loop.wait(self._session.health).slots
        with self._running():
            for prompt in prompts:
                self._send(prompt)
                yield from self._until_room()
            yield from self._until_room(drain=True)

    async def async_replies(self, prompts: Iterable[Prompt] | AsyncIterable[Prompt]) -> AsyncGenerator[Any, None]:
        self._parallel = (
            self._parallel or (await asyncio.wrap_future(self._session.loop.submit(self._session.health))).slots
        )
        with self._running():
            async for prompt in _as_async(prompts):
                if prompt is not _END:
                    self._send(prompt)
                while self._is_ready() or self._must_wait(drain=prompt is _END):
                    if self._is_ready():
                        yield self._take()
                    else:
                        await _first_completed(self._unfinished())

    def _until_room(self, *, drain: bool = False) -> Iterator[Any]:
        while self._is_ready() or self._must_wait(drain=drain):
            if self._is_ready():
                yield self._take()
            else:
                concurrent.futures.wait(self._unfinished(), return_when=concurrent.futures.FIRST_COMPLETED)

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._progress as self._advance:
                yield
        finally:
            for future in self._window:
                future.cancel()

    def _send(self, prompt: Prompt) -> None:
        try:
            self._window.append(self._session.start(self._request, prompt))
        except ArgumentError as error:  # raised when its turn comes
            self._window.append(Future())
            self._window[-1].set_exception(error)

    def _is_ready(self) -> bool:
        return bool(self._window) and self._window[0].done()

    def _must_wait(self, *, drain: bool) -> bool:
        if drain:
            return bool(self._window)
        return len(self._window) >= _LEAD * self._parallel or len(self._unfinished()) >= self._parallel

    def _unfinished(self) -> list[Future[Reply[None]]]:
        """Always with the oldest, which may have ended since it was last looked at."""
        return [future for future in self._window if future is self._window[0] or not future.done()]

    def _take(self) -> Reply[Any] | Error:
        self._advance()
        try:
            return self._request.finished(self._window.popleft().result())
        except Error as error:
            if self._return_exceptions:
                return error
            raise


def _check_prompts(prompts: object) -> None:
    """Iterating over a data frame or a mapping gives its columns or keys, which would be taken for the prompts."""
    kind = type(prompts)
    if hasattr(kind, "columns"):  # as those of pandas, polars and pyarrow have
        column = 'table["text"].to_pylist()' if hasattr(kind, "to_pylist") else 'frame["text"]'
        advice = f"; pass the column that holds them, such as {column}"
    elif isinstance(prompts, Mapping):
        advice = "; pass its .values(), or the one list in it that holds them"
    elif hasattr(kind, "to_pylist"):  # pyarrow's items are not strings
        advice = "; pass its .to_pylist()"
    elif isinstance(prompts, str | bytes) or not isinstance(prompts, Iterable | AsyncIterable):
        advice = ""
    else:
        return
    raise ArgumentError(f"prompts must be an iterable of prompts, not a {kind.__name__}{advice}", "prompts")


_END: Any = object()


async def _as_async(prompts: Iterable[Prompt] | AsyncIterable[Prompt]) -> AsyncIterator[Prompt]:
    if isinstance(prompts, AsyncIterable):
        async for prompt in prompts:
            yield prompt
    else:
        for prompt in prompts:
            yield prompt
    yield _END


async def _first_completed(futures: list[Future[Reply[None]]]) -> None:
    """`asyncio.wrap_future` would log each failure as never retrieved, although `_take` does read it."""
    first: Future[None] = Future()

    def wake(_: object) -> None:
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            first.set_result(None)

    for future in futures:
        future.add_done_callback(wake)
    await asyncio.wrap_future(first)
