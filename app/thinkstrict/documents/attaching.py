"""Reads a file that is attached to a prompt. The latest are kept, since a conversation sends them again each turn."""

import hashlib
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from cachetools import LRUCache

from thinkstrict.documents import isolated
from thinkstrict.documents.document import Document, DocumentError, refuse_over
from thinkstrict.documents.processes import holding
from thinkstrict.documents.reading import TEXT, Kind
from thinkstrict.images import MOST_IMAGES, Image

KEPT_BYTES = 128 << 20
#: Of the pictures that go beside their text, in one request. In base64 they still fit a request's body.
PICTURE_BYTES = 10 << 20
_BYTES_A_WORD, _BYTES_A_PAGE = 32, 1024


class Key(NamedTuple):
    sha256: bytes
    kind: Kind
    encoding: str

    @classmethod
    def of(cls, data: bytes, kind: Kind, encoding: str = "utf-8-sig") -> "Key":
        return cls(hashlib.sha256(data).digest(), kind, encoding)


@dataclass(frozen=True)
class Attached:
    document: Document
    pictures: tuple[Image, ...] = ()  # of its photos and scanned pages
    lacks_pictures: bool = False  # there was no room for some

    @property
    def is_transcribed(self) -> bool:
        """If not, its pictures are all that it has, and only a model that can see can read it."""
        return bool(self.document.text.strip())

    @property
    def lack_of_text(self) -> str:
        """Why it is not transcribed, as it follows the file's name."""
        return ": ".join(filter(None, ["has no text that could be read", "; ".join(self.document.unread)]))

    @property
    def notes(self) -> list[str]:
        notes = [*self.document.unread, *self.document.notes]
        if self.lacks_pictures:
            notes.append(
                f"some pages were sent only as text, since a request has room for {MOST_IMAGES} pictures "
                f"and {PICTURE_BYTES >> 20} MiB of them"
            )
        return notes


class Room:
    """What one request has left for pictures."""

    def __init__(self) -> None:
        self._count, self._bytes = MOST_IMAGES, PICTURE_BYTES

    def fitted(self, attached: Attached, pictures: Iterable[Image] | None = None) -> Attached:
        """With those of its pictures that fit. All are kept if it has nothing else."""
        kept: list[Image] = []
        for picture in attached.pictures if pictures is None else pictures:
            if attached.is_transcribed and (self._count < 1 or self._bytes < len(picture.data)):
                return replace(attached, pictures=tuple(kept), lacks_pictures=True)
            self._count, self._bytes = self._count - 1, self._bytes - len(picture.data)
            refuse_over(MOST_IMAGES - self._count, MOST_IMAGES, "pictures for one request")
            kept.append(picture)
        return replace(attached, pictures=tuple(kept))


def _size(attached: Attached) -> int:
    pages = attached.document.pages
    read = sum(_BYTES_A_PAGE + 2 * len(page.text.encode()) + _BYTES_A_WORD * len(page.words) for page in pages)
    return read + sum(len(each.data) for each in attached.pictures)


_lock = threading.Lock()
_kept = LRUCache[Key, tuple[Attached, int]](KEPT_BYTES, getsizeof=lambda each: each[1])
_being_read = weakref.WeakValueDictionary[Key, threading.Semaphore]()


def kept(key: Key) -> Attached | None:
    with _lock:
        found = _kept.get(key)
    return found[0] if found else None


def attach(data: bytes, kind: Kind, encoding: str = "utf-8-sig", *, stop: threading.Event | None = None) -> Attached:
    """Threads that ask for the same file at once share one reading."""
    if kind is TEXT:
        return Attached(isolated.read(data, kind, encoding))
    key = Key.of(data, kind, encoding)
    with _lock:
        turn = _being_read.setdefault(key, threading.Semaphore())
    with holding(turn, stop):
        if found := kept(key):
            return found
        attached = _with_pictures(isolated.read(data, kind, encoding, stop=stop))
        if (size := _size(attached)) <= KEPT_BYTES:
            with _lock:
                _kept[key] = attached, size
        return attached


def _with_pictures(document: Document) -> Attached:
    # One by one, so that none is drawn once the room is full.
    drawn = filter(None, (page.draw() for page in document.pages if page.draw and page.is_picture))
    undrawn = tuple(replace(page, draw=None) for page in document.pages)  # so that the file's bytes are not kept
    attached = Room().fitted(Attached(replace(document, pages=undrawn)), drawn)
    if not (attached.is_transcribed or attached.pictures):
        raise DocumentError("has no text")
    return attached
