"""A file's pages, and the limits on them."""

import functools
import itertools
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from thinkstrict.errors import Error
from thinkstrict.images import Image

MOST_BYTES = 200_000_000  # of a file, and of what a DOCX unpacks to
MOST_PAGES = 5_000
MOST_SCANNED_PAGES = 500
MOST_CHARACTERS = 20_000_000

_BETWEEN = "\n\n"  # two pages' texts


class DocumentError(Error):
    """A file can't be read. The message follows the file's name, as in "is locked with a password"."""


def refuse_over(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise DocumentError(f"is over the limit of {limit:,} {unit}; split it")


Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the upright page


class Word(NamedTuple):
    start: int  # in its page's text
    end: int
    box: Box | None  # None in a picture that is not a page of its own, such as one pasted into a DOCX
    sureness: float = 1.0  # that OCR read it rightly


@dataclass(frozen=True)
class Page:
    text: str = ""
    number: int | None = None  # in a PDF or a scan, from 1
    draw: Callable[[], Image | None] | None = None  # gives its picture, or None if the page is blank
    words: tuple[Word, ...] = ()  # in the order of the text
    attachment: str | None = None  # the name of the mail's attachment that it is in


@dataclass(frozen=True)
class Document:
    pages: tuple[Page, ...] = ()
    notes: tuple[str, ...] = ()  # on what was left out, and is unlikely to matter
    unread: tuple[str, ...] = ()  # on what a person sees and the model is not given. Each flags the row

    @classmethod
    def of(cls, text: str) -> "Document":
        return cls((Page(text),))

    @functools.cached_property
    def text(self) -> str:
        return _BETWEEN.join(page.text for page in self.pages)

    @functools.cached_property
    def images(self) -> tuple[Image, ...]:
        """What the model is shown in place of a text: a picture, or the pages of a scan."""
        if self.text.strip():
            return ()
        return tuple(filter(None, (page.draw() for page in self.pages if page.draw)))

    def place(self, start: int, end: int) -> dict[str, Any]:
        """Where a person finds this passage of `text`, as attributes of its `Evidence`."""
        index = bisect_right(self._starts, start) - 1
        boxes = [word.box for word in self._words(index, start, end) if word.box]
        sides = zip((min, min, max, max), zip(*boxes, strict=True), strict=False)
        return {"page": self.pages[index].number, "box": tuple(round(outer(side), 4) for outer, side in sides) or None}

    def sureness(self, start: int, end: int) -> float:
        """That of this passage's least sure word."""
        indexes = range(bisect_right(self._starts, start) - 1, bisect_right(self._starts, end - 1))
        return min((word.sureness for index in indexes for word in self._words(index, start, end)), default=1.0)

    def _words(self, index: int, start: int, end: int) -> list[Word]:
        shift = self._starts[index]
        return [word for word in self.pages[index].words if word.start + shift < end and word.end + shift > start]

    @functools.cached_property
    def _starts(self) -> list[int]:
        return list(itertools.accumulate((len(page.text) + len(_BETWEEN) for page in self.pages[:-1]), initial=0))


def joined(documents: Iterable[Document]) -> Document:
    """One after another, without the pages that have no text."""
    pages: list[Page] = []
    notes: list[str] = []
    unread: list[str] = []
    length = 0
    for document in documents:
        notes += document.notes
        unread += document.unread
        for page in document.pages:
            if text := page.text.rstrip():
                pages.append(replace(page, text=text))
                length += len(text) + len(_BETWEEN)
                refuse_over(length, MOST_CHARACTERS, "characters")
    return Document(tuple(pages), tuple(notes), tuple(unread))
