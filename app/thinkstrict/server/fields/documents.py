"""Reads the documents that a request carries inline, away from the event loop.

Validation can't wait. So a request with a document that is not yet known is validated twice: once to find its
documents, and again when they have been read.
"""

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from email.message import Message as Headers
from typing import Any, NamedTuple

from thinkstrict.documents.attaching import Attached, Key, Room, attach, kept
from thinkstrict.documents.document import MOST_CHARACTERS, Document, DocumentError
from thinkstrict.documents.reading import PDF, TEXT, Kind, codec, kind_of
from thinkstrict.errors import ArgumentError, RequestError
from thinkstrict.runtime.limits import too_large
from thinkstrict.server.fields.images import from_base64
from thinkstrict.server.fields.sloppy import note

MOST_DOCUMENTS = 64  # in one request
MOST_WAITING = 64  # requests whose documents are being read

INLINE = (
    "send a file inline, in base64, as in data:application/pdf;base64,…, since this server fetches no URL, "
    "opens no path and stores no file"
)
_AS_IT_IS = ("text/plain", "text/markdown", "application/json", "application/xml", "application/yaml")

_waiting = threading.Semaphore(MOST_WAITING)


class File(NamedTuple):
    name: str
    attached: Attached


class Documents:
    """Those of one request."""

    def __init__(self) -> None:
        self.pending: dict[Key, bytes] = {}
        self._read: dict[Key, Attached | DocumentError] = {}
        self._begin()

    def _begin(self) -> None:
        self._room, self._count, self._characters = Room(), 0, 0

    @contextmanager
    def collecting(self) -> Iterator[None]:
        self._begin()
        token = _documents.set(self)
        try:
            yield
        finally:
            _documents.reset(token)

    def get(self, data: bytes, kind: Kind, encoding: str) -> Attached:
        """One that is still pending is empty."""
        self._count += 1
        if self._count > MOST_DOCUMENTS:
            raise too_large("the request", MOST_DOCUMENTS, "documents", "send those that it needs", "messages")
        key = Key.of(data, kind, encoding)
        if (found := self._read.get(key) or kept(key)) is None:
            self.pending[key] = data
            return Attached(Document())
        if isinstance(found, DocumentError):
            raise found
        self._read[key] = found  # in case it is no longer kept when the request is validated again
        self._characters += len(found.document.text)
        if self._characters > MOST_CHARACTERS:
            raise _too_much_text()
        return self._room.fitted(found)

    async def read_pending(self) -> None:
        """Cancelling this ends the reading."""
        if not _waiting.acquire(blocking=False):
            message = f"the limit of {MOST_WAITING} requests are waiting for their documents to be read; try again soon"
            raise RequestError(message, code="queue_full")
        done, stop = Future[None](), threading.Event()
        done.set_running_or_notify_cancel()

        def work() -> None:
            try:
                self._read_pending(stop)
                done.set_result(None)
            except Exception as error:
                done.set_exception(error)

        try:
            # Not one of the threads that compile, which would all be taken by a few long scans.
            threading.Thread(target=work, name="reading", daemon=True).start()
            await asyncio.wrap_future(done)
        finally:
            stop.set()
            _waiting.release()

    def _read_pending(self, stop: threading.Event) -> None:
        characters = 0
        for key, data in self.pending.items():
            try:
                self._read[key] = attached = attach(data, key.kind, key.encoding, stop=stop)
            except DocumentError as error:
                self._read[key] = error  # validation raises it, with its place
                return
            characters += len(attached.document.text)
            if characters > MOST_CHARACTERS:
                raise _too_much_text()


_documents: ContextVar[Documents] = ContextVar("documents")


def _too_much_text() -> RequestError:
    return too_large("the text of the documents", MOST_CHARACTERS, "characters", "send fewer of them", "messages")


def read_file(name: Any, encoded: Any, media_type: Any = "") -> File | str:
    """`encoded` is a data URL or bare base64. Plain text, which needs no reader, comes back as a text."""
    data = from_base64(encoded) if isinstance(encoded, str) else b""
    if not (data or str(encoded).endswith(";base64,")):  # an empty text is a file too
        raise ValueError(INLINE)
    name = str(name or "")
    if encoded.startswith("data:"):
        media_type = encoded.partition(";base64,")[0].removeprefix("data:")
    media_type, encoding = _parsed(str(media_type or ""))
    kind = TEXT if media_type in _AS_IT_IS else kind_of(name, media_type)
    if kind is None and data.startswith(b"%PDF-"):
        kind = PDF
    try:
        if kind is TEXT:
            return _decoded(data, encoding)
        if kind is None:
            return attach(data, TEXT, encoding).document.text
        documents = _documents.get(None)  # None for a body that is read outside a request
        attached = documents.get(data, kind, encoding) if documents else attach(data, kind, encoding)
    except DocumentError as error:
        cause = error if kind else "is of no known kind, and is not text; give its filename or its media type"
        raise ValueError(f"{name or 'the file':.200} {cause}") from None
    for each in attached.notes:
        note(f"{name or 'a file':.200}: {each}", is_repair=False)
    return File(name, attached)


def _decoded(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError:
        raise DocumentError("is not text in its media type's charset, which is UTF-8 if none is given") from None


def _parsed(content_type: str) -> tuple[str, str]:
    """The media type, and the codec for its charset."""
    headers = Headers()
    headers["Content-Type"] = content_type[:200]
    try:
        encoding = codec(headers.get_content_charset("utf-8"))
    except ArgumentError as error:
        raise ValueError(str(error)) from None
    return content_type.partition(";")[0].strip().lower(), encoding
