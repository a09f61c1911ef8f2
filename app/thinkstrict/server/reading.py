"""Reads a request into its body and its asks. A large one is read in a thread, so that it stalls no stream."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, TypeVar

from starlette.requests import Request

from thinkstrict.runtime.compiling import compiled
from thinkstrict.runtime.group import AskGroup
from thinkstrict.server.compression import expanded
from thinkstrict.server.fields.body import parse_body, read_bytes
from thinkstrict.server.fields.documents import Documents
from thinkstrict.server.fields.images import Sent, check_images, collecting_images
from thinkstrict.server.fields.sloppy import noting
from thinkstrict.server.respond import Json, while_connected


class _HasAsks(Protocol):
    def read_asks(self) -> AskGroup: ...


Body = TypeVar("Body", bound=_HasAsks)
Result = TypeVar("Result")

_SMALL_BYTES = 16 << 10


async def read_body(request: Request) -> bytes:
    data = await read_bytes(request)
    encoding = ", ".join(request.headers.getlist("content-encoding")).lower()
    return data if encoding in ("", "identity") else await compiled(lambda: expanded(data, encoding))


async def read_with(request: Request, read: Callable[[Json], Result]) -> tuple[Result, list[str]]:
    """What `read` makes of the JSON body, and the notes on what was mended."""
    return await _read(await read_body(request), read, request)


async def read_asks(sent: Request | bytes, read: Callable[[Json], Body]) -> tuple[Body, AskGroup]:
    def both(fields: Json) -> tuple[Body, AskGroup]:
        body = read(fields)
        return body, body.read_asks()

    (body, group), notes = await (_read(sent, both) if isinstance(sent, bytes) else read_with(sent, both))
    return body, replace(group, notes=tuple(notes))


async def _read(
    data: bytes, read: Callable[[Json], Result], request: Request | None = None
) -> tuple[Result, list[str]]:
    documents = Documents()

    def work() -> tuple[Result, list[str], Sent]:
        with noting() as notes, collecting_images() as images, documents.collecting():
            return read(parse_body(data)), notes, images

    result, notes, images = work() if len(data) <= _SMALL_BYTES else await compiled(work)
    if images:  # a small file can hold many pixels
        await compiled(lambda: check_images(images, lambda: parse_body(data)))
    if documents.pending:
        await (while_connected(request, documents.read_pending()) if request else documents.read_pending())
        result, notes, _ = await compiled(work)
    return result, notes
