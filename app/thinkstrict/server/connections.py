"""Bounds the open connections, and closes those that keep the server waiting for a request."""

import asyncio
import contextlib
import json
import time

from uvicorn.protocols.http.h11_impl import H11Protocol

from thinkstrict.errors import RequestError
from thinkstrict.server import limits
from thinkstrict.server.errors import openai_error, status_of

#: asyncio accepts this many at once, before any can be closed. Several such batches must fit in `_SPARE_FILES`.
ACCEPTED_AT_ONCE = 16
_SPARE_FILES = 128


def connection_limit() -> int:
    """Raises the process's limit on open files as far as is needed and allowed."""
    import resource

    wanted = limits.CONNECTIONS + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard))
        return max(resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_FILES, ACCEPTED_AT_ONCE)
    return limits.CONNECTIONS


class Connection(H11Protocol):
    limit = limits.CONNECTIONS

    @property
    def is_waiting(self) -> bool:
        """Whether it is idle, or has sent only a part of its request."""
        is_answering = self.cycle and not self.cycle.response_complete and not self.cycle.more_body
        return not is_answering and not self.transport.is_closing()

    @property
    def has_timed_out(self) -> bool:
        return self.is_waiting and time.monotonic() - self.waiting_since > limits.REQUEST_SECONDS

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.waiting_since = time.monotonic()
        if len(self.connections) > self.limit:
            waiting = (each for each in self.connections if isinstance(each, Connection) and each.is_waiting)
            cause = f"the server has its limit of {self.limit:,} connections open; try again"
            min(waiting, key=lambda each: each.waiting_since).refuse(cause, "worker_unavailable")

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle and not self.cycle.response_complete:  # a body may come slowly, but headers may not
            self.waiting_since = time.monotonic()

    def on_response_complete(self) -> None:
        self.waiting_since = time.monotonic()
        super().on_response_complete()

    def refuse(self, cause: str, code: str) -> None:
        """Closes the connection, with an error if no reply has begun. Its route sees a client that has left."""
        if not (self.cycle and self.cycle.response_started):
            error = RequestError(cause, None, code)
            body = json.dumps(openai_error(error)).encode()
            head = b"HTTP/1.1 %d \r\ncontent-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(head % (status_of(error), len(body)) + body)
        self.transport.abort()
        self.connections.discard(self)
