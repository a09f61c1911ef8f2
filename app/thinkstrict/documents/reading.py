"""Reads a file with the reader for its kind, which the ending of its name tells. A new kind is a row in `KINDS`."""

import codecs
import io
import pkgutil
import stat
from pathlib import Path
from typing import NamedTuple

from thinkstrict.documents.document import MOST_BYTES, MOST_CHARACTERS, Document, DocumentError, refuse_over
from thinkstrict.errors import ArgumentError


class Kind(NamedTuple):
    name: str
    endings: str
    reader: str | None  # a function from bytes to a Document. It is imported, with its library, when first needed


TEXT = Kind("text", ".txt .text .md .markdown", None)
HTML = Kind("HTML", ".html .htm", "markup:read_html")
PDF = Kind("PDF", ".pdf", "pdf:read_pdf")
KINDS = (
    TEXT,
    HTML,
    PDF,
    Kind("DOCX", ".docx", "word:read_docx"),
    Kind("EML", ".eml", "mail:read_mail"),
    # For those from .heic on, the reader's error names the formats that it takes.
    Kind("an image", ".png .jpg .jpeg .jfif .webp .gif .heic .avif .tif .tiff .bmp", "pictures:read_picture"),
)
_BY_ENDING = {ending: kind for kind in KINDS for ending in kind.endings.split()}
_UNKNOWN = "is of an unknown kind; the kinds are .txt, .md, .html, .pdf, .docx, .eml, .png, .jpg, .webp and .gif"


def read_bytes(path: Path) -> bytes:
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise DocumentError("is not an ordinary file")
        refuse_over(status.st_size, MOST_BYTES, "bytes")
        return path.read_bytes()
    except OSError as error:
        raise DocumentError(f"can't be read: {error.strerror}") from None


def kind_of(name: str) -> Kind | None:
    return _BY_ENDING.get(Path(name).suffix.lower())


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
    read = pkgutil.resolve_name(f"{__package__}.{kind.reader}") if kind.reader else None
    try:
        document: Document = read(data) if read else _text(data, encoding)
        is_blank = not (document.text.strip() or document.images)
    except DocumentError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file, and lets others through
        raise DocumentError(f"is damaged, or is not {kind.name}: {str(error) or type(error).__name__:.200}") from None
    refuse_over(len(document.text), MOST_CHARACTERS, "characters")
    if is_blank:
        raise DocumentError("has no text")
    return document


def _text(data: bytes, encoding: str) -> Document:
    try:
        if "\0" not in (text := io.TextIOWrapper(io.BytesIO(data), encoding).read()):
            return Document.of(text)
    except UnicodeError:
        pass
    raise DocumentError(f"is not {encoding.removesuffix('-sig').upper()} text; save it as UTF-8")
