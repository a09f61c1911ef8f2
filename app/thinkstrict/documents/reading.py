"""Reads a file with the reader for its kind, which its name or media type tells. A new kind is a row in `KINDS`."""

import codecs
import pkgutil
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from thinkstrict.documents.document import MOST_BYTES, MOST_CHARACTERS, Document, DocumentError, refuse_over
from thinkstrict.documents.unpacking import unpacking
from thinkstrict.errors import ArgumentError


class Kind(NamedTuple):
    name: str
    endings: str
    media_types: str
    reader: str | None  # a function from bytes to a Document. It is imported, with its library, when first needed
    is_text: bool = False  # so it is decoded first, and its reader takes the text


_OFFICE = "application/vnd.openxmlformats-officedocument"
TEXT = Kind("text", ".txt .text .md .markdown", "text/plain text/markdown application/json application/xml", None, True)
HTML = Kind("HTML", ".html .htm .xhtml", "text/html application/xhtml+xml", "markup:read_html")
PDF = Kind("PDF", ".pdf", "application/pdf application/x-pdf", "pdf:read_pdf")
PICTURE = Kind(
    "an image",
    ".png .jpg .jpeg .jfif .webp .gif .heic .heif .avif .tif .tiff .bmp",
    "image/png image/jpeg image/jpg image/webp image/gif image/heic image/heif image/avif image/tiff image/bmp",
    "pictures:read_picture",
)
KINDS = (
    TEXT,
    HTML,
    PDF,
    PICTURE,
    Kind("DOCX", ".docx .docm", f"{_OFFICE}.wordprocessingml.document", "word:read_docx"),
    Kind("XLSX", ".xlsx .xlsm", f"{_OFFICE}.spreadsheetml.sheet", "sheets:read_xlsx"),
    Kind("CSV", ".csv .tsv", "text/csv text/tab-separated-values application/csv", "sheets:read_csv", True),
    Kind("EML", ".eml .mht .mhtml", "message/rfc822", "mail:read_mail"),
    Kind("MSG", ".msg", "application/vnd.ms-outlook", "outlook:read_msg"),
)
_BY_ENDING = {ending: kind for kind in KINDS for ending in kind.endings.split()}
_BY_MEDIA_TYPE = {media_type: kind for kind in KINDS for media_type in kind.media_types.split()}
_UNKNOWN = "is of an unknown kind; the kinds are .txt, .md, .html, .pdf, .docx, .xlsx, .csv, .eml, .msg and pictures"


def read_bytes(path: Path) -> bytes:
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise DocumentError("is not an ordinary file")
        refuse_over(status.st_size, MOST_BYTES, "bytes")
        return path.read_bytes()
    except OSError as error:
        raise DocumentError(f"can't be read: {error.strerror}") from None


def kind_of(name: str, media_type: str = "") -> Kind | None:
    """The name comes first, since many programs call every file `application/octet-stream`. Either may be empty."""
    media_type = media_type.partition(";")[0].strip().lower()
    kind = _BY_ENDING.get(Path(name).suffix.lower()) or _BY_MEDIA_TYPE.get(media_type)
    return kind or (TEXT if media_type.startswith("text/") else None)


def codec(encoding: str) -> str:
    """The codec for a text file's `encoding`, which drops a byte-order mark."""
    try:
        "".encode(encoding)
    except LookupError:
        raise ArgumentError(f"encoding {encoding} is unknown; try utf-8, utf-16 or cp1252", "encoding") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def read_document(data: bytes, kind: Kind | None, encoding: str = "utf-8-sig") -> Document:
    """`encoding` is that of a text file. The other kinds say their own."""
    if kind is None:
        raise DocumentError(_UNKNOWN)
    if not data:
        raise DocumentError("is empty")
    read: Callable[[Any], Document] = (
        pkgutil.resolve_name(f"{__package__}.{kind.reader}") if kind.reader else Document.of
    )
    try:
        with unpacking():
            document = read(_text(data, encoding) if kind.is_text else data)
    except (DocumentError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file, and lets others through
        raise DocumentError(f"is damaged, or is not {kind.name}: {str(error) or type(error).__name__:.200}") from None
    refuse_over(len(document.text), MOST_CHARACTERS, "characters")
    if not document.text.strip() and not any(page.is_picture for page in document.pages):
        raise DocumentError("has no text" + "".join(f"; {each}" for each in document.unread[:1]))
    return document


def read_attached(subject: str, data: bytes, kind: Kind | None, encoding: str | None = None) -> Document:
    """A file within another. If it can't be read, the rest is still of use, and `subject` names it in `unread`."""
    try:
        document = read_document(data, kind, encoding or "utf-8-sig")
    except DocumentError as error:
        return Document(unread=(f"{subject} {error}",))
    unread = document.unread or (() if document.text.strip() else ("it has no text",))
    notes = tuple(f"{subject}: {each}" for each in document.notes)
    return Document(document.pages, notes, tuple(f"{subject}: {each}" for each in unread))


def _text(data: bytes, encoding: str) -> str:
    try:
        if "\0" not in (text := data.decode(encoding)):
            return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeError:
        pass
    raise DocumentError(f"is not {encoding.removesuffix('-sig').upper()} text; save it as UTF-8")
