"""A file's pages, and the limits on them."""

import functools
import itertools
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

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


@dataclass(frozen=True)
class Page:
    text: str = ""
    number: int | None = None  # in a PDF, from 1
    draw: Callable[[], Image | None] | None = None  # gives its picture, or None if the page is blank


@dataclass(frozen=True)
class Document:
    pages: tuple[Page, ...] = ()
    notes: tuple[str, ...] = ()  # on what was not read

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

    def place(self, start: int) -> dict[str, Any]:
        """Where a person finds the passage at this offset in `text`, as attributes of its `Evidence`."""
        return {"page": self.pages[bisect_right(self._starts, start) - 1].number}

    @functools.cached_property
    def _starts(self) -> list[int]:
        return list(itertools.accumulate((len(page.text) + len(_BETWEEN) for page in self.pages[:-1]), initial=0))


def joined(documents: Iterable[Document]) -> Document:
    """One after another, without the pages that have no text."""
    pages: list[Page] = []
    notes: list[str] = []
    length = 0
    for document in documents:
        notes += document.notes
        for page in document.pages:
            if text := page.text.rstrip():
                pages.append(replace(page, text=text))
                length += len(text) + len(_BETWEEN)
                refuse_over(length, MOST_CHARACTERS, "characters")
    return Document(tuple(pages), tuple(notes))
