"""Finds where the sources have a text's letters and digits, whatever its case, spacing and marks."""

import functools
import itertools
import re
from collections.abc import Iterator

import regex

from thinkstrict.trust.folding import Folded, is_mid_word, letters, occurrences, plain
from thinkstrict.trust.sources import BREAK, Span

_MOST_CONTINUATIONS = 32
_SYMBOL = regex.compile(r"[\p{Sc}%+#]")


class Quotes:
    """It is quick enough to ask for each token. Whether a match also means the same is for `finding.py` to say."""

    def __init__(self, text: str) -> None:
        self.text = text

    @functools.cached_property
    def _letters(self) -> Folded:
        return Folded(self.text, letters)

    @functools.cached_property
    def _symbols(self) -> frozenset[str]:
        return frozenset(_SYMBOL.findall(plain("".join(set(self.text)))))

    def has_symbols_of(self, value: str) -> bool:
        """A value with a symbol such as `$` or `%` that the sources have nowhere can't say what they do."""
        return self._symbols.issuperset(_SYMBOL.findall(plain(value)))

    def matches(self, value: str) -> Iterator[Span]:
        """Whole words, from the first letter or digit to the last. A value that has neither is sought as it stands."""
        if not value.strip() or BREAK in value:
            return
        if wanted := letters(value):
            spans = (self._letters.span(start, start + len(wanted)) for start in self._letters.occurrences(wanted))
            yield from filter(None, spans)
            return
        for start in occurrences(self.text, value):
            if not (is_mid_word(self.text, start) or is_mid_word(self.text, start + len(value))):
                yield start, start + len(value)

    def continuations(self, begun: str) -> Iterator[int]:
        """For some quotes that could start with this text, the offset after its last letter or digit."""
        wanted, folded = letters(begun), self._letters
        if not wanted:
            offsets = (each.start() for each in re.finditer(r"\w+", self.text))
        else:
            starts = (start for start in folded.occurrences(wanted) if folded.start_at(start) is not None)
            offsets = (folded.after(start + len(wanted)) for start in starts if BREAK not in wanted)
        return itertools.islice(offsets, _MOST_CONTINUATIONS)
