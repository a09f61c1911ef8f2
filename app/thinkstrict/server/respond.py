"""Runs a reply over HTTP, plain or streamed, and stops it when the client leaves."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from sse_starlette import EventSourceResponse, ServerSentEvent
from sse_starlette.sse import SendTimeoutError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from thinkstrict.runtime.group import AskGroup
from thinkstrict.runtime.reply import Reply
from thinkstrict.server import limits

Json = dict[str, Any]


@dataclass(frozen=True)
class Writer:
    """A dialect's way of writing a reply."""

    prefix: str  # of the reply's id
    plain: Callable[[Reply], Mapping[str, object]]
    stream: Callable[[Reply], AsyncIterator[ServerSentEvent]] | None = None  # None for a plain reply


def event(data: Mapping[str, object], name: str | None = None) -> ServerSentEvent:
    # In ASCII, since some clients split a stream at any of Unicode's line breaks.
    return ServerSentEvent(json.dumps(data, separators=(",", ":")), event=name, sep="\n")


async def respond(request: Request, group: AskGroup, writer: Writer) -> Response:
    # A plain reply's id comes too late to end its thought by, so a client may name the request itself.
    alias = request.headers.get("x-request-id")
    reply = request.state.reply = Reply(request.app.state.host, group, writer.prefix, alias)
    try:
        await _while_connected(request, reply.start())
        if writer.stream:
            return _Stream(writer.stream(reply), reply.close)
        await _while_connected(request, reply.finish())
    except BaseException:
        reply.close()
        raise
    reply.close()
    return JSONResponse(writer.plain(reply))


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
