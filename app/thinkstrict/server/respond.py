"""Runs a reply over HTTP, plain or streamed, and stops it when the client leaves."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from sse_starlette import EventSourceResponse, ServerSentEvent
from sse_starlette.sse import SendTimeoutError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from thinkstrict.runtime.reply import Reply
from thinkstrict.server import limits
from thinkstrict.server.errors import ApiError
from thinkstrict.server.fields.options import Order

Json = dict[str, Any]


@dataclass(frozen=True)
class Writer:
    """A dialect's way of writing a reply."""

    prefix: str  # of the reply's id
    plain: Callable[[Reply], Json]
    stream: Callable[[Reply], AsyncIterator[ServerSentEvent]] | None = None  # None for a plain reply


def event(data: Json, name: str | None = None) -> ServerSentEvent:
    # In ASCII, since some clients split a stream at any of Unicode's line breaks.
    return ServerSentEvent(json.dumps(data, separators=(",", ":")), event=name, sep="\n")


async def respond(request: Request, order: Order, writer: Writer) -> Response:
    state = request.app.state
    if state.choices + len(order.asks) > limits.QUEUED_CHOICES:
        full = f"the queue is at its limit of {limits.QUEUED_CHOICES:,} choices; try again when some have ended"
        raise ApiError(full, None, 429, "queue_full")
    limits.refuse_large_constraint(order.asks[0].constraint, order.asks[0].tools)
    reply = request.state.reply = Reply(state.host, order, writer.prefix)
    state.choices += len(order.asks)
    # A plain reply's id comes too late to end its thought by, so a client may name the request itself.
    names = [reply.id, *request.headers.getlist("x-request-id")[:1]]
    running: dict[str, Reply] = state.running
    running.update(dict.fromkeys(names, reply))

    def close() -> None:
        state.choices -= len(order.asks)
        reply.close()
        for name in names:
            if running.get(name) is reply:
                del running[name]

    try:
        await _while_connected(request, reply.start())
        if writer.stream:
            return _Stream(writer.stream(reply), close)
        await _while_connected(request, reply.finish())
    except BaseException:
        close()
        raise
    close()
    return JSONResponse(writer.plain(reply))


def answer_now(request: Request, name: str) -> None:
    if name not in request.app.state.running:
        raise ApiError(f"no request with the id {name!r} is running on this server", "id", 404, "not_found")
    request.app.state.running[name].answer_now()


class _Stream(EventSourceResponse):
    def __init__(self, events: AsyncIterator[ServerSentEvent], close: Callable[[], None]) -> None:
        super().__init__(events, sep="\n", send_timeout=limits.STALL_SECONDS)
        self._close = close

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        except* SendTimeoutError:
            pass  # the client has stopped reading, and returning closes its connection
        finally:
            self._close()


async def _while_connected(request: Request, work: Coroutine[Any, Any, None]) -> None:
    """The body has been read, so the only message left to receive is that the client has gone."""
    task, gone = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        task.result()
    finally:
        task.cancel()
        gone.cancel()
