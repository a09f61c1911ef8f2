"""Finds a value in the texts that the client sent: as a quote, or as a number, date or time in a local spelling."""

import functools
import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from decimal import Decimal

from thinkstrict.engine.protocol.events import Evidence
from thinkstrict.engine.protocol.job import Source
from thinkstrict.engine.worker.kv_cache import common_prefix
from thinkstrict.engine.worker.trust.folding import BREAK, Folded, Span, is_mid_word, letters, plain
from thinkstrict.engine.worker.trust.locales import patterns

_MOST = 32  # occurrences of one value


class Sources:
    """Spans are in `text`, which joins the sources. The latest comes first, since an answer is most often about it."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources[::-1]
        self._starts = list(itertools.accumulate((len(each.text) + 1 for each in self._sources), initial=0))
        self.text = BREAK.join(each.text for each in self._sources)

    @functools.cached_property
    def _letters(self) -> Folded:
        return Folded(self.text, letters)

    @functools.cached_property
    def _plain(self) -> Folded:
        return Folded(self.text, plain)

    def evidence(self, span: Span) -> Evidence:
        index = bisect_right(self._starts, span[0]) - 1
        start, end = (offset - self._starts[index] for offset in span)
        return Evidence(self._sources[index].place, start, end, self.text[slice(*span)])

    def quotes(self, value: str) -> list[Span]:
        """Where the text is as it stands or, failing that, in another case, spacing, punctuation or Unicode form."""
        if not value.strip() or BREAK in value:
            return []
        exact = ((start, start + len(value)) for start in _occurrences(self.text, value))
        if found := _first(span for span in exact if not any(is_mid_word(self.text, each) for each in span)):
            return found
        wanted = letters(value)
        spans = (self._letters.span(start, start + len(wanted)) for start in _occurrences(self._letters.text, wanted))
        return _first(self._with_marks(span, value) for span in spans if span)

    def spellings(self, value: Decimal | str) -> list[Span]:
        """Where this number, date or time is. Any other string is sought as a quote."""
        sought = patterns(value)
        for pattern in sought:
            spans = (self._plain.span(*each.span()) for each in re.finditer(pattern, self._plain.text))
            if found := _first(filter(None, spans)):
                return found
        return self.quotes(value) if isinstance(value, str) and not sought else []

    def continuations(self, begun: str) -> Iterator[int]:
        """For each quote that could start with this text, the offset after its last letter or digit."""
        wanted, folded = letters(begun), self._letters
        if not wanted:
            yield from (each.start() for each in itertools.islice(re.finditer(r"\w+", self.text), _MOST))
        starts = (start for start in _occurrences(folded.text, wanted) if folded.start_at(start) is not None)
        yield from (
            folded.after(start + len(wanted)) for start in itertools.islice(starts, _MOST) if BREAK not in wanted
        )

    def _with_marks(self, span: Span, value: str) -> Span:
        """Widens a match of letters by the punctuation that the value and the source both have around it."""
        start, end = span
        before, after = (_leading_marks(each) for each in (value, value[::-1]))
        start -= common_prefix(before[::-1], self.text[max(0, start - len(before)) : start][::-1])
        return start, end + common_prefix(after[::-1], self.text[end : end + len(after)])


def _leading_marks(text: str) -> str:
    return "".join(itertools.takewhile(lambda each: not letters(each), text.strip()))


def _occurrences(text: str, part: str) -> Iterator[int]:
    start = text.find(part) if part else -1
    while start >= 0:
        yield start
        start = text.find(part, start + 1)


def _first(spans: Iterator[Span]) -> list[Span]:
    return list(itertools.islice(spans, _MOST))
