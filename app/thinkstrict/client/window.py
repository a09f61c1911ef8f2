"""Keeps several requests in flight, and gives their outcomes in order."""

import asyncio
import concurrent.futures
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from typing import Any

from thinkstrict.client.exchange import Exchange

# While one prompt thinks long, each slot may get this many replies ahead of it. Those wait in memory.
_LEAD = 32


class Window:
    """Holds the requests that have been sent and not yet handed out. Leaving early cancels them."""

    def __init__(self, parallel: int, stop: Future[None] | None = None) -> None:
        """Another thread can end the wait by giving `stop` a result."""
        self._parallel, self._stop = parallel, stop or Future()
        self._sent: deque[Exchange] = deque()
        self._running: list[Exchange] = []

    def outcomes(self, exchanges: Iterable[Exchange]) -> Generator[Any, None, None]:
        with contextlib.closing(self):
            for exchange in exchanges:
                self._add(exchange)
                yield from self._until_room()
            yield from self._until_room(drain=True)

    async def async_outcomes(self, exchanges: AsyncIterable[Exchange]) -> AsyncGenerator[Any, None]:
        with contextlib.closing(self):
            pending, is_last = aiter(exchanges), False
            while not is_last:
                exchange = await anext(pending, None)
                is_last = exchange is None
                self._add(exchange)
                while True:
                    for outcome in self._ready():
                        yield outcome
                    if not self._must_wait(drain=is_last):
                        break
                    await first_completed([each.future for each in self._running])

    def close(self) -> None:
        for exchange in self._running:
            exchange.future.cancel()

    def _add(self, exchange: Exchange | None) -> None:
        if exchange:
            self._sent.append(exchange)
            self._running.append(exchange)

    def _until_room(self, *, drain: bool = False) -> Iterator[Any]:
        yield from self._ready()
        while self._must_wait(drain=drain):
            futures: list[Future[Any]] = [self._stop, *(each.future for each in self._running)]
            concurrent.futures.wait(futures, return_when=concurrent.futures.FIRST_COMPLETED)
            if self._stop.done():
                raise CancelledError
            yield from self._ready()

    def _ready(self) -> Iterator[Any]:
        """An answer is judged as soon as it has come, so that a repair still finds its prompt in the KV cache."""
        self._running = [each for each in self._running if not (each.future.done() and each.settle())]
        while self._sent and self._sent[0].outcome is not None:
            yield self._take()

    def _take(self) -> Any:
        """Nothing here refers to the outcome after this, so the caller decides how long it is kept."""
        exchange = self._sent.popleft()
        outcome, exchange.outcome = exchange.outcome, None
        return outcome

    def _must_wait(self, *, drain: bool) -> bool:
        if drain:
            return bool(self._sent)
        return len(self._sent) >= _LEAD * self._parallel or len(self._running) >= self._parallel


async def first_completed(futures: list[Future[Any]]) -> None:
    """`asyncio.wrap_future` would log each failure as never retrieved, although `Exchange.settle` does read it."""
    first: Future[None] = Future()

    def wake(_: object) -> None:
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            first.set_result(None)

    for future in futures:
        future.add_done_callback(wake)
    await asyncio.wrap_future(first)
