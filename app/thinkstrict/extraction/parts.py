"""Divides a document's pages into the parts that the model is asked about, one at a time."""

import itertools
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from thinkstrict.documents.document import Document, Page

Span = tuple[int, int]  # a start and an end in the document's text

#: From the best place for a cut to the worst: a paragraph's end, a line's, a sentence's and a word's.
_BREAKS = [re.compile(each) for each in (r"\n[ \t]*\n\s*", r"\n", r"[.?!]\s+|[。？！]", r"\s+")]
_OVERLAP = 8  # at most this fraction of a part is read again by the next
_REPEATED = 4  # at most this fraction of a part goes to a mail's own text, and as much to a table's header
_LINE = re.compile(r".*\n?")
_RULE = re.compile(r"(?=.*---)[-|: ]+\n?")  # under the header of a Markdown table
_FIGURE = re.compile(r"(?:^|\|)[^\w|]*+(?:\d[^\w|]*+)++(?:\||$)")  # a cell with digits and no letter


@dataclass(frozen=True)
class Part:
    """Passages of a document's text, in their order."""

    spans: tuple[Span, ...]
    pictures: tuple[Page, ...] = ()  # the pages that the model is shown as well
    attachment: str | None = None  # if it is of just one
    gap: str = "\n\n"  # stands between two passages, unless the first ends its line

    def passages(self, text: str) -> Iterator[tuple[Span, str]]:
        """Each span with its text, and with what joins it to the next."""
        for number, (start, end) in enumerate(self.spans, 1):
            is_closed = number == len(self.spans) or text[start:end].endswith("\n")
            yield (start, end), text[start:end] if is_closed else text[start:end] + self.gap

    def text(self, text: str) -> str:
        return "".join(each for _, each in self.passages(text))

    def shared_with(self, other: "Part") -> "Part":
        both = ((max(one[0], two[0]), min(one[1], two[1])) for one in self.spans for two in other.spans)
        return Part(tuple(sorted((start, end) for start, end in both if start < end)))


class Room(NamedTuple):
    """What fits in one part."""

    characters: int
    pictures: int = 0  # none, for a model that can't see


def whole(document: Document, pages: Sequence[int], *, with_pictures: bool) -> Part:
    """One part with all these pages, which are given by their indexes."""
    spans = tuple(_span_of(document, each) for each in _runs(pages))
    pictures = tuple(page for index in pages if with_pictures and (page := document.pages[index]).is_picture)
    return Part(tuple(span for span in spans if document.text[slice(*span)].strip()), pictures)


def divided(document: Document, pages: Sequence[int], room: Room) -> list[Part]:
    """Each of a mail's attachments is asked about alone, with the mail's own text before it."""
    every = whole(document, pages, with_pictures=bool(room.pictures))
    names = {document.pages[index].attachment for index in pages} - {None}
    if len(names) < 2 and size_of(every.spans) <= room.characters and len(every.pictures) <= room.pictures:
        return [every]
    own = [index for index in pages if document.pages[index].attachment is None]
    mail = whole(document, own, with_pictures=bool(room.pictures))
    lead: tuple[Span, ...] = ()
    if names and not mail.pictures and size_of(mail.spans) <= room.characters // _REPEATED:
        lead, pages = mail.spans, [index for index in pages if document.pages[index].attachment]
        room = room._replace(characters=room.characters - size_of(lead))
    parts = []
    for name, indexes in itertools.groupby(pages, lambda index: document.pages[index].attachment):
        for run in _runs(list(indexes)):
            headers = _Headers(document.text, _span_of(document, run), room.characters // _REPEATED)
            for span, pictures in _cut(document, run, room):
                spans = (*headers.before(span), span) if document.text[slice(*span)].strip() else ()
                if spans or pictures:
                    parts.append(Part(tuple(sorted((*lead, *spans))), pictures, name))
    return parts or [every]


def size_of(spans: Iterable[Span]) -> int:
    return sum(end - start for start, end in spans)


def split(text: str, size: int, span: Span | None = None) -> Iterator[Span]:
    """Cuts the text, or this span of it, at natural breaks. The pieces overlap, and none is longer than `size`."""
    start, last = span or (0, len(text))
    while last - start > size:
        end = (_breaks(text, start + 2 * size // 3, start + size) or [start + size])[-1]
        yield start, end
        earliest = end - size // _OVERLAP
        start = (_breaks(text, earliest, end - size // (2 * _OVERLAP)) or [earliest])[0]
    yield start, last


def _breaks(text: str, start: int, end: int) -> list[int]:
    """The offsets after each break of the best kind in this stretch."""
    found = ([each.end() for each in kind.finditer(text, start, end)] for kind in _BREAKS)
    return next(filter(None, found), [])


def _cut(document: Document, pages: list[int], room: Room) -> Iterator[tuple[Span, tuple[Page, ...]]]:
    """A picture is shown once. So pages that have pictures are cut between them, as far as their texts fit."""
    batches: list[tuple[list[int], list[Page]]] = []
    for index in pages:
        new = [document.pages[index]] if room.pictures and document.pages[index].is_picture else []
        if batches:
            batch, shown = batches[-1]
            fits = size_of([_span_of(document, [batch[0], index])]) <= room.characters
            if not (shown or new) or (fits and len(shown + new) <= room.pictures):
                batch.append(index)
                shown += new
                continue
        batches.append(([index], new))
    for batch, shown in batches:
        for number, span in enumerate(split(document.text, room.characters, _span_of(document, batch))):
            yield span, () if number else tuple(shown)


def _runs(pages: Sequence[int]) -> Iterator[list[int]]:
    """Those that follow one another."""
    for _, run in itertools.groupby(enumerate(pages), lambda each: each[1] - each[0]):
        yield [index for _, index in run]


def _span_of(document: Document, run: list[int]) -> Span:
    return document.spans[run[0]][0], document.spans[run[-1]][1]


class _Headers:
    """Knows the header of each table's rows, whose cells are parted by `|`."""

    def __init__(self, text: str, span: Span, most: int) -> None:
        self._most = most
        self._rows: list[int] = []  # where each starts
        self._headers: list[Span] = []
        own: dict[int, Span] = {}  # the headers of the block that the line is in, by their number of cells
        earlier: dict[int, Span] = {}
        for line in _LINE.finditer(text, *span):
            if not line[0].strip():
                own = {}
            elif cells := line[0].count("|") - line[0].count("\\|"):
                if _RULE.fullmatch(line[0]) and self._rows:
                    own[cells] = earlier[cells] = self._headers[-1] = self._rows[-1], line.end()
                    continue
                if cells not in own and _FIGURE.search(line[0]):  # a table that goes on, as over a page's end
                    own[cells] = earlier.get(cells, (0, 0))
                elif cells not in own:
                    own[cells] = earlier[cells] = line.span()
                self._rows.append(line.start())
                self._headers.append(own[cells])

    def before(self, span: Span) -> list[Span]:
        """The header of the first row in this span, if that is outside it."""
        index = bisect_left(self._rows, span[0])
        if index == len(self._rows) or self._rows[index] >= span[1]:
            return []
        start, end = self._headers[index]
        return [(start, min(end, span[0]))] if start < min(end, span[0]) and end - start <= self._most else []
