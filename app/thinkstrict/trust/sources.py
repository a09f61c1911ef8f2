"""The texts that count as evidence. The caller names them, and nothing else in a prompt is ever looked at."""

import itertools
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from thinkstrict.trust.fields import Evidence

BREAK = "\0"  # between two sources. It is kept in every folding, so that no match spans it
Span = tuple[int, int]
Report = TypeVar("Report")
#: Takes a field's report whose evidence is in a message, and places that evidence in the message's documents.
Locate = Callable[[Any], Any]


@dataclass(frozen=True)
class Source:
    place: int | str  # the message's index in the request, or the name of the field that held it
    text: str
    turns_ago: int | None = 0  # 0 is the turn that is being answered. None holds for all turns, as a system message
    locate: Locate | None = None  # the worker does not get this


def located(report: Report, found: Evidence | None, sources: Sequence[Source]) -> Report:
    """A field's report, with its evidence placed in a document if it is in one."""
    for source in reversed(sources):  # several may share a place, as the messages of a stored response do
        if found and source.place == found.place and source.text.startswith(found.text, found.start):
            return source.locate(report) if source.locate else report
    return report


class Sources:
    """Spans are in `text`, which joins the sources. The latest comes first, since an answer is most often about it."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources[::-1]
        self._starts = list(itertools.accumulate((len(each.text) + 1 for each in self._sources), initial=0))
        self.text = BREAK.join(each.text for each in self._sources)

    def __iter__(self) -> Iterator[tuple[Source, Span]]:
        for source, start in zip(self._sources, self._starts, strict=False):
            yield source, (start, start + len(source.text))

    def turns_ago(self, offset: int) -> int:
        return self._sources[self._index(offset)].turns_ago or 0

    def evidence(self, start: int, end: int) -> Evidence:
        index = self._index(start)
        origin = self._starts[index]
        return Evidence(self._sources[index].place, start - origin, end - origin, self.text[start:end])

    def _index(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1
