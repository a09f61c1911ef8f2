"""Sends a reply over HTTP, whole or as a stream, and cancels it if the client disconnects."""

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

from thinkstrict.errors import RequestError
from thinkstrict.runtime.group import AskGroup
from thinkstrict.runtime.reply import Reply
from thinkstrict.server import limits
from thinkstrict.server.errors import openai_error

Json = dict[str, Any]
EVENTS, LINES = "text/event-stream", "application/x-ndjson"


@dataclass(frozen=True)
class Writer:
    """A dialect's way of writing a reply."""

    prefix: str  # of the reply's id
    plain: Callable[[Reply], Mapping[str, object]]
    stream: Callable[[Reply], AsyncIterator[ServerSentEvent | bytes]] | None = None  # None if it is not streamed
    media_type: str = EVENTS
    keeps_alive: bool = False  # a plain reply that is slow starts with spaces, for a client that would time out


def event(data: Mapping[str, object], name: str | None = None) -> ServerSentEvent:
    # Escaped to ASCII, since some clients split a stream at any Unicode line break, such as U+2028.
    return ServerSentEvent(json.dumps(data, separators=(",", ":")), event=name, sep="\n")


async def respond(request: Request, group: AskGroup, writer: Writer) -> Response:
    # Without streaming, the id arrives too late to use for "answer now", so a client may choose its own.
    alias = request.headers.get("x-request-id")
    reply = request.state.reply = Reply(request.app.state.host, group, writer.prefix, alias)
    if writer.keeps_alive:
        return await _kept_alive(request, reply, writer)
    try:
        await while_connected(request, reply.start())
        if writer.stream:
            return _Stream(writer.stream(reply), writer.media_type, reply.close)
        await while_connected(request, reply.finish())
    except BaseException:
        reply.close()
        raise
    reply.close()
    return JSONResponse(writer.plain(reply))


async def _kept_alive(request: Request, reply: Reply, writer: Writer) -> Response:
    """Once a space has been sent, the status is 200, and only the body can tell of an error."""

    async def whole() -> Mapping[str, object]:
        try:
            await reply.start()
            await reply.finish()
        finally:
            reply.close()
        return writer.plain(reply)

    async def padded() -> AsyncIterator[bytes]:
        while not work.done():
            yield b" "
            await pause()
        try:
            body = work.result()
        except RequestError as error:
            reply.error, body = error, openai_error(error)
        yield json.dumps(body).encode()

    async def pause() -> None:
        await asyncio.wait([work], timeout=limits.KEEP_ALIVE_SECONDS)

    def close() -> None:
        work.cancel()
        reply.close()

    work = asyncio.create_task(whole())
    try:
        await while_connected(request, pause())
    except BaseException:
        close()
        raise
    return JSONResponse(work.result()) if work.done() else _Stream(padded(), "application/json", close)


class _Stream(EventSourceResponse):
    def __init__(
        self, events: AsyncIterator[ServerSentEvent | bytes], media_type: str, close: Callable[[], None]
    ) -> None:
        ping = None if media_type == EVENTS else 0
        super().__init__(events, media_type=media_type, ping=ping, sep="\n", send_timeout=limits.STALL_SECONDS)
        self._close = close

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        except* SendTimeoutError:
            pass  # the client has stopped reading, and returning closes its connection
        finally:
            self._close()


async def while_connected(request: Request, work: Coroutine[Any, Any, None]) -> None:
    """Runs `work` until it ends or the client leaves. The body has been read, so the next message is a disconnect."""
    task, gone = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        task.result()
    finally:
        task.cancel()
        gone.cancel()
